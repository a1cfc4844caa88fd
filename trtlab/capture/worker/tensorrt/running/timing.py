"""Timing a bound engine with CUDA events."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.sampling import Run
from trtlab.capture.worker.tensorrt.running.buffers import Buffers
from trtlab.capture.worker.tensorrt.running.execution import Execution
from trtlab.core.dims.shapes import TensorSpec

#: A tensor's address on the device, and its page-locked twin on the host.
_Transfer = tuple[int, NDArray[np.uint8]]


class Timer:
    """Times one run at a time, on an otherwise idle stream, as a request would meet it."""

    def __init__(self, cuda: Cuda, buffers: Buffers) -> None:
        self._cuda = cuda
        self._buffers = buffers
        self._events = [cuda.event() for _ in range(4)]

    def plain(self, execution: Execution, enqueue: Callable[[], bool]) -> Run:
        """A function that runs once, and returns the ms of (compute, enqueue)."""
        # Looked up now, so that the timed run does not pay for it.
        record = self._cuda.record
        elapsed_ms = self._cuda.elapsed_ms
        start, end = self._events[:2]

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
        """Like `plain`, with the copies in and out. The function returns (compute, enqueue, h2d, d2h)."""
        cuda = self._cuda
        upload_start, start, end, download_end = self._events
        uploads = self._prepare_transfers(execution, execution.inputs)
        downloads = self._prepare_transfers(execution, execution.outputs)

        def run() -> tuple[float, ...]:
            cuda.record(upload_start)
            for address, host in uploads:
                cuda.to_device(address, host)
            cuda.record(start)
            before = perf_counter()
            queued = enqueue()
            after = perf_counter()
            cuda.record(end)
            for address, host in downloads:
                cuda.to_host(host, address)
            cuda.record(download_end)
            if not queued:
                raise execution.failure()
            d2h_ms = cuda.elapsed_ms(end, download_end)  # First, since it waits for the last event.
            compute_ms = cuda.elapsed_ms(start, end)
            h2d_ms = cuda.elapsed_ms(upload_start, start)
            return compute_ms, (after - before) * 1000, h2d_ms, d2h_ms

        return run

    def burst(self, execution: Execution, enqueue: Callable[[], bool], length: int) -> float:
        """The ms of `length` runs that are queued back to back on one stream, without transfers."""
        start, end = self._events[:2]
        self._cuda.record(start)
        for _ in range(length):
            if not enqueue():
                raise execution.failure()
        self._cuda.record(end)
        return self._cuda.elapsed_ms(start, end)

    def _prepare_transfers(self, execution: Execution, specs: Sequence[TensorSpec]) -> list[_Transfer]:
        """Pair each device tensor with page-locked memory, filled with what the tensor holds now."""
        transfers = []
        for spec in specs:
            size = execution.size(spec)
            if not size or execution.on_host(spec):
                continue
            address = self._buffers.device(spec.name, size)
            host = self._buffers.host(spec.name, size)
            self._cuda.to_host(host, address)
            transfers.append((address, host))
        self._cuda.synchronize()
        return transfers
