"""The command line, with a file for each command. Results go to stdout; progress and notices to stderr."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from trtlab.cli import (
    advise,
    build,
    cache,
    compare,
    demo,
    doctor,
    explore,
    findings,
    layers,
    many,
    report,
    summary,
)
from trtlab.cli.command import Parser, tell
from trtlab.core.errors import RunError, TrtlabError
from trtlab.core.version import __version__

#: In the order of `trtlab --help`.
_COMMANDS = (demo, explore, build, summary, layers, findings, report, compare, advise, many, cache, doctor)

_EXIT_MISTAKE = 2
_EXIT_RUN_FAILED = 3
_EXIT_INTERRUPTED = 130
_EXIT_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    if argv is None:
        argv = sys.argv[1:]
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(argv or ["--help"])
    except RunError as error:
        tell(f"Error: {error}")
        return _EXIT_RUN_FAILED
    except TrtlabError as error:
        tell(f"Error: {error}")
        return _EXIT_MISTAKE
    except KeyboardInterrupt:
        tell("Interrupted.")
        return _EXIT_INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout as it exits, and would complain of the closed pipe again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_PIPE_CLOSED


def _run(argv: Sequence[str]) -> int:
    parser = Parser(prog="trtlab", description="Explore TensorRT engines across dynamic shapes.")
    parser.add_argument("--version", action="version", version=f"trtlab {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        module.add_commands(commands)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        arguments = parser.parse_args(argv)
        exit_code = arguments.run(arguments)
        sys.stdout.flush()
    return int(exit_code or 0)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"Warning: {message}")
