"""`trtlab explore`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import trtlab
from trtlab.cli.command import add_command, tell
from trtlab.cli.flags.options import add_option_flags, add_quiet_flag, add_verbose_flag, given_options
from trtlab.cli.flags.profiles import add_profile_flags, profiles_from_flags
from trtlab.core.errors import InputError, Interrupted, TrtlabError, printable
from trtlab.core.options.declaration import arguments_of
from trtlab.core.options.settings import BUILDING, MEASURING


def add_commands(commands: Any) -> None:
    text = "build an engine, and inspect and measure it at many shapes"
    parser = add_command(commands, "explore", _explore, text)
    parser.add_argument("model", metavar="MODEL", help="an ONNX model or a serialized engine")
    parser.add_argument("-o", "--output", metavar="X.trtlab", help="save the study")
    parser.add_argument("--report", metavar="X.html", help="write the report")
    add_quiet_flag(parser)
    add_verbose_flag(parser)
    add_profile_flags(parser)
    add_option_flags(parser.add_argument_group("building"), arguments_of(*BUILDING))
    add_option_flags(parser.add_argument_group("measuring"), arguments_of(*MEASURING))


def write_study(study: trtlab.Study, study_path: str | Path | None, report_path: str | Path | None) -> None:
    """Save the study and write its report, each if it has a path."""
    if study_path:
        study.save(study_path)
        tell(f"Wrote {study_path}")
    if report_path:
        study.to_html(report_path)
        tell(f"Wrote {report_path}")


def _explore(arguments: argparse.Namespace) -> None:
    options = given_options(arguments, arguments_of(*BUILDING, *MEASURING))
    _check_outputs(arguments, options)
    profiles = profiles_from_flags(arguments.profile_flags)
    try:
        study = trtlab.explore(
            arguments.model, profiles, progress=arguments.progress, verbose=arguments.verbose, **options
        )
    except (TrtlabError, Interrupted) as error:
        _save_partial_study(error.study, arguments)
        raise
    write_study(study, arguments.output, arguments.report)
    print(printable(str(study)))


def _check_outputs(arguments: argparse.Namespace, options: dict[str, Any]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    from trtlab.capture.source import guard_sources

    if Path(arguments.output or "").suffix.lower() in (".html", ".engine", ".plan"):
        raise InputError(
            f'-o saves the study, so "{arguments.output}" is no name for it. '
            "Use --report for the HTML report, and --save-engine for the engine."
        )
    outputs = [arguments.output, arguments.report, options.get("save_engine"), options.get("timing_cache")]
    models = [arguments.model, options.get("accuracy")]
    guard_sources(outputs, models, options.get("inputs"), options.get("calibration"), options.get("plugins"))


def _save_partial_study(study: trtlab.Study | None, arguments: argparse.Namespace) -> None:
    """Save what was measured under a name of its own, so that an earlier, whole study stays."""
    if study is None or study.latency.empty:
        return
    name = arguments.output or arguments.report or Path(arguments.model).name
    path = Path(name).with_suffix(".partial.trtlab")
    try:
        study.save(path)
        tell(f"The {len(study.latency)} shapes already measured are in {path}")
    except InputError as error:
        tell(f"The shapes already measured could not be kept. {error}")
