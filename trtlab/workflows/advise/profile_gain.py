"""What a set of profiles gains on a workload: which shapes to time, and what their times add up to."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from trtlab.core.dims.profiles import Profile
from trtlab.core.dtypes import sum_bytes
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.core.workload import Floats, Integers, Workload
from trtlab.workflows.advise.timed_workload import SampledShape, TimedWorkload
from trtlab.workflows.compare.diffs.latency_change import NOISE_BETWEEN_PROCESSES, latency_change, verdict_of
from trtlab.workflows.compare.diffs.shape_pairs import MeasurementPair

#: A switch of profile is the host's work, so its time moves between processes as enqueueing does.
_SWITCH_NOISE = NOISE_BETWEEN_PROCESSES["long enqueue"]
#: An engine with fewer timed changes of shape than this borrows the baseline's.
_FEWEST_SHAPE_CHANGES = 3


class RequestCost(Struct, frozen=True):
    """The time that one engine takes for the workload's mean request."""

    #: One for each sampled shape.
    measurements: tuple[Measurement, ...]
    #: Each measurement's median, times the share of the requests that it stands for.
    weighted_ms: tuple[float, ...]
    #: The share of requests that follow one in another profile.
    switch_rate: float
    #: What a switch of profile takes beyond a change of shape. None if none was timed.
    switch_ms: float | None
    #: The uncertainty of `switch_rate * switch_ms`.
    switch_noise_ms: float
    #: What a change of shape takes, which any engine pays. It is not part of `request_ms`.
    shape_change_ms: float | None

    @property
    def compute_ms(self) -> float:
        return sum(self.weighted_ms)

    @property
    def request_ms(self) -> float:
        return self.compute_ms + self.switch_rate * (self.switch_ms or 0)


class Gain(Struct, frozen=True):
    """Time saved for the mean request, and the noise, as shares of the baseline's time."""

    share: float
    noise: float

    @property
    def verdict(self) -> str:
        return verdict_of(-self.share, self.noise)


def sample_shapes(workload: Workload, engines: Sequence[Sequence[Profile]], most: int) -> list[SampledShape]:
    """Up to `most` shapes that stand for the workload, but at least one for each profile that it uses.

    `engines` has each engine's profiles. The shapes that all engines route alike are ranked by size and cut
    into slices of equal weight. A slice's requests all go to the shape that is nearest to their mean size.
    Shapes that an engine lacks are left out. The sample is in order of size.
    """
    # A row is the index of one of the workload's distinct shapes.
    routes = np.column_stack([workload.routes(profiles) for profiles in engines])
    served_rows = np.flatnonzero((routes >= 0).all(axis=1))
    route_ids = np.ravel_multi_index(tuple(routes[served_rows].T), [len(profiles) for profiles in engines])
    groups = [served_rows[route_ids == route_id] for route_id in np.unique(route_ids)]
    slice_counts = _slices_per_group(groups, workload.weights, min(most, len(served_rows)))

    elements = workload.elements(list(workload.sizes.T))
    shares = workload.shares
    served_share = shares[served_rows].sum()
    share_by_row = {}
    for rows, slice_count in zip(groups, slice_counts, strict=True):
        rows_by_size = rows[np.argsort(elements[rows], kind="stable")]
        for part in _equal_weight_slices(rows_by_size, workload.weights, slice_count):
            row = part[_nearest_to_mean(elements[part], shares[part])]
            share_by_row[row] = float(shares[part].sum() / served_share)
    chosen_rows = sorted(share_by_row, key=lambda row: elements[row])
    return [SampledShape(workload.shape(workload.sizes[row]), share_by_row[row]) for row in chosen_rows]


def _slices_per_group(groups: Sequence[Integers], weights: Floats, total: int) -> list[int]:
    """Give each group one slice, and share out the rest of `total` by weight, as Sainte-Laguë's rule does."""
    counts = [1] * len(groups)
    group_weights = [weights[rows].sum() for rows in groups]
    for _ in range(total - len(groups)):
        with_rows_to_spare = [index for index, rows in enumerate(groups) if counts[index] < len(rows)]
        neediest = max(with_rows_to_spare, key=lambda index: group_weights[index] / (counts[index] + 0.5))
        counts[neediest] += 1
    return counts


def _equal_weight_slices(rows: Integers, weights: Floats, count: int) -> list[Integers]:
    """`count` runs of rows, of about equal weight. A heavy row takes one, and the rest share the others."""
    slices = []
    for slices_left in range(count, 1, -1):
        running_weight = np.cumsum(weights[rows])
        even_weight = running_weight[-1] / slices_left
        length = int(np.abs(running_weight - even_weight).argmin()) + 1
        # Leave a row for each later slice.
        length = min(length, len(rows) - (slices_left - 1))
        slices.append(rows[:length])
        rows = rows[length:]
    return [*slices, rows]


def _nearest_to_mean(elements: Floats, shares: Floats) -> int:
    """The index of the size nearest to the weighted mean. Of two as near, it is the more frequent."""
    distances = np.abs(elements - np.average(elements, weights=shares))
    return int(np.lexsort((-shares, distances))[0])


