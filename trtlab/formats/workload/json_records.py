"""Split a workload in JSON or JSON Lines into cells."""

from __future__ import annotations

import json
import re
from typing import Any

import msgspec

from trtlab.core.errors import InputError
from trtlab.formats.workload.cells import Cells, Lines, cells_from_records, is_comment

_JSON_START = re.compile(r'\{|\[\s*($|[{"\]])')


def starts_as_json(lines: Lines) -> bool:
    for line in lines.texts:
        if not is_comment(line):
            return _JSON_START.match(line.strip()) is not None
    return False


def cells_from_json(name: str, text: str, lines: Lines) -> Cells:
    try:
        document = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return _from_json_lines(name, lines)
    records = document
    if isinstance(document, dict):
        records = _records_in_object(document)
    return cells_from_records(name, records, "item", range(1, len(records) + 1))


def _records_in_object(document: dict[str, Any]) -> list[Any]:
    """The list in an object such as `{"requests": [...]}`. Any other object is itself the only record."""
    record_lists = []
    for value in document.values():
        if isinstance(value, list) and value and isinstance(value[0], dict | str):
            record_lists.append(value)
    if len(record_lists) == 1:
        return record_lists[0]
    return [document]


def _from_json_lines(name: str, lines: Lines) -> Cells:
    records = []
    line_numbers = []
    for line, number in zip(lines.texts, lines.numbers, strict=True):
        if is_comment(line) or line.strip() in ("[", "]"):
            continue
        try:
            records.append(_decode_json_line(line.strip().rstrip(",")))
        except (ValueError, RecursionError):
            raise InputError(
                f"{name}, line {number} is not JSON: {line[:60]!r}. Mend or remove it; each line holds one "
                'object, such as {"batch": 8, "sequence": 64}.'
            ) from None
        line_numbers.append(number)
    return cells_from_records(name, records, "line", line_numbers)


def _decode_json_line(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:
        return json.loads(line)  # It is slower, and takes the NaN that Python's own logs hold.
