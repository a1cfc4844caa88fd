"""What all frames share: nullable types, the profile and shape columns, and the record of their origin."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trtlab.core.dims.axes import Axis, free_dims
from trtlab.core.dims.shapes import format_shape
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

#: The names and endings of the columns that share a frame with the dims' columns.
_RESERVED_NAMES = {
    "profile",
    "shape",
    "point",
    "order",
    "name",
    "type",
    "precision",
    "share",
    "samples",
    "noisy",
    "throttled",
    "known_share",
    "output",
    "cosine",
    "same_dims",
    "other_processes",
    "cuda_graph",
    "first_run_after",
    "warm_kernels",
    "module",
    "flops",
    "bound",
    "efficiency",
    "placement_sensitive",
    "input_data",
    "worst_sample",
    "predicted_for",
}
_RESERVED_ENDINGS = ("_ms", "_bytes", "_qps", "_mhz", "_error", "_count")
#: An Int64 column cannot hold this. Only a damaged file has such a size.
_INT64_LIMIT = 2**63


def dim_columns(data: StudyData) -> dict[str, Axis]:
    """The dynamic dims that get a column, by the column's name.

    A dim that follows from others gets none. Nor does a shape tensor's value that no profile lets change.
    """
    shape_tensors = {spec.name for spec in data.inputs if spec.is_shape_tensor}
    measured_shapes = (measurement.shape or {} for measurement in data.measurements)
    columns = {}
    for axis in free_dims(data.inputs, measured_shapes):
        input_name, _ = axis.places[0]
        if input_name not in shape_tensors or _varies_in_profiles(data, axis):
            columns[_column_name(axis.name)] = axis
    return columns


def _varies_in_profiles(data: StudyData, axis: Axis) -> bool:
    values = set()
    for profile in data.profiles:
        values.add(axis.value(profile.min))
        values.add(axis.value(profile.max))
    return len(values) > 1


def _column_name(dim_name: str) -> str:
    """The dim's own name, or `dim_NAME` if that could clash with another column."""
    if dim_name in _RESERVED_NAMES or dim_name.endswith(_RESERVED_ENDINGS):
        return f"dim_{dim_name}"
    return dim_name


def shape_text(measurement: Measurement) -> str | None:
    """The measured shape as trtexec spells it, such as `ids:8x64`."""
    if measurement.shape is None:
        return None
    return format_shape(measurement.shape)


def key_types(dims: Mapping[str, Axis]) -> dict[str, str]:
    """The types of the leading columns that identify a measurement: its profile, its shape and each dim."""
    return {"profile": "Int64", "shape": "string"} | dict.fromkeys(dims, "Int64")


def key_values(dims: Mapping[str, Axis], measurement: Measurement) -> tuple[Any, ...]:
    """A measurement's cells in the columns of `key_types`."""
    sizes = [axis.value(measurement.shape or {}) for axis in dims.values()]
    return (measurement.profile, shape_text(measurement), *sizes)


def make_frame(
    data: StudyData, types: Mapping[str, str], rows: Sequence[Sequence[Any]], origin: Mapping[str, str]
) -> pd.DataFrame:
    """A frame with nullable columns, whose `attrs` say where its figures come from.

    `types` gives each column's pandas dtype, in the order of a row's cells. `origin` says how each column's
    figures are known, such as "reported by TensorRT".
    """
    if not rows:
        return frame_of_columns(data, types, [() for _ in types], origin)
    columns = zip(*rows, strict=True)
    return frame_of_columns(data, types, columns, origin)


def frame_of_columns(
    data: StudyData, types: Mapping[str, str], columns: Iterable[Sequence[Any]], origin: Mapping[str, str]
) -> pd.DataFrame:
    """As `make_frame`, but from a list of values for each column."""
    import pandas as pd

    series = {}
    for name, values in zip(types, columns, strict=True):
        series[name] = _make_series(values, types[name])
    frame = pd.DataFrame(series)
    environment = data.environment
    frame.attrs = {
        "source": environment.label,
        "backend": environment.backend,
        "runtime": environment.runtime,
        "device": environment.device,
        "origin": dict(origin),
    }
    return frame


def _make_series(values: Sequence[Any], dtype: str) -> pd.Series[Any]:
    """One column. None becomes a missing value, and so does an integer that is too large for Int64."""
    import pandas as pd

    cells = np.fromiter(values, object, len(values))
    if dtype != "Int64":
        return pd.Series(cells, dtype=dtype, copy=False)
    missing = pd.isna(cells)
    cells[missing] = 0
    try:
        numbers = cells.astype(np.int64)
    except OverflowError:
        missing |= abs(cells) >= _INT64_LIMIT
        numbers = np.where(missing, 0, cells).astype(np.int64)
    return pd.Series(pd.arrays.IntegerArray(numbers, missing), copy=False)


def plain_cell(value: Any) -> Any:
    """A figure as a frame would hold it, in Python's own types: None for NaN and for an impossible size."""
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return float(value)
    if isinstance(value, int) and abs(value) >= _INT64_LIMIT:
        return None
    return value


def reported_origin(data: StudyData) -> str:
    """The `origin` text for a figure that the runtime itself stated."""
    if data.environment.is_cpu:
        return "reported by ONNX Runtime on the CPU"
    return "reported by TensorRT"
