"""Findings across one profile's shapes: launch overhead, cliffs, fast growth and reserved memory."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from trtlab.analysis.findings.finding import LEAST_SHARE, Finding, in_ms, some
from trtlab.analysis.selection import points
from trtlab.analysis.time.scaling import Dim, TimedLayer, dims_of, lines_along, timed_layers
from trtlab.core.dtypes import format_bytes
from trtlab.core.measurements import Measurement
from trtlab.core.noise import is_noisy
from trtlab.core.study_data import StudyData

#: A cliff is this many times what the change of size explains, and at least so many ms more.
_CLIFF, _LEAST_CLIFF_MS = 1.25, 0.02
_EXPONENT, _LEAST_STEP = 1.3, 1.5
_RESERVE_RATIO, _LEAST_RESERVE = 4, 128 << 20


class Point(NamedTuple):
    """A measurement, with its row of `figures_with_launches`."""

    item: Measurement
    label: str
    figures: dict[str, Any]

    @property
    def ms(self) -> float:
        return float(self.figures.get("median_ms") or 0)

    @property
    def is_disturbed(self) -> bool:
        return any(self.figures.get(key) for key in ("noisy", "other_processes", "throttled"))

    @property
    def is_steady(self) -> bool:
        """Whether it was timed often enough, undisturbed, to stand against another shape."""
        return self.ms > 0 and (self.figures.get("samples") or 0) >= 8 and not self.is_disturbed

    @property
    def is_launch_bound(self) -> bool:
        return bool(self.figures["launch_bound"])


class _Step(NamedTuple):
    """Two neighbouring shapes that differ in one dim, and how many times the input grows between them."""

    dim: Dim
    small: Point
    large: Point
    ratio: float


def shape_findings(data: StudyData, found: Sequence[Point]) -> Iterator[Finding]:
    yield from _launch_bound(data, found)
    yield from _reserved(data, found)
    steps = list(_steps(data, found))
    cliffs = [_cliff(data, step) for step in steps]
    smooth = [step for step, cliff in zip(steps, cliffs, strict=True) if cliff is None]
    # Fast growth only shows once the GPU is full, so it is judged at the last step along each line.
    starts = {(step.dim, id(step.small)) for step in steps}
    growing = [_growth(data, step) for step in smooth if (step.dim, id(step.large)) not in starts]
    for candidates in (cliffs, growing):
        ranked = sorted(filter(None, candidates), key=lambda finding: -(finding.cost_ms or 0))
        for worst in ranked[:1]:
            more = f" It is the worst of {len(ranked)} such pairs of shapes." if len(ranked) > 1 else ""
            yield worst._replace(evidence=worst.evidence + more)


def _launch_bound(data: StudyData, found: Sequence[Point]) -> Iterator[Finding]:
    options = data.imported.options if data.imported else {}
    bound = [x for x in found if x.is_launch_bound and not x.figures.get("cuda_graph")]
    if not bound or options.get("CUDA Graph") == "Enabled":
        return
    shown = next((x for x in bound if "opt" in points(data, x.item)), bound[0])
    extent = f" That holds at {len(bound)} of {len(found)} shapes." if len(found) > 1 else ""
    how = "trtexec's --useCudaGraph" if data.imported else "cuda_graph=True"
    yield Finding(
        "launch_bound", "Launching kernels, not running them, sets the latency",
        f"Enqueueing takes {in_ms(shown.figures['enqueue_ms'])} and the run {in_ms(shown.ms)}.{extent} "
        "How long the GPU idles was not measured.",
        f"Run it as a CUDA graph, one for each shape ({how} measures the gain), or batch more requests.",
        shown.item.profile, shown.item,
    )  # fmt: skip


def _reserved(data: StudyData, found: Sequence[Point]) -> Iterator[Finding]:
    for item in (x.item for x in found if "opt" in points(data, x.item)):
        reserved, need = dict(enumerate(data.memory.profile_bytes)).get(item.profile), item.activation_bytes
        if reserved and need and reserved >= _RESERVE_RATIO * need and reserved - need >= _LEAST_RESERVE:
            yield Finding(
                "max_shape_memory",
                f"The max shape reserves {reserved / need:.1f} times the memory that opt needs",
                f"TensorRT reports {format_bytes(reserved)} of activations for the profile, in each "
                f"execution context, and {format_bytes(need)} at opt.",
                "If requests stay well below max, lower it; study.ledger() has the saving at each shape. If "
                "large ones are rare, give the context its memory yourself, sized for the shape at hand.",
                item.profile, item, cost_bytes=reserved - need, share=1 - need / reserved,
            )  # fmt: skip


def _steps(data: StudyData, found: Sequence[Point]) -> Iterator[_Step]:
    by_item = {id(point.item): point for point in found}
    items = [point.item for point in found if point.item.shape]
    dims = dims_of(data, items)
    for dim in dims:
        for line in lines_along(dim, dims, items):
            for small, large in pairwise(by_item[id(item)] for item in line):
                before, now = (
                    {n: math.prod(d) for n, d in (x.item.shape or {}).items()} for x in (small, large)
                )
                ratio = max((now.get(name, 0) / size for name, size in before.items() if size > 0), default=0)
                if ratio > 1 and small.is_steady and large.is_steady:
                    yield _Step(dim, small, large, ratio)


def _cliff(data: StudyData, step: _Step) -> Finding | None:
    # Work is linear in the batch, but attention makes it quadratic in other dims.
    is_batch = all(index == 0 for _, index in step.dim.axis.places)
    is_rise = step.large.ms > step.small.ms
    slow, fast = (step.large, step.small) if is_rise else (step.small, step.large)
    allowed = step.ratio ** (1 if is_batch else 2) if is_rise else 1
    cost = slow.ms - fast.ms * allowed
    if slow.ms < _CLIFF * allowed * fast.ms or cost < _LEAST_CLIFF_MS or slow.is_launch_bound:
        return None
    # The per-layer pass is a second measurement, and a real cliff shows in it too.
    sums = slow.figures["layer_sum_ms"], fast.figures["layer_sum_ms"]
    if all(sums) and sums[0] - sums[1] * allowed < cost / 2:
        return None
    pairs = _paired(data, fast, slow)
    blamed = [
        (now.ms - was.ms * allowed, now) for was, now in pairs if now.ms - was.ms * allowed >= cost / 20
    ]
    size = f"{step.dim.label}={step.dim.size(fast.item)}"
    if is_rise:
        why = f"The input grows {step.ratio:.3g} times, which explains at most {in_ms(fast.ms * allowed)}."
        advice = f"Stay at {size} or below, or give the larger shapes a profile with its opt among them."
    else:
        why = "The smaller shape is the slower."
        advice = f"Pad such requests to {size}, or give the slow shape a profile with its opt there."
    return Finding(
        "latency_cliff",
        f"Latency {'jumps' if is_rise else 'drops'} between neighbouring sizes of {step.dim.label}",
        f"{in_ms(slow.ms)} here, against {in_ms(fast.ms)} at {fast.label}. {why}", advice,
        slow.item.profile, slow.item, _worst_first(blamed), cost, None, cost / slow.ms,
    )  # fmt: skip


def _growth(data: StudyData, step: _Step) -> Finding | None:
    if step.ratio < _LEAST_STEP or step.large.is_launch_bound:
        return None
    pairs = _paired(data, step.small, step.large)
    fast = [(was, now) for was, now in pairs if was.ms > 0 and now.ms >= was.ms * step.ratio**_EXPONENT]
    names = {now.layer.name for _, now in fast}
    times = (time for point in (step.small, step.large) for time in point.item.layer_times)
    unsteady = {
        x.name for x in times if x.name in names and len(x.samples_ms) >= 8 and _scatters(x.samples_ms)
    }
    fast = [(was, now) for was, now in fast if now.layer.name not in unsteady]
    before, after = sum(was.ms for was, _ in fast), sum(now.ms for _, now in fast)
    cost, total = after - before * step.ratio, step.large.figures["layer_sum_ms"]
    if not fast or not total or cost < LEAST_SHARE * total:
        return None
    is_attention = any("mha" in name or "attention" in name.lower() for name in names)
    advice = f"Try a profile with its opt nearer this shape, or split requests along {step.dim.label}."
    if is_attention and any(index for _, index in step.dim.axis.places):
        advice = "Attention is quadratic in the sequence. Batch requests of like length, so that few are "
        advice += "padded this far, or split long ones."
    return Finding(
        "superlinear", f"{some(len(fast), 'layer', 'grow')} faster than the input along {step.dim.label}",
        f"From {step.small.label} the input grows {step.ratio:.3g} times and their time {after / before:.3g} "
        f"times, from {in_ms(before)} to {in_ms(after)}. The cost is the part beyond linear growth.", advice,
        step.large.item.profile, step.large.item,
        _worst_first([(now.ms - was.ms * step.ratio, now) for was, now in fast]), cost, None, cost / total,
    )  # fmt: skip


def _scatters(samples: Sequence[float]) -> bool:
    """Whether a layer's samples are noisy by enough to fake fast growth."""
    ordered = sorted(samples)
    return ordered[len(ordered) * 3 // 4] > 1.2 * ordered[len(ordered) // 4] and is_noisy(samples)


def _paired(data: StudyData, first: Point, second: Point) -> list[tuple[TimedLayer, TimedLayer]]:
    earlier = timed_layers(data, first.item)
    return [(earlier[key], now) for key, now in timed_layers(data, second.item).items() if key in earlier]


def _worst_first(costs: Sequence[tuple[float, TimedLayer]]) -> tuple[tuple[int | None, str], ...]:
    return tuple((timed.order, timed.layer.name) for _, timed in sorted(costs, key=lambda pair: -pair[0]))
