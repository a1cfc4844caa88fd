"""Frames as CSV and as Excel workbooks, in which a name from a model is never a formula."""

from __future__ import annotations

import csv
import io
import json
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from trtlab.formats.atomic import atomic_write

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
#: Excel's own limits. The rows do not count the header.
_MAX_SHEET_ROWS = 1_048_575
_MAX_CELL_CHARACTERS = 32_767
_CUT_MARK = " … (cut to fit a cell)"
_MAX_COLUMN_WIDTH = 60


def plain_rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """The rows as Python's own values, with None for what is missing."""
    columns = []
    for name in frame.columns:
        column = frame[name]
        columns.append(column.astype(object).where(column.notna(), None).tolist())
    return zip(*columns, strict=True)


def plain_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """As `plain_rows`, with each row as a dict by column name."""
    names = [str(name) for name in frame.columns]
    return [dict(zip(names, row, strict=True)) for row in plain_rows(frame)]


def csv_text(frame: pd.DataFrame) -> str:
    """The frame as CSV. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in _header_and_rows(frame):
        writer.writerow([_csv_value(value) for value in row])
    return text.getvalue()


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Save the frame as CSV in UTF-8."""
    text = csv_text(frame)
    encoding = "utf-8"
    if not text.isascii():
        encoding = "utf-8-sig"  # Excel takes a file for UTF-8 only if it has a byte order mark.
    with atomic_write(path) as file:
        file.write(text.encode(encoding))


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: str | os.PathLike[str]) -> None:
    """Save each frame as a sheet. One with more rows than a sheet takes goes on in `NAME 2`."""
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        for name, frame in sheets.items():
            _add_sheet(book, name, frame.iloc[:_MAX_SHEET_ROWS])
            for number, start in enumerate(range(_MAX_SHEET_ROWS, len(frame), _MAX_SHEET_ROWS), 2):
                _add_sheet(book, f"{name} {number}", frame.iloc[start : start + _MAX_SHEET_ROWS])
    with atomic_write(path) as file:
        file.write(content.getvalue())


def _header_and_rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    yield tuple(frame.columns)
    yield from plain_rows(frame)


def _cell_value(value: Any) -> Any:
    """A list is written as JSON, since names can hold any separator."""
    if isinstance(value, tuple | list | dict):
        return json.dumps(value, ensure_ascii=False)
    return value


def _csv_value(value: Any) -> Any:
    value = _cell_value(value)
    if not isinstance(value, str):
        return value
    if value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS):
        value = "'" + value
    return value.replace("\x00", "\\x00")


def _add_sheet(book: Any, name: str, frame: pd.DataFrame) -> None:
    sheet = book.add_worksheet(name)
    bold = book.add_format({"bold": True})
    plain = book.add_format()
    widths = [len(str(heading)) + 2 for heading in frame.columns]
    for row, values in enumerate(_header_and_rows(frame)):
        text_format = bold if row == 0 else None
        for column, raw_value in enumerate(values):
            value = _cell_value(raw_value)
            if isinstance(value, str):
                widths[column] = max(widths[column], len(value))
                text = _cut_to_fit(value)
                if text.startswith("<r>"):
                    # XlsxWriter would take this text for its own markup, and leave it unescaped.
                    sheet.write_rich_string(row, column, text[0], plain, text[1:])
                else:
                    sheet.write_string(row, column, text, text_format)
            elif value is not None:
                sheet.write(row, column, value)
    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(width + 2, _MAX_COLUMN_WIDTH))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), len(widths) - 1)


def _cut_to_fit(text: str) -> str:
    if len(text) <= _MAX_CELL_CHARACTERS:
        return text
    return text[: _MAX_CELL_CHARACTERS - len(_CUT_MARK)] + _CUT_MARK
