"""A model on ONNX Runtime's CPU provider, measured one shape at a time."""

from __future__ import annotations

import json
import math
import os
import platform
import re
import statistics
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from msgspec.structs import replace

from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.layer_listing import describe_layers
from trtlab.capture.shared.protocol import Loaded, Measured
from trtlab.capture.worker import sampling
from trtlab.capture.worker.cpu.layers import graph_layers, read_trace, weights_bytes, with_observed
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Dims, Shape, format_shape
from trtlab.core.environment import Environment
from trtlab.core.errors import InputError, RunError, ShapeRefusedError, TrtlabError
from trtlab.core.layers import Layer
from trtlab.core.measurements import LayerTime, Measurement, Method
from trtlab.core.settings import MeasureSettings
from trtlab.core.study_data import EngineMemory
from trtlab.network.feeds import Feeds
from trtlab.network.graph import all_nodes, all_tensors, describe_node, name_nodes, with_inferred_types
from trtlab.network.model_file import read_model
from trtlab.network.signature import model_inputs, model_outputs

_UNSUPPORTED = re.compile(
    r"(\w+)\(-?\d+\) is not a registered|No Op registered for (\w+)|find an implementation for (\w+)"
)
_OUT_OF_MEMORY = re.compile("bad_alloc|bad allocation|Failed to allocate")


def cpu_environment() -> Environment:
    info = Path("/proc/cpuinfo")
    name = re.search(r"^model name\s*: (.+)$", info.read_text(), re.M) if info.exists() else None
    return Environment(
        backend="cpu",
        version=ort.__version__,
        device=" ".join(name[1].split()) if name else platform.processor() or platform.machine(),
        platform=f"{platform.system()} {platform.machine()}",
        cpu_threads=_threads(),
    )


