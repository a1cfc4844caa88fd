"""Writing a file so that a failure, or a kill, leaves the earlier one whole."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from trtlab.core.errors import InputError
from trtlab.formats.source import user_path


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Refuse, before any long job, a path that cannot be written."""
    target = user_path(path)
    with _as_input_error(path):
        _check_target(target, path)
    return target


@contextmanager
def _as_input_error(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        way_out = "Choose another place."
        if error.errno == errno.ENAMETOOLONG:
            way_out = "Give a shorter name."
        raise InputError(f'Cannot write "{path}": {error.strerror or error}. {way_out}') from None


def _check_target(target: Path, path: str | os.PathLike[str]) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        target.stat()  # It fails for a loop of links, a name too long, or a folder that cannot be entered.
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f'Cannot write "{path}": it is a folder. Give a file name.')
    folder = _nearest_existing_parent(target)
    if not folder.is_dir():
        raise InputError(f'Cannot write "{path}": "{folder}" is a file, not a folder. Choose another place.')
    # The system finds no fault with a long name until the folders above it exist.
    for name in target.absolute().relative_to(folder).parts:
        with suppress(FileNotFoundError):
            (folder / name).stat()
    needs_permission = folder
    if _is_stream(target):
        needs_permission = target
    if not os.access(needs_permission, os.W_OK):
        raise InputError(
            f'Cannot write "{path}": no permission to write in "{folder}". Choose another place.'
        )


def _nearest_existing_parent(target: Path) -> Path:
    folder = target.absolute().parent
    while not folder.exists() and folder != folder.parent:
        folder = folder.parent
    return folder


def check_outputs(outputs: Iterable[Any], sources: Iterable[Any]) -> None:
    """Refuse outputs that cannot be written, or would replace a source or each other. None is skipped.

    A source that is a folder stands for its .npz files.
    """
    in_use = set()
    for path in sources:
        with suppress(InputError, OSError):  # It is no path, or its reader will say what is wrong with it.
            in_use.add(os.path.realpath(user_path(path)))
    for path in outputs:
        if path is None:
            continue
        target = os.path.realpath(check_writable(path))
        is_sample = target.lower().endswith(".npz") and str(Path(target).parent) in in_use
        if target in in_use or is_sample:
            raise InputError(f'Cannot write "{path}": this job already uses that file. Give another name.')
        in_use.add(target)


@contextmanager
def atomic_write(path: str | os.PathLike[str], durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once it is complete. Missing folders are made.

    With `durable=False` the file is not synced to the disk, which is faster, but a power cut can damage it.
    """
    target = check_writable(path)
    with _as_input_error(path):
        if _is_stream(target):
            writer = _write_to_stream(target)
        else:
            writer = _write_and_rename(target.resolve(), durable)
        with writer as file:
            yield file


def _is_stream(target: Path) -> bool:
    """Whether it is a pipe or device, such as /dev/stdout, which must be written to and never replaced."""
    return target.exists() and not target.is_file()


@contextmanager
def _write_to_stream(target: Path) -> Iterator[BinaryIO]:
    """Go through a temporary file: a device may ignore a seek, and a zip's offsets would then be wrong."""
    with target.open("wb") as stream, tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, stream)


@contextmanager
def _write_and_rename(target: Path, durable: bool) -> Iterator[BinaryIO]:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Not from tempfile, whose files only their owner may read.
    partial = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()
