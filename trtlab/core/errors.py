"""The errors that trtlab raises. Each message names the cause and the way out."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from typing import Any

#: What stands between a `RunError`'s message and its log.
LOG_TITLE = "\n\nThe end of the log:\n"
#: All but tab and newline.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class TrtlabError(Exception):
    """Base of every error that trtlab raises on purpose.

    `study` holds what was measured before the failure, or None if the engine was never loaded.
    """

    study: Any = None
    #: A `BuildFailure` if TensorRT's parser or builder failed on a model, and otherwise None.
    _build_failure: Any = None


class InputError(TrtlabError, ValueError):
    """A model, file, profile, shape or option cannot be used as given."""


class SetupError(TrtlabError):
    """The machine lacks a driver or a library that the job needs."""


class RunError(TrtlabError):
    """A build or a measurement failed, ran out of memory or crashed. `log` is the end of the log."""

    #: Set if the worker process died, unless it was told to stop. A negative code is a signal's number.
    _exit_code: int | None = None

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log

    def __str__(self) -> str:
        message = super().__str__()
        if not self.log:
            return message
        return f"{message}{LOG_TITLE}{self.log}"


class ShapeRefusedError(InputError):
    """A shape is inside a profile, yet the model cannot run at it."""


class CancelledError(TrtlabError):
    """Another thread cancelled the work."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped the work. `study` holds what was measured until then, or None."""

    study: Any = None


class Terminated(Interrupted, SystemExit):
    """SIGTERM or SIGHUP stopped the work. Unless it is caught, Python exits quietly with its `code`."""


class TrtlabWarning(UserWarning):
    """The result is probably not the one that was wanted."""


def interrupted_with(interrupt: KeyboardInterrupt, study: Any, holds: str) -> Interrupted:
    """The exception to raise in place of an interrupt, with the results so far. `holds` describes them."""
    interrupted = Interrupted(f"Interrupted. This exception's `study` holds {holds}.")
    if isinstance(interrupt, Terminated):
        interrupted = interrupt
    interrupted.study = study
    return interrupted


def is_failed_build(error: BaseException) -> bool:
    """Whether TensorRT's parser or builder failed on the model, so that `diagnose` is the next step."""
    return isinstance(error, TrtlabError) and error._build_failure is not None


def first_line(message: str) -> str:
    """The first line of an error's message that is not blank."""
    return message.strip().partition("\n")[0].strip() or "No cause was given."


def quoted(names: Iterable[object], limit: int = 12) -> str:
    """List names for a message, cutting a long list short."""
    quoted_names = [f'"{name}"' for name in names]
    if not quoted_names:
        return "none"
    text = ", ".join(quoted_names[:limit])
    if len(quoted_names) > limit:
        text += f" and {len(quoted_names) - limit} more"
    return text


def did_you_mean(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, with a leading space, or an empty string."""
    matches = difflib.get_close_matches(str(name), list(choices), n=1)
    if not matches:
        return ""
    return f' Did you mean "{matches[0]}"?'


def printable(text: str) -> str:
    """Escape control characters, so that a name from a file cannot send commands to a terminal."""
    return _CONTROL_CHARACTER.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
