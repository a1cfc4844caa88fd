"""Following the worker's memory: over time, and by what took it."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

from trtlab.capture.shared.events import Listener
from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.cuda.nvml import Nvml
from trtlab.core.memory import MemorySample


class GpuMeter:
    """Allocates, and books each change in the driver's figure to the step during which it happened."""

    def __init__(self, cuda: Cuda, nvml: Nvml, listener: Listener) -> None:
        self._cuda, self._listener = cuda, listener
        self.scope = "device" if nvml.own_bytes() is None else "process"
        self._read: Callable[[], int | None] = nvml.own_bytes if self.scope == "process" else cuda.used_bytes
        self._thread = threading.current_thread()
        self._sizes: dict[int, int] = {}
        self._inner: list[int] = []
        self._latest = 0
        self.tracked_bytes = 0
        self.growth: Counter[str] = Counter()
        self.cuda_context_bytes = self.driver_bytes()

    def driver_bytes(self) -> int:
        """The latest figure, if it cannot be read now."""
        self._latest = self._read() or self._latest
        return self._latest

    def polled_bytes(self) -> int | None:
        """The driver's figure, from any thread. CUDA's own call needs this meter's, and NVML does not."""
        return self._read() if self.scope == "process" or threading.current_thread() is self._thread else None

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Growth inside a nested step is booked to that step alone."""
        before = self.driver_bytes()
        self._inner.append(0)
        try:
            yield
        finally:
            whole = self.driver_bytes() - before
            self.growth[name] += whole - self._inner.pop()
            if self._inner:
                self._inner[-1] += whole

    def allocate(self, size: int) -> int:
        address = self._cuda.allocate(size)
        self._sizes[address] = size
        self._count(size)
        return address

    def free(self, address: int) -> None:
        self._cuda.free(address)
        self._count(-self._sizes.pop(address))

    def _count(self, change: int) -> None:
        self.tracked_bytes += change
        self._listener.allocated(change)


class Timeline:
    """Tells the listener of the worker's memory at moments, each with the wall clock's time."""

    def __init__(self, listener: Listener, meter: GpuMeter | None = None) -> None:
        self._listener, self._meter, self._process = listener, meter, psutil.Process()

    def mark(self, phase: str) -> None:
        meter, host = self._meter, self._process.memory_info().rss
        # The builder keeps its own allocator, so that nothing disturbs its timing of tactics.
        tracked = None if meter is None or phase == "build" else meter.tracked_bytes
        driver = None if meter is None else meter.polled_bytes()
        self._listener.memory(MemorySample(time.time(), phase, host, tracked, driver))

    @contextmanager
    def following(self, phase: str) -> Iterator[None]:
        """Mark from a thread, less often as time goes on. Never around timed runs, which it would disturb."""
        done, start = threading.Event(), time.monotonic()

        def follow() -> None:
            while not done.wait(max(0.1, (time.monotonic() - start) / 50)):
                self.mark(phase)

        thread = threading.Thread(target=follow, daemon=True)
        self.mark(phase)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self.mark(phase)
