"""A seeded simulation of one plan under Poisson arrivals, batch by batch.

Batches form by `core.serving.batching`, as in the replay. A ready batch keeps growing until the host's one
thread and a context are free, and takes the context that has been free the longest.

A batch alone takes the time that it was measured to take. The GPU takes kernels from its streams in turn, so
batches that run at once all slow down and advance at one pace, which was measured with that many contexts.
As in the replay, the host sees that a batch has ended only between its dispatches.
"""

from __future__ import annotations

import heapq
import math
import statistics
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from trtlab.core.serving import Arrivals, batching
from trtlab.core.workload import Floats
from trtlab.workflows.capacity.capacity_data import CapacityData, LoadPoint, Plan, RequestKind, ServiceTime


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

    #: Samples of a batch's work, with a mean of 1. They repeat without end.
    work: Iterator[float]
    #: By the count of batches that run at once: how long that many of this shape take.
    together_ms: list[float]
    host_ms: float
    reshape_host_ms: float
    #: The rest of a change of shape, as work.
    reshape_work: float


class _Gpu:
    """The batches that are running. They all advance at one pace."""

    def __init__(self) -> None:
        #: When the next one ends, unless another starts before that.
        self.next_end_ms = math.inf
        #: A heap: the `_progress` at which a batch ends, its index, its context and its `together_ms`.
        self._running: list[tuple[float, int, int, list[float]]] = []
        #: The work that a batch would have done by `_now_ms`, had it run from the start.
        self._progress = 0.0
        self._now_ms = 0.0
        #: The time that a work of 1 takes.
        self._pace_ms = math.inf

    def start(self, now_ms: float, work: float, index: int, context: int, cost: _Cost) -> None:
        self._progress += (now_ms - self._now_ms) / self._pace_ms
        self._now_ms = now_ms
        heapq.heappush(self._running, (self._progress + work, index, context, cost.together_ms))
        self._set_pace()

    def end_next(self) -> tuple[int, int]:
        """The batch's index and its context."""
        self._now_ms = self.next_end_ms
        self._progress, index, context, _ = heapq.heappop(self._running)
        self._set_pace()
        return index, context

    def _set_pace(self) -> None:
        running = self._running
        if not running:
            self._pace_ms = self.next_end_ms = math.inf
            return
        at_once = len(running)
        total_ms = 0.0
        for _, _, _, together_ms in running:
            total_ms += together_ms[at_once]
        self._pace_ms = total_ms / at_once
        self.next_end_ms = self._now_ms + (running[0][0] - self._progress) * self._pace_ms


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
        self._slowdown = data.slowdown_of(plan)
        self._plan = plan
        self._seed = seed
        self._times = data.times_of(plan)
        self._drawn = draw_arrivals(data.kinds_of(plan), count, seed)
        self._rows_before = np.concatenate([[0], np.cumsum(self._drawn.rows)])

    def arrivals(self, requests_per_s: float) -> Arrivals:
        return Arrivals(self._drawn.time_ms / requests_per_s, self._drawn.group, self._drawn.rows)

    def at(self, requests_per_s: float, slowdown: float = 1.0) -> LoadPoint:
        return load_point(requests_per_s, self.run(requests_per_s, slowdown).latency_ms)

    def saturated(self) -> Outcome:
        """All the requests arrive at once, so every batch is as full as it can be."""
        return self.run(np.inf)

    def run(self, requests_per_s: float, slowdown: float = 1.0) -> Outcome:
        """`slowdown` makes every service time that many times as long."""
        arrivals = self.arrivals(requests_per_s)
        largest_batch = {time.group: time.batch for time in self._times}
        batches = batching(arrivals, self._plan.server_settings, largest_batch)
        # The loop reads single items, and a memoryview gives those several times faster than an array.
        arrival_ms: Any = arrivals.time_ms.data
        ready_ms: Any = batches.ready_ms.data
        limits, groups, rows_before = batches.end.data, arrivals.group.data, self._rows_before.data

        costs = self._costs(slowdown * self._slowdown)
        #: Each free context, and since when.
        free = deque((context, 0.0) for context in range(self._plan.contexts))
        last_costs: list[_Cost | None] = [None] * len(free)
        gpu = _Gpu()
        is_alone = len(free) == 1
        host_free_ms = host_busy_ms = 0.0
        sizes: list[int] = []
        ends_ms: list[float] = []

        def end_next() -> None:
            seen_ms = max(gpu.next_end_ms, host_free_ms)
            index, context = gpu.end_next()
            ends_ms[index] = seen_ms
            free.append((context, seen_ms))

        head = 0
        count = len(arrival_ms)
        while head < count:
            if not free:
                end_next()
            context, free_since_ms = free.popleft()
            start_ms = max(ready_ms[head], host_free_ms, free_since_ms)
            while gpu.next_end_ms <= start_ms:
                end_next()
            after = bisect_right(arrival_ms, start_ms, head + 1, limits[head])
            cost = costs[groups[head]][rows_before[after] - rows_before[head]]

            work = next(cost.work)
            launch_ms = start_ms
            if last_costs[context] is not cost:
                last_costs[context] = cost
                launch_ms += cost.reshape_host_ms
                work += cost.reshape_work
            host_free_ms = launch_ms + cost.host_ms
            host_busy_ms += host_free_ms - start_ms
            if is_alone:  # Nothing can change its pace, and this way is quicker.
                end_ms = max(launch_ms + work * cost.together_ms[1], host_free_ms)
                free.append((context, end_ms))
            else:
                while gpu.next_end_ms <= launch_ms:
                    end_next()
                gpu.start(launch_ms, work, len(sizes), context, cost)
                end_ms = math.inf
            sizes.append(after - head)
            ends_ms.append(end_ms)
            head = after
        while gpu.next_end_ms < math.inf:
            end_next()

        last_ms = max(ends_ms)
        request_latency_ms = np.repeat(ends_ms, sizes) - arrivals.time_ms
        return Outcome(request_latency_ms, len(sizes), last_ms, host_busy_ms / last_ms)

    def _costs(self, slowdown: float) -> dict[int, list[_Cost]]:
        """For each group, the cost of a batch by its count of rows."""
        random = np.random.default_rng(self._seed + 1)
        costs: dict[int, list[_Cost]] = {}
        for time in self._times:
            alone_ms = statistics.fmean(time.latency_ms)
            # The GPU does not serve its streams evenly, so contexts spread the latencies.
            work = time.spread.get(self._plan.contexts, np.array(time.latency_ms) / alone_ms)
            cost = _Cost(
                cycle(random.permutation(work).tolist()),
                (slowdown * _together_ms(time, self._plan.contexts)).tolist(),
                slowdown * time.host_ms,
                slowdown * time.reshape_host_ms,
                (time.reshape_ms - time.reshape_host_ms) / alone_ms,
            )
            by_rows = costs.setdefault(time.group, [])
            by_rows += [cost] * (time.batch + 1 - len(by_rows))
        return costs


def _together_ms(time: ServiceTime, contexts: int) -> Floats:
    """How long 0 to `contexts` batches take at once. A count that was not timed is interpolated."""
    alone_ms = statistics.fmean(time.latency_ms)
    counts = sorted(count for count in time.interval_ms if count > 1)
    times_ms = [max(alone_ms, count * time.interval_ms[count]) for count in counts]
    return np.interp(np.arange(contexts + 1), [1, *counts], [alone_ms, *times_ms])
