"""Axes: the numbers that can change from one shape to the next, and the dims that follow from them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from trtlab.core.dims import formulas
from trtlab.core.dims.decoders import Place, find_decoder
from trtlab.core.dims.shapes import Dims, Shape, TensorSpec


class Axis(Struct, frozen=True):
    """A symbolic dim, an unnamed dynamic dim, or one value of a shape tensor."""

    name: str
    #: Every (input name, index) that takes this axis's value.
    places: tuple[Place, ...]

    def value(self, shape: Mapping[str, Dims]) -> int | None:
        """The axis's value in a shape, or None if the shape does not say."""
        for name, index in self.places:
            dims = shape.get(name, ())
            if index < len(dims) and dims[index] >= 0:
                return dims[index]
        return None

    @property
    def line(self) -> tuple[str, int, int]:
        """Its symbol, step and offset. An axis called `16*h` takes only multiples of 16."""
        return formulas.as_line(self.name) or (self.name, 1, 0)


class Link(Struct, frozen=True):
    """A dim that follows from the axes."""

    dim: Axis
    #: The axes and numbers that add up to it, where a decoder's inputs suggest so. A user may overrule that.
    #: With none, the dim's name is its formula.
    terms: tuple[str | int, ...] = ()

    @property
    def formula(self) -> str:
        return " + ".join(map(str, self.terms)) or self.dim.name


def find_axes(inputs: Sequence[TensorSpec]) -> tuple[Axis, ...]:
    """The axes of these inputs, in order. One with no symbolic name is called `INPUT_AXIS`."""
    return _divided(tuple(inputs))[0]


def find_links(inputs: Sequence[TensorSpec]) -> tuple[Link, ...]:
    return _divided(tuple(inputs))[1]


def linked_sizes(inputs: Sequence[TensorSpec], values: Mapping[str, int]) -> dict[str, int]:
    """Each linked dim's size, given every axis's. It is -1 where its formula has no value."""
    axes, links = _divided(tuple(inputs))
    known = {axis.line[0]: (values[axis.name] - axis.line[2]) // axis.line[1] for axis in axes}
    sizes = {}
    for link in links:
        if link.terms:
            sizes[link.dim.name] = sum(term if isinstance(term, int) else values[term] for term in link.terms)
        else:
            size = formulas.evaluate(link.dim.name, known)
            sizes[link.dim.name] = -1 if size is None else size
    return sizes


def shape_at(inputs: Sequence[TensorSpec], values: Mapping[str, int]) -> Shape:
    """The shape in which every axis has the value given for its name. Linked dims follow, unless given."""
    sizes = linked_sizes(inputs, values) | dict(values)
    by_place = {place: sizes[dim.name] for dim in dynamic_dims(inputs) for place in dim.places}
    return {
        spec.name: tuple(
            slot if isinstance(slot, int) else by_place[spec.name, index]
            for index, slot in enumerate(spec.slots)
        )
        for spec in inputs
    }


def free_dims(inputs: Sequence[TensorSpec], shapes: Iterable[Shape]) -> tuple[Axis, ...]:
    """The dims that tell some shapes apart: the axes, and any whose link one of the shapes overrules."""
    axes, links = _divided(tuple(inputs))
    overruled: dict[str, Axis] = {}
    for shape in shapes if any(link.terms for link in links) else ():
        sizes = linked_sizes(inputs, {axis.name: axis.value(shape) or 0 for axis in axes})
        for link in links:
            if link.dim.value(shape) not in (None, sizes[link.dim.name]):
                overruled[link.dim.name] = link.dim
    return (*axes, *overruled.values())


def dynamic_dims(inputs: Sequence[TensorSpec]) -> tuple[Axis, ...]:
    """The axes and the linked dims together, in order."""
    symbols = {slot for spec in inputs for slot in spec.slots if isinstance(slot, str)}
    places: dict[str, list[Place]] = {}
    for spec in inputs:
        for index, slot in enumerate(spec.slots):
            if isinstance(slot, int):
                continue
            name = slot or f"{spec.name}_{index}"
            while slot is None and (name in symbols or name in places):
                name += "_"
            places.setdefault(name, []).append((spec.name, index))
    return tuple(Axis(name, tuple(found)) for name, found in places.items())


@lru_cache(maxsize=64)
def _divided(inputs: tuple[TensorSpec, ...]) -> tuple[tuple[Axis, ...], tuple[Link, ...]]:
    dims = dynamic_dims(inputs)
    guessed = _decoder_terms(inputs, dims)
    known = {dim.name for dim in dims if not formulas.symbols(dim.name) and dim.name not in guessed}
    axes = set(known)
    for dim in sorted(dims, key=lambda dim: dim.line[1]):
        if dim.name not in guessed and dim.line[0] not in known and formulas.as_line(dim.name):
            known.add(dim.line[0])
            axes.add(dim.name)
    links = []
    for dim in (dim for dim in dims if dim.name not in axes):
        used, terms = formulas.symbols(dim.name), guessed.get(dim.name, ())
        # Optimum calls the mask `past_sequence_length + 1` however many new tokens there are.
        if used and used <= known and used >= {term for term in terms if isinstance(term, str)}:
            links.append(Link(dim))
        elif terms:
            links.append(Link(dim, terms))
    linked = {link.dim.name for link in links}
    return tuple(dim for dim in dims if dim.name not in linked), tuple(links)


def _decoder_terms(inputs: Sequence[TensorSpec], dims: Sequence[Axis]) -> dict[str, tuple[str | int, ...]]:
    """What each of a decoder's dims adds up from, for those that follow from others."""
    decoder = find_decoder(inputs)
    if decoder is None:
        return {}
    name_at = {place: dim.name for dim in dims for place in dim.places}
    groups = [
        [name_at[place] for place in places]
        for places in (decoder.batch, decoder.sequence, decoder.past)
        if places and places[0] in name_at
    ]
    leaders = [names[0] for names in groups]
    if any(map(formulas.symbols, leaders)):
        return {}
    terms: dict[str, tuple[str | int, ...]] = {name: (names[0],) for names in groups for name in names}
    tokens = next(spec for spec in inputs if spec.name == decoder.sequence[0][0])
    new = tokens.dims[1] if isinstance(tokens.dims[1], int) else name_at[decoder.sequence[0]]
    # A mask that shares its length with another input is an encoder's.
    totals = [dim.name for dim in dims if set(dim.places) <= set(decoder.total)]
    terms.update(dict.fromkeys(totals, (name_at[decoder.past[0]], new)))
    return {name: found for name, found in terms.items() if name not in leaders}
