"""Memory for an engine's inputs, outputs and activations."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.meter import GpuMeter


class _Block(NamedTuple):
    address: int
    size: int


class Buffers:
    """Named blocks that only grow until `release`. Growing one loses its content and changes its address."""

    def __init__(self, cuda: Cuda, meter: GpuMeter) -> None:
        self._cuda = cuda
        self._meter = meter
        #: By the tensor's name. The activations' block is under None.
        self._device: dict[str | None, _Block] = {}
        self._host: dict[str, NDArray[np.uint8]] = {}
        #: For each output that must be at an input's address, that input's name.
        self.aliases: dict[str | None, str] = {}

    @property
    def activation_bytes(self) -> int:
        if None not in self._device:
            return 0
        return self._device[None].size

    def device(self, name: str | None, size: int) -> int:
        """The address of a tensor's block, or for None the activations'. An empty tensor has one too."""
        name = self.aliases.get(name, name)
        if name not in self._device or self._device[name].size < size:
            with self._meter.step("buffers"):
                if name in self._device:
                    self._cuda.synchronize()
                    too_small = self._device.pop(name)
                    self._meter.free(too_small.address)
                address = self._meter.allocate(max(size, 1))
                self._device[name] = _Block(address, size)
        return self._device[name].address

    def host(self, name: str, size: int) -> NDArray[np.uint8]:
        """Page-locked memory, which copies at full speed and can hold a shape tensor."""
        if name not in self._host or self._host[name].size < size:
            self._host.pop(name, None)  # First, so that the old and the new block are not both held.
            self._host[name] = self._cuda.pinned(max(size, 256))
        return self._host[name][:size]

    def release(self) -> None:
        """Free the device's blocks, so that the next shape holds just what it needs."""
        self._cuda.synchronize()
        with self._meter.step("buffers"):
            while self._device:
                _, block = self._device.popitem()
                self._meter.free(block.address)


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A flat view of a contiguous array."""
    return array.reshape(-1).view(np.uint8)
