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
#: Excel's own limits.
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_575, 32_767
_CUT_MARK = " … (cut to fit a cell)"


def plain_rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """The rows as Python's own values, with None for what is missing."""
    columns = [frame[name].astype(object).where(frame[name].notna(), None).tolist() for name in frame.columns]
    return zip(*columns, strict=True)


def plain_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """As `plain_rows`, by column name."""
    return [dict(zip(map(str, frame.columns), row, strict=True)) for row in plain_rows(frame)]


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (tuple(frame.columns), *plain_rows(frame)):
        writer.writerow([_defused(cell) if isinstance(cell, str) else cell for cell in map(_cell, row)])
    return text.getvalue()


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Excel takes a file for UTF-8 only if it has a byte order mark, so it gets one where that matters."""
    text = csv_text(frame)
    with atomic_write(path) as file:
        file.write(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: str | os.PathLike[str]) -> None:
    """A sheet for each frame. One with more rows than a sheet takes goes on in `NAME 2`."""
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        for name, frame in sheets.items():
            for part, start in enumerate(range(0, max(len(frame), 1), _SHEET_ROWS), 1):
                sheet = book.add_worksheet(name if part == 1 else f"{name} {part}")
                _fill(book, sheet, frame.iloc[start : start + _SHEET_ROWS])
    with atomic_write(path) as file:
        file.write(content.getvalue())


def _cell(value: Any) -> Any:
    """A list is written as JSON, since names can hold any separator."""
    if isinstance(value, tuple | list | dict):
        return json.dumps(value, ensure_ascii=False)
    return value


def _defused(text: str) -> str:
    is_formula = text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS)
    return ("'" if is_formula else "") + text.replace("\x00", "\\x00")


def _fill(book: Any, sheet: Any, frame: pd.DataFrame) -> None:
    bold, plain = book.add_format({"bold": True}), book.add_format()
    widths = [len(str(name)) + 2 for name in frame.columns]
    for row, values in enumerate((tuple(frame.columns), *plain_rows(frame))):
        for column, value in enumerate(map(_cell, values)):
            if isinstance(value, str):
                widths[column] = max(widths[column], len(value))
                if len(value) > _CELL_CHARACTERS:
                    value = value[: _CELL_CHARACTERS - len(_CUT_MARK)] + _CUT_MARK
                if value.startswith("<r>"):
                    # XlsxWriter would take this text for its own markup, and leave it unescaped.
                    sheet.write_rich_string(row, column, value[0], plain, value[1:])
                else:
                    sheet.write_string(row, column, value, None if row else bold)
            elif value is not None:
                sheet.write(row, column, value)
    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(width + 2, 60))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), len(widths) - 1)
