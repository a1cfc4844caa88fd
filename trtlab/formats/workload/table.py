"""Split a workload file into cells: CSV and its like, a printed table, JSON, or trtexec's shapes."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from trtlab.core.errors import InputError
from trtlab.formats.source import MAX_BYTES, open_checked
from trtlab.formats.text import GZIP_MAGIC, decode_text, gunzip, is_text, plain_lines
from trtlab.formats.workload.aligned import lies_left_of, read_aligned
from trtlab.formats.workload.cells import Cells, Column, Lines, cells_from_records, is_comment
from trtlab.formats.workload.json_records import cells_from_json, starts_as_json
from trtlab.formats.workload.printed import (
    Print,
    bare_cells,
    check_not_records,
    check_whole,
    without_decoration,
)

#: Of zip, and so of an Excel workbook, and of Parquet.
_BINARY_TABLE_MAGICS = (b"PK\x03\x04", b"PAR1")
#: In order of preference.
_DELIMITERS = (",", ";", "\t", "|", " ")
#: A line of only these is an empty row. \x1a ends a DOS file.
_EMPTY_ROW_CHARACTERS = ' \t,;|"\x1a'
_MAX_TITLE_LINES = 50
#: One input in trtexec's notation, such as `ids:8x64`.
_INPUT_DIMS = r"""[^\s,;]*[^\s,;\d][^\s,;]*:(?:scalar|-?\d+(?:[xX×]-?\d+)*)"""
_INPUT_DIMS_NOT_TIME = re.compile(rf"(?![\dT/.-]*\d:\d\d){_INPUT_DIMS}")
#: trtexec's shape alone, with a count after it, or with one before it as `uniq -c` writes.
_SHAPE_LINE = re.compile(
    r"(?:(?P<count_before>\d+)[\s,;]+)?"
    rf'"?(?:--shapes=)?(?P<shape>{_INPUT_DIMS}(?:, ?{_INPUT_DIMS})*)"?'
    r"(?:[\s,;]+(?P<count_after>\d+))?[,;]*"
)
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.I)


class _Header(NamedTuple):
    line_index: int
    delimiter: str


def read_cells(path: str | os.PathLike[str], is_known_heading: Callable[[str], bool]) -> Cells:
    """Read a workload file. `is_known_heading` serves to find the header below any title."""
    name = f'"{Path(path).name}"'
    text = _read_text(path, name)
    lines = _non_empty_lines(text)
    if starts_as_json(lines):
        return cells_from_json(name, text, lines)
    check_not_records(name, lines.texts[:_MAX_TITLE_LINES])
    printed = without_decoration(name, lines)
    lines = printed.lines
    header = _find_header(printed, is_known_heading)
    if header:
        return _from_table(name, printed, header)
    top_lines = lines.texts[:_MAX_TITLE_LINES]
    for index, line in enumerate(top_lines):
        if _match_shape_line(line):
            return _from_shape_lines(name, lines.starting_at(index))
    return _headings_only(name, top_lines)


def _read_text(path: str | os.PathLike[str], name: str) -> str:
    with open_checked(path, 4096) as (head, stream):
        content = head + stream.read(MAX_BYTES)
    if len(content) > MAX_BYTES:
        raise InputError(f"{name} is over 1 GiB. Give a part of it, or each shape once with a count.")
    if content.startswith(GZIP_MAGIC):
        content = gunzip(content, Path(path).name)
    if content.startswith(_BINARY_TABLE_MAGICS) or not is_text(content):
        raise InputError(f"{name} is not text. Save it as CSV, or read it with pandas and give the frame.")
    return plain_lines(decode_text(content))


def _non_empty_lines(text: str) -> Lines:
    all_lines = text.split("\n")
    numbers = [number for number, line in enumerate(all_lines, 1) if line.strip(_EMPTY_ROW_CHARACTERS)]
    return Lines([all_lines[number - 1] for number in numbers], numbers)


def _csv_reader(lines: Iterable[str], delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _split_header(line: str, delimiter: str) -> list[str]:
    """A line's headings. It may be written as a comment. A long line is cut to what `csv` takes."""
    [headings] = _csv_reader([line[:65536].strip(" #")], delimiter)
    return [heading.strip() for heading in headings]


def _find_header(printed: Print, is_known_heading: Callable[[str], bool]) -> _Header | None:
    """The line and the delimiter that give the most known headings, since a title may name a dim too.

    In a tie an underlined line wins, then the preferred delimiter, and then the earlier line. `csv.Sniffer`
    cannot do this job: titles, decimal commas and the commas within a shape mislead it.
    """
    lines = printed.lines.texts[:_MAX_TITLE_LINES]
    best = None
    best_rank = (0, True)
    for delimiter in _DELIMITERS:
        for index, line in enumerate(lines):
            if delimiter == " " and not _words_head_next_line(lines, index):
                continue
            known = sum(is_known_heading(heading) for heading in _split_header(line, delimiter))
            rank = (known, printed.lines.numbers[index] in printed.underlined)
            if rank > best_rank:
                best = _Header(index, delimiter)
                best_rank = rank
    return best


