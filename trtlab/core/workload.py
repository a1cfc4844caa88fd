"""The shapes that a deployment sees, and how often."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.core.dims import formulas
from trtlab.core.dims.axes import Axis, Link, find_axes, find_links, shape_at
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Place, Shape, TensorSpec

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Workload:
    """The distinct shapes of a deployment's requests, with the share of the requests that each has."""

    inputs: tuple[TensorSpec, ...]
    #: A row for each distinct shape, and a column for each axis.
    sizes: Integers
    #: Each shape's part of the requests. They add up to 1.
    shares: Floats
    #: None if only shares were given.
    requests: int | None = None
    #: The row of each request in turn, where that is known.
    order: Integers | None = None
    notices: tuple[str, ...] = ()

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return find_axes(self.inputs)

    @cached_property
    def weights(self) -> Floats:
        """Each shape's rough part of the time, which is flat for small inputs and linear for large ones."""
        weights: Floats = self.shares * np.sqrt(self.elements(list(self.sizes.T)))
        return weights / float(weights.sum())

    def shape(self, sizes: Any) -> Shape:
        """The shape with these sizes, one for each axis."""
        size_by_axis = {axis.name: int(size) for axis, size in zip(self.axes, sizes, strict=True)}
        return shape_at(self.inputs, size_by_axis)

    def sizes_of(self, shape: Shape) -> list[int]:
        """Each axis's size in a shape."""
        return [axis.places[0].size_in(shape) for axis in self.axes]

    def elements(self, sizes: Sequence[Any]) -> Any:
        """About how many numbers the dynamic inputs hold, given a size or an array of sizes for each axis.

        A linked dim counts as the sum of the axes that it follows. An empty dim counts as 1.
        """
        size_by_axis = {axis: np.maximum(size, 1.0) for axis, size in zip(self.axes, sizes, strict=True)}
        size_by_dim = dict(size_by_axis)
        for link in find_links(self.inputs):
            size_by_dim[link.dim] = _rough_linked_size(link, size_by_axis)

        size_by_place = {}
        for dim, size in size_by_dim.items():
            for place in dim.places:
                size_by_place[place] = size

        total = 0
        for spec in self.inputs:
            if all(isinstance(slot, int) for slot in spec.slots):
                continue
            total = total + math.prod(
                size_by_place.get(Place(spec.name, index), slot or 1) for index, slot in enumerate(spec.slots)
            )
        return total

    def routes(self, profiles: Sequence[Profile]) -> Integers:
        """For each shape, the index of the first profile that holds it, or -1."""
        routes = np.full(len(self.sizes), -1)
        for index in reversed(range(len(profiles))):  # Backwards, so that an earlier profile overwrites.
            above_min = self.sizes >= self.sizes_of(profiles[index].min)
            below_max = self.sizes <= self.sizes_of(profiles[index].max)
            routes[(above_min & below_max).all(axis=1)] = index
        return routes


def workload_from_rows(
    inputs: Sequence[TensorSpec], sizes: Integers, counts: Floats | None = None
) -> Workload:
    """Make a workload from rows of axis sizes, adding up the rows that have the same shape.

    With no `counts` each row is one request, and their order is kept if it looks like that of a log.
    """
    if counts is not None:
        sizes = sizes[counts > 0]
        counts = counts[counts > 0]
    _, first_rows, shape_indices = np.unique(_row_keys(sizes), return_index=True, return_inverse=True)
    totals = np.bincount(shape_indices, counts).astype(np.float64)

    requests = None
    if (totals % 1 == 0).all():
        requests = round(totals.sum())
    order = None
    if counts is None and _looks_like_a_log(sizes, shape_indices, len(first_rows)):
        order = shape_indices
    return Workload(tuple(inputs), sizes[first_rows], totals / totals.sum(), requests, order)


def _rough_linked_size(link: Link, size_by_axis: Mapping[Axis, Any]) -> Any:
    """The sum of the axes that a linked dim follows, and at least 1."""
    followed = set(link.terms) or formulas.symbols(link.dim.name)
    total = 0
    for axis, size in size_by_axis.items():
        if axis.name in followed or axis.line.symbol in followed:
            total = total + size
    return np.maximum(total, 1.0)


def _row_keys(sizes: Integers) -> Integers:
    """One integer for each row, which sorts as the rows do. NumPy's `unique` is slow on whole rows."""
    keys = np.zeros(len(sizes), np.int64)
    for column in sizes.T:
        if keys.max() >= 2**30:  # Renumber from 0, or the product below could overflow.
            _, keys = np.unique(keys, return_inverse=True)
        span = int(np.ptp(column)) + 1
        keys = keys * span + (column - column.min())
    return keys


def _looks_like_a_log(sizes: Integers, shape_indices: Integers, shape_count: int) -> bool:
    """Whether the rows may be in order of arrival, being neither sorted by an axis nor grouped by shape.

    Sorted or grouped rows would make switches of profile look rarer than they are.
    """
    steps = np.diff(sizes, axis=0)
    rises = (steps > 0).any(axis=0)
    falls = (steps < 0).any(axis=0)
    is_sorted = (rises != falls).any()
    is_grouped = np.count_nonzero(np.diff(shape_indices)) < shape_count
    return not is_sorted and not is_grouped
