"""An engine's layers and I/O: the inspector's JSON, its one-line form, and the builder's verbose list."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.dtypes import canonical
from trtlab.core.errors import InputError, quoted
from trtlab.formats.inspector import CheckedDims, layers_from_entries, valid_fields
from trtlab.formats.lenient_json import value_at
from trtlab.formats.trtexec.record import Listing, Record

MAX_LAYERS = 1_000_000

_KEY = re.compile(r"([A-Za-z][\w/]{0,60}): ?")
_NEXT_KEY = re.compile(r", (?=[A-Za-z][\w/]{0,60}:(?: |$))|$")
_AFTER_NAME = re.compile(r", (?=(?:LayerType|Location|Dimensions|IOMode): )|$")
_AFTER_ITEMS = re.compile(r"(?<= \}\])(?:, (?=[A-Za-z][\w/]{0,60}:)|$)|$")
_ONE_LINE = re.compile(r"(?:^ ?Name: (?=.*, LayerType: ).*\n+)+", re.M)
_NAMES = re.compile(r"^Layers: *\n((?:(?!Layers:).+\n)+?)\n*(?=Bindings: *\n|I/O Tensors: *\n)", re.M)
_BINDINGS = re.compile(r"\s*Bindings: *\n((?:.+\n)*)")
_IO_LINE = re.compile(r"^ ?(Name: (?=.*, IOMode: ).*)", re.M)
_BUILDER_LINES = re.compile(r"(?:^Layer\(\w+\): .*\n)+", re.M)
_BUILDER_TENSOR = re.compile(
    r"(?:\[(\w{1,20})\(([-\d,: ]{0,400})\)\]| \((\w{1,20})\[([-\d,: ]{0,400})\]\))(?:, |$)"
)


class _IOTensor(Struct, rename="pascal"):
    name: str = ""
    mode: str = field(default="", name="IOMode")
    data_type: str = ""
    dimensions: CheckedDims | None = None
    is_shape_tensor: bool = field(default=False, name="IsShapeInferenceIO")
    profile_info: tuple[dict[str, Any], ...] = ()


class _Range(Struct, rename="pascal"):
    name: str = ""
    min_shape: CheckedDims | None = None
    opt_shape: CheckedDims | None = None
    max_shape: CheckedDims | None = None


def read_inspector(record: Record, document: dict[str, Any]) -> None:
    """Take in `{"Layers": [...]}`, with its `Bindings` or `I/O Tensors`."""
    entries, unread = document["Layers"], set[str]()
    try:
        if not isinstance(entries, list):
            raise InputError('its "Layers" is not a list')
        if len(entries) > MAX_LAYERS:
            raise InputError(f"it has more than the limit of {MAX_LAYERS:,} layers")
        layers = layers_from_entries(entries, unread)
    except InputError as error:
        raise InputError(f"Cannot read {record.label}: {error}. Export it again.") from None
    bindings = [name for name in _items(document, "Bindings") if isinstance(name, str)]
    for item in _items(document, "I/O Tensors") + _items(document, "Bindings"):
        if isinstance(item, dict):
            _read_io_tensor(record, valid_fields(item, _IOTensor, unread), unread)
    record.listing = Listing(layers, bindings=tuple(bindings)) if layers else None
    if not layers:
        record.notices.append(f"{record.label} lists no layers.")
    if unread:
        record.notices.append(
            f"In {record.label}, some values of {quoted(sorted(unread))} are not of the type that TensorRT "
            "writes, and count as unknown."
        )


def read_printed_layers(record: Record, text: str, is_cut: bool) -> None:
    """Take in the last list of layers in a log: the inspector's if there is one, else the builder's."""
    one_line, names, built = (_last(pattern, text) for pattern in (_ONE_LINE, _NAMES, _BUILDER_LINES))
    found = one_line or names or built
    if found is None or (is_cut and not text[found.end() :].strip()):
        return
    lines = [line.rstrip(" \t") for line in found[0].split("\n") if line.strip()]
    if found is built:
        record.listing = _builder_listing(lines)
        return
    bindings = _BINDINGS.match(text, found.end())
    read_inspector(record, {
        "Layers": [_fields(line.lstrip()) for line in lines] if one_line else lines[1:],
        "Bindings": [name.strip() for name in bindings[1].split("\n")[:1000]] if bindings else [],
        "I/O Tensors": [_fields(line.rstrip()) for line in _IO_LINE.findall(text, found.end())],
    })  # fmt: skip
    if built and record.listing and not one_line:
        record.listing = with_details(record.listing, _builder_listing(built[0].split("\n")[:-1]))


def with_details(names_only: Listing, built: Listing) -> Listing:
    """Give bare names the types and tensors that the builder's log has under the same names."""
    known = {layer.name: layer for layer in built.layers}
    layers = tuple(
        replace(known[layer.name], profile=layer.profile) if layer.name in known else layer
        for layer in names_only.layers
    )
    return Listing(layers, not known.keys().isdisjoint(names_only.names), names_only.bindings)


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return max(pattern.finditer(text), key=re.Match.start, default=None)


