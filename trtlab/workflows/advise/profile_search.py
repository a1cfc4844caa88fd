"""The search for optimisation profiles that suit a workload.

TensorRT picks a profile's kernels for its opt. So a request costs the doublings between it and its profile's
opt, summed over the axes, times its weight. The search cuts the workload's range in two along an axis, and
the parts again, and finds the cheapest such division by dynamic programming over every box of a grid.
The grid has a bin for every size that was seen, unless there are too many.

A request's weight is the square root of its dynamic inputs' elements. That stands for its time, which is flat
for small inputs and linear for large ones.

A switch of profile can be given a price in doublings. The share of requests that switch to a profile depends
on its box alone, so the division is still the cheapest.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from trtlab.core.dims.profiles import Profile
from trtlab.core.workload import Floats, Integers, Workload
from trtlab.workflows.advise.box_tables import (
    Box,
    Split,
    box_table,
    cheapest_split,
    last_bin,
    least_costs,
    pairs_within,
    whole_box,
)

MOST_PROFILES = 8
_MOST_CELLS = 640
_MOST_BINS_PER_AXIS = 256
#: However coarse the grid is, this many sizes are tried as an axis's opt.
_FEWEST_OPT_CHOICES = 32


class _AxisSizes(NamedTuple):
    """The sizes that the workload has along one axis."""

    #: In ascending order.
    distinct: Integers
    #: For each of the workload's shapes, the index of its size in `distinct`.
    ranks: Integers


class _Region(NamedTuple):
    """A part of the workload's range, which one or more profiles will cover."""

    box: Box
    #: The indices of the workload's shapes that lie in it.
    rows: Integers
    #: The least and the greatest size that it must hold along each axis.
    low: Integers
    high: Integers


