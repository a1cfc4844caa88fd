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
from trtlab.core.settings import BuildSettings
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
        yield from _gpus(driver)
    yield from _bindings()
    installed = installed_runtimes()
    for backend in MODULES:
        if backend in installed:
            yield _try_runtime(backend, has_gpu=bool(driver and driver.gpus))
        else:
            yield Finding(
                "missing", RUNTIME_NAMES[backend], f"not installed. To add it, run {INSTALL[backend]}."
            )
    yield _try_runtime("cpu", has_gpu=False)
    yield _verdict(driver, installed)


def _gpus(driver: Driver) -> Iterator[Finding]:
    for index, gpu in enumerate(driver.gpus):
        facts = f"{gpu.memory_bytes >> 20} MiB, compute capability {gpu.compute_capability}"
        yield Finding("ok", f"GPU {index}", f"{gpu.name}, {facts}; the driver supports CUDA {driver.cuda}")
    if not driver.gpus:
        advice = "If there is one, install NVIDIA's driver, and start a container with `--gpus all`."
        yield Finding("missing", "GPU", f"{driver.absence}. {advice}")


def _bindings() -> Iterator[Finding]:
    found = []
    for name in (name for name, module in BINDINGS.items() if is_installed(module)):
        try:
            found.append(f"{name} {metadata.version(name)}")
        except metadata.PackageNotFoundError:
            found.append(name)
    if found:
        yield Finding("ok", "CUDA binding", ", ".join(found))
    else:
        yield Finding(
            "missing", "CUDA binding", "running an engine needs one. Run `pip install cuda-bindings`."
        )


def _try_runtime(backend: str, has_gpu: bool) -> Finding:
    name, runs = RUNTIME_NAMES[backend], has_gpu or backend == "cpu"
    model, settings = samples.resnet(blocks=(1,), width=8, side=16), BuildSettings(optimization_level=0)
    try:
        with Runner(
            model, {"batch": 1}, settings, backend=backend, cache=False, build_only=not runs
        ) as runner:
            runner.start()
            runner.build()
            if runs:
                runner.load()
                runner.infer({"batch": 1})
    except TrtlabError as error:
        return Finding("broken" if runs else "missing", name, str(error))
    environment = runner.data.environment
    if not runs:
        return Finding("ok", name, f"{environment.version} built an engine. Running one needs a GPU.")
    caveat = ", which is outside its support matrix" if environment.unsupported_device else ""
    return Finding("ok", name, f"{environment.version} ran a model on {environment.device}{caveat}")


def _verdict(driver: Driver | None, installed: list[str]) -> Finding:
    subject = "The auto backend"
    if driver is None:
        return Finding("broken", subject, "stops until the driver is mended. `--backend cpu` still works.")
    try:
        backend = choose(Job(), driver, installed).backend
    except TrtlabError as error:
        return Finding("broken", subject, str(error))
    cpu = "the CPU with ONNX Runtime, whose timings are not TensorRT's"
    return Finding("ok", subject, f"uses {cpu if backend == 'cpu' else RUNTIME_NAMES[backend]}")
