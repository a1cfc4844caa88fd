"""The change in time at one shape, and whether it exceeds the noise within and between processes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeGuard

from trtlab.analysis.time.latency import latency_figures, typical_ms
from trtlab.core.noise import disturbance, drift, is_noisy, median_error
from trtlab.core.study.measurements import LayerTime, Measurement
from trtlab.workflows.compare.diffs.shape_pairs import MeasurementPair

#: How far one engine's median may move from one process to the next, as a share of it. One process's samples
#: cannot show this, so these are allowances. The largest that applies counts.
NOISE_BETWEEN_PROCESSES = {
    "steady": 0.02,
    "throttled": 0.05,
    "few samples": 0.05,
    "layer times": 0.05,
    "GPU shared": 0.05,
    "CPU": 0.10,
    "long enqueue": 0.15,
    "busy CPU": 0.50,
    "same CPU work": 0.80,
}
#: Once enqueueing takes this share of a run, a process whose launches are a little slower sets the pace.
#: That is sooner than the run is launch-bound.
_LONG_ENQUEUE_SHARE = 0.8


class LatencyChange(NamedTuple):
    """The candidate's time against the baseline's at one shape. The fields are columns of `latency`."""

    #: "latency", "layer_sum", or None if the two have no kind of time in common.
    basis: str | None = None
    baseline_ms: float | None = None
    candidate_ms: float | None = None
    #: The candidate's time over the baseline's, less one.
    change: float | None = None
    #: How large a `change` can come of noise alone.
    noise: float | None = None
    noise_cause: str | None = None
    verdict: str | None = None
    #: Whether that side's time moved with the block of memory that held its activations. None if not tried.
    baseline_placement_sensitive: bool | None = None
    candidate_placement_sensitive: bool | None = None

    @property
    def placement_sensitive_sides(self) -> str:
        """Which side that is true of, in words, or nothing."""
        if self.baseline_placement_sensitive and self.candidate_placement_sensitive:
            return "both sides"
        if self.baseline_placement_sensitive:
            return "baseline"
        if self.candidate_placement_sensitive:
            return "candidate"
        return ""


def latency_change(
    pair: MeasurementPair,
    allowance: float | None = None,
    *,
    baseline_on_cpu: bool = False,
    candidate_on_cpu: bool = False,
    study_causes: Sequence[str] = (),
) -> LatencyChange:
    """Compare whole-engine latency, or summed layer times where a side has no latency.

    `allowance` replaces `NOISE_BETWEEN_PROCESSES`. A CPU's time and a GPU's are listed, but get no verdict.
    `study_causes` are the keys of `NOISE_BETWEEN_PROCESSES` that apply to all shapes of the two studies.
    """
    baseline_figures = latency_figures(pair.baseline)
    candidate_figures = latency_figures(pair.candidate)
    baseline_ms = baseline_figures.get("median_ms")
    candidate_ms = candidate_figures.get("median_ms")
    samples: list[Sequence[float]]
    if _is_time(baseline_ms) and _is_time(candidate_ms):
        basis = "latency"
        samples = [measurement.compute_ms for measurement in pair]
    else:
        basis = "layer_sum"
        baseline_layers, candidate_layers = comparable_layer_ms(pair)
        baseline_ms = math.fsum(ms for ms in baseline_layers if ms)
        candidate_ms = math.fsum(ms for ms in candidate_layers if ms)
        samples = [summed_samples(measurement.layer_times) for measurement in pair]
    if not _is_time(baseline_ms) or not _is_time(candidate_ms):
        return LatencyChange()
    if baseline_on_cpu != candidate_on_cpu:
        return LatencyChange(basis, float(baseline_ms), float(candidate_ms))

    causes = ["steady", *study_causes]
    if baseline_on_cpu:
        causes.append("CPU")
    if basis == "layer_sum":
        causes.append("layer times")
    causes += _noise_causes(pair.baseline, baseline_figures)
    causes += _noise_causes(pair.candidate, candidate_figures)
    noise, cause = _noise_and_cause(samples, causes, allowance)
    change = float(candidate_ms / baseline_ms - 1)
    verdict = verdict_of(change, noise)
    return LatencyChange(
        basis=basis,
        baseline_ms=float(baseline_ms),
        candidate_ms=float(candidate_ms),
        change=change,
        noise=noise,
        noise_cause=cause,
        verdict=verdict,
        baseline_placement_sensitive=baseline_figures.get("placement_sensitive"),
        candidate_placement_sensitive=candidate_figures.get("placement_sensitive"),
    )


def verdict_of(change: float, noise: float) -> str:
    if change > noise:
        return "slower"
    if change < -noise:
        return "faster"
    return "within noise"


def comparable_layer_ms(pair: MeasurementPair) -> tuple[list[float | None], list[float | None]]:
    """The baseline's and the candidate's layer times, of one kind.

    They are medians, unless a side has only averages and both sides have those.
    """
    baseline = pair.baseline.layer_times
    candidate = pair.candidate.layer_times
    lacks_medians = any(time.median_ms is None for time in (*baseline, *candidate))
    has_averages = all(time.average_ms is not None for time in (*baseline, *candidate))
    if lacks_medians and has_averages:
        return [time.average_ms for time in baseline], [time.average_ms for time in candidate]
    return [typical_ms(time) for time in baseline], [typical_ms(time) for time in candidate]


def summed_samples(times: Sequence[LayerTime]) -> list[float]:
    """The layers' total in each run of the per-layer pass. Empty if a layer has no samples."""
    samples_by_layer = [time.samples_ms for time in times]
    samples_by_run = zip(*samples_by_layer, strict=False)
    return [sum(run) for run in samples_by_run]


def _is_time(ms: float | None) -> TypeGuard[float]:
    return ms is not None and 0 < ms < math.inf


def _noise_and_cause(
    samples: Sequence[Sequence[float]], causes: Sequence[str], allowance: float | None
) -> tuple[float, str]:
    """The noise between processes plus that within each side's samples, and the name of the larger part."""
    errors = [_noise_within_process(side) for side in samples]
    within = math.hypot(*(error for error in errors if error))
    if None in errors:
        causes = [*causes, "few samples"]

    if allowance is None:
        cause = max(causes, key=lambda name: NOISE_BETWEEN_PROCESSES[name])
        between = NOISE_BETWEEN_PROCESSES[cause]
    else:
        cause = "given"
        between = allowance
    if within > between:
        cause = "unsteady samples"
    return between + within, cause


def _noise_within_process(samples: Sequence[float]) -> float | None:
    """The median's 95% interval, or half its drift during the run if that is more. None with few samples.

    Many noisy samples give a narrow interval around too high a median, so their disturbance counts too.
    """
    error = median_error(samples)
    if error is None:
        return None
    noise = max(error, drift(samples) / 2)
    if is_noisy(samples):
        return max(noise, disturbance(samples))
    return noise


def _noise_causes(measurement: Measurement, figures: dict[str, Any]) -> list[str]:
    """The keys of `NOISE_BETWEEN_PROCESSES` that apply because of how this measurement ran."""
    causes = []
    if measurement.state.throttled:
        causes.append("throttled")
    if measurement.state.other_processes:
        causes.append("GPU shared")
    enqueue_ms = figures["enqueue_ms"]
    median_ms = figures.get("median_ms")
    if enqueue_ms and median_ms and enqueue_ms >= _LONG_ENQUEUE_SHARE * median_ms:
        causes.append("long enqueue")
    return causes