class ProfileSearch:
    """Making one tabulates every box's cost, which all later proposals share."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        # Axes that are always equal, such as those of ids and their mask, are one quantity.
        self._first_equal_axis = first_equal_axes(workload.sizes)
        free_axes = sorted(set(self._first_equal_axis))
        sizes = {axis: _axis_sizes(workload.sizes[:, axis]) for axis in free_axes}
        counts = _bin_counts([len(sizes[axis].distinct) for axis in free_axes])
        bin_counts = dict(zip(free_axes, counts, strict=True))
        bins = {axis: self._assign_bins(sizes[axis], bin_counts[axis]) for axis in free_axes}

        #: The workload's axes that the grid has: those with several bins, or else just one.
        self._grid_axes = [axis for axis in free_axes if bins[axis].any()]
        if not self._grid_axes:
            self._grid_axes = free_axes[:1]
        #: For each axis of the grid, each shape's bin.
        self._bins = tuple(bins[axis] for axis in self._grid_axes)
        self._grid = tuple(int(axis_bins.max()) + 1 for axis_bins in self._bins)
        self._cell_count = math.prod(self._grid)
        #: Each shape's cell of the flattened grid.
        self._cells = np.ravel_multi_index(self._bins, self._grid)
        self._whole_box = whole_box(self._grid)

        shapes_per_cell = np.bincount(self._cells, minlength=self._cell_count)
        has_shapes = box_table(shapes_per_cell, self._grid, np.add) > 0
        cost = sum(self._axis_cost(sizes[axis], bin_counts[axis]) for axis in free_axes)
        largest = {axis: self._largest_size(axis) for axis in free_axes}
        max_elements = workload.elements([largest[axis] for axis in self._first_equal_axis])
        #: For each box as one profile: its cost, and the elements of its max. An empty box is no profile.
        self._cost: Floats = np.where(has_shapes, cost, np.inf)
        self._max_elements: Floats = np.where(has_shapes, max_elements, np.inf)

    def least_limit(self, most: int) -> float:
        """The smallest `limit` that `propose` can keep with this many profiles."""
        tables = least_costs(self._max_elements, most, np.maximum)
        return float(tables[-1][self._whole_box])

    def most_elements(self, profiles: Sequence[Profile]) -> float:
        """The elements of the largest max, which is the least `limit` that these profiles keep."""
        workload = self._workload
        return float(max(workload.elements(workload.sizes_of(profile.max)) for profile in profiles))

    def doublings(self, profiles: Sequence[Profile]) -> float:
        """What profiles that hold the whole workload cost, with switches free."""
        workload = self._workload
        opts = np.array([workload.sizes_of(profile.opt) for profile in profiles])[workload.routes(profiles)]
        free_axes = sorted(set(self._first_equal_axis))
        distances = np.abs(_log2(workload.sizes) - _log2(opts))[:, free_axes].sum(axis=1)
        return float(workload.weights @ distances)

    def propose(self, most: int, limit: float = math.inf, switch_price: float = 0.0) -> tuple[Profile, ...]:
        """The cheapest profiles whose max has at most `limit` elements. It must be `least_limit` or more.

        Together they hold the workload's whole range, with shapes that were not seen. Only where that would
        pass the limit does a max shrink to the requests under it. A request goes to the first to hold it.
        `switch_price` is the cost, in doublings, if every request switched profile.
        """
        cost = self._cost
        if switch_price:
            cost = cost + switch_price * self._switch_rate
        cost_within_limit = np.where(self._max_elements <= limit, cost, np.inf)
        tables = least_costs(cost_within_limit, most, np.add)
        assert math.isfinite(tables[-1][self._whole_box]), "the limit is below least_limit"
        sizes = self._workload.sizes
        everything = _Region(self._whole_box, np.arange(len(sizes)), sizes.min(axis=0), sizes.max(axis=0))
        return tuple(self._divide(everything, len(tables), tables, limit))

    @cached_property
    def _switch_rate(self) -> Floats:
        """For each box as one profile, the share of all requests that switch to it."""
        workload = self._workload
        if workload.order is None:
            cell_shares = np.bincount(self._cells, workload.shares, self._cell_count)
            shares = box_table(cell_shares, self._grid, np.add)
            return shares * (1 - shares)
        followers = workload.order[1:]
        arrivals_by_cell = np.bincount(self._cells[followers], minlength=self._cell_count)
        arrivals = box_table(arrivals_by_cell, self._grid, np.add)
        stays = pairs_within(self._bins, workload.order, self._grid)
        return (arrivals - stays) / max(len(followers), 1)

    def _divide(self, region: _Region, most: int, tables: list[Floats], limit: float) -> Iterator[Profile]:
        """The profiles of a region's cheapest division. It uses fewer than `most` if they cost no more."""
        count = most
        while count > 1 and tables[count - 2][region.box] <= tables[count - 1][region.box] + 1e-12:
            count -= 1
        if count == 1:
            yield self._profile_for(region, limit)
            return
        split = cheapest_split(tables, region.box, count)
        lower, upper = self._split_region(region, split)
        yield from self._divide(lower, split.lower_profiles, tables, limit)
        yield from self._divide(upper, count - split.lower_profiles, tables, limit)

    def _split_region(self, region: _Region, split: Split) -> tuple[_Region, _Region]:
        axis = self._grid_axes[split.axis]
        is_lower = self._bins[split.axis][region.rows] <= last_bin(split.lower, split.axis)
        lower_rows = region.rows[is_lower]
        upper_rows = region.rows[~is_lower]
        # Both sides share a size that was seen, since a model need not run at the next one up.
        edge = self._workload.sizes[lower_rows, axis].max()
        is_cut_axis = np.equal(self._first_equal_axis, axis)
        lower = _Region(split.lower, lower_rows, region.low, np.where(is_cut_axis, edge, region.high))
        upper = _Region(split.upper, upper_rows, np.where(is_cut_axis, edge, region.low), region.high)
        return lower, upper

    def _profile_for(self, region: _Region, limit: float) -> Profile:
        workload = self._workload
        sizes = workload.sizes[region.rows]
        weights = workload.weights[region.rows]
        opt = [_weighted_median(axis_sizes, weights) for axis_sizes in sizes.T]
        high = region.high
        if workload.elements(list(high)) > limit:
            high = sizes.max(axis=0)
        return Profile(workload.shape(region.low), workload.shape(opt), workload.shape(high))

    def _assign_bins(self, sizes: _AxisSizes, most: int) -> Integers:
        """Each shape's bin along an axis. Bins are narrow where the weight is, and never very wide."""
        if len(sizes.distinct) <= most:
            return sizes.ranks
        # A size's position, from 0 to 1, is the mean of its place by weight and its place on a log scale.
        weights = np.bincount(sizes.ranks, self._workload.weights)
        by_weight = np.cumsum(weights) - weights / 2
        logs = _log2(sizes.distinct)
        by_log = (logs - logs[0]) / (np.ptp(logs) or 1)
        positions = (by_weight + by_log) / 2
        bins_with_gaps = np.minimum(positions * most, most - 1).astype(int)
        bins: Integers = np.unique(bins_with_gaps, return_inverse=True)[1]
        return bins[sizes.ranks]

    def _axis_cost(self, sizes: _AxisSizes, bin_count: int) -> Floats:
        """For every box, the cost along one axis with the best opt.

        The sizes are gathered in levels, which may be finer than the bins. Each level's mean is tried as opt.
        """
        weights = self._workload.weights
        levels = self._assign_bins(sizes, max(bin_count, _FEWEST_OPT_CHOICES))
        level_count = int(levels.max()) + 1
        shape_logs = _log2(sizes.distinct)[sizes.ranks]
        level_logs = np.bincount(levels, weights * shape_logs) / np.bincount(levels, weights)
        flat_weights = np.bincount(
            self._cells * level_count + levels, weights, self._cell_count * level_count
        )
        weight_by_cell_and_level = flat_weights.reshape(-1, level_count)

        least: Any = np.inf
        for opt_log in level_logs:
            doublings = np.abs(level_logs - opt_log)
            cell_costs = (weight_by_cell_and_level * doublings).sum(axis=1)
            least = np.minimum(least, box_table(cell_costs, self._grid, np.add))
        return np.asarray(least)

    def _largest_size(self, axis: int) -> Floats:
        """For every box, the largest size that its shapes have along one of the workload's axes."""
        cells = np.zeros(self._cell_count)
        np.maximum.at(cells, self._cells, self._workload.sizes[:, axis].astype(float))
        return box_table(cells, self._grid, np.maximum)


