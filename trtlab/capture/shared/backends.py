"""Which runtime does the job. It never falls back to the CPU quietly."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

from trtlab.capture.shared.driver import Driver
from trtlab.core.environment import RUNTIME_NAMES
from trtlab.core.errors import InputError, SetupError

MODULES = {"tensorrt": "tensorrt", "rtx": "tensorrt_rtx"}
BINDINGS = {"pycuda": "pycuda", "cuda-bindings": "cuda.bindings"}
INSTALL = {
    "tensorrt": "`pip install tensorrt cuda-bindings`",
    "rtx": "`pip install tensorrt-rtx cuda-bindings`",
}


class Job(Struct, frozen=True):
    """What the runtime is wanted for."""

    backend: str = "auto"
    device: int = 0
    build_only: bool = False
    #: For a serialized engine, the backend that built it.
    engine_backend: str | None = None
    plugins: tuple[Path, ...] = ()


class Choice(Struct, frozen=True):
    backend: str
    #: Why it is the CPU, if `auto` chose that.
    reason: str | None = None
    #: TensorRT is installed, so the user probably expected a GPU.
    surprising: bool = False


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:
        return False


def installed_runtimes() -> list[str]:
    return [backend for backend, module in MODULES.items() if is_installed(module)]


def choose(job: Job, driver: Driver, installed: Sequence[str]) -> Choice:
    """Pick a backend, or say what is missing."""
    backend = job.backend
    if job.engine_backend is not None:
        if backend not in ("auto", job.engine_backend):
            raise InputError(
                f"This engine was built by {RUNTIME_NAMES[job.engine_backend]}, and the {backend} backend "
                f"cannot run it. Choose the {job.engine_backend} backend, or give the ONNX model."
            )
        backend = job.engine_backend
    if backend == "cpu":
        if job.build_only:
            raise InputError(
                "The cpu backend builds no engine. Choose rtx, which builds with no GPU, or tensorrt."
            )
        return Choice("cpu")
    if backend == "auto" and not driver.gpus:
        if not job.build_only:
            return Choice("cpu", driver.absence, surprising=bool(installed))
        backend = "rtx"
    if backend == "auto":
        if not installed:
            raise SetupError(
                f"There is a GPU ({driver.gpus[0].name}), but TensorRT is not installed. Run "
                f"{INSTALL['tensorrt']}, or choose the cpu backend to measure on the CPU."
            )
        backend = installed[0]
    name, needs_gpu = RUNTIME_NAMES[backend], not (backend == "rtx" and job.build_only)
    if needs_gpu and not driver.gpus:
        instead = (
            "Choose rtx to build with none" if job.build_only else "An ONNX model can run on the cpu backend"
        )
        raise SetupError(
            f"{name} needs a GPU for this, and {driver.absence}. {instead}; see `trtlab doctor`."
        )
    if backend not in installed:
        alone = "" if driver.gpus else ", and only it can build with no GPU"
        raise SetupError(f"{name} is not installed{alone}. Run {INSTALL[backend]}.")
    if driver.gpus and job.device >= len(driver.gpus):
        listed = ", ".join(f"{index} ({gpu.name})" for index, gpu in enumerate(driver.gpus))
        raise InputError(f"There is no device {job.device}. The devices are: {listed}.")
    return Choice(backend)
