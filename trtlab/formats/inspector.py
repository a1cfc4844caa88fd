"""The engine inspector's JSON, from TensorRT 8 to 11 and TensorRT-RTX."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from trtlab.core.dtypes import canonical, size_bytes, sum_bytes
from trtlab.core.errors import InputError
from trtlab.core.study.layers import Layer, Tensor
from trtlab.formats.layer_profiles import assign_profiles
from trtlab.formats.lenient_json import decode_value_at, repair

NAMES_ONLY_NOTICE = (
    "This engine lists only the names of its layers, so their types, precisions and tensors are missing. "
    "Build it with --profilingVerbosity=detailed (ProfilingVerbosity.DETAILED) to see them."
)
OPAQUE_NOTICE = (
    "TensorRT 8 shows each fused subgraph, often a whole transformer, as one Myelin layer. Only a kernel "
    "trace sees inside it. TensorRT 10 and later list its kernels as layers."
)

#: Dims whose sizes and rank msgspec checks against bounds that no real tensor passes.
CheckedDims = Annotated[tuple[Annotated[int, Meta(ge=-(2**62), le=2**62)], ...], Meta(max_length=64)]
_Fields = TypeVar("_Fields", bound=Struct)


class _Tensor(Struct, rename="pascal", gc=False):
    name: str = ""
    dimensions: CheckedDims | None = None
    #: Up to TensorRT 10, one text has both, such as `Row major linear FP32`. Later ones have the next two.
    format_and_type: str = field(default="", name="Format/Datatype")
    datatype: str | None = None
    format: str | None = None


class _Entry(Struct, rename="pascal", gc=False):
    """The fields that are read from an item of `Layers`."""

    name: str
    layer_type: str | None = None
    inputs: tuple[_Tensor, ...] = ()
    outputs: tuple[_Tensor, ...] = ()
    #: The weights, from TensorRT 11.
    constants: tuple[_Tensor, ...] | None = None
    tactic_name: str | None = None
    tactic_value: str | int | None = None
    stream_id: Annotated[int, Meta(ge=-(2**31), le=2**31)] | None = None
    metadata: str | None = None
    #: These hold a type and a count in the layers that have weights, and can mean anything in others.
    weights: Any = None
    constant_weights: Any = field(default=None, name="weights")
    bias: Any = None
    scale: Any = None
    shift: Any = None
    power: Any = None


def parse_inspector(text: str) -> tuple[Layer, ...]:
    """The layers of all profiles. TensorRT 8.6 writes raw control bytes, so the JSON is not strict."""
    try:
        document, _ = decode_value_at(text.lstrip(), 0, "the inspector's output")
    except json.JSONDecodeError:  # It can hold a bare `inf`.
        document, _ = decode_value_at(repair(text.lstrip()), 0, "the inspector's output")
    return layers_from_entries(document["Layers"])


def layers_from_entries(entries: Sequence[Any], invalid_keys: set[str] | None = None) -> tuple[Layer, ...]:
    """Read the items of `Layers`: objects, or only names.

    A field of the wrong type counts as unknown, and its key is added to `invalid_keys`.
    """
    if invalid_keys is None:
        invalid_keys = set()
    layers = []
    for entry in entries:
        if isinstance(entry, str):
            layers.append(Layer(entry))
            continue
        try:
            fields = msgspec.convert(entry, _Entry)
        except msgspec.ValidationError:
            if not isinstance(entry, dict) or not isinstance(entry.get("Name"), str):
                raise InputError(f'layer {len(layers) + 1} has no "Name" that is text') from None
            fields = _convert_damaged_entry(entry, invalid_keys)
        layers.append(_make_layer(fields, entry))
    return assign_profiles(layers)


def layer_notices(layers: Sequence[Layer]) -> list[str]:
    """Notices about what this list of layers cannot show."""
    types = {layer.type for layer in layers}
    if types == {None}:
        return [NAMES_ONLY_NOTICE]
    if "Myelin" in types:
        return [OPAQUE_NOTICE]
    return []


def convert_valid_fields(entry: dict[str, Any], struct: type[_Fields], invalid_keys: set[str]) -> _Fields:
    """Convert the fields that have the right type, and add the keys of the others to `invalid_keys`.

    `struct` must need no field but `Name`. A null is skipped without counting as invalid.
    """
    valid = {"Name": ""}
    for key, value in entry.items():
        try:
            msgspec.convert({"Name": "", key: value}, struct)
        except msgspec.ValidationError:
            if value is not None:
                invalid_keys.add(key)
        else:
            valid[key] = value
    return msgspec.convert(valid, struct)


def _convert_damaged_entry(entry: dict[str, Any], invalid_keys: set[str]) -> _Entry:
    """Keep what is valid. Tensors are converted one by one, so that a bad one does not lose the others."""
    other_fields = dict(entry)
    tensors_by_field = {}
    for key in ("Inputs", "Outputs", "Constants"):
        if isinstance(entry.get(key), list):
            tensors_by_field[key.lower()] = _convert_damaged_tensors(key, other_fields.pop(key), invalid_keys)
    fields = convert_valid_fields(other_fields, _Entry, invalid_keys)
    return replace(fields, **tensors_by_field)


def _convert_damaged_tensors(key: str, entries: list[Any], invalid_keys: set[str]) -> tuple[_Tensor, ...]:
    tensors = []
    for entry in entries:
        if not isinstance(entry, dict | str):
            invalid_keys.add(key)
        if entry is None:
            continue
        if not isinstance(entry, dict):
            entry = {"Name": entry}
        tensors.append(convert_valid_fields(entry, _Tensor, invalid_keys))
    return tuple(tensors)


def _make_layer(fields: _Entry, entry: dict[str, Any]) -> Layer:
    tactic = fields.tactic_name or fields.tactic_value
    weights_bytes, weights_type = _weights_size_and_type(fields)
    return Layer(
        name=fields.name,
        type=fields.layer_type,
        inputs=tuple(map(_make_tensor, fields.inputs)),
        outputs=tuple(map(_make_tensor, fields.outputs)),
        tactic=str(tactic) if tactic else None,
        stream=fields.stream_id,
        weights_bytes=weights_bytes,
        weights_type=weights_type,
        onnx_nodes=_parse_onnx_nodes(fields.metadata),
        raw=entry,
    )


def _make_tensor(fields: _Tensor) -> Tensor:
    if fields.datatype is not None:
        return Tensor(fields.name, fields.dimensions, _dtype_name(fields.datatype), fields.format)
    dtype, tensor_format = _parse_format_and_type(fields.format_and_type)
    return Tensor(fields.name, fields.dimensions, dtype, tensor_format)


def _parse_onnx_nodes(metadata: str | None) -> tuple[str, ...]:
    """The names in `[ONNX Layer: a]\\x1e[ONNX Layer: b]`, where \\x1f can stand for \\x1e."""
    if not metadata:
        return ()
    nodes = []
    for text in metadata.split("[ONNX Layer: ")[1:]:
        up_to_separator = text.partition("\x1e")[0].partition("\x1f")[0]
        # A name may hold brackets, so it ends at the last one.
        name, bracket, _ = up_to_separator.rpartition("]")
        if bracket:
            nodes.append(name.partition(" | Local Function: ")[0])
    return tuple(nodes)


@lru_cache(maxsize=512)
def _dtype_name(name: str) -> str | None:
    """trtlab's name for a type. An unknown type keeps TensorRT's."""
    return canonical(name) or name or None


@lru_cache(maxsize=512)
def _parse_format_and_type(text: str) -> tuple[str | None, str | None]:
    """The type and the format in `Half`, `Row major linear FP32` or `N/A due to dynamic shapes`."""
    words = re.findall(r"\w+", text)
    if len(words) == 1:
        return _dtype_name(words[0]), None
    dtype = None
    for word in words:
        dtype = canonical(word)
        if dtype:
            break
    if not words or text.startswith("N/A"):
        return dtype, None
    return dtype, text


_cached_size_bytes = lru_cache(maxsize=4096)(size_bytes)


def _weights_size_and_type(fields: _Entry) -> tuple[int | None, str | None]:
    """The bytes of all of a layer's weights, and the type of its kernel weights where the entry has them."""
    sizes = []
    for constant in fields.constants or ():
        tensor = _make_tensor(constant)
        sizes.append(_cached_size_bytes(tensor.dims, tensor.dtype))

    kernel_type = None
    candidates = (
        fields.weights,
        fields.constant_weights,
        fields.bias,
        fields.scale,
        fields.shift,
        fields.power,
    )
    for weights in candidates:
        if not weights or not isinstance(weights, dict):
            continue
        count = weights.get("Count")
        if not count:
            continue
        dtype = _dtype_name(str(weights.get("Type", "")))
        if type(count) is int and count < 2**50:
            sizes.append(_cached_size_bytes((count,), dtype))
        else:
            sizes.append(None)
        if weights is fields.weights:
            kernel_type = dtype

    if sizes:
        return sum_bytes(*sizes), kernel_type
    if _may_hide_weights(fields.layer_type or "", fields.constants is not None):
        return None, None
    return 0, None


@lru_cache(maxsize=512)
def _may_hide_weights(layer_type: str, lists_constants: bool) -> bool:
    """Plugins never list their weights, and fused subgraphs and their kernels only do from TensorRT 11."""
    if "plugin" in layer_type.lower() or layer_type in ("", "Myelin", "DLA"):
        return True
    is_fused_kernel = layer_type.islower()
    return is_fused_kernel and not lists_constants
