"""A count of the memory in use on each GPU."""

from __future__ import annotations

import threading

from trtlab.core.dtypes import format_bytes
from trtlab.core.errors import InputError
from trtlab.core.options.checks import whole_number

_MAX_BYTES = 2**62


class MemoryMonitor:
    """Current and peak bytes on one device. Any thread may use it.

    `trtlab.memory_monitor(device)` gives the one that trtlab feeds, from its own buffers and from
    TensorRT's allocator. You may add your own allocations to it.
    """

    def __init__(self, device: int = 0) -> None:
        self.device = device
        self._lock = threading.Lock()
        self._current = 0
        self._peak = 0

    @property
    def current_bytes(self) -> int:
        return self._current

    @property
    def peak_bytes(self) -> int:
        return self._peak

    def add(self, size: int) -> bool:
        """Count an allocation, and say whether it set a new peak."""
        size = whole_number("size", size, 0, _MAX_BYTES)
        with self._lock:
            self._current += size
            is_peak = self._current > self._peak
            self._peak = max(self._peak, self._current)
            return is_peak

    def subtract(self, size: int) -> None:
        """Count a release."""
        size = whole_number("size", size, 0, _MAX_BYTES)
        with self._lock:
            if size > self._current:
                raise InputError(
                    f"Cannot subtract {size} bytes from device {self.device}, which has {self._current} "
                    "in use. Subtract each allocation once, on the device that it was added to."
                )
            self._current -= size

    def reset_peak(self) -> None:
        """Start the peak again from the current use."""
        with self._lock:
            self._peak = self._current

    def __repr__(self) -> str:
        with self._lock:
            current = self._current
            peak = self._peak
        return f"Device {self.device}: {format_bytes(current)} in use, peak {format_bytes(peak)}"


_monitors: dict[int, MemoryMonitor] = {}
_monitors_lock = threading.Lock()


def memory_monitor(device: int = 0) -> MemoryMonitor:
    """This process's monitor of a device. It counts what all of this process's workers hold there."""
    device = whole_number("device", device, 0, 1023)
    with _monitors_lock:
        return _monitors.setdefault(device, MemoryMonitor(device))
