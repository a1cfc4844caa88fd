"""Lay out the slices of one track. Perfetto drops a slice that lies only partly inside another."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple


class Label(NamedTuple):
    """What a slice stands for: a module, a layer or a kernel."""

    #: Neighbours whose parents have the same key share that parent's slice.
    key: Hashable
    name: str
    category: str
    args: dict[str, Any]


class Leaf(NamedTuple):
    """The innermost thing that was timed, and what it lies in."""

    #: The outermost comes first, and the leaf's own label last.
    labels: tuple[Label, ...]
    earliest_start_ns: int
    duration_ns: int


@dataclass
class Slice:
    label: Label
    start_ns: int
    end_ns: int
    #: The sum of the leaves inside it, which leaves out the gaps between them.
    busy_ns: int = 0


def nested_slices(leaves: Iterable[Leaf]) -> list[Slice]:
    """A slice for each leaf, and one around each run of leaves with the same parent. Parents come first.

    A leaf keeps its duration. If it would start before the one before it has ended, it starts later.
    """
    slices: list[Slice] = []
    open_slices: list[Slice] = []
    end_ns = 0
    for leaf in leaves:
        start_ns = max(leaf.earliest_start_ns, end_ns)
        # A slice of no length could belong to either of its neighbours.
        end_ns = start_ns + max(leaf.duration_ns, 1)
        shared = _shared_parent_count(open_slices, leaf)
        del open_slices[shared:]
        for label in leaf.labels[shared:]:
            opened = Slice(label, start_ns, end_ns)
            open_slices.append(opened)
            slices.append(opened)
        for open_slice in open_slices:
            open_slice.end_ns = end_ns
            open_slice.busy_ns += leaf.duration_ns
        open_slices.pop()
    return slices


def _shared_parent_count(open_slices: list[Slice], leaf: Leaf) -> int:
    count = 0
    for open_slice, parent in zip(open_slices, leaf.labels[:-1], strict=False):
        if open_slice.label.key != parent.key:
            break
        count += 1
    return count
