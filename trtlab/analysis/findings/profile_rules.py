"""Findings across profiles and changes of shape: a shape in the wrong profile, and slow first runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from trtlab.analysis.columns import shape_text
from trtlab.analysis.findings.finding import MEASURED, Finding, format_ms
from trtlab.analysis.findings.measured_shape import MeasuredShape
from trtlab.analysis.selection import profile_points
from trtlab.core.dims.profiles import profile_argument
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData

#: A profile is the slower if it takes this many times as long as another, and this many ms more.
_MIN_SLOWER_RATIO = 1.25
_MIN_SLOWER_MS = 0.02
#: A first run is slow if it takes this many times as long as later ones, and this many ms more.
_MIN_FIRST_RUN_RATIO = 3
_MIN_FIRST_RUN_MS = 20


def profile_findings(data: StudyData, shapes: Sequence[MeasuredShape]) -> list[Finding]:
    """Run these rules on all of a study's measured shapes."""
    findings = [*_find_slower_profiles(data, shapes), _find_slow_first_runs(data, shapes)]
    return [finding for finding in findings if finding is not None]


def _find_slower_profiles(data: StudyData, shapes: Sequence[MeasuredShape]) -> list[Finding]:
    """For each profile, the shape at which it loses most against another profile."""
    alike = defaultdict(list)
    for shape in shapes:
        if shape.is_steady and shape.measurement.shape:
            key = (shape_text(shape.measurement), shape.measurement.run_settings, shape.figures["cuda_graph"])
            alike[key].append(shape)
    pairs_by_profile = defaultdict(list)
    for group in alike.values():
        fast = min(group, key=lambda shape: shape.median_ms)
        for slow in group:
            if _is_slower(slow, fast):
                pairs_by_profile[slow.measurement.profile].append((slow, fast))

    findings = []
    for pairs in pairs_by_profile.values():
        slow, fast = max(pairs, key=lambda pair: pair[0].median_ms / pair[1].median_ms)
        findings.append(_slower_profile_finding(data, slow, fast, len(pairs)))
    return findings


def _is_slower(slow: MeasuredShape, fast: MeasuredShape) -> bool:
    if slow.measurement.profile == fast.measurement.profile or slow.is_launch_bound:
        return False
    loss_ms = slow.median_ms - fast.median_ms
    if slow.median_ms < _MIN_SLOWER_RATIO * fast.median_ms or loss_ms < _MIN_SLOWER_MS:
        return False
    # The kernel trace or the per-layer pass is a second measurement, and a real loss shows in it too.
    for name in ("busy_ms", "layer_sum_ms"):
        if slow.figures.get(name) and fast.figures.get(name):
            return bool(slow.figures[name] - fast.figures[name] >= loss_ms / 2)
    return True


def _slower_profile_finding(data: StudyData, slow: MeasuredShape, fast: MeasuredShape, count: int) -> Finding:
    slow_profile = slow.measurement.profile
    fast_profile = fast.measurement.profile
    evidence = (
        f"It takes {format_ms(slow.median_ms)} in profile {slow_profile}, and {format_ms(fast.median_ms)} in "
        f"profile {fast_profile}. The builder picks each profile's kernels for its opt shape."
    )
    if count > 1:
        evidence += f" It is the worst of {count} such shapes."
    advice = f"Run this shape in profile {fast_profile}, which needs no new build."
    setting = _opt_moved_to(data, slow.measurement)
    if setting is not None:
        advice += f" Or move profile {slow_profile}'s opt here, which may slow its other shapes."
    cost_ms = slow.median_ms - fast.median_ms
    ratio = slow.median_ms / fast.median_ms
    return Finding(
        kind="slower_profile",
        title=f"A shape is {ratio:.1f} times as slow in profile {slow_profile} as in profile {fast_profile}",
        evidence=evidence,
        advice=advice,
        profile=slow_profile,
        measurement=slow.measurement,
        cost_ms=cost_ms,
        share=cost_ms / slow.median_ms,
        cost_basis=MEASURED,
        setting=setting,
    )


def _opt_moved_to(data: StudyData, measurement: Measurement) -> dict[str, Any] | None:
    """The study's profiles, with the measurement's shape as the opt of its own."""
    # A part's profiles are not those that the user gives, which are the whole model's.
    if data.part is not None or not data.inputs or not 0 <= measurement.profile < len(data.profiles):
        return None
    profiles = list(data.profiles)
    shape = measurement.shape or {}
    if "opt" in profile_points(data, measurement) or shape.keys() != profiles[measurement.profile].opt.keys():
        return None
    profiles[measurement.profile] = replace(profiles[measurement.profile], opt=shape)
    return {"profiles": [profile_argument(data.inputs, profile) for profile in profiles]}


def _find_slow_first_runs(data: StudyData, shapes: Sequence[MeasuredShape]) -> Finding | None:
    """First runs after a change of shape or profile that take far longer than the runs after them."""
    changes = [shape for shape in shapes if shape.measurement.first_run_after in ("shape", "profile")]
    slow = [shape for shape in changes if _has_slow_first_run(shape)]
    if not slow:
        return None
    worst = max(slow, key=_first_run_loss_ms)
    sentences = []
    for change, noun in (("profile", "switch to a profile"), ("shape", "run at a new shape")):
        times_ms = [_first_run_ms(shape) for shape in slow if shape.measurement.first_run_after == change]
        change_count = sum(shape.measurement.first_run_after == change for shape in changes)
        if times_ms:
            sentence = f"The first {noun} took {_time_range(times_ms)}"
            if change_count > 1:
                sentence += f", in {len(times_ms)} of {change_count} cases"
            sentences.append(f"{sentence}.")
    sentences.append(
        f"Later runs here take {format_ms(worst.median_ms)}. The latency figures leave first runs out."
    )

    advice = "Before taking requests, run each profile at the shapes that it will serve, in every context."
    if data.environment.backend == "rtx":
        sentences.append(
            "These runs waited for each new shape's kernels to compile. By default TensorRT-RTX runs slower "
            "fallback kernels meanwhile."
        )
        advice += (
            " Pad requests to a few shapes, and save and load the runtime cache, which keeps the kernels."
        )
    return Finding(
        kind="slow_first_run",
        title="First runs are slow, and break a p99 unless they are warmed up",
        evidence=" ".join(sentences),
        advice=advice,
        profile=worst.measurement.profile,
        measurement=worst.measurement,
        cost_ms=_first_run_loss_ms(worst),
        cost_basis=MEASURED,
    )


def _first_run_ms(shape: MeasuredShape) -> float:
    return shape.measurement.first_run_ms or 0.0


def _first_run_loss_ms(shape: MeasuredShape) -> float:
    return _first_run_ms(shape) - shape.median_ms


def _has_slow_first_run(shape: MeasuredShape) -> bool:
    if not shape.median_ms or _first_run_loss_ms(shape) < _MIN_FIRST_RUN_MS:
        return False
    return _first_run_ms(shape) >= _MIN_FIRST_RUN_RATIO * shape.median_ms


def _time_range(times_ms: Sequence[float]) -> str:
    shortest = format_ms(min(times_ms))
    longest = format_ms(max(times_ms))
    if shortest == longest:
        return longest
    return f"{shortest.removesuffix(' ms')} to {longest}"
