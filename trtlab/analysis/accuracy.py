"""The frame of each output's error against ONNX Runtime."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trtlab.analysis.columns import dim_columns, key_types, key_values, make_frame
from trtlab.core.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = {
    **dict.fromkeys(("max_abs_error", "mean_abs_error", "max_rel_error", "rel_error", "cosine"), "Float64"),
    **dict.fromkeys(("nan_count", "inf_count", "reference_nonfinite_count"), "Int64"),
    "same_dims": "boolean",
}


def accuracy_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile, shape and output. It is empty unless accuracy was asked for."""
    dims = dim_columns(data)
    rows = [
        (*key_values(dims, item), error.name, *(getattr(error, name) for name in _FIGURES))
        for item in data.measurements
        for error in item.accuracy
    ]
    origin = "measured against the original model on ONNX Runtime's CPU provider, with the same input data"
    return make_frame(
        data, key_types(dims) | {"output": "string"} | _FIGURES, rows, dict.fromkeys(_FIGURES, origin)
    )
