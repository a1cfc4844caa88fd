"""The frame of memory at each shape."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trtlab.analysis.columns import dim_columns, key_types, key_values, make_frame
from trtlab.core.dtypes import sum_bytes
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = (
    "weights_bytes", "activation_bytes", "profile_activation_bytes", "context_activation_bytes",
    "input_bytes", "output_bytes", "io_bytes", "total_bytes",
)  # fmt: skip


def memory_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile and shape."""
    dims = dim_columns(data)
    rows = [(*key_values(dims, item), *memory_figures(data, item).values()) for item in data.measurements]
    return make_frame(data, key_types(dims) | dict.fromkeys(_COLUMNS, "Int64"), rows, memory_origins(data))


def memory_figures(data: StudyData, item: Measurement) -> dict[str, int | None]:
    """One row of `memory`. A sum is missing if one of its parts is."""
    memory, io_bytes = data.memory, sum_bytes(item.input_bytes, item.output_bytes)
    figures = (
        memory.weights_bytes, item.activation_bytes, dict(enumerate(memory.profile_bytes)).get(item.profile),
        memory.context_bytes, item.input_bytes, item.output_bytes, io_bytes,
        sum_bytes(memory.weights_bytes, item.activation_bytes, io_bytes),
    )  # fmt: skip
    return dict(zip(_COLUMNS, figures, strict=True))


def memory_origins(data: StudyData) -> dict[str, str]:
    origin = dict.fromkeys(("input_bytes", "output_bytes", "io_bytes"), "computed from the dims and types")
    if data.memory.weights_origin:
        origin["weights_bytes"] = data.memory.weights_origin
    if not data.environment.is_cpu:
        origin |= dict.fromkeys(_COLUMNS[1:4], "reported by TensorRT")
        origin["total_bytes"] = "computed: weights + activations at this shape + I/O"
    return origin
