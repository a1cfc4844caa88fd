"""Digests of models and engines, made on several cores since they run to gigabytes."""

from __future__ import annotations

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_CHUNK = 4 << 20
_MOST_THREADS = 8


def digest(content: Path | memoryview) -> str:
    """The SHA-256 of the chunks' SHA-256s. A file and its bytes give the same."""

    def hash_chunk(start: int) -> bytes:
        return hashlib.sha256(_read_chunk(content, start)).digest()

    starts = range(0, size_of(content), _CHUNK)
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        chunk_hashes = b"".join(pool.map(hash_chunk, starts))
    return hashlib.sha256(chunk_hashes).hexdigest()


def size_of(content: Path | memoryview) -> int:
    if isinstance(content, memoryview):
        return content.nbytes
    return content.stat().st_size


def _read_chunk(content: Path | memoryview, start: int) -> bytes | memoryview:
    if isinstance(content, memoryview):
        return content[start : start + _CHUNK]
    with content.open("rb") as file:
        file.seek(start)
        return file.read(_CHUNK)
