"""A model that is loaded on ONNX Runtime's CPU provider."""

from __future__ import annotations

import json
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import onnx
import onnxruntime as ort
from msgspec.structs import replace

from trtlab.capture.shared.bound_shape import ProfiledLayers
from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.protocol import Loaded
from trtlab.capture.worker import sampling
from trtlab.capture.worker.cpu.errors import load_error
from trtlab.capture.worker.cpu.layers import graph_layers, read_trace, weights_bytes, with_observed
from trtlab.capture.worker.cpu.running import bind_feeds, check_outputs_are_readable, run_at
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape
from trtlab.core.environment import Environment
from trtlab.core.errors import quoted
from trtlab.core.study.layers import Layer
from trtlab.core.study.study_data import EngineMemory
from trtlab.network.feeds import Feeds
from trtlab.network.graph import (
    all_tensors,
    name_nodes,
    name_nodes_as_parsed,
    repeated_node_names,
    with_inferred_types,
)
from trtlab.network.model_file import read_model
from trtlab.network.ort_inputs import with_unique_node_names
from trtlab.network.signature import model_inputs, model_outputs


def cpu_environment() -> Environment:
    return Environment(
        backend="cpu",
        version=ort.__version__,
        device=_cpu_name(),
        platform=f"{platform.system()} {platform.machine()}",
        cpu_threads=_usable_cores(),
    )


class CpuSession:
    """Optimises the graph once and saves it, so that timed and profiled runs have the same nodes."""

    def __init__(self, listener: Listener, path: Path, profiles: tuple[Profile, ...], scratch: Path) -> None:
        self.listener = listener
        self.last_shape: Shape | None = None
        self._scratch = scratch
        self._optimised_path = scratch / "optimised.onnx"
        self._profile_count = len(profiles)

        original = read_model(path)
        with with_unique_node_names(path, original) as loadable:
            _save_optimised(loadable, original, self._optimised_path)
        if loadable != path:
            listener.notice(
                f"Several nodes share a name ({quoted(repeated_node_names(original), 3)}), so the later "
                "ones' layers have a number added to it."
            )
        original = with_inferred_types(original)
        name_nodes_as_parsed(original.graph)
        optimised = read_model(self._optimised_path)
        name_nodes(optimised.graph)
        self._optimised_path.write_bytes(optimised.SerializeToString())
        self._set_layers(graph_layers(original.graph, optimised.graph))
        self._session = _open_session(self._optimised_path, _session_options())
        check_outputs_are_readable(self._session)

        memory = EngineMemory(
            weights_bytes=weights_bytes(all_tensors(optimised.graph)),
            weights_origin="computed from the weights of ONNX Runtime's optimised graph",
        )
        self.loaded = Loaded(model_inputs(original), model_outputs(original), profiles, self.layers, memory)

    def infer(self, profile: int, shape: Shape, feeds: Feeds) -> Feeds:
        self.last_shape = shape
        return run_at(self._session, shape, feeds)

    def timed_run(self, feeds: Feeds) -> float:
        """The ms of one run, by the wall clock."""
        run = bind_feeds(self._session, feeds)
        start = perf_counter()
        run()
        return (perf_counter() - start) * 1000

    def profile_layers(self, feeds: Feeds, timed_runs: int) -> ProfiledLayers:
        """Time each node with ONNX Runtime's profiler. Its trace also gives the tensors' types and dims."""
        events = self._record_trace(feeds, sampling.LAYER_WARM_UP_RUNS + timed_runs)
        if events is None:
            self.listener.notice("ONNX Runtime's trace is not valid JSON, so there are no per-layer times.")
            return ProfiledLayers((), {})
        runs, written = read_trace(events, self._graph_layers)
        timed = runs[sampling.LAYER_WARM_UP_RUNS :]
        if len(timed) < timed_runs:
            self.listener.notice(
                "ONNX Runtime's trace holds a million events, and this model filled it, as long loops do. "
                "At such shapes the per-layer times are from fewer runs, or are missing."
            )
        layers = self._graph_layers
        if runs:
            layers = _in_order_of_run(layers, runs[-1])
        self._set_layers(with_observed(layers, written))
        dims = {name: tensor.dims for name, tensor in written.items() if tensor.dims is not None}
        return ProfiledLayers(sampling.layer_times(timed, {}), dims)

    def _set_layers(self, layers: list[Layer]) -> None:
        """Every profile runs the same graph, so `self.layers` lists it once for each."""
        self._graph_layers = layers
        all_layers: list[Layer] = []
        for index in range(self._profile_count):
            all_layers += [replace(layer, profile=index) for layer in layers]
        self.layers = tuple(all_layers)

    def _record_trace(self, feeds: Feeds, runs: int) -> list[dict[str, Any]] | None:
        """The profiler's events, or None if they cannot be read.

        A session's profiler cannot start again, so each shape takes a new session.
        """
        options = _session_options()
        options.enable_profiling = True
        options.profile_file_prefix = str(self._scratch / "trace")
        session = _open_session(self._optimised_path, options)
        run = bind_feeds(session, feeds)
        for _ in range(runs):
            run()
        trace = Path(session.end_profiling())
        try:
            text = trace.read_text(encoding="utf-8", errors="replace")
            events: list[dict[str, Any]] = json.loads(text, strict=False)
        except ValueError:
            return None
        finally:
            trace.unlink()
        return events


def _in_order_of_run(layers: Sequence[Layer], reports: Sequence[tuple[str, float]]) -> list[Layer]:
    """ONNX Runtime runs the nodes in another order than it saves them. Any that did not run go last."""
    positions = {name: position for position, (name, _) in enumerate(reports)}
    return sorted(layers, key=lambda layer: positions.get(layer.name, len(positions)))


def _save_optimised(path: Path, model: onnx.ModelProto, target: Path) -> None:
    """Have ONNX Runtime optimise the model at `path`. `model` only serves to name a node that it refuses."""
    options = _session_options()
    # The one level above this changes layouts and renames tensors, which hides where nodes came from.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "optimised.data"
    )
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_min_size_in_bytes", "1024"
    )
    options.add_session_config_entry("session.disable_prepacking", "1")
    try:
        _open_session(path, options)
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
        raise load_error(error, model) from None


def _session_options() -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = _usable_cores()
    options.log_severity_level = 3
    # Otherwise one session's idle threads keep spinning while the other session is timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def _open_session(path: Path, options: Any) -> Any:
    return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def _usable_cores() -> int:
    """The cores that this process may use. ONNX Runtime's own count ignores a container's CPU set."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        match = re.search(r"^model name\s*: (.+)$", cpuinfo.read_text(), re.MULTILINE)
        if match:
            return " ".join(match[1].split())
    return platform.processor() or platform.machine()
