"""Opening a GPU with a CUDA binding, and trying its calls before a study depends on them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from trtlab.capture.shared.backends import BINDINGS, is_installed
from trtlab.capture.shared.driver import Driver
from trtlab.capture.shared.install_advice import cuda_bindings_command
from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.core.errors import RunError, SetupError

_TRIAL_BYTES = 256
#: cuda-bindings gives the status's name, and PyCUDA its words.
_OUT_OF_MEMORY = re.compile(r"out[ _]of[ _]memory", re.I)


def open_cuda(binding: str, device: int, driver: Driver) -> Cuda:
    with _explaining_failure(binding, f"open device {device}", driver):
        if binding == "pycuda":
            from trtlab.capture.worker.cuda.with_pycuda import PyCuda

            return PyCuda(device)
        from trtlab.capture.worker.cuda.with_bindings import CudaBindings

        return CudaBindings(device)


def try_calls(cuda: Cuda, driver: Driver) -> None:
    """Make each call of `Cuda`. A binding finds that the driver lacks a function only when it is called."""
    with _explaining_failure(cuda.name, "allocate and copy memory", driver):
        cuda.used_bytes()
        host = cuda.pinned(_TRIAL_BYTES)
        address = cuda.allocate(_TRIAL_BYTES)
        cuda.to_device(address, host)
        cuda.copy(address + 4, address, 4)
        cuda.to_host(host, address)
        cuda.synchronize()
        cuda.is_idle()
        cuda.free(address)
    with _explaining_failure(cuda.name, "time CUDA events", driver):
        start = cuda.event()
        end = cuda.event()
        cuda.record(start)
        cuda.record(end)
        cuda.elapsed_ms(start, end)


def try_graph(cuda: Cuda, driver: Driver) -> None:
    """Capture a copy in a CUDA graph and launch it. That takes cuda-bindings, whichever binding `cuda` is."""
    host = cuda.pinned(_TRIAL_BYTES)
    address = cuda.allocate(_TRIAL_BYTES)

    def enqueue() -> bool:
        cuda.to_device(address, host)
        return True

    with _explaining_failure("cuda-bindings", "run a CUDA graph", driver, has_alternative=False):
        from trtlab.capture.worker.cuda.with_bindings import capture_graph

        launch = capture_graph(cuda.stream, enqueue)
        if launch is None or not launch():
            raise RunError("the driver refused it")
        cuda.synchronize()
    cuda.free(address)


@contextmanager
def _explaining_failure(
    binding: str, action: str, driver: Driver, has_alternative: bool = True
) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 (each package has errors of its own)
        if _OUT_OF_MEMORY.search(str(error)):
            raise SetupError(
                f"The GPU is out of memory, so {binding} cannot {action} ({error}). Stop other work on it, "
                "which `nvidia-smi` lists, or choose another device."
            ) from None
        if binding == "pycuda":
            mend = f"build PyCUDA again with a toolkit no newer than CUDA {driver.cuda}"
        else:
            mend = f"run {cuda_bindings_command(driver)}"
        (other,) = BINDINGS.keys() - {binding}
        if has_alternative and is_installed(BINDINGS[other]):
            mend += f", or set TRTLAB_CUDA={other}"
        elif binding == "pycuda":
            mend += f", or run {cuda_bindings_command(driver)} and set TRTLAB_CUDA={other}"
        raise SetupError(
            f"{binding} cannot {action} with this driver, which supports CUDA {driver.cuda} ({error}). "
            f"To mend that, {mend}."
        ) from None
