"""The types and formats that `io_precision`, `input_formats` and `output_formats` give to each tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.core.options.settings import BuildSettings
from trtlab.network.conversion.kept_nodes import wildcard_matches

FLOAT_TYPES = ("FP32", "FP16", "BF16")
#: trtexec's name for each `TensorFormat` is the same in lower case, but for this one.
_LINEAR = "chw"


class IoTypes(NamedTuple):
    """Both are by the tensor's name."""

    #: The types that differ from the model's, such as "FP16".
    types: dict[str, str]
    #: The names in `TensorFormat` that the builder may choose from.
    formats: dict[str, tuple[str, ...]]


def resolve_io_types(
    settings: BuildSettings, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
) -> IoTypes:
    """Check the options against the model's inputs and outputs."""
    tensors = [*inputs, *outputs]
    types = _types_by_pattern(settings.io_precision, tensors)
    formats = {}
    specs = _one_spec_each("input", settings.input_formats, inputs)
    specs += _one_spec_each("output", settings.output_formats, outputs)
    for tensor, spec in specs:
        data_type, _, words = spec.rpartition(":")
        formats[tensor.name] = tuple(_format_name(word) for word in words.split("+"))
        if data_type:
            _check_type_suits(tensor, data_type.upper(), spec)
            types[tensor.name] = data_type.upper()
    own_types = {tensor.name: tensor.dtype for tensor in tensors}
    changed = {name: data_type for name, data_type in types.items() if data_type != own_types[name]}
    return IoTypes(changed, formats)


def _types_by_pattern(pairs: Sequence[tuple[str, str]], tensors: Sequence[TensorSpec]) -> dict[str, str]:
    """Where several patterns match a tensor, its own name counts, or else the longest pattern."""
    floats = [tensor.name for tensor in tensors if tensor.dtype in FLOAT_TYPES]
    types = {}
    for pattern, precision in sorted(pairs, key=lambda pair: (pair[0] in floats, len(pair[0]))):
        names = [pattern]
        if pattern not in floats:
            names = wildcard_matches(pattern, floats)
        if not names:
            raise InputError(
                f'io_precision "{pattern}" matches no floating-point input or output.'
                f"{did_you_mean(pattern, floats)} The model has {quoted(floats)}."
            )
        types.update(dict.fromkeys(names, precision.upper()))
    return types


def _one_spec_each(
    side: str, specs: Sequence[str], tensors: Sequence[TensorSpec]
) -> list[tuple[TensorSpec, str]]:
    if not specs:
        return []
    if len(specs) == 1:
        return [(tensor, specs[0]) for tensor in tensors]
    if len(specs) != len(tensors):
        raise InputError(
            f"{side}_formats has {len(specs)} items. Give one for all {side}s, or one for each in the "
            f"model's order: {quoted(tensor.name for tensor in tensors)}."
        )
    return list(zip(tensors, specs, strict=True))


def _format_name(word: str) -> str:
    if word == _LINEAR:
        return "LINEAR"
    return word.upper()


def _check_type_suits(tensor: TensorSpec, data_type: str, spec: str) -> None:
    """Indices cannot be floats. An image of bytes can."""
    if tensor.dtype in ("INT32", "INT64") and data_type in FLOAT_TYPES:
        raise InputError(
            f'The format "{spec}" would make floats of "{tensor.name}", which holds {tensor.dtype}. '
            "Give a format for each tensor, or use io_precision, which changes only the floats."
        )
