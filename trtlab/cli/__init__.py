"""The command line. Results go to stdout, and progress and notices to stderr."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from trtlab.cli import advise, cache, capturing, compare, doctor, many, reading
from trtlab.cli.command import Parser, tell
from trtlab.core.errors import RunError, TrtlabError
from trtlab.core.version import __version__

_MISTAKE, _RUN_FAILED, _INTERRUPTED, _PIPE_CLOSED = 2, 3, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="trtlab", description="Explore TensorRT engines across dynamic shapes.")
    parser.add_argument("--version", action="version", version=f"trtlab {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (capturing, reading, compare, advise, many, cache, doctor):
        module.add_commands(commands)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            arguments = parser.parse_args((sys.argv[1:] if argv is None else argv) or ["--help"])
            code = int(arguments.run(arguments) or 0)
            sys.stdout.flush()
            return code
    except TrtlabError as error:
        tell(f"Error: {error}")
        return _RUN_FAILED if isinstance(error, RunError) else _MISTAKE
    except KeyboardInterrupt:
        tell("Interrupted.")
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"Warning: {message}")
