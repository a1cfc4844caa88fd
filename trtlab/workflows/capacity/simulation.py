"""A seeded simulation of one plan under Poisson arrivals, batch by batch.

Batches form by `core.serving.batching`, as in the replay. A ready batch keeps growing until the host's one
thread and a context are free, and takes the context that has been free the longest.

A batch takes at least the time that it was measured to take alone. Contexts share the GPU, so it also ends no
sooner than one interval after the batch before it, where the interval was measured with all contexts busy.
"""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from trtlab.core.serving import Arrivals, batching
from trtlab.core.workload import Floats
from trtlab.workflows.capacity.capacity_data import CapacityData, LoadPoint, Plan, RequestKind


class Outcome(NamedTuple):
    #: For each request.
    latency_ms: Floats
    batches: int
    #: When the last batch ended.
    end_ms: float
    #: The share of that time in which the host's thread was busy.
    host_share: float


class _Cost(NamedTuple):
    """A `ServiceTime`, for one plan."""

    #: These two repeat their samples without end.
    latency_ms: Iterator[float]
    jitter_ms: Iterator[float]
    host_ms: float
    interval_ms: float
    reshape_ms: float
    reshape_host_ms: float


def draw_arrivals(kinds: Sequence[RequestKind], count: int, seed: int) -> Arrivals:
    """Poisson arrivals at one request a second.

    The gaps are scaled so that the mean rate is exact, since a 1% error in it moves a p99 by much more.
    """
    random = np.random.default_rng(seed)
    gaps = random.exponential(size=count)
    shares = np.array([kind.share for kind in kinds])
    picks = random.choice(len(kinds), size=count, p=shares / shares.sum())
    groups = np.array([kind.group for kind in kinds], np.int64)
    rows = np.array([kind.rows for kind in kinds], np.int64)
    return Arrivals(1000 * np.cumsum(gaps / gaps.mean()), groups[picks], rows[picks])


def load_point(requests_per_s: float, latency_ms: Floats) -> LoadPoint:
    p50_ms, p99_ms = np.percentile(latency_ms, [50, 99])
    return LoadPoint(requests_per_s, float(p50_ms), float(p99_ms))


class Simulator:
    """One plan and one draw of requests, which can be run at any rate."""

    def __init__(self, data: CapacityData, plan: Plan, count: int, seed: int = 0) -> None:
        self._plan = plan
        self._seed = seed
        self._times = data.times_of(plan)
        self._drawn = draw_arrivals(data.kinds_of(plan), count, seed)
        self._rows_before = np.concatenate([[0], np.cumsum(self._drawn.rows)])

    def arrivals(self, requests_per_s: float) -> Arrivals:
        return Arrivals(self._drawn.time_ms / requests_per_s, self._drawn.group, self._drawn.rows)

    def at(self, requests_per_s: float) -> LoadPoint:
        return load_point(requests_per_s, self.run(requests_per_s).latency_ms)

    def saturated(self) -> Outcome:
        """All the requests arrive at once, so every batch is as full as it can be."""
        return self.run(np.inf)

    def run(self, requests_per_s: float) -> Outcome:
        arrivals = self.arrivals(requests_per_s)
        largest_batch = {time.group: time.batch for time in self._times}
        batches = batching(arrivals, self._plan.server_settings, largest_batch)
        # The loop reads single items, and a memoryview gives those several times faster than an array.
        arrival_ms: Any = arrivals.time_ms.data
        ready_ms: Any = batches.ready_ms.data
        limits, groups, rows_before = batches.end.data, arrivals.group.data, self._rows_before.data

        costs = self._costs()
        contexts = [(0.0, context) for context in range(self._plan.contexts)]  # A heap, by when each is free.
        last_costs: list[_Cost | None] = [None] * len(contexts)
        host_free_ms = gpu_free_ms = host_busy_ms = 0.0
        sizes = []
        ends_ms = []
        head = 0
        count = len(arrival_ms)
        while head < count:
            context_free_ms, context = contexts[0]
            start_ms = max(ready_ms[head], host_free_ms, context_free_ms)
            after = bisect_right(arrival_ms, start_ms, head + 1, limits[head])
            cost = costs[groups[head]][rows_before[after] - rows_before[head]]
            latency_ms, jitter_ms, host_ms, interval_ms, reshape_ms, reshape_host_ms = cost

            host_free_ms = start_ms + host_ms
            host_busy_ms += host_ms
            if last_costs[context] is not cost:
                last_costs[context] = cost
                host_free_ms += reshape_host_ms
                host_busy_ms += reshape_host_ms
                start_ms += reshape_ms
            end_ms = start_ms + next(latency_ms)
            gpu_free_ms = max(gpu_free_ms, start_ms) + interval_ms
            if gpu_free_ms <= end_ms:
                ends_ms.append(end_ms)
            else:
                # The GPU does not serve its streams in turn. That spreads the latencies, at the same rate.
                ends_ms.append(max(end_ms, gpu_free_ms + next(jitter_ms)))
                end_ms = gpu_free_ms
            heapq.heapreplace(contexts, (end_ms, context))
            sizes.append(after - head)
            head = after

        last_ms, _ = max(contexts)
        request_latency_ms = np.repeat(ends_ms, sizes) - arrivals.time_ms
        return Outcome(request_latency_ms, len(sizes), last_ms, host_busy_ms / last_ms)

    def _costs(self) -> dict[int, list[_Cost]]:
        """For each group, the cost of a batch by its count of rows."""
        random = np.random.default_rng(self._seed + 1)
        contexts = self._plan.contexts
        costs: dict[int, list[_Cost]] = {}
        for time in self._times:
            interval_ms = 0.0  # One context has the GPU to itself.
            if contexts > 1:
                interval_ms = time.interval_ms[contexts]
            cost = _Cost(
                cycle(random.permutation(time.latency_ms).tolist()),
                cycle(random.permutation(time.jitter_ms.get(contexts, (0.0,))).tolist()),
                time.host_ms,
                interval_ms,
                time.reshape_ms,
                time.reshape_host_ms,
            )
            by_rows = costs.setdefault(time.group, [])
            by_rows += [cost] * (time.batch + 1 - len(by_rows))
        return costs
