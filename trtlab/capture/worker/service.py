"""What the worker process can be asked to do. It holds one runtime, one device and one engine."""

from __future__ import annotations

import importlib
import platform
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from trtlab.capture.shared.backends import (
    BINDINGS,
    INSTALL,
    MODULES,
    Choice,
    Job,
    choose,
    installed_runtimes,
    is_installed,
)
from trtlab.capture.shared.cache import UNWRITABLE_CACHE
from trtlab.capture.shared.driver import Driver, probe
from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.protocol import BuildRequest, Loaded, Measured
from trtlab.capture.worker.cpu.reference import reference_outputs
from trtlab.capture.worker.cuda.interface import Cuda, choose_binding
from trtlab.capture.worker.cuda.nvml import Nvml
from trtlab.capture.worker.meter import GpuMeter, Timeline
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.capture.worker.tensorrt.plugins import load_plugin
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Dims, Shape, TensorSpec
from trtlab.core.environment import RUNTIME_NAMES, Environment
from trtlab.core.errors import SetupError
from trtlab.core.layers import Layer
from trtlab.core.settings import MeasureSettings
from trtlab.core.study_data import Build
from trtlab.network.feeds import Feeds, make_feeds

if TYPE_CHECKING:
    from trtlab.capture.worker.cpu.session import CpuSession
    from trtlab.capture.worker.tensorrt.kernel_cache import KernelCache
    from trtlab.capture.worker.tensorrt.session import TensorRTSession


class Service:
    """After `start`: `build`; or `load_engine` or `load_model` and then `measure`; or `load_tracer`."""

    _session: CpuSession | TensorRTSession

    def __init__(self, listener: Listener) -> None:
        self._listener, self._timeline = listener, Timeline(listener)
        self._references: dict[Path, Any] = {}
        self._kernels: KernelCache | None = None

    def start(self, job: Job) -> tuple[Choice, Environment]:
        driver = Driver() if job.backend == "cpu" else probe()
        choice = choose(job, driver, installed_runtimes())
        if choice.backend == "cpu":
            from trtlab.capture.worker.cpu.session import cpu_environment

            return choice, cpu_environment()
        trt = _import_runtime(choice.backend)
        self._api, self._log = Api(trt), Log(trt)
        trt.init_libnvinfer_plugins(self._log.logger, "")
        self._environment = Environment(
            choice.backend, trt.__version__, platform=f"{platform.system()} {platform.machine()}"
        )
        if driver.gpus:
            gpu = driver.gpus[job.device]
            self._environment = replace(
                self._environment,
                device=gpu.name,
                compute_capability=gpu.compute_capability,
                device_memory_bytes=gpu.memory_bytes,
                cuda=driver.cuda,
            )
            if not (job.build_only and self._api.compiles_at_run_time):
                self._open_device(job.device, gpu.pci_bus_id)
        self._plugins = [load_plugin(trt, path) for path in job.plugins]
        return choice, self._environment

    def _open_device(self, device: int, pci_bus_id: str | None) -> None:
        self._nvml = Nvml(pci_bus_id)  # It must see the GPU's processes before this one is among them.
        self._cuda = _open_cuda(device)
        self._meter = GpuMeter(self._cuda, self._nvml, self._listener)
        self._timeline = Timeline(self._listener, self._meter)
        self._environment = replace(
            self._environment,
            max_sm_clock_mhz=self._nvml.max_sm_clock_mhz(),
            driver=self._nvml.driver_version(),
            cuda_binding=self._cuda.name,
        )

    def build(self, request: BuildRequest) -> Build:
        from trtlab.capture.worker.tensorrt.builder import build_engine

        with self._timeline.following("build"):
            return build_engine(self._api, self._log, self._listener, request)

    def load_engine(
        self, path: Path, profiles: tuple[Profile, ...] = (), cached_as: str | None = None
    ) -> tuple[Loaded, Environment]:
        """With `cached_as`, the name to list them under, compiled kernels come from the cache on disk."""
        from trtlab.capture.worker.tensorrt.engine import read_plan
        from trtlab.capture.worker.tensorrt.kernel_cache import KernelCache
        from trtlab.capture.worker.tensorrt.session import TensorRTSession

        with self._timeline.following("load"):
            plan = read_plan(path)
            if cached_as is not None and self._api.compiles_at_run_time:
                self._kernels = KernelCache(plan, cached_as, self._environment)
            tools = (self._api, self._log, self._listener, self._cuda, self._nvml, self._meter)
            self._session = session = TensorRTSession(*tools, plan, path.name, profiles, self._kernels)
            del plan
        return session.loaded, replace(self._environment, unsupported_device=session.unsupported_device)

    def keep_kernels(self) -> None:
        if self._kernels is not None and not self._kernels.keep():
            self._listener.notice(UNWRITABLE_CACHE)

    def load_model(self, path: Path, profiles: tuple[Profile, ...], scratch: Path) -> Loaded:
        from trtlab.capture.worker.cpu.session import CpuSession

        with self._timeline.following("load"):
            self._session = CpuSession(self._listener, path, profiles, scratch)
        return self._session.loaded

    def measure(
        self,
        inputs: tuple[TensorSpec, ...],
        profile: int,
        shape: Shape,
        given: Feeds,
        settings: MeasureSettings,
    ) -> Measured:
        measured = self._session.measure(profile, shape, make_feeds(inputs, shape, given), settings)
        self._timeline.mark("run")
        return measured

    def infer(self, inputs: tuple[TensorSpec, ...], profile: int, shape: Shape, given: Feeds) -> Feeds:
        return self._session.infer(profile, shape, make_feeds(inputs, shape, given))

    def reference(self, path: Path, inputs: tuple[TensorSpec, ...], shape: Shape, given: Feeds) -> Feeds:
        return reference_outputs(path, make_feeds(inputs, shape, given), self._references)

    def newest_opset(self) -> int | None:
        return self._api.newest_opset

    def can_trace(self) -> bool:
        return self._api.has_debug_tensors

    def load_tracer(self, path: Path) -> tuple[Layer, ...]:
        from trtlab.capture.worker.tensorrt.tracer import Tracer

        self._tracer = Tracer(self._api, self._log, self._cuda, self._meter, path)
        return self._tracer.layers

    def trace(
        self, inputs: tuple[TensorSpec, ...], profile: int, shape: Shape, given: Feeds
    ) -> dict[str, Dims]:
        return self._tracer.trace(profile, shape, make_feeds(inputs, shape, given))


def _import_runtime(backend: str) -> Any:
    try:
        return importlib.import_module(MODULES[backend])
    except (ImportError, OSError, RuntimeError) as error:
        raise SetupError(
            f"{RUNTIME_NAMES[backend]} is installed but does not load ({error}). Put its libraries on the "
            f"library path, or install it again with {INSTALL[backend]}."
        ) from None


def _open_cuda(device: int) -> Cuda:
    binding = choose_binding()
    try:
        if binding == "pycuda":
            from trtlab.capture.worker.cuda.with_pycuda import PyCuda

            return PyCuda(device)
        from trtlab.capture.worker.cuda.with_bindings import CudaBindings

        return CudaBindings(device)
    except Exception as error:  # noqa: BLE001 (each package has errors of its own)
        other = next(name for name in BINDINGS if name != binding)
        install = "" if is_installed(BINDINGS[other]) else f"install {other} and "
        raise SetupError(
            f"{binding} cannot open device {device} ({error}). If the GPU is not full, install a build for "
            f"this driver's CUDA version, or {install}set TRTLAB_CUDA={other}."
        ) from None
