"""A workload file's cells, from CSV, JSON Lines or a list of shapes, however it was saved."""

from __future__ import annotations

import csv
import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from trtlab.core.errors import InputError
from trtlab.formats.source import MAX_BYTES, opened
from trtlab.formats.text import as_utf8, gunzipped, is_text, plain_lines

_DELIMITERS = (",", ";", "\t", "|", " ")
_MOST_TITLE_LINES = 50
_ITEM = r"""[^\s,;]*[^\s,;\d][^\s,;]*:(?:scalar|-?\d+(?:[xX×]-?\d+)*)"""
_ONE_ITEM = re.compile(rf"(?![\dT/.-]*\d:\d\d){_ITEM}")
#: trtexec's string alone, with a count after it, or with one before it as `uniq -c` writes.
_LISTED = re.compile(rf'(?:(\d+)[\s,;]+)?"?(?:--shapes=)?({_ITEM}(?:, ?{_ITEM})*)"?(?:[\s,;]+(\d+))?[,;]*')
#: A spreadsheet's error, such as #DIV/0!, is a bad value and no comment.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|#+(?:[,;\t]|$))|//|```")
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.I)


@dataclass(frozen=True)
class Cells:
    name: str
    #: Each column's heading and values.
    columns: list[tuple[str, Any]]
    #: What a row is called, and each one's number.
    unit: str
    numbers: Any
    #: Whether a comma in a number can only be a thousands separator.
    comma_groups: bool = True

    def where(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.numbers[row]}"


def read_cells(path: str | os.PathLike[str], is_known: Callable[[str], bool]) -> Cells:
    """`is_known` tells a heading that means something, by which the header is found below any title."""
    name = f'"{Path(path).name}"'
    with opened(path, 4096) as (head, stream):
        content = head + stream.read(MAX_BYTES)
    if len(content) > MAX_BYTES:
        raise InputError(f"{name} is over 1 GiB. Give a part of it, or each shape once with a count.")
    if content.startswith(b"\x1f\x8b"):
        content = gunzipped(content, Path(path).name)
    if content.startswith((b"PK\x03\x04", b"PAR1")) or not is_text(content):
        raise InputError(f"{name} is not text. Save it as CSV, or read it with pandas and give the frame.")
    text = plain_lines(as_utf8(content).decode())
    lines = text.split("\n")
    numbers = [number for number, line in enumerate(lines, 1) if line.strip(' \t,;|"\x1a')]
    lines = [lines[number - 1] for number in numbers]
    first = next((line.strip() for line in lines if not _is_comment(line)), "")
    if re.match(r'\{|\[\s*($|[{"\]])', first):
        return _from_json(name, text, lines, numbers)
    return _from_delimited(name, lines, numbers, is_known)


def record_cells(name: str, records: Sequence[Any], unit: str, numbers: Sequence[int]) -> Cells:
    """From dicts, or from trtexec's strings. A record with no count, among some that have one, is refused."""
    rows = [record if isinstance(record, dict) else {"shape": record} for record in records]
    keys = dict.fromkeys(key for row in rows for key in row)
    return Cells(name, [(str(key), [row.get(key) for row in rows]) for key in keys], unit, numbers)


def _from_json(name: str, text: str, lines: list[str], numbers: list[int]) -> Cells:
    try:
        whole = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        whole = None
    if isinstance(whole, dict):
        lists = [v for v in whole.values() if isinstance(v, list) and v and isinstance(v[0], dict | str)]
        whole = lists[0] if len(lists) == 1 else [whole]
    if isinstance(whole, list):
        return record_cells(name, whole, "item", range(1, len(whole) + 1))
    records, kept = [], []
    for number, line in zip(numbers, lines, strict=True):
        if _is_comment(line) or line.strip() in ("[", "]"):
            continue
        try:
            records.append(_json_value(line.strip().rstrip(",")))
        except (ValueError, RecursionError):
            raise InputError(
                f"{name}, line {number} is not JSON: {line[:60]!r}. Mend or remove it; each line holds one "
                'object, such as {"batch": 8, "sequence": 64}.'
            ) from None
        kept.append(number)
    return record_cells(name, records, "line", kept)


def _json_value(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:
        return json.loads(line)  # It is slower, and takes the NaN that Python's own logs hold.


def _from_delimited(
    name: str, lines: list[str], numbers: list[int], is_known: Callable[[str], bool]
) -> Cells:
    top = lines[:_MOST_TITLE_LINES]
    # A title may name a dim too, so the header is the line with the most headings, and spaces part them last.
    score, _, start, delimiter = max(
        ((sum(map(is_known, _header(line, mark))), -rank, -index, mark)
         for index, line in enumerate(top) for rank, mark in enumerate(_DELIMITERS)
         if mark != " " or _is_header_of(line, top[index + 1 : index + 2])),
        default=(0, 0, 0, ","),
    )  # fmt: skip
    if not score:
        listed = next((i for i, line in enumerate(top) if _LISTED.fullmatch(line.strip()[:4096])), None)
        if listed is not None:
            return _from_list(name, lines[listed:], numbers[listed:])
        delimiter = max(_DELIMITERS[:-1], key="".join(top).count)
    header = _header(lines[-start], delimiter) if lines else []
    body, numbers = (lines[1 - start :], numbers[1 - start :]) if score else ([], [])
    reader = csv.reader(
        map(str.strip, body) if delimiter == " " else body, delimiter=delimiter, skipinitialspace=True
    )
    cells, kept, width = [], [], len(header)
    try:
        for row in reader:
            first, number = row[0], numbers[reader.line_num - 1]
            if first.isdigit() or not (_is_comment(first) or row == header or _TOTAL.fullmatch(first)):
                cells += row if len(row) == width else _fitted(row, width, f"{name}, line {number}")
                kept.append(number)
    except csv.Error as error:
        raise InputError(f"{name} is not valid CSV ({error}). Look for a quote that is not closed.") from None
    columns = [(heading, cells[at::width]) for at, heading in enumerate(header)]
    return Cells(name, columns, "line", kept, comma_groups=delimiter == ",")


def _from_list(name: str, lines: list[str], numbers: list[int]) -> Cells:
    records, kept = [], []
    for number, line in zip(numbers, lines, strict=True):
        if not _is_comment(line):
            found = _LISTED.fullmatch(line.strip()[:4096])
            count = found and (found[1] or found[3])
            records.append({"shape": found[2] if found else line} | ({"count": count} if count else {}))
            kept.append(number)
    return record_cells(name, records, "line", kept)


def _header(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:65536].strip(" #")], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_header_of(line: str, following: list[str]) -> bool:
    """Whether words parted by spaces head the next line's numbers, and are not a title."""
    cells = following[0].split() if following else []
    return len(cells) == len(line.strip(" #").split()) and any(cell.isdigit() for cell in cells)


def _fitted(row: list[str], width: int, where: str) -> list[str]:
    """Join a shape whose commas were not quoted, and even out empty cells at the end."""
    cells: list[str] = []
    for cell in row:
        if (
            len(row) > width
            and cells
            and all(_ONE_ITEM.fullmatch(c) for c in (cell, cells[-1].split(",")[-1]))
        ):
            cells[-1] += f",{cell}"
        else:
            cells.append(cell)
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(
            f"{where} has {len(cells)} cells, and the header has {width}. Quote a value that holds the "
            "separator, and write numbers with no thousands separator."
        )
    return [*cells, *[""] * width][:width]


def _is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None
