"""The CUDA interface on cuda-bindings, and CUDA graphs, which PyCUDA lacks."""

from __future__ import annotations

import copy
import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import driver
from numpy.typing import NDArray

from trtlab.capture.shared.driver import LIBRARY
from trtlab.capture.worker.cuda.interface import out_of_memory
from trtlab.core.errors import RunError

#: cuda-bindings 13 times events with `cuEventElapsedTime_v2`, which drivers have from CUDA 12.8.
_FIRST_DRIVER_WITH_ELAPSED_TIME_V2 = 12080


def _checked(result: tuple[Any, ...]) -> Any:
    """A driver call's value, if it has one. Each call returns (status, value), and raises nothing itself."""
    if result[0]:
        raise RunError(f"CUDA failed with {result[0].name}.")
    if len(result) > 1:
        return result[1]
    return None


def _elapsed_time_call() -> Callable[[Any, Any], tuple[Any, ...]]:
    """The binding's `cuEventElapsedTime`, or the driver's own where the binding cannot reach it.

    The driver's own is the very function that cuda-bindings 12 and PyCUDA call there.
    """
    binding_call: Callable[[Any, Any], tuple[Any, ...]] = driver.cuEventElapsedTime
    driver_version = _checked(driver.cuDriverGetVersion())
    if driver.CUDA_VERSION < 13000 or driver_version >= _FIRST_DRIVER_WITH_ELAPSED_TIME_V2:
        return binding_call
    function = ctypes.CDLL(LIBRARY).cuEventElapsedTime
    function.argtypes = (ctypes.POINTER(ctypes.c_float), ctypes.c_void_p, ctypes.c_void_p)

    def driver_call(start: Any, end: Any) -> tuple[Any, ...]:
        ms = ctypes.c_float()
        status = function(ctypes.byref(ms), int(start), int(end))
        return driver.CUresult(status), ms.value

    return driver_call


class CudaBindings:
    """One device's primary context and one stream. `Cuda` describes the methods."""

    name = "cuda-bindings"

    def __init__(self, device: int) -> None:
        _checked(driver.cuInit(0))
        handle = _checked(driver.cuDeviceGet(device))
        self._context = _checked(driver.cuDevicePrimaryCtxRetain(handle))
        self._make_current()
        self._stream = _checked(driver.cuStreamCreate(0))
        self.stream = int(self._stream)
        self._elapsed_time = _elapsed_time_call()

    def allocate(self, size: int) -> int:
        self._make_current()
        result = driver.cuMemAlloc(size)
        if result[0] == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            _, free, total = driver.cuMemGetInfo()
            raise out_of_memory(size, free, total)
        return int(_checked(result))

    def free(self, address: int) -> None:
        self._make_current()
        _checked(driver.cuMemFree(address))

    def used_bytes(self) -> int:
        self._make_current()
        result = driver.cuMemGetInfo()
        _checked(result)
        _, free, total = result
        return int(total - free)

    def pinned(self, size: int) -> NDArray[np.uint8]:
        address = int(_checked(driver.cuMemHostAlloc(size, 0)))
        memory = (ctypes.c_uint8 * size).from_address(address)
        weakref.finalize(memory, driver.cuMemFreeHost, address)
        return np.frombuffer(memoryview(memory), np.uint8)

    def to_device(self, address: int, source: NDArray[np.uint8]) -> None:
        _checked(driver.cuMemcpyHtoDAsync(address, source.ctypes.data, source.size, self._stream))

    def to_host(self, target: NDArray[np.uint8], address: int) -> None:
        _checked(driver.cuMemcpyDtoHAsync(target.ctypes.data, address, target.size, self._stream))

    def copy(self, target: int, source: int, size: int) -> None:
        _checked(driver.cuMemcpyDtoDAsync(target, source, size, self._stream))

    def synchronize(self) -> None:
        _checked(driver.cuStreamSynchronize(self._stream))

    def event(self) -> Any:
        return _checked(driver.cuEventCreate(0))

    def record(self, event: Any) -> None:
        _checked(driver.cuEventRecord(event, self._stream))

    def elapsed_ms(self, start: Any, end: Any) -> float:
        _checked(driver.cuEventSynchronize(end))
        return float(_checked(self._elapsed_time(start, end)))

    def is_idle(self) -> bool:
        result = driver.cuStreamQuery(self._stream)
        if result[0] == driver.CUresult.CUDA_ERROR_NOT_READY:
            return False
        _checked(result)
        return True

    def with_new_stream(self) -> CudaBindings:
        other = copy.copy(self)
        other._stream = _checked(driver.cuStreamCreate(0))
        other.stream = int(other._stream)
        return other

    def _make_current(self) -> None:
        """Each thread has a current context of its own, and a new thread has none."""
        _checked(driver.cuCtxSetCurrent(self._context))


def capture_graph(stream: int, enqueue: Callable[[], bool]) -> Callable[[], bool] | None:
    """A call that replays what `enqueue` puts on a stream, or None if that work cannot be captured."""
    handle = driver.CUstream(stream)
    mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
    _checked(driver.cuStreamBeginCapture(handle, mode))
    try:
        enqueued = enqueue()
    finally:
        status, graph = driver.cuStreamEndCapture(handle)
    if status:
        return None
    executable = None
    if enqueued:
        executable = _checked(driver.cuGraphInstantiate(graph, 0))
    _checked(driver.cuGraphDestroy(graph))
    if executable is None:
        return None

    def launch() -> bool:
        return not driver.cuGraphLaunch(executable, handle)[0]  # A status of 0 is success.

    weakref.finalize(launch, driver.cuGraphExecDestroy, executable)
    return launch