def _items(document: dict[str, Any], key: str) -> list[Any]:
    return items if isinstance(items := document.get(key), list) else []


def _read_io_tensor(record: Record, tensor: _IOTensor, unread: set[str]) -> None:
    if tensor.dimensions is None or tensor.mode not in ("Input", "Output"):
        return
    is_input = tensor.mode == "Input"
    dims = tuple(dim if dim >= 0 else None for dim in tensor.dimensions)
    side = record.inputs if is_input else record.outputs
    side[tensor.name] = TensorSpec(tensor.name, canonical(tensor.data_type) or tensor.data_type or None, dims)
    if is_input and tensor.is_shape_tensor:
        # Its ranges here are those of its dims, where a profile is about its values.
        record.shape_tensors.add(tensor.name)
        return
    for index, item in enumerate(tensor.profile_info if is_input else ()):
        ends = valid_fields(item, _Range, unread)
        if ends.min_shape is not None and ends.opt_shape is not None and ends.max_shape is not None:
            record.ranges.setdefault(index, {})[tensor.name] = (
                ends.min_shape,
                ends.opt_shape,
                ends.max_shape,
            )


def _fields(line: str, nested: bool = False) -> dict[str, Any]:
    """The one-line form, `Name: a, Inputs: [ { Name: x, ... }], ...`, in which nothing is quoted."""
    fields: dict[str, Any] = {}
    position = 0
    while found := _KEY.match(line, position):
        key, start = found[1], found.end()
        if key == "Metadata":
            fields[key] = line[start:]
            break
        has_items = not nested and key != "Name" and line.startswith("[ { ", start)
        end = (_AFTER_NAME if key == "Name" else _AFTER_ITEMS if has_items else _NEXT_KEY).search(line, start)
        assert end is not None
        value, position = line[start : end.start()], end.end()
        if has_items:
            fields[key] = [_fields(item, nested=True) for item in value[4:-3].split(" }, { ")]
        else:
            fields[key] = value if key in ("Name", "LayerType", "TacticName") else _value(value)
    return fields


def _value(text: str) -> Any:
    if text[:1] in "[{-0123456789" or text in ("true", "false"):
        with suppress(ValueError):
            value, end = value_at(text, 0, "")
            return value if end == len(text) else text
    return text


def _builder_listing(lines: list[str]) -> Listing:
    """Lines such as `Layer(Type): name, Tactic: 0x1, x (Float[-1,8]) -> y (Half[-1,8])`."""
    entries = []
    for line in lines[:MAX_LAYERS]:
        kind, _, rest = line.rstrip().removeprefix("Layer(").partition("): ")
        name, _, rest = rest.partition(", Tactic: ")
        tactic, _, tensors = rest.partition(", ")
        inputs, _, outputs = f" {tensors} ".partition(" -> ")
        entries.append({
            "Name": name, "LayerType": kind, "TacticValue": tactic,
            "Inputs": _builder_tensors(inputs.strip()), "Outputs": _builder_tensors(outputs.strip()),
        })  # fmt: skip
    layers = tuple(replace(layer, weights_bytes=None) for layer in layers_from_entries(entries))
    return Listing(layers, from_builder=True)


def _builder_tensors(text: str) -> list[dict[str, Any]]:
    """A dynamic dim is -2 in TensorRT 8.4, and `32:4` is 32 channels in vectors of 4."""
    tensors, start = [], 0
    for found in _BUILDER_TENSOR.finditer(text):
        dims = re.findall(r"(?:^|,) *(-?\d{1,18})", found[2] or found[4] or "")
        tensors.append({
            "Name": text[start : found.start()],
            "Dimensions": [max(int(dim), -1) for dim in dims],
            "Datatype": found[1] or found[3],
        })  # fmt: skip
        start = found.end()
    return tensors
