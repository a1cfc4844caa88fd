"""Engines on disk, under a key of everything that decides what the builder makes.

An entry is one file: the plan, a JSON record, and the record's length in 8 bytes. It appears by a rename,
and a reader copies it out, so processes need no lock and a kill at any moment harms nothing.
"""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import platformdirs

from trtlab.core.settings import size_in_bytes
from trtlab.core.study_data import Build
from trtlab.formats.atomic import atomic_write

_ENTRY = re.compile(r"[0-9a-f]{32}\.entry")
_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.entry\.[0-9a-f]+\.partial")
_DEFAULT_LIMIT = "10GiB"
_CHUNK = 8 << 20
_ABANDONED_SECONDS = 3600


class Record(msgspec.Struct, frozen=True):
    model: str
    source: str
    build: Build
    sha256: str


class Entry(msgspec.Struct, frozen=True):
    path: Path
    size_bytes: int
    last_used: float
    #: None if the entry is damaged.
    record: Record | None


def cache_key(files: Iterable[Path], *facts: Any) -> str:
    """A digest of these files' content, and of facts that can be written as JSON."""
    digest = hashlib.sha256(msgspec.json.encode(facts))
    for path in files:
        digest.update(path.stat().st_size.to_bytes(8, "little"))
        with path.open("rb") as file:
            for chunk in _chunks(file, path.stat().st_size):
                digest.update(chunk)
    return digest.hexdigest()[:32]


class EngineCache:
    """TRTLAB_CACHE_DIR and TRTLAB_CACHE_SIZE set its place and its limit."""

    def __init__(self) -> None:
        root = os.environ.get("TRTLAB_CACHE_DIR") or platformdirs.user_cache_dir("trtlab", appauthor=False)
        self.folder = Path(root).expanduser().absolute() / "engines"
        self.limit_bytes = size_in_bytes(
            "TRTLAB_CACHE_SIZE", os.environ.get("TRTLAB_CACHE_SIZE") or _DEFAULT_LIMIT
        )

    def fetch(self, key: str, target: Path) -> Build | None:
        """Copy the plan to `target` and give its build, or None if it is absent or damaged."""
        path = self.folder / f"{key}.entry"
        try:
            with path.open("rb") as file, target.open("wb") as copy:
                record, size = _read_record(file)
                if _copy(file, copy, size) != record.sha256:
                    return None
        except (OSError, ValueError, msgspec.MsgspecError):
            return None
        with suppress(OSError):
            os.utime(path)
        return record.build

    def store(self, key: str, plan: Path, model: str, source: str, build: Build) -> bool:
        """Add an entry, and drop the least recently used ones past the limit. False if it is too large."""
        size = plan.stat().st_size
        if size >= self.limit_bytes:
            return False
        with plan.open("rb") as original, atomic_write(self.folder / f"{key}.entry") as file:
            record = msgspec.json.encode(Record(model, source, build, _copy(original, file, size)))
            file.write(record + len(record).to_bytes(8, "little"))
        total = 0
        for entry in self.entries():
            total += entry.size_bytes
            if total > self.limit_bytes:
                _remove(entry.path)
        self._remove_abandoned(_ABANDONED_SECONDS)
        return True

    def entries(self) -> list[Entry]:
        """The most recently used first."""
        found = []
        for path in self._files(_ENTRY):
            with suppress(OSError), path.open("rb") as file:  # Another process may just have removed it.
                status, record = os.fstat(file.fileno()), None
                with suppress(OSError, ValueError, msgspec.MsgspecError):
                    record = _read_record(file)[0]
                found.append(Entry(path, status.st_size, status.st_mtime, record))
        return sorted(found, key=lambda entry: -entry.last_used)

    def clear(self) -> list[Entry]:
        """Remove every entry, and no other file. Gives those that went."""
        self._remove_abandoned(60)
        return [entry for entry in self.entries() if _remove(entry.path)]

    def _files(self, pattern: re.Pattern[str]) -> list[Path]:
        try:
            return [path for path in self.folder.iterdir() if pattern.fullmatch(path.name)]
        except OSError:
            return []

    def _remove_abandoned(self, seconds: float) -> None:
        """What a killed writer left. A live one keeps its file's time fresh."""
        for path in self._files(_PARTIAL):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > seconds:
                    path.unlink()


def _remove(path: Path) -> bool:
    with suppress(OSError):
        path.unlink()
    return not path.exists()


def _read_record(file: BinaryIO) -> tuple[Record, int]:
    """The record and the plan's size. It leaves the file at its start."""
    end = file.seek(-8, os.SEEK_END)
    length = int.from_bytes(file.read(8), "little")
    if length > min(end, 1 << 20):
        raise ValueError("no record")
    size = file.seek(end - length)
    record = msgspec.json.decode(file.read(length), type=Record)
    file.seek(0)
    return record, size


def _chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0 and (chunk := file.read(min(size, _CHUNK))):
        size -= len(chunk)
        yield chunk


def _copy(source: BinaryIO, target: BinaryIO, size: int) -> str:
    """Gives the SHA-256 of what it copied."""
    digest = hashlib.sha256()
    for chunk in _chunks(source, size):
        digest.update(chunk)
        target.write(chunk)
    return digest.hexdigest()
