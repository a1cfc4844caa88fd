"""Timing batches in a closed loop, where an instance gets its next batch as soon as it is free."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

from trtlab.capture.worker.serving.interface import Instance, Pool, finish
from trtlab.core.collector import gc_paused
from trtlab.core.serving import Saturation

#: However long a batch takes, this many are timed in all, and at least two on each instance.
_MIN_BATCHES = 6


class BatchTimes(NamedTuple):
    """Readings of the clock."""

    start: float
    dispatched: float
    done: float

    @property
    def dispatch_ms(self) -> float:
        return round((self.dispatched - self.start) * 1000, 4)

    @property
    def batch_ms(self) -> float:
        return round((self.done - self.start) * 1000, 4)


def time_one_batch(pool: Pool, instance: Instance, index: int) -> BatchTimes:
    start = perf_counter()
    instance.dispatch(index)
    dispatched = perf_counter()
    finish(pool, [instance])
    return BatchTimes(start, dispatched, perf_counter())


def saturate(pool: Pool, instances: Sequence[Instance], seconds: float, cuda_graph: bool) -> Saturation:
    """Keep the instances busy with their first loaded batch.

    Each one's first batch is left out, and so are those still running at the end: they met fewer others.
    """
    with gc_paused():
        times_by_instance = _closed_loop(pool, instances, seconds)
    batches_per_s = 0.0
    timed: list[BatchTimes] = []
    for first, *later in times_by_instance:
        # Whole cycles of each instance, since those that finish together would bias a count over a window.
        batches_per_s += len(later) / (later[-1].done - first.done)
        timed += later
    timed.sort()
    return Saturation(
        contexts=len(instances),
        cuda_graph=cuda_graph,
        batches_per_s=round(batches_per_s, 3),
        dispatch_ms=tuple(times.dispatch_ms for times in timed),
        batch_ms=tuple(times.batch_ms for times in timed),
    )


def _closed_loop(pool: Pool, instances: Sequence[Instance], seconds: float) -> list[list[BatchTimes]]:
    """Each instance's batches. As in a replay, the host polls all that are busy before each dispatch."""
    fewest_each = 1 + max(2, _MIN_BATCHES // len(instances))
    finished: list[list[BatchTimes]] = [[] for _ in instances]
    free = deque(range(len(instances)))
    busy: dict[int, tuple[float, float]] = {}
    deadline = perf_counter() + seconds
    while True:
        for index in tuple(busy):
            if instances[index].is_done():
                done = perf_counter()
                finished[index].append(BatchTimes(*busy.pop(index), done))
                free.append(index)
        if not free:
            pool.wait(1.0)
            continue
        start = perf_counter()
        if start > deadline and min(map(len, finished)) >= fewest_each:
            break
        index = free.popleft()
        instances[index].dispatch(0)
        busy[index] = (start, perf_counter())
    finish(pool, [instances[index] for index in busy])
    return finished
