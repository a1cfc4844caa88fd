"""A loaded engine, with its buffers and execution contexts."""

from __future__ import annotations

from collections import Counter
from time import perf_counter
from typing import Any, NamedTuple

from trtlab.capture.shared.bound_shape import FirstRun
from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.loading_options import LoadOptions
from trtlab.capture.shared.protocol import Loaded
from trtlab.capture.worker import sampling
from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.cuda.nvml import Nvml
from trtlab.capture.worker.meter import GpuMeter
from trtlab.capture.worker.tensorrt.callbacks import Log, profiler
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.capture.worker.tensorrt.engine import (
    deserialize,
    engine_memory,
    engine_notices,
    engine_profiles,
    inspect,
)
from trtlab.capture.worker.tensorrt.running import inspection
from trtlab.capture.worker.tensorrt.running.allocator import Allocator
from trtlab.capture.worker.tensorrt.running.buffers import Buffers
from trtlab.capture.worker.tensorrt.running.execution import Execution
from trtlab.capture.worker.tensorrt.running.kernel_cache import KernelCache
from trtlab.capture.worker.tensorrt.running.timing import Timer
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape
from trtlab.core.study.layers import Layer
from trtlab.core.study.measurements import LayerTime
from trtlab.core.study.memory import DriverMemory
from trtlab.formats.inspector import parse_inspector
from trtlab.network.feeds import Feeds


class Device(NamedTuple):
    """The open GPU."""

    cuda: Cuda
    nvml: Nvml
    meter: GpuMeter


