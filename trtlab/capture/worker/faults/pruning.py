"""Making a cure small: leaving out all groups of nodes that it can do without."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Sequence

Nodes = frozenset[str]


def joined(groups: Iterable[Nodes]) -> Nodes:
    return frozenset().union(*groups)


def prune(
    batches: Sequence[Sequence[Nodes]],
    is_enough: Callable[[Nodes], bool],
    cost_of: Callable[[Nodes], float],
    may_go_on: Callable[[], bool],
) -> list[Nodes]:
    """The groups that are needed, of some that together are enough. A group is never split.

    The dearest batch is left out on trial, and is halved if that fails. So what is left at any moment is
    enough, and the large savings come first. Groups that are needed together should be neighbours.
    """
    groups = [group for batch in batches for group in batch]
    left = set(range(len(groups)))
    pending: list[tuple[float, int, int]] = []

    def add(start: int, end: int) -> None:
        if start < end:
            heapq.heappush(pending, (-cost_of(joined(groups[start:end])), start, end))

    end = 0
    for batch in batches:
        add(end, end + len(batch))
        end += len(batch)
    while pending and may_go_on():
        _, start, end = heapq.heappop(pending)
        fewer = left.difference(range(start, end))
        if is_enough(joined(groups[index] for index in fewer)):
            left = fewer
        elif end - start > 1:
            middle = (start + end) // 2
            add(start, middle)
            add(middle, end)
    return [groups[index] for index in sorted(left)]