def _words_head_next_line(lines: list[str], index: int) -> bool:
    """Whether a line's words are headings for the numbers on the next line, and not a title."""
    if index + 1 == len(lines):
        return False
    line, next_line = lines[index : index + 2]
    if index + 2 < len(lines) and lies_left_of(next_line, line):  # It holds the names of pandas' index.
        next_line = lines[index + 2]
    words = line.strip(" #").split()
    values = next_line.split()
    if "|" in line or not any(value.isdigit() for value in values):
        return False
    if any(delimiter in line for delimiter in _DELIMITERS[:-1]):
        return len(values) == len(words)
    is_lined_up = len(line) == len(next_line) or "  " in next_line
    return len(values) == len(words) or is_lined_up


def _from_table(name: str, printed: Print, header: _Header) -> Cells:
    table = printed.lines.starting_at(header.line_index)
    check_whole(name, table, printed.stated_rows)
    # A single column between borders is found with any delimiter.
    if header.delimiter == "|" or table.texts[0].lstrip().startswith("|"):
        return _from_delimited(name, bare_cells(table), "|")
    has_delimiter = any(delimiter in table.texts[0] for delimiter in _DELIMITERS[:-1])
    if not has_delimiter and any(len(line.split()) > 1 for line in table.texts):
        line_above = ""
        if header.line_index > 0:
            line_above = printed.lines.texts[header.line_index - 1]
        cells = read_aligned(name, _without_comments_and_totals(table), line_above, printed.series_name)
        if cells is not None:
            return cells
    return _from_delimited(name, table, header.delimiter)


def _without_comments_and_totals(table: Lines) -> Lines:
    """Of a table with spaces between its cells. The header stays, and its repeats go."""
    headings = table.texts[0].split()
    kept = Lines(table.texts[:1], table.numbers[:1])
    for line, number in zip(table.texts[1:], table.numbers[1:], strict=True):
        words = line.split()
        if words and (words[0].isdigit() or not _is_comment_header_or_total(words, headings)):
            kept.texts.append(line)
            kept.numbers.append(number)
    return kept


def _from_delimited(name: str, lines: Lines, delimiter: str) -> Cells:
    """Split a table whose first line is its header."""
    headings = _split_header(lines.texts[0], delimiter)
    width = len(headings)
    body = lines.texts[1:]
    if delimiter == " ":
        body = [line.strip() for line in body]
    reader = _csv_reader(body, delimiter)
    # All rows go into one flat list, since a million small lists would keep the garbage collector busy.
    cells = []
    line_numbers = []
    try:
        for row in reader:
            # Most rows start with a number, which spares them the slower test.
            if not row[0].isdigit() and _is_comment_header_or_total(row, headings):
                continue
            number = lines.numbers[reader.line_num]
            if len(row) != width:
                row = _fit_to_width(row, width, f"{name}, line {number}")
            cells += row
            line_numbers.append(number)
    except csv.Error as error:
        raise InputError(f"{name} is not valid CSV ({error}). Look for a quote that is not closed.") from None
    columns = [Column(heading, cells[index::width]) for index, heading in enumerate(headings)]
    return Cells(name, columns, "line", line_numbers, comma_groups=delimiter == ",")


def _is_comment_header_or_total(row: list[str], headings: list[str]) -> bool:
    """The header recurs where files were joined."""
    return is_comment(row[0]) or row == headings or _TOTAL.fullmatch(row[0]) is not None


def _fit_to_width(row: list[str], width: int, location: str) -> list[str]:
    """Give a row as many cells as the header, by adding or dropping empty cells at its end."""
    if len(row) > width:
        row = _rejoin_shapes(row)
    if any(cell.strip() for cell in row[width:]):
        raise InputError(
            f"{location} has {len(row)} cells, and the header has {width}. Quote a value that holds the "
            "separator, and write numbers with no thousands separator."
        )
    padding = [""] * (width - len(row))
    return row[:width] + padding


def _rejoin_shapes(row: list[str]) -> list[str]:
    """Join the cells of a shape that was split because it was not quoted, such as `ids:8x64,mask:8x64`."""
    cells = row[:1]
    for cell in row[1:]:
        previous_input = cells[-1].split(",")[-1]
        if _INPUT_DIMS_NOT_TIME.fullmatch(cell) and _INPUT_DIMS_NOT_TIME.fullmatch(previous_input):
            cells[-1] += f",{cell}"
        else:
            cells.append(cell)
    return cells


def _match_shape_line(line: str) -> re.Match[str] | None:
    return _SHAPE_LINE.fullmatch(line.strip()[:4096])


def _from_shape_lines(name: str, lines: Lines) -> Cells:
    records = []
    line_numbers = []
    for line, number in zip(lines.texts, lines.numbers, strict=True):
        if not is_comment(line):
            records.append(_shape_record(line))
            line_numbers.append(number)
    return cells_from_records(name, records, "line", line_numbers)


def _shape_record(line: str) -> dict[str, str]:
    match = _match_shape_line(line)
    if match is None:
        return {"shape": line}  # Reading it as a shape will say what is wrong.
    count = match["count_before"] or match["count_after"]
    if count:
        return {"shape": match["shape"], "count": count}
    return {"shape": match["shape"]}


def _headings_only(name: str, lines: list[str]) -> Cells:
    """For a file with no known heading, a table with no rows, so that the error can list its columns."""
    columns = []
    if lines:
        text = "".join(lines)
        delimiter = max(_DELIMITERS[:-1], key=text.count)
        if delimiter not in text:
            delimiter = " "
        columns = [Column(heading, []) for heading in _split_header(lines[0], delimiter) if heading]
    return Cells(name, columns, "line", [])
