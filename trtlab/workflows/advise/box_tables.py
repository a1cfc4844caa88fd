"""Dynamic programming over every box of a grid, for the profile search.

A *box* is a range of bins along each axis of the grid, written `(first, last, first, last, ...)`. A *box
table* is an array with two dimensions for each axis, so that `table[box]` is that box's value.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from trtlab.core.workload import Floats, Integers

Box = tuple[int, ...]


class Split(NamedTuple):
    """A box cut in two, with its profiles shared between the halves. Splits are ordered by cost first."""

    cost: float
    axis: int
    lower_profiles: int
    lower: Box
    upper: Box


def whole_box(grid: tuple[int, ...]) -> Box:
    """The box that covers a grid with these numbers of bins."""
    box: list[int] = []
    for bin_count in grid:
        box += [0, bin_count - 1]
    return tuple(box)


def last_bin(box: Box, axis: int) -> int:
    return box[2 * axis + 1]


def box_table(cells: Any, grid: tuple[int, ...], reduce: np.ufunc) -> Floats:
    """The sum or the maximum of each box's cells. `cells` is flat, and no cell is negative."""
    table: Floats = cells.reshape(grid).astype(float)
    for axis in reversed(range(len(grid))):
        bin_count = grid[axis]
        # Make a copy of the axis for each first bin, with zeros before that bin, and accumulate along each.
        later_axes = (1,) * (table.ndim - axis - 1)
        from_first_bin = np.triu(np.ones((bin_count, bin_count))).reshape(bin_count, bin_count, *later_axes)
        table = reduce.accumulate(np.expand_dims(table, axis) * from_first_bin, axis=axis + 1)
    return table


def pairs_within(bins: Sequence[Integers], order: Integers, grid: tuple[int, ...]) -> Floats:
    """For each box, how many neighbours in `order` both lie in it. `bins` has each row's bin on each axis."""
    # Count each pair in the smallest box that holds it, and then add each box to all that hold it.
    ends = []
    for axis_bins in bins:
        visited = axis_bins[order]
        ends += [np.minimum(visited[:-1], visited[1:]), np.maximum(visited[:-1], visited[1:])]
    table_shape = tuple(np.repeat(grid, 2).tolist())
    counts = np.bincount(np.ravel_multi_index(ends, table_shape), minlength=math.prod(table_shape))
    table: Floats = counts.reshape(table_shape).astype(float)
    for axis in range(len(grid)):
        first, last = 2 * axis, 2 * axis + 1
        table = np.flip(np.flip(table, first).cumsum(first), first)
        table = table.cumsum(last)
    return table


def least_costs(one_profile: Floats, most: int, combine: np.ufunc) -> list[Floats]:
    """For 1 to `most` profiles, a table of the least that each box can cost with no more than that many.

    `one_profile` has each box's cost if it is not cut. `combine` gives the cost of two halves together.
    """
    tables = [one_profile]
    for _ in range(most - 1):
        best = tables[-1].copy()
        for axis in range(one_profile.ndim // 2):
            _try_cuts(best, tables, axis, combine)
        tables.append(best)
    return tables


def _try_cuts(best: Floats, tables: list[Floats], axis: int, combine: np.ufunc) -> None:
    """Lower `best`, which has one profile more than the last of `tables`, by every cut along one axis."""
    profiles = len(tables) + 1
    best = _with_axis_first(best, axis)
    tables = [_with_axis_first(table, axis) for table in tables]
    for cut in range(1, len(best)):
        # All the boxes that start before the cut and end after it are done at once.
        spanning = best[:cut, cut:]
        for lower_profiles in range(1, profiles):
            upper_profiles = profiles - lower_profiles
            lower = tables[lower_profiles - 1][:cut, cut - 1 : cut]
            upper = tables[upper_profiles - 1][cut : cut + 1, cut:]
            np.minimum(spanning, combine(lower, upper), out=spanning)


def _with_axis_first(table: Floats, axis: int) -> Floats:
    """A view of the table that is indexed first by this axis's first and last bin."""
    return np.moveaxis(table, (2 * axis, 2 * axis + 1), (0, 1))


def cheapest_split(tables: list[Floats], box: Box, profiles: int) -> Split:
    """The first cut of the cheapest division of a box. `tables` are the `least_costs` that were summed."""
    splits = []
    for axis, lower, upper in _halves(box):
        for lower_profiles in range(1, profiles):
            upper_profiles = profiles - lower_profiles
            cost = tables[lower_profiles - 1][lower] + tables[upper_profiles - 1][upper]
            splits.append(Split(cost, axis, lower_profiles, lower, upper))
    return min(splits)


def _halves(box: Box) -> Iterator[tuple[int, Box, Box]]:
    """Every way to cut a box in two: the axis, the lower half and the upper half."""
    for axis in range(len(box) // 2):
        before = box[: 2 * axis]
        first, last = box[2 * axis : 2 * axis + 2]
        after = box[2 * axis + 2 :]
        for cut in range(first, last):
            yield axis, (*before, first, cut, *after), (*before, cut + 1, last, *after)
