"""Every build's figures in one frame. docs/many-builds.md describes the columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from trtlab.analysis.columns import dim_columns, key_types, key_values, make_frame
from trtlab.analysis.memory.frames import memory_figures
from trtlab.analysis.selection import point_text
from trtlab.analysis.time.latency import latency_figures
from trtlab.core.study.accuracy import OutputError
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.workflows.many.build_result import BuildResult

_FIGURE_COLUMNS = {
    "point": "string",
    "median_ms": "Float64",
    "p99_ms": "Float64",
    "throughput_qps": "Float64",
    "noisy": "boolean",
    "weights_bytes": "Int64",
    "activation_bytes": "Int64",
    "context_activation_bytes": "Int64",
    "io_bytes": "Int64",
    "engine_bytes": "Int64",
    "rel_error": "Float64",
    "cosine": "Float64",
    "extra_nonfinite_count": "Int64",
    "predicted_for": "string",
    "build_seconds": "Float64",
    "source": "string",
    "notices": "string",
}


def builds_frame(results: Sequence[BuildResult]) -> pd.DataFrame:
    """A row per build, profile and shape: the build and its settings, the shape, the figures, the status."""
    study_frames = []
    row_results = []
    for result in results:
        study_frame = _study_frame(result.data)
        study_frames.append(study_frame)
        row_results += [result] * len(study_frame)
    figures = pd.concat(study_frames, ignore_index=True)
    # A later model's dims were appended at the end, so the columns are put back in order.
    dims = [name for name in figures if name not in ("profile", "shape", *_FIGURE_COLUMNS)]
    figures = figures[["profile", "shape", *dims, *_FIGURE_COLUMNS]]

    settings = _settings_frame(row_results)
    status = _status_frame(row_results)
    clashing_dims = [name for name in dims if name in settings.columns or name in status.columns]
    figures = figures.rename(columns={name: f"dim_{name}" for name in clashing_dims})
    return pd.concat([settings, figures, status], axis=1)


def measurement_figures(data: StudyData, measurement: Measurement) -> dict[str, Any]:
    """One measurement's figures, by the name of their column."""
    figures = latency_figures(measurement) | memory_figures(data, measurement)
    figures |= _worst_errors(measurement.accuracy)
    figures["point"] = point_text(data, measurement)
    figures["engine_bytes"] = data.memory.engine_bytes
    figures["build_seconds"] = data.build.seconds if data.build else None
    figures["source"] = data.environment.label
    figures["notices"] = " ".join(data.notices) or None
    return figures


def _worst_errors(outputs: Sequence[OutputError]) -> dict[str, Any]:
    """The errors of the worst output. One with the wrong dims has none, and so then the worst has none."""
    errors: dict[str, Any] = {"rel_error": None, "cosine": None, "extra_nonfinite_count": None}
    if outputs:
        errors["extra_nonfinite_count"] = sum(output.extra_nonfinite for output in outputs)
        errors["predicted_for"] = outputs[0].predicted_for
    if all(output.same_dims for output in outputs):
        rel_errors = [output.rel_error for output in outputs if output.rel_error is not None]
        cosines = [output.cosine for output in outputs if output.cosine is not None]
        errors["rel_error"] = max(rel_errors, default=None)
        errors["cosine"] = min(cosines, default=None)
    return errors


def _study_frame(data: StudyData | None) -> pd.DataFrame:
    """A row per profile and shape, or one row of missing figures if nothing was measured."""
    if data is None or not data.measurements:
        columns = key_types({}) | _FIGURE_COLUMNS
        frame = make_frame(StudyData(""), columns, [[None] * len(columns)], {})
    else:
        dims = dim_columns(data)
        rows = []
        for measurement in data.measurements:
            figures = measurement_figures(data, measurement)
            rows.append([*key_values(dims, measurement), *(figures.get(name) for name in _FIGURE_COLUMNS)])
        renamed_dims = {_dim_column(name): axis for name, axis in dims.items()}
        frame = make_frame(data, key_types(renamed_dims) | _FIGURE_COLUMNS, rows, {})
    frame.attrs = {}
    return frame


def _dim_column(name: str) -> str:
    if name in _FIGURE_COLUMNS:
        return f"dim_{name}"
    return name


def _settings_frame(row_results: Sequence[BuildResult]) -> pd.DataFrame:
    """Each row's build and model, and a column for every setting that the grid varies."""
    plans = [result.plan for result in row_results]
    columns: dict[str, Any] = {
        "build": pd.array([plan.label for plan in plans], "string"),
        "model": pd.array([plan.model for plan in plans], "string"),
    }
    for plan in plans:
        for name in plan.shown:
            if name not in columns:
                values = [other.shown.get(name) for other in plans]
                columns[name] = pd.Series(values, dtype=object).convert_dtypes()
    return pd.DataFrame(columns)


def _status_frame(row_results: Sequence[BuildResult]) -> pd.DataFrame:
    resumed = pd.array([result.resumed for result in row_results], "boolean")
    errors = pd.array([result.error for result in row_results], "string")
    return pd.DataFrame({"resumed": resumed, "error": errors})
