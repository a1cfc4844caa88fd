"""What this machine has, found by really running a small model on each runtime."""

from __future__ import annotations

import platform
from collections.abc import Iterator
from importlib import metadata

from msgspec import Struct

from trtlab.capture.runner import Runner
from trtlab.capture.shared.backends import (
    BINDINGS,
    INSTALL,
    MODULES,
    Job,
    choose,
    installed_runtimes,
    is_installed,
)
from trtlab.capture.shared.driver import Driver, probe
from trtlab.core.environment import RUNTIME_NAMES
from trtlab.core.errors import TrtlabError
from trtlab.core.options.settings import BuildSettings
from trtlab.core.version import __version__
from trtlab.network import samples


class Finding(Struct, frozen=True):
    #: "ok", "missing" or "broken".
    status: str
    subject: str
    text: str


def check_machine() -> Iterator[Finding]:
    system = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    yield Finding("ok", "trtlab", f"{__version__} on {system}")
    try:
        driver: Driver | None = probe()
    except TrtlabError as error:
        driver = None
        yield Finding("broken", "GPU", str(error))
    if driver is not None:
        yield from _check_gpus(driver)
    yield _check_bindings()
    installed = installed_runtimes()
    has_gpu = driver is not None and bool(driver.gpus)
    for backend in MODULES:
        if backend in installed:
            yield _try_runtime(backend, has_gpu)
        else:
            yield Finding(
                "missing", RUNTIME_NAMES[backend], f"not installed. To add it, run {INSTALL[backend]}."
            )
    yield _try_runtime("cpu", has_gpu=False)
    yield _check_auto_backend(driver, installed)


def _check_gpus(driver: Driver) -> Iterator[Finding]:
    for index, gpu in enumerate(driver.gpus):
        facts = f"{gpu.memory_bytes >> 20} MiB, compute capability {gpu.compute_capability}"
        yield Finding("ok", f"GPU {index}", f"{gpu.name}, {facts}; the driver supports CUDA {driver.cuda}")
    if not driver.gpus:
        advice = "If there is one, install NVIDIA's driver, and start a container with `--gpus all`."
        yield Finding("missing", "GPU", f"{driver.absence}. {advice}")


def _check_bindings() -> Finding:
    installed = [_with_version(name) for name, module in BINDINGS.items() if is_installed(module)]
    if not installed:
        return Finding(
            "missing", "CUDA binding", "running an engine needs one. Run `pip install cuda-bindings`."
        )
    return Finding("ok", "CUDA binding", ", ".join(installed))


def _with_version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return package


def _try_runtime(backend: str, has_gpu: bool) -> Finding:
    """Build a small model, and run it too unless that takes a GPU that is not there."""
    name = RUNTIME_NAMES[backend]
    can_run = has_gpu or backend == "cpu"
    model = samples.resnet(blocks=(1,), width=8, side=16)
    settings = BuildSettings(optimization_level=0)
    try:
        with Runner(
            model, {"batch": 1}, settings, backend=backend, cache=False, build_only=not can_run
        ) as runner:
            runner.start()
            runner.build()
            if can_run:
                runner.load()
                runner.infer({"batch": 1})
    except TrtlabError as error:
        if can_run:
            return Finding("broken", name, str(error))
        return Finding("missing", name, str(error))

    environment = runner.data.environment
    if not can_run:
        return Finding("ok", name, f"{environment.version} built an engine. Running one needs a GPU.")
    text = f"{environment.version} ran a model on {environment.device}"
    if environment.unsupported_device:
        text += ", which is outside its support matrix"
    return Finding("ok", name, text)


def _check_auto_backend(driver: Driver | None, installed: list[str]) -> Finding:
    subject = "The auto backend"
    if driver is None:
        return Finding("broken", subject, "stops until the driver is mended. `--backend cpu` still works.")
    try:
        backend = choose(Job(), driver, installed).backend
    except TrtlabError as error:
        return Finding("broken", subject, str(error))
    if backend == "cpu":
        return Finding("ok", subject, "uses the CPU with ONNX Runtime, whose timings are not TensorRT's")
    return Finding("ok", subject, f"uses {RUNTIME_NAMES[backend]}")
