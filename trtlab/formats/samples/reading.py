"""The one reader of `inputs` and `calibration`. It knows nothing of the model."""

from __future__ import annotations

import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from trtlab.core.errors import InputError, first_line
from trtlab.formats.raw_tensor import RawTensor
from trtlab.formats.samples.arrays import Sample, as_sample, is_array, sample_bytes
from trtlab.formats.samples.spool import Spool
from trtlab.formats.source import read_head, user_path

MAX_SAMPLES = 10_000
#: The most that is kept of an iterable, and the most data to calibrate on.
MAX_SAMPLE_BYTES = 4 << 30


def open_samples(given: Any, argument: str = "inputs") -> Any:
    """The data that a user gave as `argument`, as `Samples`. None, a function and `Samples` stay as they are.

    Nothing is read yet.
    """
    if given is None or isinstance(given, Samples):
        return given
    if callable(given) and not isinstance(given, Iterable):
        return given
    return Samples(given, argument)


class Samples:
    """One sample or many, each a whole batch for one run. They can be read again and again, in any order.

    A list or a folder is read a sample at a time. Any other iterable is read once, on first use.
    `prepare` gets each sample as it was given, or a file's arrays, and returns what to take in its place.
    """

    def __init__(
        self, given: Any, argument: str = "inputs", prepare: Callable[[Any], Any] | None = None
    ) -> None:
        #: The name of the argument, for messages.
        self.argument = argument
        #: Whether it was given as one dict, array or file, and not as a collection of samples.
        self.is_single = _is_one_sample(given)
        #: The file or folder, if that is what was given.
        self.path = given if isinstance(given, str | os.PathLike) else None
        self._prepare = prepare
        self._given = given
        self._stored: list[Any] | Spool | None = None
        self._file_names: dict[int, str] = {}
        self._first: Any = None
        self._failure: str | None = None

    def __len__(self) -> int:
        return len(self._items())

    def __getitem__(self, index: int) -> Sample:
        stored = self._items()
        if isinstance(stored, Spool):
            return stored[index]
        return self._convert(index, stored[index])

    def __repr__(self) -> str:
        return f"<the samples given as {self.argument}>"

    def __getstate__(self) -> dict[str, Any]:
        """Another process may share no folder with this one, so it gets the arrays themselves."""
        stored = [_Converted(self[index]) for index in range(len(self))]
        return vars(self) | {"_given": None, "_first": None, "_prepare": None, "_stored": stored}

    @property
    def is_read(self) -> bool:
        return self._stored is not None

    def first(self) -> Any:
        """The first sample as the user gave it, tensors and all. A file's is a dict of arrays."""
        self._items()
        if self._first is None:
            return self[0]
        if isinstance(self._first, str | os.PathLike):
            return as_sample(self._first)
        return self._first

    def name(self, index: int) -> str:
        """What the user knows a sample by: its file's name, or else its index from 0."""
        self._items()
        return self._file_names.get(index, str(index))

    def digest(self) -> str:
        """A hash of all the samples' names and values."""
        digest = hashlib.sha256(repr(self.is_single).encode())
        for index in range(len(self)):
            digest.update(self.name(index).encode())
            for key, value in sorted(self[index].items(), key=lambda entry: str(entry[0])):
                if isinstance(value, np.ndarray):
                    digest.update(repr((key, value.dtype.name, value.shape)).encode())
                    digest.update(value.tobytes())
                elif isinstance(value, RawTensor):
                    read_head(value.path)  # Refuses a file that cannot be read.
                    digest.update(repr((key, value.dims)).encode())
                    digest.update(user_path(value.path).read_bytes())
        return digest.hexdigest()

    @contextmanager
    def blaming(self, index: int) -> Iterator[None]:
        """Name this sample in any InputError, if it is one of many."""
        try:
            yield
        except InputError as error:
            if self.is_single:
                raise
            name = self._file_names.get(index, index)
            raise InputError(f"Sample {name} of {self.argument}: {error}") from None

    def _items(self) -> list[Any] | Spool:
        if self._failure is not None:
            raise InputError(self._failure)
        if self._stored is None:
            # An iterator cannot go back, so a second try would take its rest for the whole.
            if isinstance(self._given, Iterator):
                self._failure = f"An earlier reading of {self.argument} stopped partway. Give it anew."
            self._stored = self._read()
            self._failure = None
        return self._stored

    def _read(self) -> list[Any] | Spool:
        given = self._given
        if self.is_single:
            self._first = given
            return [_Converted(self._convert(0, given))]
        if isinstance(given, str | os.PathLike):
            given = _npz_files(given)
        if isinstance(given, bytes) or not (isinstance(given, Iterable) or hasattr(given, "__getitem__")):
            raise InputError(
                f"{self.argument} must be a dict of arrays by input name, a list or other iterable of such "
                f"dicts, or the path of an .npz file or of a folder of them, not {given!r:.60}."
            )
        self._check_count(_known_length(given))
        stored: list[Any] | Spool
        if isinstance(given, list | tuple):
            stored = list(given)
            for index, item in enumerate(stored):
                self._note(index, item)
        else:
            stored = self._spool(given)
        if len(stored) == 0:
            raise InputError(
                f"{self.argument} is empty. Give at least one sample, or leave it out. "
                "A generator is empty once it has been read."
            )
        return stored

    def _spool(self, given: Any) -> Spool:
        spool = Spool()
        total_bytes = 0
        for index, item in enumerate(self._iterate(given)):
            self._check_count(index + 1)
            self._note(index, item)
            sample = self._convert(index, item)
            total_bytes += sample_bytes(sample)
            self.check_size(total_bytes, index)
            spool.append(sample)
        return spool

    def _iterate(self, given: Any) -> Iterator[Any]:
        count = 0
        try:
            items = iter(given)
            if not isinstance(given, Iterable):  # A dataset that is only indexed need not raise at its end.
                items = itertools.islice(items, _known_length(given) or None)
            for item in items:
                yield item
                count += 1
        except Exception as error:
            cause = f"{type(error).__name__}: {first_line(str(error))}"
            raise InputError(f"Sample {count} of {self.argument} could not be read. {cause}") from error

    def _convert(self, index: int, item: Any) -> Sample:
        if isinstance(item, _Converted):
            return item.sample
        with self.blaming(index):
            if self._prepare is None:
                return as_sample(item)
            if isinstance(item, str | os.PathLike):
                item = as_sample(item)
            return as_sample(self._prepare(item))

    def _note(self, index: int, item: Any) -> None:
        if index == 0:
            self._first = item
        if isinstance(item, str | os.PathLike):
            self._file_names[index] = Path(item).name.encode(errors="replace").decode()

    def _check_count(self, count: int) -> None:
        if count > MAX_SAMPLES:
            raise InputError(
                f"{self.argument} has more than {MAX_SAMPLES:,} samples, which is the limit. "
                "Give a part of it, such as itertools.islice(samples, 500)."
            )

    def check_size(self, total_bytes: int, index: int) -> None:
        """Refuse the samples if those up to this index, which take `total_bytes`, are too large to keep."""
        if total_bytes > MAX_SAMPLE_BYTES:
            raise InputError(
                f"{self.argument} passes the limit of {MAX_SAMPLE_BYTES >> 30} GiB at sample {index}. "
                f"Give a part of it, such as itertools.islice(samples, {max(index // 2, 1)})."
            )


