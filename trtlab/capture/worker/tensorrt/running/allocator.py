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
    """A GPU allocator for TensorRT. Give `callbacks` to a runtime, and call `loaded` after deserializing.

    An engine with data-dependent shapes allocates at every run. So after `loaded`, a freed block is kept for
    its stream until `trim`, as TensorRT's own pool would keep it, since a real free stalls the device.

    TensorRT may call from several threads at once. Taking and returning an idle block are single list
    operations, so they need no lock.
    """

    def __init__(self, base: Any, meter: GpuMeter) -> None:
        self._meter = meter
        self._loading = True
        self._lock = threading.RLock()
        #: Each block's size, by its address.
        self._sizes: dict[int, int] = {}
        #: The addresses of the freed blocks, by their size and stream.
        self._idle: dict[tuple[int, int | None], list[int]] = defaultdict(list)
        #: Counts the requests, so that those made during timed runs can be noticed.
        self.requests = 0
        allocate = self._allocate
        release = self._release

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

    def finish_loading(self) -> int:
        """Mark the end of loading, and return the bytes that the engine holds."""
        self._loading = False
        return sum(self._sizes.values())

    def trim(self) -> None:
        """Free the idle blocks. The device must be idle."""
        while self._idle:
            _, addresses = self._idle.popitem()
            for address in addresses:
                self._free(address)

    def _allocate(self, size: int, stream: int | None) -> int:
        self.requests += 1
        try:
            return self._idle[size, stream].pop()
        except IndexError:
            return self._new_block(size)

    def _new_block(self, size: int) -> int:
        """The address of a new block, or the null pointer if the size is 0 or the GPU is full."""
        if size == 0:
            return 0
        try:
            with self._lock, self._meter_step():
                address = self._meter.allocate(size)
        except RunError as error:  # TensorRT expects a null pointer, and then fails with a log line.
            sys.stderr.write(f"{error}\n")
            return 0
        self._sizes[address] = size
        return address

    def _release(self, address: int, stream: int | None) -> bool:
        if address not in self._sizes:
            return not address  # Freeing the null pointer succeeds, and freeing a stranger's block fails.
        if self._loading:
            self._free(address)
        else:
            self._idle[self._sizes[address], stream].append(address)
        return True

    def _free(self, address: int) -> None:
        with self._lock, self._meter_step():
            del self._sizes[address]
            self._meter.free(address)

    def _meter_step(self) -> AbstractContextManager[None]:
        """Count blocks under "engine" while it loads. Later ones count under whichever step is running."""
        if self._loading:
            return self._meter.step("engine")
        return nullcontext()
