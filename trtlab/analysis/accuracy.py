"""The frame of each output's error against ONNX Runtime."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trtlab.analysis.columns import dim_columns, key_types, key_values, make_frame
from trtlab.core.study.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

#: Each of these columns is a field of `OutputError`.
_ERROR_TYPES = {
    "max_abs_error": "Float64",
    "mean_abs_error": "Float64",
    "max_rel_error": "Float64",
    "rel_error": "Float64",
    "cosine": "Float64",
    "nan_count": "Int64",
    "inf_count": "Int64",
    "reference_nonfinite_count": "Int64",
    "same_dims": "boolean",
}
_ORIGIN = "measured against the original model on ONNX Runtime's CPU provider, with the same input data"


def accuracy_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile, shape and output. It is empty unless accuracy was asked for."""
    dims = dim_columns(data)
    rows = []
    for measurement in data.measurements:
        for error in measurement.accuracy:
            figures = [getattr(error, column) for column in _ERROR_TYPES]
            rows.append((*key_values(dims, measurement), error.name, *figures))
    types = key_types(dims) | {"output": "string"} | _ERROR_TYPES
    return make_frame(data, types, rows, dict.fromkeys(_ERROR_TYPES, _ORIGIN))
