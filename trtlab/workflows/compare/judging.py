"""Whether a difference in time exceeds the noise, within a process and between processes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from trtlab.analysis.time.latency import latency_figures, typical_ms
from trtlab.core.measurements import LayerTime, Measurement
from trtlab.core.noise import drift, median_error
from trtlab.workflows.compare.pairs import Pair

#: How far one engine's median may move from one process to the next, as a share of it. One process's samples
#: cannot show this, so these are allowances. The largest that applies counts.
BETWEEN_PROCESSES = {
    "steady": 0.02,
    "throttled": 0.05,
    "few samples": 0.05,
    "layer times": 0.05,
    "GPU shared": 0.05,
    "CPU": 0.10,
    "long enqueue": 0.15,
}
#: The least allowance for a few layers, whose times move more than the sum of all.
LAYER_NOISE = 0.10
#: Once enqueueing takes this part of a run, a process whose launches are a little slower sets the pace.
#: That is sooner than the run is launch-bound.
_LONG_ENQUEUE = 0.8


class Judgement(NamedTuple):
    #: "latency", "layer_sum", or None if the two have no kind of time in common.
    basis: str | None = None
    baseline_ms: float | None = None
    candidate_ms: float | None = None
    change: float | None = None
    noise: float | None = None
    noise_cause: str | None = None
    verdict: str | None = None


def judge(pair: Pair, on_cpu: tuple[bool, bool], allowance: float | None) -> Judgement:
    """`allowance` replaces `BETWEEN_PROCESSES`. A CPU's time stands beside a GPU's, and is not judged."""
    figures = [latency_figures(item) for item in pair]
    basis, times = "latency", [each.get("median_ms") for each in figures]
    errors = [_within_process(item.compute_ms) for item in pair]
    if not all(map(_is_time, times)):
        basis, times = "layer_sum", [math.fsum(filter(None, side)) for side in layer_ms(pair)]
        errors = [_within_process(summed_samples(item.layer_times)) for item in pair]
    before, after = times
    if not (before and after and all(map(_is_time, times))):
        return Judgement()
    if on_cpu[0] != on_cpu[1]:
        return Judgement(basis, float(before), float(after))
    causes = ["steady", *["CPU"] * on_cpu[0], *["layer times"] * (basis == "layer_sum")]
    causes += [cause for item, each in zip(pair, figures, strict=True) for cause in _causes(item, each)]
    causes += ["few samples"] * (None in errors)
    cause = max(causes, key=BETWEEN_PROCESSES.__getitem__)
    between = BETWEEN_PROCESSES[cause] if allowance is None else allowance
    within = math.hypot(*filter(None, errors))
    cause = "unsteady samples" if within > between else cause if allowance is None else "given"
    change, noise = float(after / before - 1), between + within
    return Judgement(basis, float(before), float(after), change, noise, cause, verdict(change, noise))


def verdict(change: float, noise: float) -> str:
    return "slower" if change > noise else "faster" if change < -noise else "within noise"


def layer_ms(pair: Pair) -> list[list[float | None]]:
    """Each side's layer times: medians, unless one side has only averages and both have those."""
    rows = [row for item in pair for row in item.layer_times]
    if any(row.median_ms is None for row in rows) and all(row.average_ms is not None for row in rows):
        return [[row.average_ms for row in item.layer_times] for item in pair]
    return [[typical_ms(row) for row in item.layer_times] for item in pair]


def summed_samples(times: Sequence[LayerTime]) -> list[float]:
    """The layers' total in each run of the per-layer pass. Empty if a layer has no samples."""
    return [sum(run) for run in zip(*(time.samples_ms for time in times), strict=False)]


def _is_time(ms: float | None) -> bool:
    return ms is not None and 0 < ms < math.inf


def _within_process(samples: Sequence[float]) -> float | None:
    """The median's 95% interval, or half its drift during the run if that is more."""
    error = median_error(samples)
    return None if error is None else max(error, drift(samples) / 2)


def _causes(item: Measurement, figures: dict[str, Any]) -> list[str]:
    enqueue, median = figures["enqueue_ms"], figures.get("median_ms")
    found = {
        "throttled": item.state.throttled,
        "GPU shared": item.state.other_processes,
        "long enqueue": enqueue and median and enqueue >= _LONG_ENQUEUE * median,
    }
    return [cause for cause, holds in found.items() if holds]
