"""Whether this machine has a working NVIDIA driver and GPU, found with no package's help."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path

from msgspec import Struct

from trtlab.core.errors import SetupError

# From cuda.h.
_ERROR_STUB_LIBRARY = 34
_ERROR_NO_DEVICE = 100
_ATTRIBUTE_COMPUTE_MAJOR = 75
_ATTRIBUTE_COMPUTE_MINOR = 76

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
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
        cuda = ctypes.CDLL(LIBRARY)
    except OSError as error:
        if any(Path("/dev").glob("nvidia[0-9]*")):
            raise SetupError(
                f"There is a GPU, but its driver's library does not load ({error}). {_MEND}"
            ) from None
        return Driver(absence="no NVIDIA driver is installed")
    status = cuda.cuInit(0)
    if status == _ERROR_STUB_LIBRARY:
        return Driver(absence="only CUDA's stub library is installed, and no NVIDIA driver")
    if status == _ERROR_NO_DEVICE:
        absence = "the NVIDIA driver sees no GPU"
        if "CUDA_VISIBLE_DEVICES" in os.environ:
            absence += f' (CUDA_VISIBLE_DEVICES is "{os.environ["CUDA_VISIBLE_DEVICES"]}")'
        return Driver(absence=absence)
    _check(cuda, status)

    version = _query_int(cuda, "cuDriverGetVersion")
    cuda_version = f"{version // 1000}.{version % 1000 // 10}"
    count = _query_int(cuda, "cuDeviceGetCount")
    if count == 0:
        return Driver(cuda=cuda_version, absence="CUDA sees no GPU")
    return Driver(tuple(_describe_gpu(cuda, index) for index in range(count)), cuda_version)


def _check(cuda: ctypes.CDLL, status: int) -> None:
    if status == 0:
        return
    name = ctypes.c_char_p()
    cuda.cuGetErrorName(status, ctypes.byref(name))
    error_name = (name.value or b"error").decode()
    raise SetupError(f"The NVIDIA driver fails with {error_name} ({status}). {_MEND}")


def _query_int(cuda: ctypes.CDLL, function: str, *arguments: int) -> int:
    """Call a driver function whose first argument points to its result."""
    value = ctypes.c_int()
    _check(cuda, getattr(cuda, function)(ctypes.byref(value), *arguments))
    return value.value


def _describe_gpu(cuda: ctypes.CDLL, index: int) -> Gpu:
    device = _query_int(cuda, "cuDeviceGet", index)
    name = ctypes.create_string_buffer(256)
    _check(cuda, cuda.cuDeviceGetName(name, len(name), device))
    memory = ctypes.c_size_t()
    _check(cuda, cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), device))
    bus_id = ctypes.create_string_buffer(32)
    cuda.cuDeviceGetPCIBusId(bus_id, len(bus_id), device)  # A failure leaves it empty, which is no error.
    major = _query_int(cuda, "cuDeviceGetAttribute", _ATTRIBUTE_COMPUTE_MAJOR, device)
    minor = _query_int(cuda, "cuDeviceGetAttribute", _ATTRIBUTE_COMPUTE_MINOR, device)
    return Gpu(name.value.decode(), f"{major}.{minor}", memory.value, bus_id.value.decode() or None)
