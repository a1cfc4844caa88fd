"""Telling from a text's content what it holds, and reading it."""

from __future__ import annotations

import json
import re
from pathlib import PurePath
from typing import Any

from trtlab.core.errors import InputError
from trtlab.formats.lenient_json import explained, mended, strict_value, value_at
from trtlab.formats.text import as_utf8, plain_lines, without_prefixes
from trtlab.formats.trtexec.latency import read_trace
from trtlab.formats.trtexec.layer_times import read_profile
from trtlab.formats.trtexec.listings import read_inspector
from trtlab.formats.trtexec.log import read_log, split_runs
from trtlab.formats.trtexec.options import METADATA_SECTIONS, read_device_list, read_metadata
from trtlab.formats.trtexec.record import Record

MAX_RUNS = 1000

_STARTS_AS_JSON = re.compile(rb'\s*(?:\{\s*(?:"|\}|$)|\[\s*(?:[\[{\]"]|$))')
_DOCUMENT = re.compile(
    rf'\{{\s{{0,99}}"(?:Layers|Bindings|I/O Tensors|{"|".join(METADATA_SECTIONS)})"'
    r'|\[\s{0,99}\{\s{0,99}"(?:count"|start\w{1,9}Ms"|name"[^{}]{0,9999}"averageMs"'
    r'|Name"[^{}]{0,9999}"(?:LayerType|ComputeCapability)")'
    r'|\{\s{0,99}"Name"\s{0,9}:\s{0,9}"[^"\\\n]*(?:\\.[^"\\\n]*)*",\s{0,99}"LayerType"'
)
_PADDLE_START, _PADDLE_END = "====== engine info ======", "====== engine info end ======"
_PADDLE_NAME = re.compile(r'^"(.*)" *$', re.M)


class UnrelatedError(InputError):
    """The file holds nothing that trtlab knows. In a folder, it is passed over."""


def read_records(content: bytes, path: PurePath) -> list[Record]:
    """Everything in one text file."""
    content, name = as_utf8(content), str(path)
    is_json = _STARTS_AS_JSON.match(content) is not None and not content.startswith(b'{"log":')
    if is_json and (value := strict_value(content, name)) is not None:
        records = _from_json(value, path, None)
    else:
        records = _from_text(plain_lines(content.decode()), path)
        if not records and is_json:
            records = _from_damaged_json(content.decode(), path)
    if not records:
        raise UnrelatedError(
            f'"{name}" holds nothing that trtlab reads. Give a trtexec or TensorRT log, the JSON of '
            "--exportLayerInfo, --exportProfile or --exportTimes, TREx's metadata, or a .trtlab study."
        )
    return records


def _from_json(value: Any, path: PurePath, line: int | None) -> list[Record]:
    keys = set()
    if isinstance(value, list):
        keys = {key for item in value[:3] if isinstance(item, dict) for key in item}
        value = {"Layers": value} if "LayerType" in keys else value
    if isinstance(value, dict) and "Layers" in value:
        read_inspector(record := Record("layers", path, line), value)
    elif isinstance(value, dict) and not value.keys().isdisjoint(METADATA_SECTIONS):
        read_metadata(record := Record("metadata", path, line), value)
    elif keys & {"computeMs", "startComputeMs"}:
        read_trace(record := Record("times", path, line), value)
    elif keys == {"count"} or ("name" in keys and keys & {"averageMs", "timeMs"}):
        read_profile(record := Record("profile", path, line), value)
    elif "ComputeCapability" in keys and isinstance(value[0], dict) and "Name" in value[0]:
        read_device_list(record := Record("metadata", path, line), value)
    else:
        return []
    return [record]


def _from_damaged_json(text: str, path: PurePath) -> list[Record]:
    """A file that starts as JSON does, but not as any that TensorRT writes."""
    try:
        return _from_json(value_at(mended(text.lstrip()), 0, str(path))[0], path, None)
    except json.JSONDecodeError as error:
        raise UnrelatedError(explained(error, str(path))) from None


def _from_text(tagged: str, path: PurePath) -> list[Record]:
    if tagged.lstrip()[:1] == "<" and re.match(r"\s*<(?:!doctype|html|\?xml|svg)", tagged, re.I):
        raise UnrelatedError(f'"{path}" is a web page. If it shows a log, download the raw file.')
    runs = split_runs(tagged)
    if len(runs) > MAX_RUNS:
        raise InputError(f'"{path}" holds more than the limit of {MAX_RUNS:,} runs. Split it.')
    records = []
    for line, part in runs:
        start = line if len(runs) > 1 else None
        documents, rest = _embedded(without_prefixes(part), path, start)
        log = read_log(path, start, rest, part)
        # Every field that is still at its default shows that the text was no log.
        records += [log] if vars(log) != vars(Record("log", path, start)) else []
        records += documents
    return records


def _embedded(text: str, path: PurePath, line: int | None) -> tuple[list[Record], str]:
    """The JSON among a log's lines, and the log without it.

    PaddlePaddle, and any loop over `get_layer_information`, prints each layer as an object of its own.
    """
    engines = text.count(_PADDLE_START)
    first = max(text.rfind(_PADDLE_START), 0)
    if engines and _PADDLE_END not in text[first:]:
        raise InputError(f'"{path}" is cut off inside its list of layers. Copy the whole log.')
    try:
        values, rest = _values(text, first, str(path))
    except json.JSONDecodeError:
        try:
            text = mended(text)
            values, rest = _values(text, max(text.rfind(_PADDLE_START), 0), str(path))
        except json.JSONDecodeError as error:
            error.lineno += (line or 1) - 1
            raise InputError(explained(error, str(path))) from None
    layers = [value for value in values if _is_layer(value)]
    if engines and not values:
        layers = _PADDLE_NAME.findall(text, first, text.find(_PADDLE_END, first))
    documents = [value for value in values if not _is_layer(value)]
    if layers and not any(isinstance(value, dict) and "Layers" in value for value in documents):
        documents.append({"Layers": layers})
    if len(documents) > MAX_RUNS:
        raise InputError(f'"{path}" holds more than the limit of {MAX_RUNS:,} JSON documents. Split it.')
    records = [record for value in documents for record in _from_json(value, path, line)]
    if engines > 1 and records:
        records[-1].notices.append(
            f'"{path}" lists the layers of {engines} engines. This study is of the last one; to open '
            'another, copy its lines, from "engine info" to "engine info end", to a file.'
        )
    return records, rest


def _is_layer(value: Any) -> bool:
    return isinstance(value, dict) and "LayerType" in value


def _values(text: str, start: int, name: str) -> tuple[list[Any], str]:
    values, rest = [], [text[:start]]
    while found := _DOCUMENT.search(text, start):
        rest.append(text[start : found.start()])
        value, start = value_at(text, found.start(), name)
        values.append(value)
    return values, "".join([*rest, text[start:]])
