"""The report's static tables, and its account of how the figures were measured."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from trtlab.analysis.columns import plain_cell
from trtlab.analysis.selection import measurements_of, points, select_or_bare
from trtlab.analysis.structure.frames import layers_by_profile, tensor_rows
from trtlab.analysis.time.scaling import grid_labels, shape_labels, timed_layers, timing_origin
from trtlab.core.dims.shapes import format_dims
from trtlab.core.noise import DRIFT_LIMIT, MEDIAN_ERROR_LIMIT, SPREAD_LIMIT
from trtlab.core.study_data import StudyData
from trtlab.views.names import clip, clip_apart, layer_labels
from trtlab.views.numbers import MISSING, number, size
from trtlab.views.tables import Column, Summary, Table, figures, shape_columns, table, warnings_of

#: These keep the tables that need no JavaScript small and quick to open. One that is cut says so.
_MOST_ROWS, _MOST_SHAPES, _MOST_CHARACTERS = 1000, 18, 400


def profiles_table(data: StudyData) -> Table:
    specs = {spec.name: spec for spec in data.inputs}
    rows = [
        (
            index,
            name + (" (values)" if name in specs and specs[name].is_shape_tensor else ""),
            specs[name].dtype if name in specs else None,
            " × ".join(str(dim or "?") for dim in specs[name].dims) if name in specs else None,
            *(format_dims(end[name]) for end in (profile.min, profile.opt, profile.max)),
        )
        for index, profile in enumerate(data.profiles)
        for name in profile.min
    ]
    return _of_rows(("profile", "input", "type", "dims", "min", "opt", "max"), rows, {"profile"}, "profiles")


def latency_table(summary: Summary) -> Table:
    rows = summary["shapes"]
    headings = {
        "median_ms": "median ms", "p90_ms": "p90 ms", "p99_ms": "p99 ms", "iqr_ms": "IQR ms",
        "throughput_qps": "runs/s", "enqueue_ms": "enqueue ms", "h2d_ms": "H2D ms", "d2h_ms": "D2H ms",
        "host_latency_ms": "with transfers ms", "first_run_ms": "first run ms",
    }  # fmt: skip
    after = [row["first_run_after"] or MISSING for row in rows]
    return table(
        [
            *shape_columns(rows, 80),
            *figures(rows, number, headings),
            Column("after", after),
            *figures(rows, lambda count: MISSING if count is None else f"{count:,}", {"samples": "runs"}),
            Column("caution", [warnings_of(row) for row in rows]),
        ]
    )


def memory_table(summary: Summary) -> Table:
    headings = {
        "weights_bytes": "weights", "activation_bytes": "activations", "input_bytes": "inputs",
        "output_bytes": "outputs", "total_bytes": "needed", "profile_activation_bytes": "profile reserves",
        "context_activation_bytes": "context reserves",
    }  # fmt: skip
    return table([*shape_columns(summary["shapes"], 80), *figures(summary["shapes"], size, headings)])


def timings_table(data: StudyData, profile: int) -> Table:
    """A row per layer and a column per shape."""
    every = [item for item in measurements_of(data, profile) if item.layer_times]
    kept = sorted(sorted(range(len(every)), key=lambda index: not points(data, every[index]))[:_MOST_SHAPES])
    items = [every[index] for index in kept]
    times = [timed_layers(data, item) for item in items]
    layers = {key: timed for found in times for key, timed in found.items()}
    keys = sorted(layers, key=lambda key: (layers[key].order is None, layers[key].order))[:_MOST_ROWS]
    dims, labels = grid_labels(data, items)
    heading = " × ".join(clip(dim.label, 40) for dim in dims)
    named = [(layers[key].order, key[0], layers[key].layer.onnx_nodes) for key in keys]
    columns = [
        Column(label, [number(found[key].ms) if key in found else MISSING for key in keys], True)
        for label, found in zip(clip_apart(labels, 40), times, strict=True)
    ]
    is_cut = len(items) < len(every) or len(keys) < len(layers)
    note = f"{len(keys):,} of {len(layers):,} layers at {len(items)} of {len(every)} shapes."
    note += " study.timings has all."
    names = Column(f"layer, by {heading}" if dims else "layer", layer_labels(named, 64))
    return table([names, *columns], note if is_cut else "")


def layers_table(data: StudyData, profile: int) -> Table:
    rows = [
        (order, layer.name, layer.type, layer.precision, size(layer.weights_bytes), layer.tactic,
         ", ".join(layer.onnx_nodes))
        for order, layer in enumerate(layers_by_profile(data).get(profile, []))
    ]  # fmt: skip
    headings = ("#", "name", "type", "precision", "weights", "tactic", "ONNX nodes")
    return _of_rows(headings, rows, {"#", "weights"}, "layers")


def tensors_table(data: StudyData, profile: int) -> Table:
    """With the dims at the profile's default shape, where the runtime told them."""
    at = select_or_bare(data, profile)
    rows = [
        (row.name, row.role, row.dtype, row.format, None if row.dims is None else format_dims(row.dims),
         size(plain_cell(row.size_bytes)))
        for row in tensor_rows(data, at)
    ]  # fmt: skip
    found = _of_rows(("name", "role", "type", "format", "dims", "size"), rows, {"size"}, "tensors")
    where = f"Dims are at {shape_labels(data, [at])[0]}. " if at.tensor_dims else ""
    return Table(found.columns, f"{where}A dim of -1 depends on the shape. {found.note}".strip())


