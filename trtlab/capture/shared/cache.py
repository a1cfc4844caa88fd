"""Engines, compiled kernels and peak rates on disk, each under a key of everything that decides what it is.

An entry is one file: the content, a JSON record, and the record's length in 8 bytes. It appears by a rename,
and a reader copies it out, so processes need no lock and a kill at any moment harms nothing. What a power
cut damages fails its digest.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import platformdirs

from trtlab.capture.shared.digest import digest, size_of
from trtlab.capture.shared.user_function import FileDigests, are_unchanged
from trtlab.core.environment import Environment
from trtlab.core.errors import InputError
from trtlab.core.options.checks import size_in_bytes
from trtlab.core.study.study_data import Build
from trtlab.formats.atomic import atomic_write
from trtlab.formats.source import user_path

UNWRITABLE_CACHE = "The cache cannot be written, so the next run does this work again. See `trtlab cache`."

_ENTRY = re.compile(r"[0-9a-f]{32}\.entry")
_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.entry\.[0-9a-f]+\.partial")
_DEFAULT_LIMIT = "10GiB"
_CHUNK = 8 << 20
_ABANDONED_SECONDS = 3600
_LENGTH_BYTES = 8
_LONGEST_RECORD = 1 << 20
_UNREADABLE = (OSError, ValueError, msgspec.MsgspecError)


class Record(msgspec.Struct, frozen=True):
    """What an entry says of itself."""

    model: str
    #: The runtime and the device that made it.
    source: str
    #: None for kernels and for a peak.
    build: Build | None
    digest: str
    #: The content is one of the GPU's peak rates, and `model` says which.
    is_peak: bool = False
    #: The files that the user's `configure` read. The entry is stale once one of them changes.
    files_read: FileDigests = {}


class Entry(msgspec.Struct, frozen=True):
    path: Path
    size_bytes: int
    last_used: float
    #: None if the entry is damaged.
    record: Record | None


def cache_key(contents: Iterable[Path | memoryview], *facts: Any) -> str:
    """A digest of these files' or bytes' content, and of facts that can be written as JSON."""
    digests = [digest(content) for content in contents]
    return hashlib.sha256(msgspec.json.encode((facts, digests))).hexdigest()[:32]


def reproducers_folder() -> Path:
    """Where `diagnose` saves failing subgraphs, each in a folder of its own."""
    return _cache_root() / "reproducers"


def _cache_root() -> Path:
    root = os.environ.get("TRTLAB_CACHE_DIR") or platformdirs.user_cache_dir("trtlab", appauthor=False)
    return user_path(root).absolute()


class EngineCache:
    """TRTLAB_CACHE_DIR and TRTLAB_CACHE_SIZE set its place and its limit."""

    def __init__(self) -> None:
        self.folder = _cache_root() / "engines"
        self.limit_bytes = size_in_bytes(
            "TRTLAB_CACHE_SIZE", os.environ.get("TRTLAB_CACHE_SIZE") or _DEFAULT_LIMIT
        )

    def fetch(self, key: str, target: Path) -> Build | None:
        """Copy a plan to `target` and give its build, or None if it is absent, stale or damaged."""
        with suppress(*_UNREADABLE):
            with self._open(key) as file, target.open("wb") as copy:
                record, size = _read_record(file)
                if not are_unchanged(record.files_read):
                    return None
                shutil.copyfileobj(file, copy, _CHUNK)
                copy.truncate(size)
            if digest(target) == record.digest:
                return record.build
        return None

    def read(self, key: str) -> bytes | None:
        """An entry's content, or None if it is absent or damaged."""
        with suppress(*_UNREADABLE), self._open(key) as file:
            record, size = _read_record(file)
            content = file.read(size)
            if digest(memoryview(content)) == record.digest:
                return content
        return None

    def store(
        self,
        key: str,
        content: Path | memoryview,
        model: str,
        environment: Environment,
        build: Build | None = None,
        is_peak: bool = False,
        files_read: FileDigests | None = None,
    ) -> bool:
        """Add an entry, and drop the least recently used ones past the limit. False if it cannot be written.

        One that is over the limit by itself is left out, as the user asked.
        """
        source = environment.runtime
        if environment.device:
            source += f" on {environment.device}"
        try:
            if size_of(content) >= self.limit_bytes:
                return True
            record = Record(model, source, build, digest(content), is_peak, files_read or {})
            self._write(key, content, record)
        except (InputError, OSError):
            return False
        self._evict_past_limit()
        self._remove_abandoned(_ABANDONED_SECONDS)
        return True

    def entries(self) -> list[Entry]:
        """The most recently used first."""
        entries = []
        for path in self._files(_ENTRY):
            with suppress(OSError):  # Another process may just have removed it.
                entries.append(_read_entry(path))
        return sorted(entries, key=lambda entry: entry.last_used, reverse=True)

    def clear(self) -> list[Entry]:
        """Remove every entry, and no other file. Gives those that went."""
        self._remove_abandoned(60)
        removed = []
        for entry in self.entries():
            if _remove(entry.path):
                removed.append(entry)
        return removed

    def _write(self, key: str, content: Path | memoryview, record: Record) -> None:
        encoded = msgspec.json.encode(record)
        with atomic_write(self.folder / f"{key}.entry", durable=False) as file:
            if isinstance(content, Path):
                with content.open("rb") as original:
                    shutil.copyfileobj(original, file, _CHUNK)
            else:
                file.write(content)
            file.write(encoded + len(encoded).to_bytes(_LENGTH_BYTES, "little"))

    def _evict_past_limit(self) -> None:
        total = 0
        for entry in self.entries():
            total += entry.size_bytes
            if total > self.limit_bytes:
                _remove(entry.path)

    def _open(self, key: str) -> BinaryIO:
        """Open an entry, and mark it as just used."""
        path = self.folder / f"{key}.entry"
        with suppress(OSError):
            os.utime(path)
        return path.open("rb")

    def _files(self, pattern: re.Pattern[str]) -> list[Path]:
        try:
            return [path for path in self.folder.iterdir() if pattern.fullmatch(path.name)]
        except OSError:
            return []

    def _remove_abandoned(self, seconds: float) -> None:
        """Remove the partial files of writers that were killed. A live one keeps its file's time fresh."""
        for path in self._files(_PARTIAL):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > seconds:
                    path.unlink()


def _remove(path: Path) -> bool:
    """Try to remove a file, and say whether it is gone."""
    with suppress(OSError):
        path.unlink()
    return not os.path.lexists(path)


def _read_entry(path: Path) -> Entry:
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        try:
            record, _ = _read_record(file)
        except _UNREADABLE:
            record = None
    return Entry(path, status.st_size, status.st_mtime, record)


def _read_record(file: BinaryIO) -> tuple[Record, int]:
    """The record and the content's size. It leaves the file at its start."""
    end = file.seek(-_LENGTH_BYTES, os.SEEK_END)
    length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
    if length > min(end, _LONGEST_RECORD):
        raise ValueError("no record")
    size = file.seek(end - length)
    record = msgspec.json.decode(file.read(length), type=Record)
    file.seek(0)
    return record, size
