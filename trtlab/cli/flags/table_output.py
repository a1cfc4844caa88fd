"""How the commands that list rows write them: as text, CSV, JSON or a workbook, to stdout or a file."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from trtlab.core.errors import InputError, printable
from trtlab.formats.atomic import atomic_write

if TYPE_CHECKING:
    import pandas as pd

_FORMATS = ("table", "csv", "json", "xlsx")


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=_FORMATS, help="default: as the output's extension, or table")
    parser.add_argument("-o", "--output", metavar="FILE", help="write to a file")


def chosen_format(arguments: argparse.Namespace, command: str) -> str:
    """The format that --format names, or else the output's extension."""
    extension = Path(arguments.output or "").suffix.lower().removeprefix(".")
    output_format: str = arguments.format or extension
    if output_format not in _FORMATS:
        return "table"
    if output_format == "xlsx" and arguments.output is None:
        raise InputError(f"A workbook cannot be printed. Add -o {command}.xlsx.")
    return output_format


def output_csv(frame: pd.DataFrame, output: str | None) -> None:
    """Write to the file, or with none to stdout. Only a terminal gets control characters spelled out."""
    from trtlab.formats.spreadsheets import csv_text, write_csv

    if output:
        write_csv(frame, output)
        return
    text = csv_text(frame).replace("\r\n", "\n")
    if sys.stdout.isatty():
        text = printable(text)
    sys.stdout.write(text)


def output_text(text: str, output: str | None) -> None:
    if output is None:
        print(text)
        return
    with atomic_write(output) as file:
        file.write(f"{text}\n".encode())


def json_rows(frame: pd.DataFrame) -> str:
    """A JSON list with a row on each line."""
    from trtlab.formats.spreadsheets import plain_rows

    if len(frame) == 0:
        return "[]"
    lines = []
    for cells in plain_rows(frame):
        row = dict(zip(frame.columns, cells, strict=True))
        lines.append(json.dumps(row))
    return "[\n" + ",\n".join(lines) + "\n]"
