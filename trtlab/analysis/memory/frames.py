"""The frame of weights, activations and I/O memory at each shape."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trtlab.analysis.columns import dim_columns, key_types, key_values, make_frame
from trtlab.analysis.selection import profile_figure
from trtlab.core.dtypes import sum_bytes
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

_ACTIVATION_COLUMNS = ("activation_bytes", "profile_activation_bytes", "context_activation_bytes")
_IO_COLUMNS = ("input_bytes", "output_bytes", "io_bytes")
_COLUMNS = ("weights_bytes", *_ACTIVATION_COLUMNS, *_IO_COLUMNS, "total_bytes")


def memory_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile and shape."""
    dims = dim_columns(data)
    rows = []
    for measurement in data.measurements:
        figures = memory_figures(data, measurement)
        cells = [figures[column] for column in _COLUMNS]
        rows.append((*key_values(dims, measurement), *cells))
    types = key_types(dims) | dict.fromkeys(_COLUMNS, "Int64")
    return make_frame(data, types, rows, memory_origins(data))


def memory_figures(data: StudyData, measurement: Measurement) -> dict[str, int | None]:
    """One row of `study.memory`. A sum is None if one of its parts is."""
    memory = data.memory
    io_bytes = sum_bytes(measurement.input_bytes, measurement.output_bytes)
    return {
        "weights_bytes": memory.weights_bytes,
        "activation_bytes": measurement.activation_bytes,
        "profile_activation_bytes": profile_figure(memory.profile_bytes, measurement.profile),
        "context_activation_bytes": memory.context_bytes,
        "input_bytes": measurement.input_bytes,
        "output_bytes": measurement.output_bytes,
        "io_bytes": io_bytes,
        "total_bytes": sum_bytes(memory.weights_bytes, measurement.activation_bytes, io_bytes),
    }


def scratch_by_profile(data: StudyData) -> tuple[int, ...]:
    """Each profile's scratch memory in bytes, from trtlab's own build or else from an imported build log."""
    if data.build is not None:
        return data.build.scratch_bytes
    if data.imported is not None:
        return data.imported.profile_scratch_bytes
    return ()


def memory_origins(data: StudyData) -> dict[str, str]:
    """How each column of `study.memory` is known."""
    origin = dict.fromkeys(_IO_COLUMNS, "computed from the dims and types")
    if data.memory.weights_origin:
        origin["weights_bytes"] = data.memory.weights_origin
    if not data.environment.is_cpu:
        origin |= dict.fromkeys(_ACTIVATION_COLUMNS, "reported by TensorRT")
        origin["total_bytes"] = "computed: weights + activations at this shape + I/O"
    return origin
