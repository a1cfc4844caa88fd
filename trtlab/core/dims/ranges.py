"""The ways to write a min, an opt and a max: `(1, 8, 32)`, `"1:8:32"`, or a dict with those three keys."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from trtlab.core.dims.axes import dynamic_dims, find_axes
from trtlab.core.dims.partial_shapes import is_collection
from trtlab.core.dims.shapes import TensorSpec, format_dims, parse_shape
from trtlab.core.errors import InputError, quoted

_SELECTORS = ("min", "opt", "max")
#: Also as trtexec and Torch-TensorRT spell it: `minShapes`, `min_shape`.
_SELECTOR_KEY = re.compile(r"(min|opt|max)(?:_?shapes?)?", re.I)
_SIZES = r"-?\d{1,18}(?:[xX×]-?\d{1,18})*"
#: One `NAME=MIN:OPT:MAX` or `NAME=SIZE`, with the separator after it.
_NAMED_RANGE = re.compile(
    rf"(?P<name>[^=]+)=\s*(?P<sizes>{_SIZES}(?:(?:\s*[:,]\s*{_SIZES}){{2}})?)(?:[,;\s]+(?![\d:,;\s])|[,;\s]*$)"
)


def split_range(name: str, value: Any, spec: TensorSpec | None, subject: str) -> list[Any]:
    """The min, opt and max in what the user gave for one name. A single size or shape serves as all three.

    `spec` is the input of that name, or None if it names a dim.
    """
    prefix = f'{subject}, "{name}"'
    if isinstance(value, Mapping):
        return _values_by_selector(value, prefix)
    if isinstance(value, str):
        parts = _split_text(value, is_dim=spec is None)
        if len(parts) == 1:
            return [value, value, value]
    elif is_collection(value):
        parts = list(value)
    else:
        return [value, value, value]

    holds_shapes = any(is_collection(part) or isinstance(part, str) for part in parts)
    if spec is not None and not holds_shapes:
        if len(parts) == len(spec.slots):
            return [value, value, value]
        if len(spec.slots) != 1:
            raise InputError(
                f'{subject}, input "{name}": expected three shapes (min, opt, max), each with '
                f"{len(spec.slots)} numbers as in {format_dims(spec.slots)}, but got {value!r}."
            )
    if len(parts) != 3:
        raise InputError(f"{prefix}: expected (min, opt, max), but got {value!r}.")
    return parts


def split_whole_profile(
    inputs: Sequence[TensorSpec], given: Mapping[Any, Any], subject: str
) -> list[Mapping[str, Any]] | None:
    """The three shapes of a profile such as `{"min": "ids:1x8", "opt": ..., "max": ...}`, or else None."""
    names = {spec.name for spec in inputs} | {dim.name for dim in dynamic_dims(inputs)}
    if not any(_SELECTOR_KEY.fullmatch(str(key)) for key in given) or names.intersection(given):
        return None
    return [_named_sizes(inputs, value, subject) for value in _values_by_selector(given, subject)]


def parse_named_ranges(text: str) -> list[tuple[str, Any]] | None:
    """The names in `batch=1:8:32,sequence=64`, each with its size or range. None if the text is not such."""
    ranges: list[tuple[str, Any]] = []
    position = 0
    while position < len(text):
        match = _NAMED_RANGE.match(text, position)
        if match is None:
            return None
        sizes = tuple(_size_or_dims(part.strip()) for part in re.split("[:,]", match["sizes"]))
        if len(sizes) == 1:
            ranges.append((match["name"].strip(), sizes[0]))
        else:
            ranges.append((match["name"].strip(), sizes))
        position = match.end()
    return ranges or None


def _size_or_dims(text: str) -> int | str:
    if text.removeprefix("-").isdecimal():
        return int(text)
    return text


def _split_text(text: str, is_dim: bool) -> list[str]:
    """For an input, commas could lie between one shape's dims, so only colons separate its shapes."""
    if is_dim:
        text = text.strip("()[] ").replace(",", ":")
    return [part.strip() for part in text.split(":")]


def _values_by_selector(given: Mapping[Any, Any], prefix: str) -> list[Any]:
    values = {}
    for key, value in given.items():
        match = _SELECTOR_KEY.fullmatch(str(key))
        if match:
            values[match[1].lower()] = value
    if len(values) != 3 or len(given) != 3:
        raise InputError(f'{prefix}: expected the keys "min", "opt" and "max", but got {quoted(given)}.')
    return [values[selector] for selector in _SELECTORS]


def _named_sizes(inputs: Sequence[TensorSpec], value: Any, subject: str) -> Mapping[str, Any]:
    """A shape by name. The name may be left out where only one dim, or one input, can be meant."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, str) and ":" in value:
        return parse_shape(value)
    axes = find_axes(inputs)
    if is_collection(value) or "x" in str(value).lower():
        names = list(dict.fromkeys(place.input_name for axis in axes for place in axis.places))
    else:
        names = [axis.name for axis in axes]
    if not names:
        raise InputError(f"{subject}: this model has no dynamic dims. Leave the profiles out.")
    if len(names) > 1:
        raise InputError(
            f"{subject} does not say which of {quoted(names)} it means. "
            f'Give each its range, as in {{"{names[0]}": {{"min": ..., "opt": ..., "max": ...}}}}.'
        )
    return {names[0]: value}
