"""The search for optimisation profiles that suit a workload.

TensorRT picks a profile's kernels for its opt. So a request costs the doublings between it and its profile's
opt, summed over the axes, times its weight. The search cuts the workload's range in two along an axis, and
the parts again, and finds the cheapest such division by dynamic programming over every box of a grid.
The grid has a line after every size that was seen, unless there are too many.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trtlab.core.dims.profiles import Profile
from trtlab.core.workload import Floats, Integers, Workload

MOST_PROFILES = 8
_MOST_CELLS, _MOST_BINS, _FEWEST_LEVELS = 640, 256, 32

#: The first and last bin along each axis of the grid, in turn. It indexes an array over all boxes.
_Box = tuple[int, ...]


class ProfileSearch:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        columns = [np.unique(column, return_inverse=True) for column in workload.sizes.T]
        # Axes that are always equal, such as those of ids and their mask, are one quantity.
        self._twin = _twins(workload.sizes)
        own = sorted(set(self._twin))
        counts = _bin_counts([len(columns[axis][0]) for axis in own])
        bins = {axis: self._bins(*columns[axis], count) for axis, count in zip(own, counts, strict=True)}
        #: The axes that may be cut, and each shape's bin along them.
        self._cut = [axis for axis in own if bins[axis].any()] or own[:1]
        self._places = tuple(bins[axis] for axis in self._cut)
        self._grid = tuple(int(place.max()) + 1 for place in self._places)
        self._cells = np.ravel_multi_index(self._places, self._grid)
        self._whole: _Box = tuple(end for count in self._grid for end in (0, count - 1))
        filled = self._over_boxes(np.bincount(self._cells, minlength=math.prod(self._grid)), np.add) > 0
        cost = sum(
            self._axis_cost(columns[axis], self._bins(*columns[axis], max(count, _FEWEST_LEVELS)))
            for axis, count in zip(own, counts, strict=True)
        )
        self._cost: Floats = np.where(filled, cost, np.inf)
        tops = {axis: self._largest(workload.sizes[:, axis]) for axis in own}
        self._elements: Floats = np.where(filled, workload.elements([tops[a] for a in self._twin]), np.inf)

    def least_limit(self, most: int) -> float:
        """The smallest `limit` that this many profiles can keep."""
        return float(_solve(self._elements, most, np.maximum)[-1][self._whole])

    def propose(self, most: int, limit: float = math.inf) -> tuple[Profile, ...]:
        """The cheapest profiles whose max has at most `limit` elements. It must be `least_limit` or more.

        Together they hold the workload's whole range, with shapes that were not seen. Only where that would
        pass the limit does a max shrink to the requests under it. A request goes to the first to hold it.
        """
        tables = _solve(np.where(self._elements <= limit, self._cost, np.inf), most, np.add)
        assert math.isfinite(tables[-1][self._whole]), "the limit is below least_limit"
        sizes = self._workload.sizes
        rows, low, high = np.arange(len(sizes)), sizes.min(axis=0), sizes.max(axis=0)
        return tuple(self._divide(tables, self._whole, rows, low, high, limit))

    def _divide(
        self, tables: list[Floats], box: _Box, rows: Integers, low: Integers, high: Integers, limit: float
    ) -> Iterator[Profile]:
        workload = self._workload
        while len(tables) > 1 and tables[-2][box] <= tables[-1][box] + 1e-12:
            tables = tables[:-1]
        if len(tables) == 1:
            sizes, weights = workload.sizes[rows], workload.weights[rows]
            top = high if workload.elements(list(high)) <= limit else sizes.max(axis=0)
            opt = [_median(column, weights) for column in sizes.T]
            yield Profile(*map(workload.shape, (low, opt, top)))
            return
        _, along, count, below, above = min(
            (tables[count - 1][below] + tables[-count - 1][above], along, count, below, above)
            for along, below, above in _halves(box)
            for count in range(1, len(tables))
        )
        is_below = self._places[along][rows] <= below[2 * along + 1]
        # Both sides share a size that was seen, since a model need not run at the next one up.
        edge = workload.sizes[rows[is_below], self._cut[along]].max()
        moved = np.equal(self._twin, self._cut[along])
        yield from self._divide(
            tables[:count], below, rows[is_below], low, np.where(moved, edge, high), limit
        )
        yield from self._divide(
            tables[:-count], above, rows[~is_below], np.where(moved, edge, low), high, limit
        )

    def _bins(self, values: Integers, index: Integers, most: int) -> Integers:
        """Each shape's bin along an axis. Bins are narrow where the weight is, and never very wide."""
        if len(values) <= most:
            return index
        weight, logs = np.bincount(index, self._workload.weights), _log(values)
        position = (np.cumsum(weight) - weight / 2 + (logs - logs[0]) / (np.ptp(logs) or 1)) / 2
        bins: Integers = np.unique(np.minimum(position * most, most - 1).astype(int), return_inverse=True)[1]
        return bins[index]

    def _axis_cost(self, column: tuple[Integers, Integers], levels: Integers) -> Floats:
        """For every box, the cost along one axis with the best opt."""
        weights, count = self._workload.weights, int(levels.max()) + 1
        logs = np.bincount(levels, weights * _log(column[0])[column[1]]) / np.bincount(levels, weights)
        held = np.bincount(self._cells * count + levels, weights, math.prod(self._grid) * count)
        best: Any = np.inf
        for opt in logs:
            cells = (held.reshape(-1, count) * np.abs(logs - opt)).sum(axis=1)
            best = np.minimum(best, self._over_boxes(cells, np.add))
        return np.asarray(best)

    def _largest(self, column: Integers) -> Floats:
        cells = np.zeros(math.prod(self._grid))
        np.maximum.at(cells, self._cells, column.astype(float))
        return self._over_boxes(cells, np.maximum)

    def _over_boxes(self, cells: Any, gather: np.ufunc) -> Floats:
        """The sum or the maximum of each box's cells, which are not negative."""
        table: Floats = cells.reshape(self._grid).astype(float)
        for axis in reversed(range(len(self._grid))):
            count = self._grid[axis]
            begun = np.triu(np.ones((count, count))).reshape(count, count, *[1] * (table.ndim - axis - 1))
            table = gather.accumulate(np.expand_dims(table, axis) * begun, axis=axis + 1)
        return table


