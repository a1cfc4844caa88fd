"""Which runtime does the job. It never falls back to the CPU quietly."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

from trtlab.capture.shared.driver import Driver
from trtlab.capture.shared.install_advice import how_to_install
from trtlab.core.environment import RUNTIME_NAMES
from trtlab.core.errors import InputError, SetupError

#: The module that each backend imports, in the order in which `auto` prefers them.
MODULES = {"tensorrt": "tensorrt", "rtx": "tensorrt_rtx"}
#: The module of each CUDA binding, in order of preference.
BINDINGS = {"pycuda": "pycuda", "cuda-bindings": "cuda.bindings"}


class Job(Struct, frozen=True):
    """What the runtime is wanted for."""

    backend: str = "auto"
    device: int = 0
    build_only: bool = False
    #: For a serialized engine, the backend that built it.
    engine_backend: str | None = None
    plugins: tuple[Path, ...] = ()
    #: Start CUPTI, to trace kernels. Such a worker launches slowly, and must time nothing.
    with_cupti: bool = False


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
    backend = _requested_backend(job)
    if backend == "cpu":
        if job.build_only:
            raise InputError(
                "The cpu backend builds no engine. Choose rtx, which builds with no GPU, or tensorrt."
            )
        return Choice("cpu")
    if backend == "auto":
        if driver.gpus:
            backend = _first_installed(driver, installed)
        elif job.build_only:
            backend = "rtx"
        else:
            return Choice("cpu", driver.absence, surprising=bool(installed))
    _check_usable(backend, job, driver, installed)
    return Choice(backend)


def _requested_backend(job: Job) -> str:
    """A serialized engine runs only on the runtime that built it."""
    if job.engine_backend is None:
        return job.backend
    if job.backend not in ("auto", job.engine_backend):
        raise InputError(
            f"This engine was built by {RUNTIME_NAMES[job.engine_backend]}, and the {job.backend} backend "
            f"cannot run it. Choose the {job.engine_backend} backend, or give the ONNX model."
        )
    return job.engine_backend


def _first_installed(driver: Driver, installed: Sequence[str]) -> str:
    if not installed:
        raise SetupError(
            f"There is a GPU ({driver.gpus[0].name}), but TensorRT is not installed. To add it, "
            f"{how_to_install('tensorrt', driver)}. Or choose the cpu backend to measure on the CPU."
        )
    return installed[0]


def _check_usable(backend: str, job: Job, driver: Driver, installed: Sequence[str]) -> None:
    name = RUNTIME_NAMES[backend]
    builds_without_gpu = backend == "rtx" and job.build_only
    if not driver.gpus and not builds_without_gpu:
        if job.build_only:
            instead = "Choose rtx to build with none"
        else:
            instead = "An ONNX model can run on the cpu backend"
        raise SetupError(
            f"{name} needs a GPU for this, and {driver.absence}. {instead}; see `trtlab doctor`."
        )
    if backend not in installed:
        problem = f"{name} is not installed"
        if not driver.gpus:
            problem += ", and only it can build with no GPU"
        raise SetupError(f"{problem}. To add it, {how_to_install(backend, driver)}.")
    if driver.gpus and job.device >= len(driver.gpus):
        listed = ", ".join(f"{index} ({gpu.name})" for index, gpu in enumerate(driver.gpus))
        raise InputError(f"There is no device {job.device}. The devices are: {listed}.")
