"""`trtlab layers`."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trtlab.cli.command import add_command, tell, tell_notices
from trtlab.cli.flags.reading import add_paths, add_selection_flags, load_paths
from trtlab.core.errors import InputError, printable
from trtlab.formats.atomic import atomic_write

if TYPE_CHECKING:
    import pandas as pd

    from trtlab.core.study_data import StudyData

_FORMATS = ("table", "csv", "json", "xlsx")


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "layers", _layers, "list the layers, with their times at one shape")
    add_paths(parser)
    parser.add_argument("--format", choices=_FORMATS, help="default: as the output's extension, or table")
    parser.add_argument("-o", "--output", metavar="FILE", help="write to a file")
    add_selection_flags(parser)


def _layers(arguments: argparse.Namespace) -> None:
    from trtlab.analysis.exports import timed_layers_frame, with_source, workbook_sheets
    from trtlab.formats.spreadsheets import write_workbook
    from trtlab.views.text.layer_list import layer_list_text

    output = arguments.output
    output_format = arguments.format or _format_by_extension(output)
    if output_format == "xlsx" and output is None:
        raise InputError("A workbook cannot be printed. Add -o layers.xlsx.")
    data = load_paths(arguments.paths, output)
    frame = timed_layers_frame(data, arguments.profile, arguments.shape)
    tell_notices(data.notices)
    _say_what_is_listed(data, frame, arguments)
    if output_format == "xlsx":
        write_workbook(workbook_sheets(data, {"layers": frame.drop(columns="raw")}), output)
    elif output_format == "csv":
        _write_csv(with_source(frame.drop(columns="raw")), output)
    elif output_format == "json":
        _write_text(_json_rows(with_source(frame)), output)
    else:
        _write_text(layer_list_text(frame), output)
    if output:
        tell(f"Wrote {output}")


def _format_by_extension(output: str | None) -> str:
    extension = Path(output or "").suffix.lower().removeprefix(".")
    if extension in _FORMATS:
        return extension
    return "table"


def _say_what_is_listed(data: StudyData, frame: pd.DataFrame, arguments: argparse.Namespace) -> None:
    """Explain an empty list, or name the shapes whose times are listed where there are others."""
    if frame.empty:
        advice = "Add the file that trtexec's --exportLayerInfo or --exportProfile writes."
        tell_notices([f"These files tell nothing of the layers. {advice}"])
        return
    listed_shapes = list(frame["shape"].dropna().unique())
    has_other_shapes = len(data.measurements) > frame["profile"].nunique()
    if arguments.shape is None and listed_shapes and has_other_shapes:
        tell_notices([f"The times are at {' and '.join(listed_shapes)}. --shape picks another."])


def _write_csv(frame: pd.DataFrame, output: str | None) -> None:
    """Write to the file, or with none to stdout. Only a terminal gets control characters spelled out."""
    from trtlab.formats.spreadsheets import csv_text, write_csv

    if output:
        write_csv(frame, output)
        return
    text = csv_text(frame).replace("\r\n", "\n")
    if sys.stdout.isatty():
        text = printable(text)
    sys.stdout.write(text)


def _write_text(text: str, output: str | None) -> None:
    if output is None:
        print(text)
        return
    with atomic_write(output) as file:
        file.write(f"{text}\n".encode())


def _json_rows(frame: pd.DataFrame) -> str:
    """A JSON list with a row on each line."""
    from trtlab.formats.spreadsheets import plain_rows

    if len(frame) == 0:
        return "[]"
    lines = []
    for cells in plain_rows(frame):
        row = dict(zip(frame.columns, cells, strict=True))
        lines.append(json.dumps(row))
    return "[\n" + ",\n".join(lines) + "\n]"
