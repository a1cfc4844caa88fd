"""The frame of memory at each shape."""

from __future__ import annotations

import pandas as pd

from trtlab.analysis.columns import dim_columns, key_types, key_values, make_frame
from trtlab.core.dtypes import sum_bytes
from trtlab.core.study_data import StudyData

_COLUMNS = (
    "weights_bytes", "activation_bytes", "profile_activation_bytes", "context_activation_bytes",
    "input_bytes", "output_bytes", "io_bytes", "total_bytes",
)  # fmt: skip


def memory_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile and shape. A sum is missing if one of its parts is."""
    dims, memory = dim_columns(data), data.memory
    for_profile = dict(enumerate(memory.profile_bytes))
    rows = []
    for item in data.measurements:
        io_bytes = sum_bytes(item.input_bytes, item.output_bytes)
        rows.append((
            *key_values(dims, item),
            memory.weights_bytes, item.activation_bytes, for_profile.get(item.profile), memory.context_bytes,
            item.input_bytes, item.output_bytes, io_bytes,
            sum_bytes(memory.weights_bytes, item.activation_bytes, io_bytes),
        ))  # fmt: skip
    origin = dict.fromkeys(("input_bytes", "output_bytes", "io_bytes"), "computed from the dims and types")
    if memory.weights_origin:
        origin["weights_bytes"] = memory.weights_origin
    if not data.environment.is_cpu:
        origin |= dict.fromkeys(_COLUMNS[1:4], "reported by TensorRT")
        origin["total_bytes"] = "computed: weights + activations at this shape + I/O"
    return make_frame(data, key_types(dims) | dict.fromkeys(_COLUMNS, "Int64"), rows, origin)
