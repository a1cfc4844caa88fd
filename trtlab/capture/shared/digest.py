"""Digests of models and engines, made on several cores since they run to gigabytes."""

from __future__ import annotations

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_CHUNK = 4 << 20
_MOST_THREADS = 8


def digest(content: Path | memoryview) -> str:
    """The SHA-256 of the SHA-256s of a file's chunks, or of some bytes'. Both give the same."""

    def of_chunk(start: int) -> bytes:
        if isinstance(content, memoryview):
            return hashlib.sha256(content[start : start + _CHUNK]).digest()
        with content.open("rb") as file:
            file.seek(start)
            return hashlib.sha256(file.read(_CHUNK)).digest()

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return hashlib.sha256(b"".join(pool.map(of_chunk, range(0, size_of(content), _CHUNK)))).hexdigest()


def size_of(content: Path | memoryview) -> int:
    return content.nbytes if isinstance(content, memoryview) else content.stat().st_size
