"""Timing a bound engine with CUDA events."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.sampling import Run
from trtlab.capture.worker.tensorrt.buffers import Buffers
from trtlab.capture.worker.tensorrt.execution import Execution
from trtlab.core.dims.shapes import TensorSpec

_Copies = list[tuple[int, NDArray[np.uint8]]]


class Timer:
    """Times one run at a time, on an otherwise idle stream, as a request would meet it."""

    def __init__(self, cuda: Cuda, buffers: Buffers) -> None:
        self._cuda, self._buffers = cuda, buffers
        self._events = [cuda.event() for _ in range(4)]

    def plain(self, execution: Execution, enqueue: Callable[[], bool]) -> Run:
        """A run that gives (compute, enqueue)."""
        record, elapsed_ms, (start, end, *_) = self._cuda.record, self._cuda.elapsed_ms, self._events

        def run() -> tuple[float, ...]:
            record(start)
            before = perf_counter()
            queued = enqueue()
            after = perf_counter()
            record(end)
            if not queued:
                raise execution.failure()
            return elapsed_ms(start, end), (after - before) * 1000

        return run

    def with_transfers(self, execution: Execution, enqueue: Callable[[], bool]) -> Run:
        """A run that copies inputs in and outputs back, and gives (compute, enqueue, h2d, d2h)."""
        cuda, (first, start, end, last) = self._cuda, self._events
        uploads, downloads = (
            self._copies(execution, execution.inputs),
            self._copies(execution, execution.outputs),
        )

        def run() -> tuple[float, ...]:
            cuda.record(first)
            for address, host in uploads:
                cuda.to_device(address, host)
            cuda.record(start)
            before = perf_counter()
            queued = enqueue()
            after = perf_counter()
            cuda.record(end)
            for address, host in downloads:
                cuda.to_host(host, address)
            cuda.record(last)
            if not queued:
                raise execution.failure()
            d2h = cuda.elapsed_ms(end, last)
            return cuda.elapsed_ms(start, end), (after - before) * 1000, cuda.elapsed_ms(first, start), d2h

        return run

    def burst(self, execution: Execution, enqueue: Callable[[], bool], length: int) -> float:
        """The ms of `length` runs that are queued back to back on one stream, without transfers."""
        start, end, *_ = self._events
        self._cuda.record(start)
        for _turn in range(length):
            if not enqueue():
                raise execution.failure()
        self._cuda.record(end)
        return self._cuda.elapsed_ms(start, end)

    def _copies(self, execution: Execution, specs: Sequence[TensorSpec]) -> _Copies:
        """Each device tensor's address, and a page-locked copy of what it holds."""
        copies = []
        for spec in specs:
            size = execution.size(spec)
            if size and not execution.on_host(spec):
                copies.append((self._buffers.device(spec.name, size), self._buffers.host(spec.name, size)))
                self._cuda.to_host(copies[-1][1], copies[-1][0])
        self._cuda.synchronize()
        return copies
