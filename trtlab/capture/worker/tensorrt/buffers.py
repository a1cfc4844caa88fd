"""Memory for an engine's inputs, outputs and activations."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.meter import GpuMeter


class Buffers:
    """Named blocks that only grow until `release`. Growing one loses its content and changes its address."""

    def __init__(self, cuda: Cuda, meter: GpuMeter) -> None:
        self._cuda, self._meter = cuda, meter
        self._device: dict[str | None, tuple[int, int]] = {}
        self._host: dict[str, NDArray[np.uint8]] = {}
        #: The outputs that must be at an input's address, and that input.
        self.aliases: dict[str | None, str] = {}

    @property
    def activation_bytes(self) -> int:
        return self._device.get(None, (0, 0))[1]

    def device(self, name: str | None, size: int) -> int:
        """The address of a tensor's block, or for None the activations'. An empty tensor has one too."""
        name = self.aliases.get(name, name)
        if name not in self._device or self._device[name][1] < size:
            with self._meter.step("buffers"):
                if name in self._device:
                    self._cuda.synchronize()
                    self._meter.free(self._device.pop(name)[0])
                self._device[name] = (self._meter.allocate(max(size, 1)), size)
        return self._device[name][0]

    def host(self, name: str, size: int) -> NDArray[np.uint8]:
        """Page-locked memory, which copies at full speed and can hold a shape tensor."""
        if name not in self._host or self._host[name].size < size:
            self._host.pop(name, None)
            self._host[name] = self._cuda.pinned(max(size, 256))
        return self._host[name][:size]

    def release(self) -> None:
        """Free the device's blocks, so that the next shape holds just what it needs."""
        self._cuda.synchronize()
        with self._meter.step("buffers"):
            while self._device:
                self._meter.free(self._device.popitem()[1][0])


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A flat view of a contiguous array."""
    return array.reshape(-1).view(np.uint8)
