"""What all frames share: nullable types, the profile and shape columns, and the record of their origin."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trtlab.core.dims.axes import Axis, free_dims
from trtlab.core.dims.shapes import format_shape
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

#: Columns that stand beside the dims' own. A symbolic dim of such a name becomes `dim_NAME`.
_RESERVED = frozenset(
    {"profile", "shape", "point", "order", "name", "type", "precision", "share", "samples", "noisy",
     "throttled", "known_share", "output", "cosine", "same_dims",
     "other_processes", "cuda_graph", "first_run_after", "warm_kernels"}
)  # fmt: skip
_UNITS = ("_ms", "_bytes", "_qps", "_mhz", "_error", "_count")


def dim_columns(data: StudyData) -> dict[str, Axis]:
    """The dynamic dims by column name, less linked ones. A shape tensor's values count if they change."""
    shapes = [end for profile in data.profiles for end in (profile.min, profile.max)]
    shape_tensors = {spec.name for spec in data.inputs if spec.is_shape_tensor}
    return {
        f"dim_{axis.name}" if axis.name in _RESERVED or axis.name.endswith(_UNITS) else axis.name: axis
        for axis in free_dims(data.inputs, (item.shape or {} for item in data.measurements))
        if axis.places[0][0] not in shape_tensors or len({axis.value(shape) for shape in shapes}) > 1
    }


def shape_text(measurement: Measurement) -> str | None:
    return None if measurement.shape is None else format_shape(measurement.shape)


def key_types(dims: Mapping[str, Axis]) -> dict[str, str]:
    """The columns that `latency`, `timings` and `memory` share."""
    return {"profile": "Int64", "shape": "string", **dict.fromkeys(dims, "Int64")}


def key_values(dims: Mapping[str, Axis], measurement: Measurement) -> tuple[Any, ...]:
    shape = measurement.shape or {}
    return (measurement.profile, shape_text(measurement), *(axis.value(shape) for axis in dims.values()))


def make_frame(
    data: StudyData, types: Mapping[str, str], rows: Sequence[Sequence[Any]], origin: Mapping[str, str]
) -> pd.DataFrame:
    """A frame with nullable columns, whose `attrs` say where its figures come from."""
    columns = zip(*rows, strict=True) if rows else [()] * len(types)
    return frame_of_columns(data, types, columns, origin)


def frame_of_columns(
    data: StudyData, types: Mapping[str, str], columns: Iterable[Sequence[Any]], origin: Mapping[str, str]
) -> pd.DataFrame:
    """As `make_frame`, from the values of each column."""
    import pandas as pd

    frame = pd.DataFrame(
        {name: _column(values, dtype) for (name, dtype), values in zip(types.items(), columns, strict=True)}
    )
    environment = data.environment
    frame.attrs = {
        "source": environment.label,
        "backend": environment.backend,
        "runtime": environment.runtime,
        "device": environment.device,
        "origin": dict(origin),
    }
    return frame


def plain_cell(value: Any) -> Any:
    """A figure as a frame would hold it, in Python's own types: None for NaN and for an impossible size."""
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    return None if isinstance(value, int) and abs(value) >= 2**63 else value


def _column(values: Sequence[Any], dtype: str) -> pd.Series[Any]:
    import pandas as pd

    cells = np.fromiter(values, object, len(values))
    if dtype != "Int64":
        return pd.Series(cells, dtype=dtype, copy=False)
    missing = pd.isna(cells)
    cells[missing] = 0
    try:
        numbers = cells.astype(np.int64)
    except OverflowError:  # Only a damaged file has such a size.
        missing |= abs(cells) >= 2**63
        numbers = np.where(missing, 0, cells).astype(np.int64)
    return pd.Series(pd.arrays.IntegerArray(numbers, missing), copy=False)


def reported(data: StudyData) -> str:
    """The origin of a figure that the runtime stated."""
    return "reported by ONNX Runtime on the CPU" if data.environment.is_cpu else "reported by TensorRT"
