"""Axes: the numbers that can change from one shape to the next, each under one name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct

from trtlab.core.shapes import Dims, Shape, TensorSpec


class Axis(Struct, frozen=True):
    """A symbolic dim, an unnamed dynamic dim, or one value of a shape tensor."""

    name: str
    #: Every (input name, index) that takes this axis's value.
    places: tuple[tuple[str, int], ...]

    def value(self, shape: Mapping[str, Dims]) -> int | None:
        """The axis's value in a shape, or None if the shape does not say."""
        for name, index in self.places:
            dims = shape.get(name, ())
            if index < len(dims) and dims[index] >= 0:
                return dims[index]
        return None


def find_axes(inputs: Sequence[TensorSpec]) -> tuple[Axis, ...]:
    """The axes of these inputs, in order. One with no symbolic name is called `INPUT_AXIS`."""
    symbols = {slot for spec in inputs for slot in spec.slots if isinstance(slot, str)}
    places: dict[str, list[tuple[str, int]]] = {}
    for spec in inputs:
        for index, slot in enumerate(spec.slots):
            if isinstance(slot, int):
                continue
            name = slot or f"{spec.name}_{index}"
            while slot is None and (name in symbols or name in places):
                name += "_"
            places.setdefault(name, []).append((spec.name, index))
    return tuple(Axis(name, tuple(found)) for name, found in places.items())


def shape_at(inputs: Sequence[TensorSpec], values: Mapping[str, int]) -> Shape:
    """The shape in which every axis has the value given for its name."""
    by_place = {place: values[axis.name] for axis in find_axes(inputs) for place in axis.places}
    return {
        spec.name: tuple(
            slot if isinstance(slot, int) else by_place[spec.name, index]
            for index, slot in enumerate(spec.slots)
        )
        for spec in inputs
    }