class CpuSession:
    """Optimises the graph once and saves it, so that both passes run the same nodes under the same names."""

    def __init__(self, listener: Listener, path: Path, profiles: tuple[Profile, ...], scratch: Path) -> None:
        self._listener, self._scratch, self._path = listener, scratch, scratch / "optimised.onnx"
        original = read_model(path)
        self._optimise(path, original)
        original = with_inferred_types(original)
        optimised = read_model(self._path)
        name_nodes(optimised.graph)
        self._path.write_bytes(optimised.SerializeToString())
        self._layers = graph_layers(original.graph, optimised.graph)
        self._session = self._open(self._path, self._options())
        self._last: Shape | None = None
        self._profile_count = len(profiles)
        self.loaded = Loaded(
            model_inputs(original),
            model_outputs(original),
            profiles,
            self._all_layers(),
            EngineMemory(
                weights_bytes=weights_bytes(all_tensors(optimised.graph)),
                weights_origin="computed from the weights of ONNX Runtime's optimised graph",
            ),
        )

    def infer(self, profile: int, shape: Shape, feeds: Feeds) -> Feeds:
        self._last = shape
        try:
            results = self._session.run(None, feeds)
        except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
            if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
                raise MemoryError from None
            raise ShapeRefusedError(
                f"The model cannot run at {format_shape(shape)}: {_reason(error)}"
            ) from None
        return {spec.name: result for spec, result in zip(self.loaded.outputs, results, strict=True)}

    def measure(self, profile: int, shape: Shape, feeds: Feeds, settings: MeasureSettings) -> Measured:
        before, last, start = self._layers, self._last, perf_counter()
        results = self.infer(profile, shape, feeds)
        first_run_ms = round((perf_counter() - start) * 1000, 6)
        arrays = {name: result for name, result in results.items() if isinstance(result, np.ndarray)}
        dims: dict[str, Dims] = {name: array.shape for name, array in (feeds | arrays).items()}

        def run() -> tuple[float, ...]:
            start = perf_counter()
            self._session.run(None, feeds)
            return ((perf_counter() - start) * 1000,)

        patience = sampling.patience_for(settings, sampling.CPU)
        warmup_runs = sampling.warm_up(run, patience).runs
        (samples,) = sampling.sample(run, patience, settings.iterations)
        # The profiler's trace is also what tells the tensors' dims, so it runs even if no times are wanted.
        count = (
            sampling.layer_runs(settings.iterations, statistics.median(samples))
            if settings.layer_timing
            else 0
        )
        times = self._time_layers(feeds, count, dims)
        if any(dims[name] != array.shape for name, array in arrays.items()):
            self._listener.notice(
                "The outputs' sizes change from run to run on the same data, as when a model draws random "
                "numbers. Times are over all runs, and sizes are those of one."
            )
        if self._listener.verbose:
            active = [layer for layer in self._all_layers() if layer.profile == profile]
            title = f"ONNX Runtime's view of profile {profile} on the CPU, bound to {format_shape(shape)}:"
            self._listener.detail(describe_layers(title, active, dims))
        return Measured(
            Measurement(
                profile=profile,
                shape=shape,
                method=Method("wall_clock", warmup_runs=warmup_runs),
                compute_ms=samples,
                throughput_qps=round(1000 / statistics.fmean(samples), 3),
                first_run_ms=None if last == shape else first_run_ms,
                first_run_after=None if last == shape else "load" if last is None else "shape",
                layer_times=times,
                input_bytes=sum(array.nbytes for array in feeds.values()),
                output_bytes=sum(math.prod(dims[name]) * array.itemsize for name, array in arrays.items())
                if len(arrays) == len(results)
                else None,
                tensor_dims=dims,
            ),
            None if self._layers == before else self._all_layers(),
        )

    def _all_layers(self) -> tuple[Layer, ...]:
        """Every profile runs the same graph."""
        indices = range(self._profile_count)
        return tuple(replace(layer, profile=index) for index in indices for layer in self._layers)

    def _time_layers(self, feeds: Feeds, count: int, dims: dict[str, Dims]) -> tuple[LayerTime, ...]:
        """Also adds to `dims`. A session's profiler cannot start again, so each shape takes a new session."""
        options = self._options()
        options.enable_profiling, options.profile_file_prefix = True, str(self._scratch / "trace")
        session = self._open(self._path, options)
        for _ in range(sampling.LAYER_WARM_UP_RUNS + count):
            session.run(None, feeds)
        trace = Path(session.end_profiling())
        try:
            events = json.loads(trace.read_text(encoding="utf-8", errors="replace"), strict=False)
        except ValueError:
            self._listener.notice("ONNX Runtime's trace is not valid JSON, so there are no per-layer times.")
            return ()
        finally:
            trace.unlink()
        runs, written = read_trace(events, self._layers)
        timed = runs[sampling.LAYER_WARM_UP_RUNS :]
        if len(timed) < count:
            self._listener.notice(
                "ONNX Runtime's trace holds a million events, and this model filled it, as long loops do. "
                "At such shapes the per-layer times are from fewer runs, or are missing."
            )
        # ONNX Runtime does not run the nodes in the order in which it saves them.
        turn = {name: index for index, (name, _) in enumerate(runs[-1] if runs else ())}
        ordered = sorted(self._layers, key=lambda layer: turn.get(layer.name, len(turn)))
        self._layers = with_observed(ordered, written)
        dims.update({name: tensor.dims for name, tensor in written.items() if tensor.dims is not None})
        return sampling.layer_times(timed, {})

    def _optimise(self, path: Path, original: onnx.ModelProto) -> None:
        options = self._options()
        # The one level above this changes layouts and renames tensors, which hides where nodes came from.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(self._path)
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", "optimised.data"
        )
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_min_size_in_bytes", "1024"
        )
        options.add_session_config_entry("session.disable_prepacking", "1")
        try:
            self._open(path, options)
        except Exception as error:  # noqa: BLE001
            raise _load_error(error, original) from None

    @staticmethod
    def _options() -> Any:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = _threads()
        options.log_severity_level = 3
        # Otherwise one session's idle threads keep spinning while the other session is timed.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return options

    @staticmethod
    def _open(path: Path, options: Any) -> Any:
        return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def _threads() -> int:
    """The cores that this process may use. ONNX Runtime's own count ignores a container's CPU set."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _reason(error: Exception) -> str:
    """ONNX Runtime's message without its codes and the places in its own source."""
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : (Load model from .*? failed:)?", "", str(error))
    return " ".join(re.sub(r"\S+\.(?:cc|h):\d+ .*?\)(?: const)?(?: \[with .*?\])? ", "", text).split())


def _load_error(error: Exception, model: onnx.ModelProto) -> TrtlabError:
    if _OUT_OF_MEMORY.search(str(error)):
        return RunError("The machine ran out of memory while loading the model.")
    found = _UNSUPPORTED.search(str(error))
    operator = found and next(filter(None, found.groups()))
    nodes = [describe_node(node) for node in all_nodes(model.graph) if node.op_type == operator]
    if not nodes:
        return InputError(f"ONNX Runtime cannot load the model: {_reason(error)}")
    more = f", and {len(nodes) - 1} more like it" if len(nodes) > 1 else ""
    return InputError(
        f"Unsupported operator: ONNX Runtime's CPU provider cannot run {nodes[0]}{more}. Export the model "
        f"without it, or use a GPU if it is a TensorRT plugin. ONNX Runtime said: {_reason(error)}"
    )