def _axis_sizes(sizes: Integers) -> _AxisSizes:
    distinct, ranks = np.unique(sizes, return_inverse=True)
    return _AxisSizes(distinct, ranks)


def first_equal_axes(sizes: Integers) -> list[int]:
    """For each axis, the first that always equals it, which may be itself."""
    first_with_sizes: dict[bytes, int] = {}
    return [first_with_sizes.setdefault(column.tobytes(), axis) for axis, column in enumerate(sizes.T)]


def _bin_counts(distinct_counts: Sequence[int]) -> list[int]:
    """Share the grid's cells evenly among the axes. No axis gets more bins than it has distinct sizes."""
    counts = [1] * len(distinct_counts)
    for _ in range(_MOST_BINS_PER_AXIS - 1):
        for axis, distinct_count in enumerate(distinct_counts):
            cells_with_another_bin = math.prod(counts) // counts[axis] * (counts[axis] + 1)
            if counts[axis] < distinct_count and cells_with_another_bin <= _MOST_CELLS:
                counts[axis] += 1
    return counts


def _weighted_median(sizes: Integers, weights: Floats) -> int:
    order = np.argsort(sizes)
    running_weight = np.cumsum(weights[order])
    middle = np.searchsorted(running_weight, running_weight[-1] / 2)
    return int(sizes[order[middle]])


def _log2(sizes: Integers) -> Floats:
    """A size of 0 counts as one doubling below 1."""
    return np.log2(np.maximum(sizes, 0.5))
