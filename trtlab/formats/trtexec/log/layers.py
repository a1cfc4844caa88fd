"""The lists of layers that a log prints: the inspector's one-line form, bare names, and the builder's."""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from trtlab.formats.inspector import layers_from_entries
from trtlab.formats.lenient_json import decode_value_at
from trtlab.formats.trtexec.listings import MAX_LAYERS, add_builder_details, read_inspector
from trtlab.formats.trtexec.record import Listing, Record

#: What `--dumpLayerInfo` prints, with and without detailed profiling verbosity.
_DETAILED_LIST = re.compile(r"(?:^ ?Name: (?=.*, LayerType: ).*\n+)+", re.M)
_NAMES_LIST = re.compile(r"^Layers: *\n((?:(?!Layers:).+\n)+?)\n*(?=Bindings: *\n|I/O Tensors: *\n)", re.M)
_BINDINGS_LIST = re.compile(r"\s*Bindings: *\n((?:.+\n)*)")
_IO_TENSOR_LINE = re.compile(r"^ ?(Name: (?=.*, IOMode: ).*)", re.M)
_MAX_BINDINGS = 1000

#: The one-line form quotes nothing, so a value ends where the next key starts, or with the line.
_KEY = re.compile(r"([A-Za-z][\w/]{0,60}): ?")
_END_OF_VALUE = re.compile(r", (?=[A-Za-z][\w/]{0,60}:(?: |$))|$")
_END_OF_NAME = re.compile(r", (?=(?:LayerType|Location|Dimensions|IOMode): )|$")
_END_OF_OBJECTS = re.compile(r"(?<= \}\])(?:, (?=[A-Za-z][\w/]{0,60}:)|$)|$")
_TEXT_KEYS = ("Name", "LayerType", "TacticName")

#: What a `--verbose` build prints after "Engine Layer Information:".
_BUILDER_LIST = re.compile(r"(?:^Layer\(\w+\): .*\n)+", re.M)
#: What follows a tensor's name there: `[Float(-2,8)]` in TensorRT 8.4, and ` (Float[-1,8])` later.
_BUILDER_TENSOR = re.compile(
    r"(?:\[(?P<old_type>\w{1,20})\((?P<old_dims>[-\d,: ]{0,400})\)\]"
    r"| \((?P<type>\w{1,20})\[(?P<dims>[-\d,: ]{0,400})\]\))(?:, |$)"
)
_BUILDER_DIM = re.compile(r"(?:^|,) *(-?\d{1,18})")


def read_printed_layers(record: Record, messages: str, is_cut: bool) -> None:
    """Read the last list of layers in a log: the inspector's if there is one, else the builder's."""
    detailed_list = _last_match(_DETAILED_LIST, messages)
    names_list = _last_match(_NAMES_LIST, messages)
    builder_list = _last_match(_BUILDER_LIST, messages)
    best_list = detailed_list or names_list or builder_list
    if best_list is None:
        return
    end = best_list.end()
    if is_cut and not messages[end:].strip():
        return  # The log stops inside the list, so layers may be missing.

    if detailed_list:
        lines = _whole_list(record, detailed_list, "Layers:\n", "LayerType:")
        entries = [_parse_one_line(line.lstrip()) for line in lines]
        read_inspector(record, _inspector_document(entries, messages, end))
    elif names_list:
        names = _lines_of(names_list)[1:]
        read_inspector(record, _inspector_document(names, messages, end))
        if builder_list and record.listing:
            record.listing = add_builder_details(record.listing, _builder_listing(record, builder_list))
    else:
        record.listing = _builder_listing(record, best_list)


