"""TensorRT's own GPU allocations, made through the meter so that they are counted."""

from __future__ import annotations

import sys
import threading
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from trtlab.capture.worker.meter import GpuMeter
from trtlab.core.errors import RunError


class Allocator:
    """Give `callbacks` to a runtime, and call `loaded` once the engine is.

    An engine with data-dependent shapes allocates at every run. From then on a freed block is kept for its
    stream until `trim`, as TensorRT's own pool would keep it, since a real free stalls the device.

    TensorRT may call from several threads at once. Taking and returning an idle block are atomic as they are.
    """

    def __init__(self, base: Any, meter: GpuMeter) -> None:
        self._meter, self._loading = meter, True
        self._lock = threading.RLock()
        self._sizes: dict[int, int] = {}
        self._idle: dict[tuple[int, int | None], list[int]] = defaultdict(list)
        #: Counts the requests, so that those made during timed runs can be noticed.
        self.requests = 0
        allocate, release = self._allocate, self._release

        class Callbacks(base):
            def allocate(self, size: int, alignment: int, flags: int) -> int:
                return allocate(size, None)

            def allocate_async(self, size: int, alignment: int, *flags_and_stream: int) -> int:
                # The bindings pass these in the other order than they document. Flags are 0 or 1.
                return allocate(size, max(flags_and_stream))

            def deallocate(self, memory: int) -> bool:
                return release(memory, None)

            def deallocate_async(self, memory: int, stream: int) -> bool:
                return release(memory, stream)

        self.callbacks = Callbacks()

    def loaded(self) -> int:
        """Gives the bytes that the engine holds."""
        self._loading = False
        return sum(self._sizes.values())

    def trim(self) -> None:
        """Free the idle blocks. The device must be idle."""
        while self._idle:
            for address in self._idle.popitem()[1]:
                self._free(address)

    def _allocate(self, size: int, stream: int | None) -> int:
        self.requests += 1
        try:
            return self._idle[size, stream].pop()
        except IndexError:
            return self._new_block(size) if size else 0

    def _new_block(self, size: int) -> int:
        try:
            with self._lock, self._booked():
                address = self._meter.allocate(size)
        except RunError as error:  # TensorRT expects a null pointer, and then fails with a log line.
            sys.stderr.write(f"{error}\n")
            return 0
        self._sizes[address] = size
        return address

    def _release(self, address: int, stream: int | None) -> bool:
        if address not in self._sizes:
            return not address
        if self._loading:
            self._free(address)
        else:
            self._idle[self._sizes[address], stream].append(address)
        return True

    def _free(self, address: int) -> None:
        with self._lock, self._booked():
            del self._sizes[address]
            self._meter.free(address)

    def _booked(self) -> AbstractContextManager[None]:
        """The engine's blocks are a row of their own. Later ones belong to whichever step asked for them."""
        return self._meter.step("engine") if self._loading else nullcontext()
