"""Telling whether a file has changed since the lab last looked at it."""

from __future__ import annotations

from pathlib import Path

from trtlab.core.errors import InputError
from trtlab.formats.source import user_path


def file_stamp(path: str | Path) -> tuple[int, int] | None:
    """A file's size and modification time, which show whether it has changed. None if there is no file."""
    try:
        status = user_path(path).stat()
    except (OSError, InputError):
        return None
    return status.st_size, status.st_mtime_ns
