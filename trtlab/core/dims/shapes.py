"""Input shapes, and trtexec's way of writing them (`ids:8x64,mask:8x64`)."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

from trtlab.core.errors import InputError

Dims = tuple[int, ...]

#: The dims of every input, by name. For a shape-tensor input it holds the values instead.
Shape = dict[str, Dims]

#: A shape of more inputs than this is written with wildcards.
_MAX_INPUTS_LISTED = 8

#: Such as `past.0.key`: the text before the first number, and the text after it.
_NUMBERED_NAME = re.compile(r"(?P<prefix>[^\d*]+)\d+(?P<suffix>[^*]*)")

#: Such as `8x64`. Python refuses to read a number of thousands of digits.
_DIMS = r"scalar|-?\d{1,99}(?:\s*[xX×]\s*-?\d{1,99})*"

#: One `NAME:DIMS` of a shape, with the comma after it. The name may be in single or double quotes.
_SHAPE_ENTRY = re.compile(
    r"""\s*(?:'(?P<single>.+?)'|"(?P<double>.+?)"|(?P<bare>[^,]+?))"""
    rf"""\s*:\s*(?P<dims>{_DIMS})\s*(?:,|$)"""
)


class Place(NamedTuple):
    """One dim of one input."""

    input_name: str
    dim_index: int

    def size_in(self, shape: Mapping[str, Dims]) -> int:
        return shape[self.input_name][self.dim_index]


class TensorSpec(Struct, frozen=True, omit_defaults=True):
    """An input or output of a model or engine."""

    name: str
    dtype: str | None = None
    #: A number is static, a string is a symbolic dim, and None is dynamic with no name.
    dims: tuple[int | str | None, ...] = ()
    #: Its values decide other tensors' shapes, so profiles and shapes give values and not dims.
    is_shape_tensor: bool = False
    #: For an input that indexes a table, such as token ids: the number of rows.
    index_limit: int | None = None

    @property
    def slots(self) -> tuple[int | str | None, ...]:
        """What a `Shape` fills in for this input: its dims, or None for each of a shape tensor's values."""
        if not self.is_shape_tensor:
            return self.dims
        if self.dims and isinstance(self.dims[0], int):
            return (None,) * self.dims[0]
        return (None,)

    def dims_at(self, shape: Mapping[str, Dims]) -> Dims:
        """The dims of the array that feeds this input at a shape."""
        given = shape[self.name]
        if not self.is_shape_tensor:
            return given
        if not self.dims:
            return ()
        return (len(given),)


def format_dims(dims: Sequence[int | str | None]) -> str:
    """Write dims as trtexec does: `8x64`, with -1 for an unnamed dynamic dim, and `scalar` for no dims."""
    text = "x".join("-1" if dim is None else str(dim) for dim in dims)
    return text or "scalar"


def format_shape(shape: Mapping[str, Dims], wildcards: bool = True) -> str:
    """The string that trtexec's `--shapes` takes. Among many inputs, numbered ones become one: `past.*`."""
    if wildcards and len(shape) > _MAX_INPUTS_LISTED:
        hashable = tuple((name, tuple(dims)) for name, dims in shape.items())
        shape = _with_wildcards(hashable)
    entries = []
    for name, dims in shape.items():
        if ":" in name or "," in name:
            name = f"'{name}'"
        entries.append(f"{name}:{format_dims(dims)}")
    return ",".join(entries)


def parse_dims(text: str) -> Dims:
    """Read one input's dims, such as `8x64`."""
    if not re.fullmatch(_DIMS, text.strip().removesuffix(",")):
        raise InputError(f'Cannot read the dims "{text}". Write them like 8x64.')
    return tuple(int(dim) for dim in re.findall(r"-?\d+", text))


def parse_shape(text: str) -> Shape:
    """Read trtexec's spelling. A name may hold colons, quoted or not (`x:0:4x1x28x28`)."""
    text = text.strip()
    shape: Shape = {}
    position = 0
    while position < len(text) or not shape:
        entry = _SHAPE_ENTRY.match(text, position)
        if entry is None:
            raise InputError(
                f'Cannot read the shape "{text}". Write NAME:DIMS for each input, with commas between, '
                "such as ids:8x64,mask:8x64."
            )
        name = entry["single"] or entry["double"] or entry["bare"]
        if name in shape:
            raise InputError(f'The shape "{text}" names "{name}" twice. Give it once.')
        shape[name] = parse_dims(entry["dims"])
        position = entry.end()
    return shape


def expand_wildcards(given: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Replace each wildcard key with the names that it matches. A name given in full keeps its own value."""
    expanded: dict[str, Any] = {}
    for key, value in given.items():
        matches = []
        if isinstance(key, str) and key not in names:
            matches = _match_wildcard(key, names)
        if not matches:
            expanded[key] = value
        for name in matches:
            expanded[name] = given.get(name, value)
    return expanded


def _match_wildcard(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that a pattern with one `*` stands for, as in trtexec."""
    prefix, star, suffix = pattern.partition("*")
    if not star:
        return []
    return [name for name in names if name.startswith(prefix) and name[len(prefix) :].endswith(suffix)]


@lru_cache(maxsize=4096)
def _with_wildcards(entries: tuple[tuple[str, Dims], ...]) -> Mapping[str, Dims]:
    """A shape in which each family of numbered inputs with equal dims is one wildcard entry."""
    shape = dict(entries)
    shortened = {}
    covered: set[str] = set()
    for name, dims in entries:
        if name in covered:
            continue
        pattern = _wildcard_for(name, shape)
        if pattern is None:
            shortened[name] = dims
        else:
            shortened[pattern] = dims
            covered.update(_match_wildcard(pattern, shape))
    return shortened


def _wildcard_for(name: str, shape: Shape) -> str | None:
    """The widest pattern that matches this input and two or more others, all with the same dims."""
    numbered = _NUMBERED_NAME.fullmatch(name)
    if numbered is None:
        return None
    prefix, suffix = numbered.groups()
    for pattern in (f"{prefix}*", f"{prefix}*{suffix}"):
        family = _match_wildcard(pattern, shape)
        if len(family) <= 2 or pattern in shape:
            continue
        if all(shape[other] == shape[name] for other in family):
            return pattern
    return None
