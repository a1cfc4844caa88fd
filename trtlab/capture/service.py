"""What the worker process can be asked to do. It holds one runtime, one device and one engine."""

from __future__ import annotations

import importlib
import platform
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from trtlab.capture.backends import INSTALL, MODULES, Choice, Job, choose, installed_runtimes
from trtlab.capture.cuda.driver import Driver, probe
from trtlab.capture.cuda.interface import BINDINGS, Cuda, choose_binding, is_installed
from trtlab.capture.cuda.nvml import Nvml
from trtlab.capture.events import Listener, Loaded, Measured
from trtlab.capture.tensorrt.callbacks import Log
from trtlab.capture.tensorrt.compat import Api
from trtlab.core.environment import RUNTIME_NAMES, Environment
from trtlab.core.errors import SetupError
from trtlab.core.profiles import Profile
from trtlab.core.settings import BuildSettings, MeasureSettings
from trtlab.core.shapes import Shape, TensorSpec
from trtlab.core.study_data import Build
from trtlab.network.feeds import Feeds, make_feeds

if TYPE_CHECKING:
    from trtlab.capture.cpu.session import CpuSession
    from trtlab.capture.tensorrt.session import TensorRTSession


class Service:
    """Call `start`, then `build` and `load_engine` or else `load_model`, then `measure` or `infer`."""

    _session: CpuSession | TensorRTSession

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def start(self, job: Job) -> tuple[Choice, Environment]:
        driver = Driver() if job.backend == "cpu" else probe()
        choice = choose(job, driver, installed_runtimes())
        if choice.backend == "cpu":
            from trtlab.capture.cpu.session import cpu_environment

            return choice, cpu_environment()
        trt = _import_runtime(choice.backend)
        self._api, self._log = Api(trt), Log(trt)
        trt.init_libnvinfer_plugins(self._log.logger, "")
        self._environment = Environment(
            choice.backend, trt.__version__, platform=f"{platform.system()} {platform.machine()}"
        )
        if driver.gpus:
            gpu = driver.gpus[job.device]
            self._cuda, self._nvml = _open_cuda(job.device), Nvml(gpu.pci_bus_id)
            self._environment = replace(
                self._environment,
                device=gpu.name,
                compute_capability=gpu.compute_capability,
                device_memory_bytes=gpu.memory_bytes,
                max_sm_clock_mhz=self._nvml.max_sm_clock_mhz(),
                driver=self._nvml.driver_version(),
                cuda=driver.cuda,
                cuda_binding=self._cuda.name,
            )
        return choice, self._environment

    def build(
        self,
        model: Path,
        inputs: tuple[TensorSpec, ...],
        profiles: tuple[Profile, ...],
        settings: BuildSettings,
        timing_cache: Path | None,
        target: Path,
    ) -> Build:
        from trtlab.capture.tensorrt.builder import build_engine

        return build_engine(
            self._api, self._log, self._listener, model, inputs, profiles, settings, timing_cache, target
        )

    def load_engine(self, path: Path, profiles: tuple[Profile, ...] = ()) -> tuple[Loaded, Environment]:
        from trtlab.capture.tensorrt.session import TensorRTSession

        self._session = session = TensorRTSession(
            self._api, self._log, self._listener, self._cuda, self._nvml, path, profiles
        )
        return session.loaded, replace(self._environment, unsupported_device=session.unsupported_device)

    def load_model(self, path: Path, profiles: tuple[Profile, ...], scratch: Path) -> Loaded:
        from trtlab.capture.cpu.session import CpuSession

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
        return self._session.measure(profile, shape, make_feeds(inputs, shape, given), settings)

    def infer(self, inputs: tuple[TensorSpec, ...], profile: int, shape: Shape, given: Feeds) -> Feeds:
        return self._session.infer(profile, shape, make_feeds(inputs, shape, given))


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
            from trtlab.capture.cuda.with_pycuda import PyCuda

            return PyCuda(device)
        from trtlab.capture.cuda.with_bindings import CudaBindings

        return CudaBindings(device)
    except Exception as error:  # noqa: BLE001 (each package has errors of its own)
        other = next(name for name in BINDINGS if name != binding)
        install = "" if is_installed(BINDINGS[other]) else f"install {other} and "
        raise SetupError(
            f"{binding} cannot open device {device} ({error}). If the GPU is not full, install a build for "
            f"this driver's CUDA version, or {install}set TRTLAB_CUDA={other}."
        ) from None
