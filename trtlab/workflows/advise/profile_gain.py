"""What a set of profiles gains on a workload: which shapes to time, and what their times add up to."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from trtlab.core.dims.profiles import Profile
from trtlab.core.dtypes import sum_bytes
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.core.workload import Floats, Integers, Workload
from trtlab.workflows.advise.timed_workload import SampledShape, TimedWorkload
from trtlab.workflows.compare.latency_change import NOISE_BETWEEN_PROCESSES, latency_change, verdict_of
from trtlab.workflows.compare.shape_pairs import MeasurementPair

#: A switch is the host's work, so its time moves between processes as enqueueing does.
_SWITCH_NOISE = NOISE_BETWEEN_PROCESSES["long enqueue"]


class Cost(Struct, frozen=True):
    """What one engine takes for the mean request."""

    timed: tuple[Measurement, ...]
    #: Each one's median, times the share of the requests that it stands for.
    parts_ms: tuple[float, ...]
    #: The share of requests that follow one in another profile.
    switch_rate: float
    #: What a switch takes beyond a change of shape. None if none was timed.
    switch_ms: float | None
    switch_noise_ms: float
    #: What a change of shape takes, which any engine pays. It is not part of `request_ms`.
    shape_change_ms: float | None

    @property
    def compute_ms(self) -> float:
        return sum(self.parts_ms)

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

    The shapes that the engines route alike are ranked by size and cut into slices of equal weight. A slice's
    requests all go to the shape that is nearest to their mean size. Shapes that an engine lacks are left out.
    """
    routes = np.column_stack([workload.routes(profiles) for profiles in engines])
    held = np.flatnonzero((routes >= 0).all(axis=1))
    keys = np.ravel_multi_index(tuple(routes[held].T), [len(profiles) for profiles in engines])
    elements, shares = workload.elements(list(workload.sizes.T)), workload.shares
    groups = [held[keys == key] for key in np.unique(keys)]
    slices = [1] * len(groups)
    totals = [workload.weights[rows].sum() for rows in groups]
    for _ in range(min(most, len(held)) - len(groups)):
        unfilled = (at for at, rows in enumerate(groups) if slices[at] < len(rows))
        slices[max(unfilled, key=lambda at: totals[at] / (slices[at] + 0.5))] += 1
    visits = []
    for rows, count in zip(groups, slices, strict=True):
        for part in _sliced(rows[np.argsort(elements[rows], kind="stable")], workload.weights, count):
            mean = np.average(elements[part], weights=shares[part])
            chosen = part[np.lexsort((-shares[part], np.abs(elements[part] - mean)))[0]]
            share = float(shares[part].sum() / shares[held].sum())
            visits.append((elements[chosen], SampledShape(workload.shape(workload.sizes[chosen]), share)))
    return [visit for _, visit in sorted(visits, key=lambda pair: pair[0])]


def entry_rates(workload: Workload, profiles: Sequence[Profile]) -> Floats:
    """For each profile, the share of all requests that switch to it. With no order they are independent."""
    routes = workload.routes(profiles)
    if workload.order is None:
        shares = np.bincount(routes + 1, workload.shares, len(profiles) + 1)[1:]
        rates: Floats = shares / shares.sum() * (1 - shares / shares.sum())
        return rates
    turns = routes[workload.order]
    turns = turns[turns >= 0]
    return np.bincount(turns[1:][np.diff(turns) != 0], minlength=len(profiles)) / max(len(turns) - 1, 1)


def cost_of(
    workload: Workload,
    visits: Sequence[SampledShape],
    trial: TimedWorkload,
    baseline: TimedWorkload | None = None,
) -> Cost:
    """`baseline` lends its changes of shape to a trial that has too few of its own."""
    changes = _overheads(trial, "shape")
    if len(changes) < 3 and baseline is not None:
        changes += _overheads(baseline, "shape")
    change = statistics.median(changes) if changes else None
    rates = entry_rates(workload, trial.data.profiles)
    entered = [
        (float(rate), found)
        for index, rate in enumerate(rates)
        if (found := _overheads(trial, "profile", index))
    ]
    rate, switch, switch_noise = sum(rate for rate, _ in entered), None, 0.0
    if rate:
        switch = max(
            sum(part * statistics.median(found) for part, found in entered) / rate - (change or 0), 0
        )
        own = math.hypot(*(part * _error(found) for part, found in entered))
        switch_noise = math.hypot(own, rate * _error(changes), rate * switch * _SWITCH_NOISE)
    parts = tuple(visit.share * median_ms(item) for visit, item in zip(visits, trial.timed, strict=True))
    return Cost(trial.timed, parts, float(rates.sum()), switch, switch_noise, change)


def gain_of(baseline: Cost, cost: Cost, switching: bool = True) -> Gain:
    """Without `switching`, it is the gain where each profile has an execution context of its own."""
    # A process is slow or fast at all its shapes together, so their noise adds up and does not average out.
    noise = sum(
        part * (latency_change(MeasurementPair(*pair)).noise or 0)
        for part, *pair in zip(baseline.parts_ms, baseline.timed, cost.timed, strict=True)
    )
    if not switching:
        return Gain(1 - cost.compute_ms / baseline.compute_ms, noise / baseline.compute_ms)
    noise = math.hypot(noise, baseline.switch_noise_ms, cost.switch_noise_ms)
    return Gain(1 - cost.request_ms / baseline.request_ms, noise / baseline.request_ms)


def held_bytes(data: StudyData) -> int | None:
    """The weights, and the activations that a default context reserves: those of the largest profile."""
    return sum_bytes(data.memory.weights_bytes, data.memory.context_bytes)


def median_ms(item: Measurement) -> float:
    return statistics.median(item.compute_ms)


def _sliced(rows: Integers, weights: Floats, count: int) -> list[Integers]:
    """`count` runs of rows, of about equal weight. A heavy row takes one, and the rest share the others."""
    parts = []
    for left in range(count, 1, -1):
        total = np.cumsum(weights[rows])
        end = int(np.clip(np.abs(total - total[-1] / left).argmin() + 1, 1, len(rows) - left + 1))
        parts.append(rows[:end])
        rows = rows[end:]
    return [*parts, rows]


def _overheads(trial: TimedWorkload, after: str, profile: int | None = None) -> list[float]:
    """How much longer than a steady run each first run took."""
    steady = {repr(item.shape): median_ms(item) for item in trial.timed}
    return [
        item.first_run_ms - steady[repr(item.shape)]
        for item in (*trial.timed, *trial.returns)
        if item.first_run_after == after and item.first_run_ms is not None and profile in (None, item.profile)
    ]


def _error(values: Sequence[float]) -> float:
    """About half the 95% interval of the median of a few values, from their median absolute deviation."""
    if not values:
        return 0.0
    middle = statistics.median(values)
    return 3.7 * statistics.median(abs(value - middle) for value in values) / math.sqrt(len(values))
