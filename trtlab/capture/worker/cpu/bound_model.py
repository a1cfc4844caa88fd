"""A model on the CPU with one shape's data, as the passes measure it."""

from __future__ import annotations

import math
import statistics
from time import perf_counter

import numpy as np

from trtlab.capture.shared.bound_shape import FirstRun, MemoryUse, ProfiledLayers, TimedRuns
from trtlab.capture.shared.layer_listing import describe_layers
from trtlab.capture.worker import sampling
from trtlab.capture.worker.cpu.session import CpuSession
from trtlab.core.dims.shapes import Dims, Shape, format_shape
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import Method, Placement
from trtlab.network.feeds import Feeds


class BoundModel:
    """The `BoundShape` of ONNX Runtime's CPU provider. Making it runs the model once."""

    def __init__(self, session: CpuSession, profile: int, shape: Shape, feeds: Feeds) -> None:
        self._session = session
        self._profile = profile
        self._shape = shape
        self._feeds = feeds

        last_shape = session.last_shape
        start = perf_counter()
        outputs = session.infer(profile, shape, feeds)
        #: How long a run takes: the first one's time, and the median once there are samples.
        self._run_ms = round((perf_counter() - start) * 1000, 6)
        self.first_run = _first_run(self._run_ms, shape, last_shape)

        # An output can also be a sequence or a map, which has no dims.
        self._arrays = {name: value for name, value in outputs.items() if isinstance(value, np.ndarray)}
        self._all_outputs_are_arrays = len(self._arrays) == len(outputs)
        self._dims: dict[str, Dims] = {name: array.shape for name, array in (feeds | self._arrays).items()}

    def run(self) -> None:
        self._session.timed_run(self._feeds)

    def time_runs(self, settings: MeasureSettings) -> TimedRuns:
        def run() -> tuple[float, ...]:
            return (self._session.timed_run(self._feeds),)

        patience = sampling.stopping_rule_for(settings, sampling.CPU)
        warm = sampling.warm_up(run, patience)
        (samples,) = sampling.sample(run, patience, settings.iterations)
        self._run_ms = statistics.median(samples)
        throughput_qps = round(1000 / statistics.fmean(samples), 3)
        return TimedRuns(Method("wall_clock", warmup_runs=warm.runs), throughput_qps, samples)

    def time_as_graph(self, settings: MeasureSettings) -> float | None:
        return None

    def time_in_two_blocks(self, settings: MeasureSettings) -> Placement | None:
        return None

    def profile_layers(self, settings: MeasureSettings) -> ProfiledLayers:
        # The profiler's trace is also what gives the tensors' dims, so it runs even if no times are wanted.
        timed_runs = 0
        if settings.layer_timing:
            timed_runs = sampling.layer_runs(settings.iterations, self._run_ms)
        profiled = self._session.profile_layers(self._feeds, timed_runs)
        self._dims.update(profiled.tensor_dims)

        listener = self._session.listener
        if any(self._dims[name] != array.shape for name, array in self._arrays.items()):
            listener.notice(
                "The outputs' sizes change from run to run on the same data, as when a model draws random "
                "numbers. Times are over all runs, and sizes are those of one."
            )
        if listener.verbose:
            listener.detail(self._describe_layers())
        return ProfiledLayers(profiled.times, self._dims)

    def memory_use(self) -> MemoryUse:
        input_bytes = sum(array.nbytes for array in self._feeds.values())
        if not self._all_outputs_are_arrays:
            return MemoryUse(input_bytes, output_bytes=None)
        sizes = [math.prod(self._dims[name]) * array.itemsize for name, array in self._arrays.items()]
        return MemoryUse(input_bytes, output_bytes=sum(sizes))

    def _describe_layers(self) -> str:
        active = [layer for layer in self._session.layers if layer.profile == self._profile]
        shape = format_shape(self._shape)
        title = f"ONNX Runtime's view of profile {self._profile} on the CPU, bound to {shape}:"
        return describe_layers(title, active, self._dims)


def _first_run(ms: float, shape: Shape, last_shape: Shape | None) -> FirstRun:
    if last_shape is None:
        return FirstRun(ms, "load")
    if last_shape != shape:
        return FirstRun(ms, "shape")
    return FirstRun()
