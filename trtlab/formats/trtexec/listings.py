"""Read the inspector's whole document into a record: its layers, and its bindings or I/O tensors."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.dtypes import canonical
from trtlab.core.errors import InputError, quoted
from trtlab.core.study.layers import Layer
from trtlab.formats.inspector import CheckedDims, convert_valid_fields, layers_from_entries
from trtlab.formats.trtexec.record import DimsRange, Listing, Record, dynamic_as_none

MAX_LAYERS = 1_000_000


class _IOTensor(Struct, rename="pascal"):
    """An item of TensorRT 11's `I/O Tensors`."""

    name: str = ""
    mode: str = field(default="", name="IOMode")
    data_type: str = ""
    dimensions: CheckedDims | None = None
    is_shape_tensor: bool = field(default=False, name="IsShapeInferenceIO")
    profile_info: tuple[dict[str, Any], ...] = ()


class _ProfileInfo(Struct, rename="pascal"):
    name: str = ""
    min_shape: CheckedDims | None = None
    opt_shape: CheckedDims | None = None
    max_shape: CheckedDims | None = None


def read_inspector(record: Record, document: dict[str, Any]) -> None:
    """Fill in the record from `{"Layers": [...]}`, with its `Bindings` or `I/O Tensors`."""
    invalid_keys: set[str] = set()
    try:
        layers = _read_layers(document["Layers"], invalid_keys)
    except InputError as error:
        raise InputError(f"Cannot read {record.label}: {error}. Export it again.") from None

    bindings = _list_under(document, "Bindings")
    for entry in _list_under(document, "I/O Tensors") + bindings:
        if isinstance(entry, dict):
            _read_io_tensor(record, entry, invalid_keys)

    if layers:
        binding_names = tuple(name for name in bindings if isinstance(name, str))
        record.listing = Listing(layers, bindings=binding_names)
    else:
        record.notices.append(f"{record.label} lists no layers.")
    if invalid_keys:
        record.notices.append(
            f"In {record.label}, some values of {quoted(sorted(invalid_keys))} are not of the type that "
            "TensorRT writes, and count as unknown."
        )


def add_builder_details(names_only: Listing, builder_listing: Listing) -> Listing:
    """Give bare names the types and tensors that the builder's log has under the same names."""
    builder_layers = {layer.name: layer for layer in builder_listing.layers}
    layers = []
    from_builder = False
    for layer in names_only.layers:
        if layer.name in builder_layers:
            layers.append(replace(builder_layers[layer.name], profile=layer.profile))
            from_builder = True
        else:
            layers.append(layer)
    return Listing(tuple(layers), from_builder, names_only.bindings)


def _read_layers(entries: Any, invalid_keys: set[str]) -> tuple[Layer, ...]:
    if not isinstance(entries, list):
        raise InputError('its "Layers" is not a list')
    if len(entries) > MAX_LAYERS:
        raise InputError(f"it has more than the limit of {MAX_LAYERS:,} layers")
    return layers_from_entries(entries, invalid_keys)


def _list_under(document: dict[str, Any], key: str) -> list[Any]:
    value = document.get(key)
    if isinstance(value, list):
        return value
    return []


def _read_io_tensor(record: Record, entry: dict[str, Any], invalid_keys: set[str]) -> None:
    tensor = convert_valid_fields(entry, _IOTensor, invalid_keys)
    if tensor.dimensions is None or tensor.mode not in ("Input", "Output"):
        return
    dtype = canonical(tensor.data_type) or tensor.data_type or None
    spec = TensorSpec(tensor.name, dtype, dynamic_as_none(tensor.dimensions))
    if tensor.mode == "Output":
        record.outputs[tensor.name] = spec
        return
    record.inputs[tensor.name] = spec
    if tensor.is_shape_tensor:
        # The inspector gives the range of its dims, but a profile needs the range of its values.
        record.shape_tensors.add(tensor.name)
        return
    for profile, info_entry in enumerate(tensor.profile_info):
        info = convert_valid_fields(info_entry, _ProfileInfo, invalid_keys)
        if info.min_shape is None or info.opt_shape is None or info.max_shape is None:
            continue
        ranges = record.ranges.setdefault(profile, {})
        ranges[tensor.name] = DimsRange(info.min_shape, info.opt_shape, info.max_shape)
