"""Whether this machine has a working NVIDIA driver and GPU, found with no package's help."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path

from msgspec import Struct

from trtlab.core.errors import SetupError

_STUB_LIBRARY, _NO_DEVICE = 34, 100
_COMPUTE_MAJOR, _COMPUTE_MINOR = 75, 76
_MEND = (
    "Check that `nvidia-smi` works; after a driver update, reboot. In a container, start it with "
    "`--gpus all`. To measure on the CPU instead, choose the cpu backend."
)


class Gpu(Struct, frozen=True):
    name: str
    compute_capability: str
    memory_bytes: int
    #: Names the GPU to NVML, whose numbering ignores CUDA_VISIBLE_DEVICES.
    pci_bus_id: str | None


class Driver(Struct, frozen=True):
    gpus: tuple[Gpu, ...] = ()
    cuda: str | None = None
    #: Why there is no GPU, if there is none.
    absence: str = ""


def probe() -> Driver:
    """The GPUs that CUDA sees. Having none is no error, but a driver that fails is."""
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        if any(Path("/dev").glob("nvidia[0-9]*")):
            raise SetupError(
                f"There is a GPU, but its driver's library does not load ({error}). {_MEND}"
            ) from None
        return Driver(absence="no NVIDIA driver is installed")
    status = cuda.cuInit(0)
    if status == _STUB_LIBRARY:
        return Driver(absence="only CUDA's stub library is installed, and no NVIDIA driver")
    if status == _NO_DEVICE:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES")
        reason = "" if hidden is None else f' (CUDA_VISIBLE_DEVICES is "{hidden}")'
        return Driver(absence=f"the NVIDIA driver sees no GPU{reason}")
    _check(cuda, status)
    version = _number(cuda, "cuDriverGetVersion")
    gpus = tuple(_gpu(cuda, index) for index in range(_number(cuda, "cuDeviceGetCount")))
    return Driver(gpus, f"{version // 1000}.{version % 1000 // 10}", "" if gpus else "CUDA sees no GPU")


def _check(cuda: ctypes.CDLL, status: int) -> None:
    if status:
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(status, ctypes.byref(name))
        raise SetupError(
            f"The NVIDIA driver fails with {(name.value or b'error').decode()} ({status}). {_MEND}"
        )


def _number(cuda: ctypes.CDLL, function: str, *arguments: int) -> int:
    value = ctypes.c_int()
    _check(cuda, getattr(cuda, function)(ctypes.byref(value), *arguments))
    return value.value


def _gpu(cuda: ctypes.CDLL, index: int) -> Gpu:
    device = _number(cuda, "cuDeviceGet", index)
    name, bus, memory = ctypes.create_string_buffer(256), ctypes.create_string_buffer(32), ctypes.c_size_t()
    _check(cuda, cuda.cuDeviceGetName(name, len(name), device))
    _check(cuda, cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), device))
    cuda.cuDeviceGetPCIBusId(bus, len(bus), device)
    major, minor = (
        _number(cuda, "cuDeviceGetAttribute", key, device) for key in (_COMPUTE_MAJOR, _COMPUTE_MINOR)
    )
    return Gpu(name.value.decode(), f"{major}.{minor}", memory.value, bus.value.decode() or None)
