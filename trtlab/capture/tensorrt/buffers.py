"""Memory for an engine's inputs, outputs and activations, kept from one shape to the next."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.capture.cuda.interface import Cuda


class Buffers:
    """Named blocks that only grow. Growing one loses its content and changes its address."""

    def __init__(self, cuda: Cuda) -> None:
        self._cuda = cuda
        self._device: dict[str | None, tuple[int, int]] = {}
        self._host: dict[str, NDArray[np.uint8]] = {}

    def device(self, name: str | None, size: int) -> int:
        """The address of a tensor's block, or for None the activations'. An empty tensor has one too."""
        address, capacity = self._device.get(name, (0, 0))
        if capacity < max(size, 1):
            if address:
                self._cuda.synchronize()
                self._cuda.free(self._device.pop(name)[0])
            address = self._cuda.allocate(max(size, 256))
            self._device[name] = (address, max(size, 256))
        return address

    def host(self, name: str, size: int) -> NDArray[np.uint8]:
        """Page-locked memory, which copies at full speed and can hold a shape tensor."""
        if name not in self._host or self._host[name].size < size:
            self._host.pop(name, None)
            self._host[name] = self._cuda.pinned(max(size, 256))
        return self._host[name][:size]


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A flat view of a contiguous array."""
    return array.reshape(-1).view(np.uint8)
