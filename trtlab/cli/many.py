"""`trtlab many`: a grid of models and settings on the local GPUs."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

import trtlab
from trtlab.cli.command import add_command, add_shared, tell
from trtlab.cli.shape_flags import add_shape_flags, profiles_from_flags
from trtlab.core.errors import InputError, RunError
from trtlab.formats.atomic import atomic_write


def add_commands(commands: Any) -> None:
    text = "explore each model with each setting of a grid; a rerun resumes"
    parser = add_command(commands, "many", _many, text, "Exits with 3 if a build failed.")
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="ONNX models or serialized engines")
    add("-o", "--output", metavar="DIR", required=True, help="gets the studies, builds.csv and tradeoff.png")
    add(
        "--grid", action="append", default=[], metavar="NAME=A,B",
        help="values of one of trtlab.explore's arguments, such as precision=fp32,fp16; repeat for more",
    )  # fmt: skip
    add_shared(parser, "--shapes", "--backend", "-q --quiet")
    add_shape_flags(parser)


def _many(arguments: argparse.Namespace) -> None:
    from trtlab.capture.source import guard_sources
    from trtlab.formats.spreadsheets import write_csv
    from trtlab.views.plots.canvas import png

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
    table, figure = folder / "builds.csv", folder / "tradeoff.png"
    guard_sources([table, figure], arguments.models, skip_unreadable=True)
    builds = trtlab.explore_many(
        arguments.models, grid, resume=folder, progress=arguments.progress, **options
    )
    print(builds)
    write_csv(builds.frame, table)
    with atomic_write(figure) as file:
        file.write(png(builds.plot(), 160))
    tell(f"Wrote {table} and {figure}")
    if builds.errors:
        raise RunError("Not every build finished. builds.csv has the errors, and a rerun tries those again.")


def _value(text: str) -> Any:
    """A number, true, false or none as such, in any case, and anything else as text."""
    word = text.strip().lower()
    if word in ("true", "false", "none"):
        return json.loads(word.replace("none", "null"))
    return int(word) if word.isdecimal() else text.strip()
