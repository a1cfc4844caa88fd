"""Keeps the samples of an iterable, which can be read only once, in a temporary file."""

from __future__ import annotations

import os
import pickle
import tempfile
import threading
import weakref

from trtlab.core.errors import SetupError
from trtlab.formats.samples.arrays import Sample

#: Up to this size, the samples stay in memory.
_MEMORY_BYTES = 32 << 20


class Spool:
    """A list of samples. Its file has no name, so only this process reads it, and it goes with the object."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115 (it is closed below)
        self._offsets: list[int] = []
        self._reading = threading.Lock()  # Builds on several GPUs share one spool.
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> Sample:
        with self._reading:
            self._file.seek(self._offsets[index])
            sample: Sample = pickle.load(self._file)
        return sample

    def append(self, sample: Sample) -> None:
        try:
            self._file.seek(0, os.SEEK_END)
            self._offsets.append(self._file.tell())
            pickle.dump(sample, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise SetupError(
                f"Cannot keep the samples in the temporary folder: {error.strerror}. "
                "Set TMPDIR to a folder with free space, or give fewer samples."
            ) from None
