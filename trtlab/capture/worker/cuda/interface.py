"""The little of CUDA that measuring needs, and the choice of the package that provides it."""

from __future__ import annotations

import os
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from trtlab.capture.shared.backends import BINDINGS, is_installed
from trtlab.capture.shared.driver import Driver
from trtlab.capture.shared.install_advice import cuda_bindings_command
from trtlab.core.dtypes import format_bytes
from trtlab.core.errors import RunError, SetupError
from trtlab.core.options.checks import one_of


class Cuda(Protocol):
    """One device's primary context, which TensorRT shares, and one stream. Copies are queued on it.

    `allocate`, `free` and `used_bytes` work on any thread, since TensorRT's threads may call its allocator.
    """

    name: str
    stream: int

    def allocate(self, size: int) -> int: ...
    def free(self, address: int) -> None: ...
    def used_bytes(self) -> int: ...
    def pinned(self, size: int) -> NDArray[np.uint8]: ...
    def to_device(self, address: int, source: NDArray[np.uint8]) -> None: ...
    def to_host(self, target: NDArray[np.uint8], address: int) -> None: ...
    def copy(self, target: int, source: int, size: int) -> None: ...
    def synchronize(self) -> None: ...
    def event(self) -> Any: ...
    def record(self, event: Any) -> None: ...
    def elapsed_ms(self, start: Any, end: Any) -> float:
        """Waits for `end`."""

    def is_idle(self) -> bool:
        """Whether all the stream's work is done. It does not wait."""

    def with_new_stream(self) -> Cuda:
        """The same device and memory, with a stream of its own."""


def choose_binding(driver: Driver) -> str:
    """The one named in TRTLAB_CUDA, or else PyCUDA where it is installed, or else cuda-bindings."""
    forced = os.environ.get("TRTLAB_CUDA")
    if forced:
        candidates = [one_of("TRTLAB_CUDA", forced, list(BINDINGS))]
        problem = f"TRTLAB_CUDA asks for {forced}, which is not installed"
    else:
        candidates = list(BINDINGS)
        problem = "Neither PyCUDA nor cuda-bindings is installed"
    for name in candidates:
        if is_installed(BINDINGS[name]):
            return name
    raise SetupError(f"{problem}, and running an engine needs one. Run {cuda_bindings_command(driver)}.")


def out_of_memory(size: int, free: int, total: int) -> RunError:
    return RunError(
        f"The GPU ran out of memory: {format_bytes(size)} was needed, and {format_bytes(free)} of "
        f"{format_bytes(total)} is free. Lower the profile's max shape, or stop other work on the GPU."
    )
