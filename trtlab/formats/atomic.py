"""Writing a file so that a failure, or a kill, leaves the earlier one whole."""

from __future__ import annotations

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from trtlab.core.errors import InputError


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Refuse, before any long job, a path that cannot be written."""
    target = Path(path).expanduser()
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f'Cannot write "{path}": it is a folder. Give a file name.')
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f'Cannot write "{path}": "{folder}" is a file, not a folder. Choose another place.')
    if not os.access(target if _is_stream(target) else folder, os.W_OK):
        raise InputError(
            f'Cannot write "{path}": no permission to write in "{folder}". Choose another place.'
        )
    return target


def check_outputs(outputs: Iterable[Any], sources: Iterable[Any]) -> None:
    """Refuse outputs that cannot be written, or would replace a source or each other. None is skipped."""
    taken = {Path(path).expanduser().resolve() for path in sources if isinstance(path, str | os.PathLike)}
    for path in outputs:
        if path is not None:
            target = check_writable(path).resolve()
            if target in taken:
                raise InputError(
                    f'Cannot write "{path}": this job already uses that file. Give another name.'
                )
            taken.add(target)


@contextmanager
def atomic_write(path: str | os.PathLike[str], durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once it is whole. Missing folders are made.

    One that is not `durable` is not waited for until it is on the disk, so a power cut can damage it.
    """
    target = check_writable(path)
    try:
        if _is_stream(target):
            # A device may take a seek and ignore it, and a zip's offsets would then be wrong.
            with target.open("wb") as stream, tempfile.TemporaryFile() as whole:
                yield whole
                whole.seek(0)
                shutil.copyfileobj(whole, stream)
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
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
    except OSError as error:
        raise InputError(f'Cannot write "{path}": {error.strerror or error}. Choose another place.') from None


def _is_stream(target: Path) -> bool:
    """A pipe or device, such as /dev/stdout, which must be written to and never replaced."""
    return target.exists() and not target.is_file()
