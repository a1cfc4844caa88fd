"""Serving requests that arrive at planned times, whether or not the earlier ones have been answered.

Latency counts from the planned arrival, so a host that falls behind cannot hide that. The loop does no work
for single requests: they are ranges of arrays.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from time import perf_counter

import numpy as np

from trtlab.capture.shared.protocol import Slot
from trtlab.capture.worker.serving.interface import Instance, Pool
from trtlab.core.collector import gc_paused
from trtlab.core.serving import Arrivals, Replayed, ServingPlan, batching


class OpenLoop:
    """One replay. Making it does all the slow work, so that the device can be warm when `run` begins."""

    def __init__(
        self, plan: ServingPlan, slots: Sequence[Slot], arrivals: Arrivals, give_up_ms: float
    ) -> None:
        self._arrivals = arrivals
        self._longest_wait_ms = plan.queue_delay_ms + give_up_ms
        #: The indices of the slots that the plan can reach, which are the batches to load.
        self.slot_indices = _reachable_slots(plan, slots, arrivals)

        #: For each group, and each number of rows, the index of the loaded batch that those are padded to.
        self._padding: dict[int, list[int]] = {}
        for loaded_index, slot_index in enumerate(self.slot_indices):
            slot = slots[slot_index]
            by_rows = self._padding.setdefault(slot.group, [])
            by_rows += [loaded_index] * (slot.batch + 1 - len(by_rows))
        largest_batch = {group: len(by_rows) - 1 for group, by_rows in self._padding.items()}
        rule = batching(arrivals, plan, largest_batch)

        # Lists, since reading one element of an array is several times slower.
        self._ready_ms: list[float] = rule.ready_ms.tolist()
        self._end: list[int] = rule.end.tolist()
        self._time_ms: list[float] = arrivals.time_ms.tolist()
        self._group: list[int] = arrivals.group.tolist()
        self._rows_before: list[int] = [0, *np.cumsum(arrivals.rows).tolist()]

    def run(self, pool: Pool, instances: Sequence[Instance]) -> Replayed:
        with gc_paused():
            batches, longest_stall_ms = self._serve(pool, instances)
        requests, loaded_index, context, could_start_ms, start_ms, dispatched_ms, done_ms = np.array(
            batches
        ).T
        request_counts = requests.astype(np.int64)
        served = int(request_counts.sum())
        dispatch_ms = dispatched_ms - start_ms
        batch_ms = done_ms - start_ms
        duration_ms = done_ms.max() - self._time_ms[0]
        return Replayed(
            latency_ms=np.repeat(done_ms, request_counts) - self._arrivals.time_ms[:served],
            unserved=len(self._time_ms) - served,
            batch_requests=request_counts,
            batch_slot=np.array(self.slot_indices)[loaded_index.astype(np.int64)],
            batch_context=context.astype(np.int64),
            start_ms=start_ms,
            dispatch_ms=dispatch_ms,
            batch_ms=batch_ms,
            host_wait_ms=start_ms - could_start_ms,
            host_share=float(dispatch_ms.sum() / duration_ms),
            context_share=float(batch_ms.sum() / duration_ms / len(instances)),
            longest_stall_ms=longest_stall_ms if pool.spins else None,
        )

    def _serve(self, pool: Pool, instances: Sequence[Instance]) -> tuple[list[list[float]], float]:
        """A row for each batch, whose columns `run` names, and the longest round of polling."""
        time_ms = self._time_ms
        ready_ms = self._ready_ms
        rows_before = self._rows_before
        batches: list[list[float]] = []
        #: Each free instance's index, and the time since when it is free.
        free = deque((index, 0.0) for index in range(len(instances)))
        #: Each busy instance's row of `batches`.
        busy: dict[int, list[float]] = {}
        head = 0
        stop = len(time_ms)
        longest_stall_ms = 0.0
        polling_since_ms = 0.0
        zero = perf_counter()

        while head < stop or busy:
            for index in tuple(busy):
                if instances[index].is_done():
                    done_ms = (perf_counter() - zero) * 1000
                    busy.pop(index).append(done_ms)
                    free.append((index, done_ms))
            now_ms = (perf_counter() - zero) * 1000
            longest_stall_ms = max(longest_stall_ms, now_ms - polling_since_ms)
            polling_since_ms = now_ms

            if head == stop or not free:
                if busy:
                    pool.wait(1.0)
            elif now_ms < ready_ms[head]:
                pool.wait((ready_ms[head] - now_ms) / 1000)
            elif batches and now_ms - time_ms[head] > self._longest_wait_ms:
                stop = head
            else:
                end = bisect_right(time_ms, now_ms, head + 1, self._end[head])
                loaded_index = self._padding[self._group[head]][rows_before[end] - rows_before[head]]
                index, free_since_ms = free.popleft()
                instances[index].dispatch(loaded_index)
                polling_since_ms = (perf_counter() - zero) * 1000
                could_start_ms = max(ready_ms[head], free_since_ms)
                busy[index] = [end - head, loaded_index, index, could_start_ms, now_ms, polling_since_ms]
                batches.append(busy[index])
                head = end
        return batches, longest_stall_ms


def _reachable_slots(plan: ServingPlan, slots: Sequence[Slot], arrivals: Arrivals) -> list[int]:
    """For each group that has requests, its slots from the smallest to the first that holds any batch."""
    smallest_first = sorted(range(len(slots)), key=lambda index: slots[index].batch)
    reachable = []
    for group in np.unique(arrivals.group):
        rows = arrivals.rows[arrivals.group == group]
        fewest_rows = rows.min()
        most_rows = rows.max()
        largest_batch = 0
        for index in smallest_first:
            slot = slots[index]
            if slot.group == group and slot.batch >= fewest_rows:
                reachable.append(index)
                largest_batch = slot.batch
                if largest_batch >= max(plan.max_batch, most_rows):
                    break
        if largest_batch < most_rows:
            raise ValueError(f"No slot of group {group} holds a request of {most_rows} rows.")
    return reachable
