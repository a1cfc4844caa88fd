"""How fast the GPU reads and writes its own memory."""

from __future__ import annotations

from trtlab.capture.worker.cuda.interface import Cuda

_COPIES = 10


def copy_bytes_per_s(cuda: Cuda, size: int) -> float:
    """The bytes read plus the bytes written in a second, in the fastest of some copies of `size` bytes."""
    source = cuda.allocate(2 * size)
    target = source + size
    start = cuda.event()
    end = cuda.event()
    times_ms = []
    try:
        for _ in range(_COPIES):
            # The GPU is busy with the first copy while the host queues the timed one, so no launch is timed.
            cuda.copy(target, source, size)
            cuda.record(start)
            cuda.copy(target, source, size)
            cuda.record(end)
            times_ms.append(cuda.elapsed_ms(start, end))
    finally:
        cuda.free(source)
    return 2 * size / (min(times_ms) / 1000)
