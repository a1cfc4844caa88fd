"""Find the JSON among a log's lines: an export that was pasted in, or layers that a program printed."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from trtlab.core.errors import InputError
from trtlab.formats.lenient_json import decode_value_at, explain_error, repair
from trtlab.formats.trtexec.options import METADATA_SECTIONS

_FIRST_KEYS = "|".join(("Layers", "Bindings", "I/O Tensors", *METADATA_SECTIONS))
_JSON_START = re.compile(
    # The inspector's document, or TREx's metadata.
    rf'\{{\s{{0,99}}"(?:{_FIRST_KEYS})"'
    # A list of profile rows, of times, of layers or of devices.
    r'|\[\s{0,99}\{\s{0,99}"(?:count"|start\w{1,9}Ms"|name"[^{}]{0,9999}"averageMs"'
    r'|Name"[^{}]{0,9999}"(?:LayerType|ComputeCapability)")'
    # Torch-TensorRT's profile for Perfetto.
    r'|\[\s{0,99}\{\s{0,99}"name": .{1,9999}\s{1,99}"ph": "X",\s{1,99}"ts": 0,'
    # A single layer.
    r'|\{\s{0,99}"Name"\s{0,9}:\s{0,9}"[^"\\\n]*(?:\\.[^"\\\n]*)*",\s{0,99}"LayerType"'
)
#: PaddlePaddle prints each engine's layers between these two lines.
_PADDLE_START = "====== engine info ======"
_PADDLE_END = "====== engine info end ======"
_PADDLE_LAYER_NAME = re.compile(r'^"(.*)" *$', re.M)


class EmbeddedJson(NamedTuple):
    documents: list[Any]
    #: The log without them.
    other_text: str
    #: How many engines PaddlePaddle listed. Only the last is among the documents.
    paddle_engines: int
    #: How many layers stand in the log as JSON too broken to be found.
    unread_layers: int


def extract_json(messages: str, name: str, first_line: int) -> EmbeddedJson:
    """Take the JSON out of one run's messages, which start at `first_line` of the file `name`.

    PaddlePaddle, and any loop over `get_layer_information`, prints each layer as an object of its own. Those
    are gathered into one document like the inspector's.
    """
    paddle_engines = messages.count(_PADDLE_START)
    if paddle_engines and _PADDLE_END not in _from_last_engine(messages):
        raise InputError(f'"{name}" is cut off inside its list of layers. Copy the whole log.')
    try:
        values, other_text = _split_off_values(messages, name)
    except json.JSONDecodeError:
        messages = repair(messages)
        try:
            values, other_text = _split_off_values(messages, name)
        except json.JSONDecodeError as error:
            error.lineno += first_line - 1
            raise InputError(explain_error(error, name)) from None

    layers = [value for value in values if _has_key(value, "LayerType")]
    documents = [value for value in values if not _has_key(value, "LayerType")]
    if paddle_engines and not values:
        # Without detailed profiling verbosity, each layer is only a quoted name.
        names_text, _, _ = _from_last_engine(messages).partition(_PADDLE_END)
        layers = _PADDLE_LAYER_NAME.findall(names_text)
    if layers and not any(_has_key(document, "Layers") for document in documents):
        documents.append({"Layers": layers})
    unread_layers = 0
    if layers:
        unread_layers = _from_last_engine(other_text).count('"LayerType"')
    return EmbeddedJson(documents, other_text, paddle_engines, unread_layers)


def _has_key(value: Any, key: str) -> bool:
    return isinstance(value, dict) and key in value


def _last_engine_start(messages: str) -> int:
    """Where PaddlePaddle's last list of layers starts, or 0 in any other log."""
    return max(messages.rfind(_PADDLE_START), 0)


def _from_last_engine(messages: str) -> str:
    return messages[_last_engine_start(messages) :]


def _split_off_values(messages: str, name: str) -> tuple[list[Any], str]:
    """The JSON values, and the text around them. Raises `json.JSONDecodeError`."""
    position = _last_engine_start(messages)
    values = []
    other_parts = [messages[:position]]
    while match := _JSON_START.search(messages, position):
        other_parts.append(messages[position : match.start()])
        value, position = decode_value_at(messages, match.start(), name)
        values.append(value)
    other_parts.append(messages[position:])
    return values, "".join(other_parts)
