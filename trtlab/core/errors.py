"""The errors that trtlab raises. Each message names the cause and the way out."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from typing import Any


class TrtlabError(Exception):
    """Base of every error that trtlab raises on purpose.

    `study` holds what was measured before the failure, or None if the engine was never loaded.
    """

    study: Any = None


class InputError(TrtlabError, ValueError):
    """A model, file, profile, shape or option cannot be used as given."""


class SetupError(TrtlabError):
    """The machine lacks a driver or a library that the job needs."""


class RunError(TrtlabError):
    """A build or a measurement failed, ran out of memory or crashed. `log` is the end of the log."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log

    def __str__(self) -> str:
        message = super().__str__()
        return f"{message}\n\nThe end of the log:\n{self.log}" if self.log else message


class ShapeRefusedError(InputError):
    """A shape is inside a profile, yet the model cannot run at it."""


class CancelledError(TrtlabError):
    """Another thread cancelled the work."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped the work. `study` holds what was measured until then, or None."""

    study: Any = None


class TrtlabWarning(UserWarning):
    """The result is probably not the one that was wanted."""


def quoted(names: Iterable[object], limit: int = 12) -> str:
    """List names for a message, cutting a long list short."""
    items = [f'"{name}"' for name in names]
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more if items else "none"


def did_you_mean(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, with a leading space, or an empty string."""
    close = difflib.get_close_matches(str(name), list(choices), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""


def printable(text: str) -> str:
    """Text for a terminal: control characters in a name are spelled out, and cannot drive it."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)