def _last_match(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return max(pattern.finditer(text), key=re.Match.start, default=None)


def _lines_of(match: re.Match[str]) -> list[str]:
    return [line.rstrip(" \t") for line in match[0].split("\n") if line.strip()]


def _whole_list(record: Record, last_part: re.Match[str], heading: str, layer_key: str) -> list[str]:
    """A list's lines from its heading on. Another thread's message, or a wrapped line, can part them.

    Each layer has `layer_key` once, which shows whether any was lost.
    """
    messages = last_part.string
    start = messages.rfind(heading, 0, last_part.start())
    if start < 0:
        return _lines_of(last_part)
    lines = []
    for part in last_part.re.finditer(messages, start, last_part.end()):
        lines += _lines_of(part)
    layer_count = messages.count(layer_key, start, last_part.end())
    if len(lines) < layer_count:
        record.notices.append(
            f"Only {len(lines):,} of the {layer_count:,} layers that {record.label} lists could be read: "
            "its lines are broken. Redirect the output to a file, or use --exportLayerInfo."
        )
    return lines


def _inspector_document(layers: list[Any], messages: str, list_end: int) -> dict[str, Any]:
    """The layers, and the bindings or I/O tensors printed after them, as the inspector's JSON has them."""
    bindings = []
    bindings_list = _BINDINGS_LIST.match(messages, list_end)
    if bindings_list:
        bindings = [name.strip() for name in bindings_list[1].split("\n")[:_MAX_BINDINGS]]
    io_tensors = [_parse_one_line(line.rstrip()) for line in _IO_TENSOR_LINE.findall(messages, list_end)]
    return {"Layers": layers, "Bindings": bindings, "I/O Tensors": io_tensors}


def _parse_one_line(line: str, is_nested: bool = False) -> dict[str, Any]:
    """The fields of a line such as `Name: a, LayerType: b, Inputs: [ { Name: x, ... }], ...`."""
    fields: dict[str, Any] = {}
    position = 0
    while key_match := _KEY.match(line, position):
        key = key_match[1]
        start = key_match.end()
        if key == "Metadata":
            # It comes last, and can hold text that looks like keys.
            fields[key] = line[start:]
            break
        if key == "Name":
            fields[key], position = _text_until(_END_OF_NAME, line, start)
        elif not is_nested and line.startswith("[ { ", start):
            text, position = _text_until(_END_OF_OBJECTS, line, start)
            objects = text[len("[ { ") : -len(" }]")].split(" }, { ")
            fields[key] = [_parse_one_line(fields_text, is_nested=True) for fields_text in objects]
        else:
            text, position = _text_until(_END_OF_VALUE, line, start)
            fields[key] = _parse_value(key, text)
    return fields


def _text_until(separator: re.Pattern[str], line: str, start: int) -> tuple[str, int]:
    """The text from `start` to the separator, and the position after the separator."""
    match = separator.search(line, start)
    assert match is not None  # Each separator also matches the end of the line.
    return line[start : match.start()], match.end()


def _parse_value(key: str, text: str) -> Any:
    """A number, boolean, list or object if all of the text is JSON for one, and otherwise the text."""
    may_be_json = text[:1] in "[{-0123456789" or text in ("true", "false")
    if key in _TEXT_KEYS or not may_be_json:
        return text
    try:
        value, end = decode_value_at(text, 0, "")
    except ValueError:
        return text
    if end < len(text):
        return text
    return value


def _builder_listing(record: Record, builder_list: re.Match[str]) -> Listing:
    lines = _whole_list(record, builder_list, "Engine Layer Information:\n", ", Tactic:")
    entries = [_parse_builder_line(line) for line in lines[:MAX_LAYERS]]
    # The builder does not list weights, so their size is unknown rather than 0.
    layers = tuple(replace(layer, weights_bytes=None) for layer in layers_from_entries(entries))
    return Listing(layers, from_builder=True)


def _parse_builder_line(line: str) -> dict[str, Any]:
    """The inspector's entry for `Layer(Type): name, Tactic: 0x1, x (Float[-1,8]) -> y (Half[-1,8])`."""
    layer_type, _, rest = line.rstrip().removeprefix("Layer(").partition("): ")
    name, _, rest = rest.partition(", Tactic: ")
    tactic, _, tensors = rest.partition(", ")
    # The added spaces let the arrow be found when either side is empty.
    inputs, _, outputs = f" {tensors} ".partition(" -> ")
    return {
        "Name": name,
        "LayerType": layer_type,
        "TacticValue": tactic,
        "Inputs": _parse_builder_tensors(inputs.strip()),
        "Outputs": _parse_builder_tensors(outputs.strip()),
    }


def _parse_builder_tensors(text: str) -> list[dict[str, Any]]:
    """A dynamic dim is -2 in TensorRT 8.4, and `32:4` is 32 channels in vectors of 4."""
    tensors = []
    name_start = 0
    for match in _BUILDER_TENSOR.finditer(text):
        dims = _BUILDER_DIM.findall(match["old_dims"] or match["dims"] or "")
        tensor = {
            "Name": text[name_start : match.start()],
            "Dimensions": [max(int(dim), -1) for dim in dims],
            "Datatype": match["old_type"] or match["type"],
        }
        tensors.append(tensor)
        name_start = match.end()
    return tensors
