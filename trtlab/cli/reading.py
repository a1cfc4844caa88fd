"""The commands that read a study or trtexec's files: summary, layers, findings and report."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import trtlab
from trtlab.cli.command import add_command, shape_argument, tell, tell_notices
from trtlab.core.errors import InputError, printable
from trtlab.formats.atomic import atomic_write, check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from trtlab.core.study_data import StudyData

_FORMATS = ("table", "csv", "json", "xlsx")


def add_commands(commands: Any) -> None:
    def command(name: str, run: Any, text: str) -> argparse.ArgumentParser:
        parser = add_command(commands, name, run, text)
        parser.add_argument(
            "paths",
            nargs="+",
            metavar="PATH",
            help="a study, trtexec's logs and JSON files, or a folder of them",
        )
        return parser

    summary = command("summary", _summary, "print the main figures of a study or of trtexec's files")
    summary.add_argument("--json", action="store_true", help="print them under fixed keys, for scripts")

    layers = command("layers", _layers, "list the layers, with their times at one shape")
    layers.add_argument("--format", choices=_FORMATS, help="default: as the output's extension, or table")
    layers.add_argument("-o", "--output", metavar="FILE", help="write to a file")

    for parser in (summary, layers):
        parser.add_argument("--profile", type=int, metavar="N", help="only this optimisation profile")
        parser.add_argument(
            "--shape",
            type=shape_argument,
            metavar="SPEC",
            help="a measured shape: min, opt, max, or like ids:8x64 or batch=8; default: opt",
        )

    findings = command(
        "findings", _findings, "list what is worth changing, each with its cost and what to try"
    )
    findings.add_argument("--json", action="store_true", help="print the rows of study.findings, for scripts")

    report = command("report", _report, "write the report, one HTML file that opens offline")
    report.add_argument("-o", "--output", metavar="X.html", required=True, help="the file to write")


def _summary(arguments: argparse.Namespace) -> None:
    from msgspec.structs import replace

    from trtlab.analysis.exports import key_figures
    from trtlab.analysis.selection import measurements_of, select

    data = _load(arguments)
    if arguments.json:
        print(json.dumps(key_figures(data, arguments.profile, arguments.shape), indent=2))
        tell_notices(data.notices)
        return
    shown = measurements_of(data, arguments.profile)
    if arguments.shape is not None:
        shown = [select(data, arguments.profile, arguments.shape)]
    print(printable(str(trtlab.Study(replace(data, measurements=tuple(shown))))))


def _layers(arguments: argparse.Namespace) -> None:
    from trtlab.analysis.exports import timed_layers_frame, with_source, workbook_sheets
    from trtlab.formats.spreadsheets import csv_text, write_csv, write_workbook
    from trtlab.views.text.layer_list import layer_list_text

    output = arguments.output
    extension = Path(output or "").suffix.lower()[1:]
    kind = arguments.format or (extension if extension in _FORMATS else "table")
    if kind == "xlsx" and output is None:
        raise InputError("A workbook cannot be printed. Add -o layers.xlsx.")
    data = _load(arguments, output)
    frame = timed_layers_frame(data, arguments.profile, arguments.shape)
    tell_notices(data.notices)
    _say_what_is_listed(data, frame, arguments)
    if kind == "xlsx":
        write_workbook(workbook_sheets(data, {"layers": frame.drop(columns="raw")}), output)
    elif kind == "csv" and output:
        write_csv(with_source(frame.drop(columns="raw")), output)
    elif kind == "csv":
        text = csv_text(with_source(frame.drop(columns="raw"))).replace("\r\n", "\n")
        sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    else:
        text = _json_rows(with_source(frame)) if kind == "json" else layer_list_text(frame)
        if output is None:
            print(text)
            return
        with atomic_write(output) as file:
            file.write(f"{text}\n".encode())
    if output:
        tell(f"Wrote {output}")


def _findings(arguments: argparse.Namespace) -> None:
    from trtlab.analysis.findings import COLUMNS
    from trtlab.analysis.summary import summarize
    from trtlab.views.text.findings import findings_text

    data = _load(arguments)
    tell_notices(data.notices)
    summary = summarize(data)
    if not arguments.json:
        print(findings_text(summary))
        return
    source = {"source": summary["source"]}
    print(json.dumps([{key: row[key] for key in COLUMNS} | source for row in summary["findings"]], indent=2))


def _report(arguments: argparse.Namespace) -> None:
    data = _load(arguments, arguments.output)
    tell_notices(data.notices)
    print(trtlab.Study(data).to_html(arguments.output))


def _load(arguments: argparse.Namespace, output: str | None = None) -> StudyData:
    """The study, once it is clear that the output replaces none of the files that it is read from."""
    from trtlab.formats.files_read import files_read
    from trtlab.formats.loading import load_study

    check_outputs([output], arguments.paths)
    data = load_study(arguments.paths)
    check_outputs([output], files_read(arguments.paths, data))
    return data


def _say_what_is_listed(data: StudyData, frame: pd.DataFrame, arguments: argparse.Namespace) -> None:
    shown = frame["shape"].dropna().unique()
    if frame.empty:
        advice = "Add the file that trtexec's --exportLayerInfo or --exportProfile writes."
        tell_notices([f"These files tell nothing of the layers. {advice}"])
    elif arguments.shape is None and len(data.measurements) > frame["profile"].nunique() and len(shown):
        tell_notices([f"The times are at {' and '.join(shown)}. --shape picks another."])


def _json_rows(frame: pd.DataFrame) -> str:
    """A list with a row on each line."""
    from trtlab.formats.spreadsheets import plain_rows

    rows = (json.dumps(dict(zip(frame.columns, row, strict=True))) for row in plain_rows(frame))
    return "[\n" + ",\n".join(rows) + "\n]" if len(frame) else "[]"
