"""Stdout and stderr that may be closed, on a full disk, or a pipe that nobody reads."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

from trtlab.core.errors import InputError


class _CheckedStdout:
    """Stdout, whose failures are told apart from those of any other file."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with _as_input_error():
            return self._stream.write(text)

    def flush(self) -> None:
        with _as_input_error():
            self._stream.flush()


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # A reader such as `head` has had enough, which is no mistake.
    except OSError as error:
        raise InputError(f"Cannot write to stdout: {error.strerror}. Send the output elsewhere.") from None


def prepare_streams() -> None:
    """Let any text be printed, even where the shell has closed a stream, as `>&-` does."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Within this, a failure to write to stdout is an `InputError`."""
    with redirect_stdout(_CheckedStdout(sys.stdout)):
        try:
            yield
        except SystemExit as ending:
            if not ending.code:  # So argparse ends, after the help or the version.
                sys.stdout.flush()
            raise
        sys.stdout.flush()


def drop_unwritable_output() -> None:
    """Python flushes both streams as it exits. If that failed, it would complain, and exit with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
