"""Input shapes, and trtexec's way of writing them (`ids:8x64,mask:8x64`)."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from trtlab.core.errors import InputError

Dims = tuple[int, ...]

#: The dims of every input, by name. For a shape-tensor input it holds the values instead.
Shape = dict[str, Dims]

#: A shape of more inputs than this is written with wildcards.
_MOST_NAMED = 8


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
        """What a `Shape` has to say of this input: its dims, or an open slot for each value."""
        if not self.is_shape_tensor:
            return self.dims
        length = self.dims[0] if self.dims else 1
        return (None,) * (length if isinstance(length, int) else 1)

    def dims_at(self, shape: Mapping[str, Dims]) -> Dims:
        """The dims of the array that feeds this input at a shape."""
        given = shape[self.name]
        if self.is_shape_tensor:
            return (len(given),) if self.dims else ()
        return given


def format_dims(dims: Sequence[int | str | None]) -> str:
    """`8x64`. An unnamed dynamic dim is -1, and no dims is `scalar`, as in trtexec."""
    return "x".join("-1" if dim is None else str(dim) for dim in dims) or "scalar"


def format_shape(shape: Mapping[str, Dims], wildcards: bool = True) -> str:
    """The string that trtexec's `--shapes` takes. Among many inputs, numbered ones become one: `past.*`."""
    if wildcards and len(shape) > _MOST_NAMED:
        shape = dict(_gathered(tuple((name, tuple(dims)) for name, dims in shape.items())))
    return ",".join(
        f"'{name}':{format_dims(dims)}" if ":" in name or "," in name else f"{name}:{format_dims(dims)}"
        for name, dims in shape.items()
    )


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that a name with one `*` stands for, as in trtexec."""
    start, star, end = pattern.partition("*")
    return [name for name in names if star and name.startswith(start) and name[len(start) :].endswith(end)]


def spelled_out(given: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Put each wildcard's value under the names that it stands for. A name that is given itself wins."""
    found: dict[str, Any] = {}
    for key, value in given.items():
        matches = matching(key, names) if isinstance(key, str) and key not in names else []
        found.update({name: given.get(name, value) for name in matches or [key]})
    return found


@lru_cache(maxsize=4096)
def _gathered(items: tuple[tuple[str, Dims], ...]) -> tuple[tuple[str, Dims], ...]:
    shape, found = dict(items), {}
    done: set[str] = set()
    for name, dims in items:
        if name in done:
            continue
        pattern, numbered = name, re.fullmatch(r"([^\d*]+)\d+([^*]*)", name)
        for tried in (f"{numbered[1]}*", f"{numbered[1]}*{numbered[2]}") if numbered else ():
            family = matching(tried, shape)
            if len(family) > 2 and tried not in shape and all(shape[other] == dims for other in family):
                pattern = tried
                done.update(family)
                break
        found[pattern] = dims
    return tuple(found.items())


_ITEM = re.compile(
    r"""\s*(?:'(?P<single>.+?)'|"(?P<double>.+?)"|(?P<bare>[^,]+?))"""
    r"""\s*:\s*(?P<dims>scalar|-?\d+(?:\s*[xX×]\s*-?\d+)*)\s*(?:,|$)"""
)


def parse_shape(text: str) -> Shape:
    """Read trtexec's spelling. A name may hold colons, quoted or not (`x:0:4x1x28x28`)."""
    shape: Shape = {}
    position, text = 0, text.strip()
    while position < len(text) or not shape:
        item = _ITEM.match(text, position)
        if item is None:
            raise InputError(
                f'Cannot read the shape "{text}". Write NAME:DIMS for each input, with commas between, '
                "such as ids:8x64,mask:8x64."
            )
        name = item["single"] or item["double"] or item["bare"]
        if name in shape:
            raise InputError(f'The shape "{text}" names "{name}" twice. Give it once.')
        shape[name] = tuple(int(dim) for dim in re.findall(r"-?\d+", item["dims"]))
        position = item.end()
    return shape
