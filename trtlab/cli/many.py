"""`trtlab many`: a grid of models and settings on the local GPUs."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import trtlab
from trtlab.cli.shape_flags import add_shape_flags, profiles_from_flags
from trtlab.core.errors import InputError, RunError, printable
from trtlab.formats.atomic import atomic_write


def add_commands(commands: Any) -> None:
    text = "explore each model with each setting of a grid; a rerun resumes"
    parser = commands.add_parser("many", help=text, description=text, allow_abbrev=False)
    parser.set_defaults(run=_many)
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="ONNX models or serialized engines")
    add("-o", "--output", metavar="DIR", required=True, help="gets the studies, builds.csv and tradeoff.png")
    add(
        "--grid", action="append", default=[], metavar="NAME=A,B",
        help="values of one of trtlab.explore's arguments, such as precision=fp32,fp16; repeat for more",
    )  # fmt: skip
    add(
        "--shapes",
        action="append",
        metavar="SPEC",
        help="measure this shape and not a sweep; repeat for more",
    )
    add("--backend", metavar="auto|tensorrt|rtx|cpu")
    add("-q", "--quiet", dest="progress", action="store_false", help="show no progress")
    add_shape_flags(parser)


def _many(arguments: argparse.Namespace) -> None:
    from trtlab.formats.spreadsheets import write_csv
    from trtlab.views.canvas import png

    grid: dict[str, list[Any]] = {}
    for item in arguments.grid:
        name, _, values = item.partition("=")
        name = name.replace("-", "_")
        if not values or name in grid:
            raise InputError(f'Cannot use --grid "{item}". Give each name once, such as precision=fp32,fp16.')
        grid[name] = list(map(_value, values.split(",")))
    given = {
        "profiles": profiles_from_flags(arguments.shape_flags),
        "shapes": arguments.shapes,
        "backend": arguments.backend,
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    folder = Path(arguments.output)
    builds = trtlab.explore_many(
        arguments.models, grid, resume=folder, progress=arguments.progress, **options
    )
    print(builds)
    write_csv(builds.frame, folder / "builds.csv")
    with atomic_write(folder / "tradeoff.png") as file:
        file.write(png(builds.plot(), 160))
    print(printable(f"Wrote {folder / 'builds.csv'} and {folder / 'tradeoff.png'}"), file=sys.stderr)
    if builds.errors:
        raise RunError("Not every build finished. builds.csv has the errors, and a rerun tries those again.")


def _value(text: str) -> Any:
    """A number, true, false or none as such, in any case, and anything else as text."""
    word = text.strip().lower()
    if word in ("true", "false", "none"):
        return json.loads(word.replace("none", "null"))
    return int(word) if word.isdecimal() else text.strip()