def _solve(single: Floats, most: int, combine: np.ufunc) -> list[Floats]:
    """For 1 to `most` profiles, the least that each box can cost with no more than that many."""
    tables = [single]
    for total in range(2, most + 1):
        best = tables[-1].copy()
        for axis in range(0, single.ndim, 2):
            target, *parts = (np.moveaxis(table, (axis, axis + 1), (0, 1)) for table in (best, *tables))
            for cut in range(1, single.shape[axis]):
                spanning = target[:cut, cut:]
                for count in range(1, total):
                    both = combine(parts[count - 1][:cut, cut - 1 : cut], parts[-count][cut : cut + 1, cut:])
                    np.minimum(spanning, both, out=spanning)
        tables.append(best)
    return tables


def _halves(box: _Box) -> Iterator[tuple[int, _Box, _Box]]:
    for at in range(0, len(box), 2):
        for cut in range(box[at], box[at + 1]):
            yield at // 2, (*box[: at + 1], cut, *box[at + 2 :]), (*box[:at], cut + 1, *box[at + 1 :])


def _twins(sizes: Integers) -> list[int]:
    """For each axis, the first that always equals it."""
    seen: dict[bytes, int] = {}
    return [seen.setdefault(column.tobytes(), axis) for axis, column in enumerate(sizes.T)]


def _bin_counts(distinct: Sequence[int]) -> list[int]:
    """Share the grid's cells evenly among the axes. None gets more bins than it has sizes."""
    counts = [1] * len(distinct)
    for _ in range(_MOST_BINS - 1):
        for axis, most in enumerate(distinct):
            if counts[axis] < most and math.prod(counts) // counts[axis] * (counts[axis] + 1) <= _MOST_CELLS:
                counts[axis] += 1
    return counts


def _median(values: Integers, weights: Floats) -> int:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return int(values[order[np.searchsorted(total, total[-1] / 2)]])


def _log(values: Integers) -> Floats:
    return np.log2(np.maximum(values, 0.5))
