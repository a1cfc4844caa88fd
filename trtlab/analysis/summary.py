"""A study's main facts as one plain dict, behind its text, its notebook view and the top of its report."""

from __future__ import annotations

from typing import Any

from trtlab.analysis.columns import dim_columns, plain_cell, shape_text
from trtlab.analysis.findings import findings_summary
from trtlab.analysis.memory.frames import memory_figures, memory_origins
from trtlab.analysis.memory.ledger import ledger_record
from trtlab.analysis.selection import point_text, profile_indices, select
from trtlab.analysis.time.latency import LATENCY_TYPES, latency_origins
from trtlab.analysis.time.launches import figures_with_launches
from trtlab.analysis.time.scaling import shape_labels, timed_layers
from trtlab.core.dims.shapes import format_dims
from trtlab.core.dtypes import format_bytes
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import Imported, StudyData

_SLOWEST = 5
_ROUTES = {
    "as_is": "the model's own types are kept",
    "builder_flag": "by builder flag",
    "converted": "model converted, strongly typed",
}


def summarize(data: StudyData) -> dict[str, Any]:
    """Only dicts, lists, strings, numbers and None, which stands for whatever is not known.

    `shapes` has an entry for each measurement, with the columns of `latency` and `memory` but for the dims.
    `headline` is the entry that `select` picks, and `slowest` holds the slowest few layers at that shape.
    `ledger` is that shape's `ledger_record`, if the driver's figure was recorded.
    """
    times, labels = figures_with_launches(data), shape_labels(data, data.measurements)
    shapes = [_shape(data, *each) for each in zip(data.measurements, times, labels, strict=True)]
    chosen = select(data) if data.measurements else None
    return {
        "name": data.name,
        "source": data.environment.label,
        "is_cpu": data.environment.is_cpu,
        "is_imported": data.imported is not None,
        "status": data.imported and data.imported.status,
        "scratch_bytes": data.imported and max(data.imported.profile_scratch_bytes, default=None),
        "created": data.created,
        "build": build_phrases(data),
        "profiles": [_profile(data, index) for index in profile_indices(data)],
        "engine_bytes": data.memory.engine_bytes,
        "weights_bytes": data.memory.weights_bytes,
        "context_activation_bytes": data.memory.context_bytes,
        "shapes": shapes,
        "headline": next(
            (row for row, item in zip(shapes, data.measurements, strict=True) if item is chosen), None
        ),
        "slowest": [] if chosen is None else _slowest(data, chosen),
        "ledger": ledger_record(data, chosen) if chosen and chosen.driver else None,
        "origin": latency_origins(data) | memory_origins(data),
        "notices": list(data.notices),
        **findings_summary(data, times),
    }


def _shape(data: StudyData, item: Measurement, times: dict[str, Any], label: str) -> dict[str, Any]:
    figures = dict.fromkeys(LATENCY_TYPES) | times | memory_figures(data, item)
    place = {"profile": item.profile, "shape": shape_text(item), "label": label}
    point = point_text(data, item)
    return {key: plain_cell(value) for key, value in figures.items()} | place | {"point": point}


def build_phrases(data: StudyData) -> list[str]:
    """The build's settings as phrases, or none if they are not known."""
    if data.build is None:
        return [] if data.imported is None else _printed_build(data.imported)
    build, settings = data.build, data.build.settings
    level = settings.optimization_level if build.optimization_level is None else build.optimization_level
    route = _ROUTES.get(build.route, build.route)
    phrases = [
        f"precision {settings.precision} ({route})",
        "strongly typed" if settings.strongly_typed and build.route != "converted" else None,
        "TF32 allowed" if settings.tf32 else "TF32 off",
        None if level is None else f"optimisation level {level}",
        None if settings.workspace_bytes is None else f"workspace {format_bytes(settings.workspace_bytes)}",
        "from the engine cache" if build.cached else None,
        None if build.seconds is None else f"{'first ' * build.cached}built in {build.seconds:.1f} s",
    ]
    return [phrase for phrase in phrases if phrase]


def _printed_build(imported: Imported) -> list[str]:
    """The options of trtexec that shape an engine, where they are not at their defaults."""
    words = {
        "Precision": "precision", "Sparsity": "sparsity", "BuilderOptimizationLevel": "optimisation level",
        "Workspace": "workspace", "DLACore": "DLA core",
    }  # fmt: skip
    options = {key: value for key, value in imported.options.items() if value not in ("Disabled", "-1")}
    phrases = [f"{word} {options[key]}" for key, word in words.items() if key in options]
    return phrases + ([f"built in {imported.build_seconds:.1f} s"] if imported.build_seconds else [])


def _profile(data: StudyData, index: int) -> dict[str, Any]:
    """A profile's layer count and ranges: by dynamic dim, or by input if the model has none."""
    ranges: list[dict[str, Any]] = []
    if 0 <= index < len(data.profiles):
        profile = data.profiles[index]
        ends = {"min": profile.min, "opt": profile.opt, "max": profile.max}
        ranges = [
            {"name": column} | {end: axis.value(shape) for end, shape in ends.items()}
            for column, axis in dim_columns(data).items()
        ] or [
            {"name": name} | {end: format_dims(shape[name]) for end, shape in ends.items()}
            for name in profile.min
        ]
    return {"index": index, "layers": sum(layer.profile == index for layer in data.layers), "ranges": ranges}


def _slowest(data: StudyData, measurement: Measurement) -> list[dict[str, Any]]:
    timed = sorted(timed_layers(data, measurement).values(), key=lambda item: -item.ms)
    total = sum(item.ms for item in timed)
    return [
        {"order": item.order, "name": item.layer.name, "onnx_nodes": list(item.layer.onnx_nodes),
         "ms": item.ms, "share": item.ms / total if total else None}
        for item in timed[:_SLOWEST]
    ]  # fmt: skip