class TensorRTSession:
    """Holds two execution contexts: a profiler slows one for good, so the layers are timed on a second."""

    def __init__(
        self,
        api: Api,
        log: Log,
        listener: Listener,
        device: Device,
        plan: memoryview,
        name: str,
        profiles: tuple[Profile, ...],
        kernels: KernelCache | None,
        load_options: LoadOptions,
    ) -> None:
        """`profiles` are those that it was built with, or empty to ask the engine."""
        self.log = log
        self.listener = listener
        self.device = device
        self._api = api
        self._name = name
        self._load_options = load_options
        self.allocator = Allocator(api.allocator_base(), device.meter)
        self._buffers = Buffers(device.cuda, device.meter)
        self.timer = Timer(device.cuda, self._buffers)

        with device.meter.step("runtime"):
            self._runtime = api.trt.Runtime(log.logger)
            self._runtime.gpu_allocator = self.allocator.callbacks
            self._engine = deserialize(api, log, self._runtime, plan, name, load_options)
            self._engine_bytes = self.allocator.finish_loading()
            self._options = api.context_options(self._engine)
            self._warm_kernels = self._fill_runtime_cache(kernels)
            #: The context that whole runs are timed on.
            self.execution = Execution(api, log, device.cuda, self._buffers, self._engine, self._options)
            self._shares_profiles = api.shares_profiles(self._engine)

        memory = engine_memory(api, self._engine, len(plan), self._engine_bytes, load_options)
        self.unsupported_device = api.is_device_unsupported(self._runtime, plan)
        self._unbound_inspection = inspect(api, self._engine)
        #: All profiles' layers. Running at a shape can add to what is known of them.
        self.layers = parse_inspector(self._unbound_inspection)

        self._profiled_execution: Execution | None = None
        self._second_context_bytes: int | None = None
        self._layer_reports: list[tuple[str, float]] = []
        self._profiler = profiler(api.trt, self._layer_reports)
        self._last_bound: tuple[int, Shape] | None = None
        #: The profiles whose runs could not be captured in a CUDA graph.
        self.uncapturable_profiles: set[int] = set()

        if not profiles:
            profiles = engine_profiles(api, self._engine, self.execution.inputs)
        self.loaded = Loaded(
            self.execution.inputs,
            self.execution.outputs,
            profiles,
            self.layers,
            memory,
            load_options.dla_core,
        )
        for text in engine_notices(api, self._engine, self.execution.outputs, load_options):
            listener.notice(text)

    def infer(self, profile: int, shape: Shape, feeds: Feeds) -> Feeds:
        self.bind_and_run(profile, shape, feeds)
        return self.execution.read_outputs()

    def bind_and_run(self, profile: int, shape: Shape, feeds: Feeds) -> FirstRun:
        """Bind a shape and its data to the timed context, and run once by the wall clock."""
        changed = self._what_changes(profile, shape)
        self._last_bound = (profile, shape)
        self._buffers.release()
        with self.device.meter.step("runtime"):
            self.allocator.trim()
            bind_ms = self.execution.bind(profile, shape, feeds)
            start = perf_counter()
            self.execution.run()
            run_ms = (perf_counter() - start) * 1000
        if changed is None:
            return FirstRun(warm_kernels=self._warm_kernels)
        return FirstRun(round(bind_ms + run_ms, 6), changed, self._warm_kernels)

    def free_buffers(self) -> None:
        self._buffers.release()

    def compiled_kernels(self) -> bytes | None:
        if self._options.runtime_cache is None:
            return None
        serialized = self._options.runtime_cache.serialize()
        if serialized is None:
            return None
        return bytes(memoryview(serialized))

    def inspect_bound_layers(self) -> tuple[Layer, ...]:
        """The inspector's layers with the shape bound, or none if that adds nothing, as on TensorRT-RTX."""
        text = inspect(self._api, self._engine, self.execution.context)
        if text == self._unbound_inspection:
            return ()
        return parse_inspector(text)

    def time_layers(self, profile: int, shape: Shape, iterations: int | None) -> tuple[LayerTime, ...]:
        """Run the second context with the profiler, on the data that the buffers already hold."""
        execution = self._second_execution()
        execution.bind(profile, shape, None)

        def run() -> list[tuple[str, float]]:
            self._layer_reports.clear()
            execution.run()
            return list(self._layer_reports)

        for _ in range(sampling.LAYER_WARM_UP_RUNS):
            start = perf_counter()
            run()
        last_run_ms = (perf_counter() - start) * 1000
        runs = [run() for _ in range(sampling.layer_runs(iterations, last_run_ms))]

        profiled_names = [name for name, _ in runs[-1]]
        self.layers = inspection.with_profiled(self.layers, profile, profiled_names)
        name_counts = Counter(layer.name for layer in self.layers if layer.profile == profile)
        return sampling.layer_times(runs, name_counts)

    def serving_execution(self, cuda: Cuda, buffers: Buffers) -> Execution:
        """One more context, on another stream. It shares the kernels that TensorRT-RTX has compiled."""
        engine = self._engine_for_another_context()
        return Execution(self._api, self.log, cuda, buffers, engine, self._options, fits_activations=False)

    def driver_memory(self) -> DriverMemory:
        meter = self.device.meter
        return DriverMemory(
            in_use_bytes=meter.driver_bytes(),
            scope=meter.scope,
            cuda_context_bytes=meter.cuda_context_bytes,
            engine_bytes=self._engine_bytes,
            runtime_bytes=meter.growth["runtime"],
            activation_bytes=self._buffers.activation_bytes,
            profiler_bytes=meter.growth["profiler"],
            second_context_bytes=self._second_context_bytes,
        )

    def _fill_runtime_cache(self, kernels: KernelCache | None) -> bool | None:
        """Whether kernels came from the cache on disk. None for a runtime that compiles none as it runs."""
        if not self._api.compiles_at_run_time:
            return None
        if kernels is None:
            return False
        return kernels.load_into(self._options.runtime_cache)

    def _what_changes(self, profile: int, shape: Shape) -> str | None:
        """What a first run at this shape would follow, or None if the shape is bound already."""
        if self._last_bound is None:
            return "load"
        last_profile, last_shape = self._last_bound
        if profile != last_profile:
            return "profile"
        if shape != last_shape:
            return "shape"
        return None

    def _second_execution(self) -> Execution:
        """The context with the profiler, made at its first use."""
        if self._profiled_execution is not None:
            return self._profiled_execution
        engine = self._engine_for_another_context()
        meter = self.device.meter
        bytes_before = meter.driver_bytes()
        self._profiled_execution = Execution(
            self._api, self.log, self.device.cuda, self._buffers, engine, self._options, self._attach_profiler
        )
        self._second_context_bytes = max(meter.driver_bytes() - bytes_before, 0)
        return self._profiled_execution

    def _engine_for_another_context(self) -> Any:
        """The engine, or a copy of it where two contexts cannot use one profile."""
        if self._shares_profiles:
            return self._engine
        plan = self._engine.serialize()
        return deserialize(self._api, self.log, self._runtime, plan, self._name, self._load_options)

    def _attach_profiler(self, context: Any) -> None:
        context.profiler = self._profiler