class _Converted:
    """A sample that is already made of arrays."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample


def _is_one_sample(given: Any) -> bool:
    if isinstance(given, str | os.PathLike):
        return not os.path.isdir(user_path(given))  # noqa: PTH112 (it is False for a name too long)
    if isinstance(given, Mapping) or is_array(given):
        return True
    return isinstance(given, list | tuple) and _is_one_batch(given)


def _is_one_batch(parts: Sequence[Any]) -> bool:
    """Whether these are the parts of one sample, as in `(ids, mask)` or a DataLoader's `[images, labels]`."""
    arrays = [part for part in parts if is_array(part)]
    if not arrays:
        return False
    if isinstance(parts, tuple):
        return True
    ranks = {len(array.shape) for array in arrays}
    return len(parts) == 2 and (len(arrays) == 1 or len(ranks) == 2)


def _known_length(given: Any) -> int:
    """Its length, or 0 if it does not tell. A DataLoader over a stream has a `len` that raises."""
    if isinstance(given, Sized):
        with suppress(TypeError, NotImplementedError):
            return len(given)
    return 0


def _npz_files(folder: str | os.PathLike[str]) -> list[Path]:
    """A folder's .npz files in the order of their names, less hidden ones such as macOS leaves."""
    try:
        paths = sorted(user_path(folder).iterdir())
    except OSError as error:
        raise InputError(f'Cannot read "{folder}": {error.strerror}.') from None
    files = [path for path in paths if path.suffix.lower() == ".npz" and not path.name.startswith(".")]
    if not files:
        raise InputError(
            f'The folder "{folder}" has no .npz files. Write one for each sample, with '
            "numpy.savez(path, NAME=array, ...)."
        )
    return files
