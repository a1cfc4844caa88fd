"""A loaded engine, measured one shape at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import Any

from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.layer_listing import describe_layers
from trtlab.capture.shared.protocol import Loaded, Measured
from trtlab.capture.worker import sampling
from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.cuda.nvml import Nvml
from trtlab.capture.worker.meter import GpuMeter
from trtlab.capture.worker.tensorrt import inspection
from trtlab.capture.worker.tensorrt.allocator import Allocator
from trtlab.capture.worker.tensorrt.buffers import Buffers
from trtlab.capture.worker.tensorrt.callbacks import Log, profiler
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.capture.worker.tensorrt.engine import (
    deserialize,
    engine_memory,
    engine_notices,
    engine_profiles,
    inspect,
)
from trtlab.capture.worker.tensorrt.execution import Execution
from trtlab.capture.worker.tensorrt.kernel_cache import KernelCache
from trtlab.capture.worker.tensorrt.timing import Timer
from trtlab.capture.worker.throughput import Throughput
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Dims, Shape, TensorSpec, format_shape
from trtlab.core.dtypes import sum_bytes
from trtlab.core.layers import Layer
from trtlab.core.measurements import LayerTime, Measurement, Method
from trtlab.core.memory import DriverMemory
from trtlab.core.settings import MeasureSettings
from trtlab.core.suffixes import in_profile
from trtlab.formats.inspector import parse_inspector
from trtlab.network.feeds import Feeds


class TensorRTSession:
    """Holds two contexts: a profiler slows one for good, so the per-layer pass has its own."""

    def __init__(
        self,
        api: Api,
        log: Log,
        listener: Listener,
        cuda: Cuda,
        nvml: Nvml,
        meter: GpuMeter,
        plan: memoryview,
        name: str,
        profiles: tuple[Profile, ...],
        kernels: KernelCache | None,
    ) -> None:
        """`profiles` are those that it was built with, or empty to ask the engine."""
        self._api, self._log, self._listener, self._cuda, self._nvml = api, log, listener, cuda, nvml
        self._meter, self._name = meter, name
        self._allocator = allocator = Allocator(api.allocator_base(), meter)
        self._buffers, self._timer = (buffers := Buffers(cuda, meter)), Timer(cuda, buffers)
        with meter.step("runtime"):
            self._runtime = runtime = api.trt.Runtime(log.logger)
            runtime.gpu_allocator = allocator.callbacks
            self._engine = engine = deserialize(api, log, runtime, plan, name)
            self._engine_bytes = allocator.loaded()
            self._options = api.context_options(engine)
            warm = kernels is not None and kernels.fill(self._options[1])
            self._warm_kernels = warm if api.compiles_at_run_time else None
            self._execution = execution = Execution(api, log, cuda, buffers, engine, self._options)
            self._shares_profiles = api.shares_profiles(engine)
        memory = engine_memory(api, engine, len(plan), self._engine_bytes)
        self.unsupported_device = api.disowns_device(runtime, plan)
        self._unbound_text = inspect(api, engine)
        self._layers = parse_inspector(self._unbound_text)
        self._profiled: Execution | None = None
        self._second_context_bytes: int | None = None
        self._reports: list[tuple[str, float]] = []
        self._profiler = profiler(api.trt, self._reports)
        self._last: tuple[int, Shape] | None = None
        profiles = profiles or engine_profiles(api, engine, execution.inputs)
        self.loaded = Loaded(execution.inputs, execution.outputs, profiles, self._layers, memory)
        for text in engine_notices(api, engine, execution.outputs):
            listener.notice(text)

    def infer(self, profile: int, shape: Shape, feeds: Feeds) -> Feeds:
        self._first_run(profile, shape, feeds)
        return self._execution.read_outputs()

    def measure(self, profile: int, shape: Shape, feeds: Feeds, settings: MeasureSettings) -> Measured:
        execution, before = self._execution, self._layers
        first_run_ms, first_run_after = self._first_run(profile, shape, feeds)
        text = inspect(self._api, self._engine, execution.context)
        bound = () if text == self._unbound_text else parse_inspector(text)
        if self._listener.verbose:
            active = [
                layer for layer in inspection.with_formats(before, profile, bound) if layer.profile == profile
            ]
            title = f"The inspector's view of profile {profile}, bound to {format_shape(shape)}:"
            self._listener.detail(describe_layers(title, active, self._dims(profile, bound)))

        graph = self._capture_graph() if settings.cuda_graph else None
        enqueue = graph or execution.enqueue
        run = (self._timer.with_transfers if settings.transfers else self._timer.plain)(execution, enqueue)
        patience = sampling.patience_for(settings, sampling.GPU)
        warm = sampling.warm_up(run, patience)
        throughput = Throughput(partial(self._timer.burst, execution, enqueue), warm.run_ms)
        requests = self._allocator.requests
        compute, enqueue_ms, *copies = sampling.sample(throughput.among(run), patience, settings.iterations)
        state = self._nvml.state()  # The samples' own, before any last burst can heat the GPU.
        throughput_qps = throughput.finish()
        if self._allocator.requests > requests:
            self._listener.notice(
                "This engine allocates memory at every run, as data-dependent shapes do. trtlab's allocator "
                "serves it from Python, which adds some microseconds to each request."
            )

        times: tuple[LayerTime, ...] = ()
        if settings.layer_timing:
            with self._meter.step("profiler"):
                times = self._time_layers(profile, shape, settings.iterations)
        self._layers = inspection.with_formats(self._layers, profile, bound)
        measurement = Measurement(
            profile=profile,
            shape=shape,
            method=Method("cuda_events", settings.transfers, graph is not None, warm.runs),
            state=state,
            compute_ms=compute,
            enqueue_ms=enqueue_ms,
            h2d_ms=copies[0] if copies else (),
            d2h_ms=copies[1] if copies else (),
            throughput_qps=throughput_qps,
            first_run_ms=first_run_ms,
            first_run_after=first_run_after,
            warm_kernels=self._warm_kernels,
            layer_times=times,
            activation_bytes=execution.activation_bytes,
            input_bytes=self._bytes(execution.inputs),
            output_bytes=self._bytes(execution.outputs),
            driver=self._driver_memory(),
            tensor_dims=self._dims(profile, bound),
        )
        return Measured(measurement, None if self._layers == before else self._layers)

    def _first_run(self, profile: int, shape: Shape, feeds: Feeds) -> tuple[float | None, str | None]:
        """Bind and run once. Gives the time that took and what changed, if anything did."""
        last, self._last = self._last, (profile, shape)
        self._buffers.release()
        with self._meter.step("runtime"):
            self._allocator.trim()
            bind_ms = self._execution.bind(profile, shape, feeds)
            start = perf_counter()
            self._execution.run()
            ms = round(bind_ms + (perf_counter() - start) * 1000, 6)
        if last == self._last:
            return None, None
        return ms, "load" if last is None else "profile" if last[0] != profile else "shape"

    def _driver_memory(self) -> DriverMemory:
        meter = self._meter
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

    def _dims(self, profile: int, bound: Sequence[Layer]) -> dict[str, Dims]:
        marked = {in_profile(name, profile): dims for name, dims in self._execution.dims.items()}
        return inspection.bound_dims(self._layers, profile, bound) | self._execution.dims | marked

    def _bytes(self, specs: Sequence[TensorSpec]) -> int | None:
        sizes = [self._execution.size(spec) for spec in specs]
        return sum_bytes(*sizes)

    def _capture_graph(self) -> Callable[[], bool] | None:
        from trtlab.capture.worker.cuda.with_bindings import capture_graph

        with self._meter.step("runtime"):
            graph = capture_graph(self._cuda.stream, self._execution.enqueue)
        if graph is None:
            self._listener.notice(
                "This engine cannot be captured in a CUDA graph, as with loops, branches and data-dependent "
                "shapes. Where `latency.cuda_graph` is False, it was measured without one."
            )
            self._log.clear()
        return graph

    def _time_layers(self, profile: int, shape: Shape, iterations: int | None) -> tuple[LayerTime, ...]:
        execution = self._profiled_execution()
        execution.bind(profile, shape, None)

        def run() -> list[tuple[str, float]]:
            self._reports.clear()
            execution.run()
            return list(self._reports)

        for _ in range(sampling.LAYER_WARM_UP_RUNS):
            start = perf_counter()
            run()
        runs = [run() for _ in range(sampling.layer_runs(iterations, (perf_counter() - start) * 1000))]
        self._layers = inspection.with_profiled(self._layers, profile, (name for name, _ in runs[-1]))
        namesakes = Counter(layer.name for layer in self._layers if layer.profile == profile)
        return sampling.layer_times(runs, namesakes)

    def _profiled_execution(self) -> Execution:
        if self._profiled is None:
            api, log, engine = self._api, self._log, self._engine
            if not self._shares_profiles:
                engine = deserialize(api, log, self._runtime, engine.serialize(), self._name)
            before = self._meter.driver_bytes()
            self._profiled = Execution(
                api, log, self._cuda, self._buffers, engine, self._options, self._profile
            )
            self._second_context_bytes = max(self._meter.driver_bytes() - before, 0)
        return self._profiled

    def _profile(self, context: Any) -> None:
        context.profiler = self._profiler
