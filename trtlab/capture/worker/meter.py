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
from trtlab.core.study.memory import MemorySample


class GpuMeter:
    """Allocates GPU memory, and attributes each change in the driver's figure to the running step."""

    def __init__(self, cuda: Cuda, nvml: Nvml, listener: Listener) -> None:
        self._cuda = cuda
        self._listener = listener
        self._read_driver: Callable[[], int | None]
        if nvml.own_bytes() is None:
            self.scope = "device"
            self._read_driver = cuda.used_bytes
        else:
            self.scope = "process"
            self._read_driver = nvml.own_bytes
        self._thread = threading.current_thread()
        #: Each block's size, by its address.
        self._sizes: dict[int, int] = {}
        #: For each running step, outermost first, the growth that the steps inside it have taken.
        self._nested_growth: list[int] = []
        self._latest_bytes = 0
        #: The total of the blocks that were allocated here.
        self.tracked_bytes = 0
        #: The growth in the driver's figure, by the step's name.
        self.growth: Counter[str] = Counter()
        self.cuda_context_bytes = self.driver_bytes()

    def driver_bytes(self) -> int:
        """The memory that the driver says is in use, or its last figure if it gives none now."""
        current = self._read_driver()
        if current:
            self._latest_bytes = current
        return self._latest_bytes

    def polled_bytes(self) -> int | None:
        """The driver's figure, from any thread. None on another thread if it comes from CUDA and not NVML."""
        if self.scope == "process" or threading.current_thread() is self._thread:
            return self._read_driver()
        return None

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Count a block's growth under `name`. Growth in a nested step counts for that step alone."""
        before = self.driver_bytes()
        self._nested_growth.append(0)
        try:
            yield
        finally:
            total_growth = self.driver_bytes() - before
            self.growth[name] += total_growth - self._nested_growth.pop()
            if self._nested_growth:
                self._nested_growth[-1] += total_growth

    def allocate(self, size: int) -> int:
        address = self._cuda.allocate(size)
        self._sizes[address] = size
        self._track(size)
        return address

    def free(self, address: int) -> None:
        self._cuda.free(address)
        size = self._sizes.pop(address)
        self._track(-size)

    def _track(self, change: int) -> None:
        self.tracked_bytes += change
        self._listener.allocated(change)


class Timeline:
    """Sends the listener samples of the worker's memory, each with the wall clock's time."""

    def __init__(self, listener: Listener, meter: GpuMeter | None = None) -> None:
        self._listener = listener
        self._meter = meter
        self._process = psutil.Process()

    def mark(self, phase: str) -> None:
        """Take one sample."""
        host_bytes = self._process.memory_info().rss
        tracked_bytes = None
        driver_bytes = None
        if self._meter is not None:
            # The builder keeps its own allocator, so that nothing disturbs its timing of tactics.
            if phase != "build":
                tracked_bytes = self._meter.tracked_bytes
            driver_bytes = self._meter.polled_bytes()
        self._listener.memory(MemorySample(time.time(), phase, host_bytes, tracked_bytes, driver_bytes))

    @contextmanager
    def sampling_during(self, phase: str) -> Iterator[None]:
        """Take samples from a thread during a block. It would disturb timed runs, so keep it from them."""
        done = threading.Event()
        start = time.monotonic()

        def seconds_to_next_sample() -> float:
            """Samples thin out as time goes on, so that a long build does not give thousands."""
            return max(0.1, (time.monotonic() - start) / 50)

        def sample_until_done() -> None:
            while not done.wait(seconds_to_next_sample()):
                self.mark(phase)

        thread = threading.Thread(target=sample_until_done, daemon=True)
        self.mark(phase)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self.mark(phase)
