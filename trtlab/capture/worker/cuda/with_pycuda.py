"""The CUDA interface on PyCUDA."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pycuda.driver as driver
from numpy.typing import NDArray

from trtlab.capture.worker.cuda.interface import out_of_memory


class PyCuda:
    """One device's primary context and one stream. `Cuda` describes the methods."""

    name = "pycuda"

    def __init__(self, device: int) -> None:
        driver.init()
        self._context = driver.Device(device).retain_primary_context()
        self._context.push()
        self._thread = threading.get_ident()
        self._stream = driver.Stream()
        self.stream = int(self._stream.handle)
        #: PyCUDA frees a block when its object goes, so each is kept here by its address.
        self._allocations: dict[int, Any] = {}

    def allocate(self, size: int) -> int:
        with self._context_current():
            try:
                allocation = driver.mem_alloc(size)
            except driver.MemoryError:
                free, total = driver.mem_get_info()
                raise out_of_memory(size, free, total) from None
        self._allocations[int(allocation)] = allocation
        return int(allocation)

    def free(self, address: int) -> None:
        with self._context_current():
            self._allocations.pop(address).free()

    def used_bytes(self) -> int:
        with self._context_current():
            free, total = driver.mem_get_info()
        return int(total - free)

    def pinned(self, size: int) -> NDArray[np.uint8]:
        array: NDArray[np.uint8] = driver.pagelocked_empty(size, np.uint8)
        return array

    def to_device(self, address: int, source: NDArray[np.uint8]) -> None:
        driver.memcpy_htod_async(address, source, self._stream)

    def to_host(self, target: NDArray[np.uint8], address: int) -> None:
        driver.memcpy_dtoh_async(target, address, self._stream)

    def copy(self, target: int, source: int, size: int) -> None:
        driver.memcpy_dtod_async(target, source, size, self._stream)

    def synchronize(self) -> None:
        self._stream.synchronize()

    def event(self) -> Any:
        return driver.Event()

    def record(self, event: Any) -> None:
        event.record(self._stream)

    def elapsed_ms(self, start: Any, end: Any) -> float:
        end.synchronize()
        return float(end.time_since(start))

    def is_idle(self) -> bool:
        return bool(self._stream.is_done())

    def with_new_stream(self) -> PyCuda:
        other = copy.copy(self)
        other._stream = driver.Stream()
        other.stream = int(other._stream.handle)
        return other

    @contextmanager
    def _context_current(self) -> Iterator[None]:
        """Make the context current for a while, on a thread other than the one that opened it.

        PyCUDA keeps a stack of contexts for each thread, and aborts if a thread ends with one on it.
        """
        if threading.get_ident() == self._thread:
            yield
            return
        self._context.push()
        try:
            yield
        finally:
            self._context.pop()
