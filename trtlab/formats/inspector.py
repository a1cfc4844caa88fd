"""The engine inspector's JSON, from TensorRT 8 to 11 and TensorRT-RTX."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from trtlab.core.dtypes import canonical, size_bytes, sum_bytes
from trtlab.core.errors import InputError
from trtlab.core.layers import Layer, Tensor
from trtlab.formats.layer_profiles import assign_profiles

NAMES_ONLY_NOTICE = (
    "This engine lists only the names of its layers, so their types, precisions and tensors are missing. "
    "Build it with --profilingVerbosity=detailed (ProfilingVerbosity.DETAILED) to see them."
)
OPAQUE_NOTICE = (
    "TensorRT 8 shows each fused subgraph, often a whole transformer, as one Myelin layer and tells nothing "
    "of its inside. TensorRT 10 and later show its kernels."
)

CheckedDims = Annotated[tuple[Annotated[int, Meta(ge=-(2**62), le=2**62)], ...], Meta(max_length=64)]
_Fields = TypeVar("_Fields", bound=Struct)


class _Tensor(Struct, rename="pascal", gc=False):
    name: str = ""
    dimensions: CheckedDims | None = None
    sentence: str = field(default="", name="Format/Datatype")
    datatype: str | None = None
    format: str | None = None


class _Entry(Struct, rename="pascal", gc=False):
    name: str
    layer_type: str | None = None
    inputs: tuple[_Tensor, ...] = ()
    outputs: tuple[_Tensor, ...] = ()
    constants: tuple[_Tensor, ...] | None = None
    tactic_name: str | None = None
    tactic_value: str | int | None = None
    stream_id: Annotated[int, Meta(ge=-(2**31), le=2**31)] | None = None
    metadata: str | None = None
    #: These hold a type and a count in the layers that have weights, and can mean anything in others.
    weights: Any = None
    constant: Any = field(default=None, name="weights")
    bias: Any = None
    scale: Any = None
    shift: Any = None
    power: Any = None


def parse_inspector(text: str) -> tuple[Layer, ...]:
    """The layers of all profiles. TensorRT 8.6 writes raw control bytes, so the JSON is not strict."""
    return layers_from_entries(json.loads(text, strict=False)["Layers"])


def layers_from_entries(entries: Sequence[Any], unread: set[str] | None = None) -> tuple[Layer, ...]:
    """Read the items of `Layers`: objects, or only names.

    A field of the wrong type counts as unknown, and its name is added to `unread`.
    """
    unread = set() if unread is None else unread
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
            fields = _salvaged(entry, unread)
        layers.append(_layer(fields, entry))
    return assign_profiles(layers)


def layer_notices(layers: Sequence[Layer]) -> list[str]:
    """What a reader must know about the limits of this layer list."""
    types = {layer.type for layer in layers}
    if types == {None}:
        return [NAMES_ONLY_NOTICE]
    return [OPAQUE_NOTICE] if "Myelin" in types else []


def valid_fields(entry: dict[str, Any], kind: type[_Fields], unread: set[str]) -> _Fields:
    """The fields of an entry that have the right type. `kind` needs no field but the name."""
    valid = {"Name": ""}
    for key, value in entry.items():
        try:
            msgspec.convert({"Name": "", key: value}, kind)
            valid[key] = value
        except msgspec.ValidationError:
            if value is not None:
                unread.add(key)
    return msgspec.convert(valid, kind)


def _salvaged(entry: dict[str, Any], unread: set[str]) -> _Entry:
    sides = {
        key: entry[key] for key in ("Inputs", "Outputs", "Constants") if isinstance(entry.get(key), list)
    }
    fields = valid_fields({key: value for key, value in entry.items() if key not in sides}, _Entry, unread)
    for key, items in sides.items():
        if not all(isinstance(item, dict | str) for item in items):
            unread.add(key)
        tensors = [item if isinstance(item, dict) else {"Name": item} for item in items if item is not None]
        setattr(fields, key.lower(), tuple(valid_fields(item, _Tensor, unread) for item in tensors))
    return fields


def _layer(fields: _Entry, entry: dict[str, Any]) -> Layer:
    tactic = fields.tactic_name or fields.tactic_value
    weights_bytes, weights_type = _weights(fields)
    return Layer(
        fields.name,
        0,
        fields.layer_type,
        tuple(map(_tensor, fields.inputs)),
        tuple(map(_tensor, fields.outputs)),
        str(tactic) if tactic else None,
        fields.stream_id,
        weights_bytes,
        weights_type,
        _onnx_nodes(fields.metadata) if fields.metadata else (),
        entry,
    )


def _tensor(fields: _Tensor) -> Tensor:
    if fields.datatype is not None:
        return Tensor(fields.name, fields.dimensions, _dtype(fields.datatype), fields.format)
    dtype, layout = _split_format(fields.sentence)
    return Tensor(fields.name, fields.dimensions, dtype, layout)


def _onnx_nodes(metadata: str) -> tuple[str, ...]:
    """The names in `[ONNX Layer: a]\\x1e[ONNX Layer: b]`. A name may hold brackets."""
    nodes = []
    for item in metadata.split("[ONNX Layer: ")[1:]:
        name, bracket, _ = item.partition("\x1e")[0].partition("\x1f")[0].rpartition("]")
        if bracket:
            nodes.append(name)
    return tuple(nodes)


@lru_cache(maxsize=512)
def _dtype(name: str) -> str | None:
    return canonical(name) or name or None


@lru_cache(maxsize=512)
def _split_format(text: str) -> tuple[str | None, str | None]:
    """The type and the format in `Half`, `Row major linear FP32` or `N/A due to dynamic shapes`."""
    words = re.findall(r"\w+", text)
    if len(words) == 1:
        return _dtype(words[0]), None
    dtype = next(filter(None, map(canonical, words)), None)
    return dtype, text if words and not text.startswith("N/A") else None


_size_bytes = lru_cache(maxsize=4096)(size_bytes)


def _weights(fields: _Entry) -> tuple[int | None, str | None]:
    """The bytes of a layer's weights, and the type of its kernel where the entry has one."""
    sizes, kernel_type = [], None
    for item in fields.constants or ():
        dtype = _split_format(item.sentence)[0] if item.datatype is None else _dtype(item.datatype)
        sizes.append(_size_bytes(item.dimensions, dtype))
    for weights in (fields.weights, fields.constant, fields.bias, fields.scale, fields.shift, fields.power):
        if weights and isinstance(weights, dict) and (count := weights.get("Count")):
            dtype = _dtype(str(weights.get("Type", "")))
            sizes.append(_size_bytes((count,), dtype) if type(count) is int and count < 2**50 else None)
            kernel_type = dtype if weights is fields.weights else kernel_type
    if not sizes:
        return None if _hides_weights(fields.layer_type or "", fields.constants is not None) else 0, None
    return sum_bytes(*sizes), kernel_type


@lru_cache(maxsize=512)
def _hides_weights(kind: str, lists_constants: bool) -> bool:
    """Plugins never list their weights, and fused subgraphs and their kernels only do from TensorRT 11."""
    if "plugin" in kind.lower() or kind in ("", "Myelin", "DLA"):
        return True
    return kind.islower() and not lists_constants
