"""The shapes that a deployment sees, and how often."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.core.dims import formulas
from trtlab.core.dims.axes import Axis, find_axes, find_links, shape_at
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Workload:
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
        return shape_at(self.inputs, {axis.name: int(n) for axis, n in zip(self.axes, sizes, strict=True)})

    def sizes_of(self, shape: Shape) -> list[int]:
        return [shape[name][index] for name, index in (axis.places[0] for axis in self.axes)]

    def elements(self, sizes: Sequence[Any]) -> Any:
        """About how many numbers the dynamic inputs hold, given a size or an array of sizes for each axis.

        A linked dim counts as the sum of the axes that it follows.
        """
        floored = {axis: np.maximum(size, 1.0) for axis, size in zip(self.axes, sizes, strict=True)}
        at = {place: size for axis, size in floored.items() for place in axis.places}
        for link in find_links(self.inputs):
            used = set(link.terms) or formulas.symbols(link.dim.name)
            size = sum(
                size for axis, size in floored.items() if not used.isdisjoint({axis.name, axis.line[0]})
            )
            at |= dict.fromkeys(link.dim.places, np.maximum(size, 1.0))
        return sum(
            math.prod(at.get((spec.name, index), slot or 1) for index, slot in enumerate(spec.slots))
            for spec in self.inputs
            if not all(isinstance(slot, int) for slot in spec.slots)
        )

    def routes(self, profiles: Sequence[Profile]) -> Integers:
        """For each shape, the first profile that holds it, or -1."""
        routes = np.full(len(self.sizes), -1)
        for index, profile in reversed(list(enumerate(profiles))):
            inside = (self.sizes >= self.sizes_of(profile.min)) & (self.sizes <= self.sizes_of(profile.max))
            routes[inside.all(axis=1)] = index
        return routes


def tally(inputs: Sequence[TensorSpec], sizes: Integers, counts: Floats | None = None) -> Workload:
    """Gather rows of sizes by shape. With no counts each row is one request, and their order may be real."""
    if counts is not None:
        sizes, counts = sizes[counts > 0], counts[counts > 0]
    rows = np.zeros(len(sizes), np.int64)
    for column in sizes.T:
        if rows.max() >= 2**30:
            rows = np.unique(rows, return_inverse=True)[1]
        rows = rows * (int(np.ptp(column)) + 1) + (column - column.min())
    _, first, rows = np.unique(rows, return_index=True, return_inverse=True)
    totals = np.bincount(rows, counts).astype(np.float64)
    is_log = counts is None and _looks_like_a_log(sizes, rows, len(first))
    requests = round(totals.sum()) if (totals % 1 == 0).all() else None
    return Workload(tuple(inputs), sizes[first], totals / totals.sum(), requests, rows if is_log else None)


def _looks_like_a_log(sizes: Integers, rows: Integers, distinct: int) -> bool:
    """Rows that are sorted, or grouped by shape, would make switches of profile look rarer than they are."""
    steps = np.diff(sizes, axis=0)
    is_sorted = (steps > 0).any(axis=0) != (steps < 0).any(axis=0)
    return bool(np.count_nonzero(np.diff(rows)) >= distinct and not is_sorted.any())