def switch_rates(workload: Workload, profiles: Sequence[Profile]) -> Floats:
    """For each profile, the share of all requests that switch to it from another.

    If the workload gives no order, its requests are taken to be independent.
    """
    routes = workload.routes(profiles)
    if workload.order is None:
        # A shape that no profile holds has the route -1. It is counted in a first bin, which is dropped.
        shares = np.bincount(routes + 1, weights=workload.shares, minlength=len(profiles) + 1)[1:]
        chances = shares / shares.sum()
        rates: Floats = chances * (1 - chances)
        return rates
    used_profiles = routes[workload.order]
    used_profiles = used_profiles[used_profiles >= 0]
    switched_to = used_profiles[1:][np.diff(used_profiles) != 0]
    return np.bincount(switched_to, minlength=len(profiles)) / max(len(used_profiles) - 1, 1)


def request_cost(
    workload: Workload,
    sampled_shapes: Sequence[SampledShape],
    timing: TimedWorkload,
    baseline: TimedWorkload | None = None,
) -> RequestCost:
    """`baseline` lends its timed changes of shape to an engine that has too few of its own."""
    shape_changes_ms = _first_run_overheads(timing, "shape")
    if len(shape_changes_ms) < _FEWEST_SHAPE_CHANGES and baseline is not None:
        shape_changes_ms += _first_run_overheads(baseline, "shape")
    rates = switch_rates(workload, timing.data.profiles)
    switch_ms, switch_noise_ms = _switch_time_and_noise(timing, rates, shape_changes_ms)
    runs = zip(sampled_shapes, timing.measurements, strict=True)
    return RequestCost(
        measurements=timing.measurements,
        weighted_ms=tuple(sampled.share * median_ms(measurement) for sampled, measurement in runs),
        switch_rate=float(rates.sum()),
        switch_ms=switch_ms,
        switch_noise_ms=switch_noise_ms,
        shape_change_ms=_median_or_none(shape_changes_ms),
    )


def _switch_time_and_noise(
    timing: TimedWorkload, rates: Floats, shape_changes_ms: Sequence[float]
) -> tuple[float | None, float]:
    """`RequestCost.switch_ms` and `switch_noise_ms`. Each profile counts by how often it is switched to."""
    timed_rates = []
    weighted_medians = []
    weighted_errors = []
    for profile, rate in enumerate(rates.tolist()):
        overheads = _first_run_overheads(timing, "profile", profile)
        if overheads:
            timed_rates.append(rate)
            weighted_medians.append(rate * statistics.median(overheads))
            weighted_errors.append(rate * _median_error_ms(overheads))
    total_rate = sum(timed_rates)
    if not total_rate:
        return None, 0.0

    shape_change_ms = _median_or_none(shape_changes_ms) or 0
    switch_ms = max(sum(weighted_medians) / total_rate - shape_change_ms, 0)
    noise_ms = math.hypot(
        math.hypot(*weighted_errors),
        total_rate * _median_error_ms(shape_changes_ms),
        total_rate * switch_ms * _SWITCH_NOISE,
    )
    return switch_ms, noise_ms


def latency_gain(baseline: RequestCost, candidate: RequestCost, switching: bool = True) -> Gain:
    """Without `switching`, it is the gain where each profile has an execution context of its own."""
    noises_ms = []
    runs = zip(baseline.weighted_ms, baseline.measurements, candidate.measurements, strict=True)
    for weighted_ms, baseline_run, candidate_run in runs:
        change = latency_change(MeasurementPair(baseline_run, candidate_run))
        noises_ms.append(weighted_ms * (change.noise or 0))
    # A process is slow or fast at all its shapes together, so their noise adds up and does not average out.
    noise_ms = sum(noises_ms)
    if not switching:
        return Gain(1 - candidate.compute_ms / baseline.compute_ms, noise_ms / baseline.compute_ms)
    noise_ms = math.hypot(noise_ms, baseline.switch_noise_ms, candidate.switch_noise_ms)
    return Gain(1 - candidate.request_ms / baseline.request_ms, noise_ms / baseline.request_ms)


def held_bytes(data: StudyData) -> int | None:
    """The weights, and the activations that a default context reserves: those of the largest profile."""
    return sum_bytes(data.memory.weights_bytes, data.memory.context_bytes)


def median_ms(measurement: Measurement) -> float:
    return statistics.median(measurement.compute_ms)


def _first_run_overheads(timing: TimedWorkload, after: str, profile: int | None = None) -> list[float]:
    """How much longer than a steady run each first run took, `after` a change of "shape" or "profile"."""
    steady_ms = {repr(measurement.shape): median_ms(measurement) for measurement in timing.measurements}
    overheads = []
    for measurement in (*timing.measurements, *timing.switch_measurements):
        if measurement.first_run_after != after or measurement.first_run_ms is None:
            continue
        if profile is None or measurement.profile == profile:
            overheads.append(measurement.first_run_ms - steady_ms[repr(measurement.shape)])
    return overheads


def _median_or_none(values: Sequence[float]) -> float | None:
    if not values:
        return None
    return statistics.median(values)


def _median_error_ms(times_ms: Sequence[float]) -> float:
    """About half the 95% interval of the median of a few times, from their median absolute deviation."""
    if not times_ms:
        return 0.0
    middle = statistics.median(times_ms)
    deviation = statistics.median(abs(ms - middle) for ms in times_ms)
    return 3.7 * deviation / math.sqrt(len(times_ms))