def method_facts(data: StudyData, summary: Summary) -> list[tuple[str, str]]:
    """The runtime, the device, the build and the method, leaving out whatever is not known."""
    environment, items = data.environment, data.measurements
    methods = [item.method for item in items if item.method is not None]
    gpu_methods = [] if environment.is_cpu else methods
    device = (
        environment.device,
        environment.compute_capability and f"compute capability {environment.compute_capability}",
        environment.device_memory_bytes and size(environment.device_memory_bytes),
        environment.cpu_threads and f"threads: {environment.cpu_threads}",
        environment.unsupported_device and "outside this runtime's support matrix",
    )
    clocks = (
        _span("SM {} MHz", (item.state.sm_clock_mhz for item in items)),
        environment.max_sm_clock_mhz and f"SM maximum {environment.max_sm_clock_mhz:,} MHz",
        _span("memory {} MHz", (item.state.memory_clock_mhz for item in items)),
        _span("at {} °C", (item.state.temperature_c for item in items)),
    )
    runs = _span("{} timed runs a shape", (row["samples"] for row in summary["shapes"]))
    warmup = _span("after {} to warm up", (method.warmup_runs for method in methods))
    noisy = (
        f"a median uncertain by more than {MEDIAN_ERROR_LIMIT:.0%} or from too few runs, a drift above "
        f"{DRIFT_LIMIT:.0%}, or an interquartile range above {SPREAD_LIMIT:.0%}"
    )
    driver = (environment.driver, environment.cuda and f"for CUDA up to {environment.cuda}")
    facts = {
        "Runtime": _joined((environment.runtime, environment.cuda_binding, environment.platform)),
        "Device": _joined(device),
        "Driver": _joined(driver),
        "Clocks": _joined(clocks),
        "Build": _joined(summary["build"]) or ("none: no engine" if environment.is_cpu else "not recorded"),
        "Latency": _joined((summary["origin"]["median_ms"], runs, warmup))
        if any(row["median_ms"] is not None for row in summary["shapes"])
        else "",
        "Transfers": _switch([method.transfers for method in gpu_methods], "measured apart", "not included"),
        "CUDA graphs": _switch([method.cuda_graph for method in gpu_methods], "on", "off"),
        "First run": "wall time to bind a shape and finish one run, after a load or a new profile or shape"
        if any(item.first_run_ms is not None for item in items)
        else "",
        "Noisy means": noisy if any(item.compute_ms for item in items) else "",
        "Launch-bound": "enqueueing takes about as long as the run, so the host's speed sets the time"
        if any(row["launch_bound"] for row in summary["shapes"])
        else "",
        "Layer times": timing_origin(data) if any(item.layer_times for item in items) else "",
        "Weights": data.memory.weights_origin,
        "Files": data.imported and ", ".join(data.imported.files),
    }
    return [(label, text) for label, text in facts.items() if text]


def _of_rows(headings: Sequence[str], rows: Sequence[Sequence[Any]], numeric: set[str], frame: str) -> Table:
    shown = rows[:_MOST_ROWS]
    columns = [
        Column(heading, [_cell(row[index]) for row in shown], heading in numeric)
        for index, heading in enumerate(headings)
    ]
    note = f"The first {len(shown):,} of {len(rows):,} rows. study.{frame} has all."
    return table(columns, note if len(shown) < len(rows) else "")


def _cell(value: Any) -> str:
    return MISSING if value in (None, "") else clip(str(value), _MOST_CHARACTERS)


def _joined(parts: Iterable[Any]) -> str:
    return ", ".join(filter(None, parts))


def _span(pattern: str, values: Iterable[int | None]) -> str:
    known = sorted({value for value in values if value is not None})
    if not known:
        return ""
    return pattern.format(f"{known[0]:,}" if len(known) == 1 else f"{known[0]:,} to {known[-1]:,}")


def _switch(states: Sequence[bool], on: str, off: str) -> str:
    if len(set(states)) == 2:
        return f"{on} at {sum(states)} of {len(states)} shapes"
    return "" if not states else on if states[0] else off
