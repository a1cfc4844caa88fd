"""The frame of each output's error against ONNX Runtime."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trtlab.analysis.columns import dim_columns, key_types, key_values, make_frame
from trtlab.core.study.measurements import Measurement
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
#: So are these. They are missing unless many samples were given, and some of them have the row's shape.
_SAMPLE_TYPES = {"samples": "Int64", "worst_sample": "string"}
_ORIGIN = "measured against the original model on ONNX Runtime's CPU provider, with the same input data"
_PREDICTED_ORIGIN = (
    "predicted for {} on the CPU, with no engine: the model with that precision's rounding against the "
    "original, both on ONNX Runtime with the same input data"
)


def checked_shapes(data: StudyData) -> list[Measurement]:
    """The shapes at which accuracy was checked, whether they were timed or not, by profile and dims."""
    checked = [measurement for measurement in data.measurements if measurement.accuracy]
    if not data.accuracy_only:
        return checked
    checked += data.accuracy_only
    return sorted(checked, key=lambda entry: (entry.profile, list((entry.shape or {}).values())))


def predicted_for(data: StudyData) -> str | None:
    """The precision whose errors the CPU predicted. None if they were measured, or there are none."""
    for measurement in (*data.measurements, *data.accuracy_only):
        for error in measurement.accuracy:
            if error.predicted_for is not None:
                return error.predicted_for
    return None


def accuracy_origin(data: StudyData) -> str:
    """How the study's errors are known."""
    precision = predicted_for(data)
    if precision is None:
        return _ORIGIN
    return _PREDICTED_ORIGIN.format(precision)


def accuracy_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile, shape and output, of its worst sample. It is empty unless accuracy was asked for."""
    dims = dim_columns(data)
    rows = []
    for measurement in checked_shapes(data):
        for error in measurement.accuracy:
            figures = [getattr(error, column) for column in _ERROR_TYPES | _SAMPLE_TYPES]
            key = key_values(dims, measurement)
            rows.append((*key, error.name, *figures, measurement.input_data, error.predicted_for))
    types = key_types(dims) | {"output": "string"} | _ERROR_TYPES | _SAMPLE_TYPES
    types |= {"input_data": "string", "predicted_for": "string"}
    return make_frame(data, types, rows, dict.fromkeys(_ERROR_TYPES, accuracy_origin(data)))
