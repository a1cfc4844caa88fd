"""The user's `configure` function on its way to the worker, and the files that it read there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from trtlab.capture.shared.digest import digest

#: Each file's digest, by its path. It is None for a file that could not be read.
FileDigests = dict[str, str | None]


class UserFunction(msgspec.Struct, frozen=True):
    """A function as a pickle, or as the Python file that defines it. It is never stored."""

    #: What the study and the errors call it.
    name: str
    #: The pickle, or the file's content.
    code: bytes
    #: For a function that is given by file: the file, and the function's name in it.
    file: Path | None = None
    attribute: str = ""
    #: The lines of the pickle's code, by file name. Those of a notebook's cell are in no file.
    sources: dict[str, list[str]] = {}


def digests_of(paths: Iterable[str]) -> FileDigests:
    digests: FileDigests = {}
    for path in paths:
        try:
            digests[path] = digest(Path(path))
        except OSError:
            digests[path] = None
    return digests


def are_unchanged(digests: Mapping[str, str | None]) -> bool:
    return digests_of(digests) == digests


def write_files_read(plan: Path, paths: Iterable[str]) -> None:
    """Note beside a plan which files the function read while that plan was built."""
    _listing_of(plan).write_bytes(msgspec.json.encode(digests_of(paths)))


def files_read(plan: Path) -> FileDigests:
    """What `write_files_read` noted."""
    return msgspec.json.decode(_listing_of(plan).read_bytes(), type=FileDigests)


def _listing_of(plan: Path) -> Path:
    return plan.with_suffix(".read.json")
