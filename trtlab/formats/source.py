"""The checks that any file passes before it is read."""

from __future__ import annotations

import os
from pathlib import Path

from trtlab.core.errors import InputError, did_you_mean


def read_head(path: str | os.PathLike[str], size: int = 4096) -> bytes:
    """The start of a file, once it is known to be there, to be readable and to hold real content."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f'"{path}" is a folder. Give a file in it.')
    try:
        with file.open("rb") as stream:
            head = stream.read(size)
    except FileNotFoundError:
        beside = [item.name for item in file.parent.glob("*")]
        raise InputError(f'There is no file "{path}".{did_you_mean(file.name, beside)}') from None
    except OSError as error:
        raise InputError(f'Cannot read "{path}": {error.strerror or error}.') from None
    if not head:
        raise InputError(f'"{path}" is empty. Export or copy it again.')
    if head.startswith(b"version https://git-lfs."):
        raise InputError(
            f'"{path}" is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository.'
        )
    return head
