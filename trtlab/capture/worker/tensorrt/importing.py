"""Importing a TensorRT runtime, and explaining why it cannot start CUDA."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trtlab.capture.shared.backends import MODULES
from trtlab.capture.shared.driver import Driver
from trtlab.capture.shared.install_advice import how_to_replace, too_new_cuda
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.core.environment import RUNTIME_NAMES
from trtlab.core.errors import SetupError, TrtlabError

#: All that pybind11 says when TensorRT refuses to make a Builder or a Runtime.
_NOT_CREATED = "factory function returned nullptr"
#: cudaErrorInsufficientDriver, as TensorRT and TensorRT-RTX log it.
_DRIVER_TOO_OLD = re.compile(r"initialization failure with error:? 35\b|driver version is insufficient")
_OTHER_CUDA_ERROR = re.compile(r"initialization failure with error:? \d")


def import_runtime(backend: str, driver: Driver) -> Any:
    try:
        return importlib.import_module(MODULES[backend])
    except (ImportError, OSError, RuntimeError) as error:
        raise SetupError(
            f"{RUNTIME_NAMES[backend]} is installed but does not load ({error}). Put its libraries on the "
            f"library path, or {how_to_replace(backend, driver)}."
        ) from None


def load_lean_runtime() -> None:
    """Let the builder find the library that a version-compatible plan embeds, if pip installed it.

    The builder asks for it by name, and pip's folders are not on the library path.
    """
    for library in lean_libraries():
        with suppress(OSError):  # The build then says what it lacks.
            ctypes.CDLL(str(library))


def lean_libraries() -> list[Path]:
    """The lean runtime's files that pip installed."""
    libraries: list[Path] = []
    for package in ("tensorrt_lean_libs", "tensorrt_lean"):
        spec = importlib.util.find_spec(package)
        if spec is not None and spec.origin is not None:
            libraries += Path(spec.origin).parent.glob("*nvinfer_lean*")
    return libraries


def check_cuda_version(backend: str, trt: Any, driver: Driver) -> None:
    """Refuse a build for a later CUDA than the driver's. TensorRT-RTX would fail only after its build."""
    needed = too_new_cuda(backend, trt.__file__, driver)
    if needed is not None:
        raise _mismatch(backend, f"CUDA {needed}", driver)


@contextmanager
def explaining_cuda_failure(backend: str, log: Log, driver: Driver) -> Iterator[None]:
    """Where TensorRT fails because it cannot start CUDA, raise an error that says so."""
    try:
        yield
    except (TypeError, TrtlabError) as error:
        logged = log.messages("EW")
        if driver.gpus and any(_DRIVER_TOO_OLD.search(message) for message in logged):
            raise _mismatch(backend, "a later CUDA", driver) from None
        if _NOT_CREATED not in str(error):
            raise
        mend = "Check that `nvidia-smi` works, and that the GPU is not full."
        if not any(_OTHER_CUDA_ERROR.search(message) for message in logged):
            mend += f" If it is built for another CUDA than the driver's, {how_to_replace(backend, driver)}."
        reason = logged[-1].rstrip(".") if logged else "it gave no reason"
        raise SetupError(f"{RUNTIME_NAMES[backend]} cannot start: {reason}. {mend}") from None


def _mismatch(backend: str, needed: str, driver: Driver) -> SetupError:
    return SetupError(
        f"This {RUNTIME_NAMES[backend]} is built for {needed}, and the driver supports only CUDA "
        f"{driver.cuda}. To mend that, {how_to_replace(backend, driver)}."
    )
