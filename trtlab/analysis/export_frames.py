"""The tables that only the command line and the spreadsheets have: timed layers, and whole breakdowns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd
from msgspec.structs import replace

from trtlab.analysis.breakdown.coverage import why_unplaced
from trtlab.analysis.breakdown.frames import BREAKDOWN_TYPES, floor_origins
from trtlab.analysis.breakdown.modules import layer_modules
from trtlab.analysis.breakdown.rows import GROUPINGS, Row, breakdown_rows
from trtlab.analysis.breakdown.steps import Step, time_basis, time_steps
from trtlab.analysis.breakdown.totals import share_of, totals_of
from trtlab.analysis.columns import make_frame, shape_text
from trtlab.analysis.ranking import is_traced, step_name
from trtlab.analysis.selection import profile_indices, select_or_empty
from trtlab.analysis.structure.frames import layers_by_profile, layers_frame
from trtlab.analysis.time.latency import match_layers, timing_origins, timing_shares
from trtlab.core.study.layers import Layer
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData

_TIME_TYPES = {"shape": "string", "average_ms": "Float64", "median_ms": "Float64", "share": "Float64"}
#: In `timed_layers_frame` the times follow profile, order, name, type and precision.
_FIRST_TIME_COLUMN = 5
#: These come after the columns of `study.layers`.
_KERNEL_TYPES = {
    "kernel_ms": "Float64",
    "kernel_share": "Float64",
    "module": "string",
    "floor_ms": "Float64",
    "bound": "string",
    "efficiency": "Float64",
}
_KERNEL_ORIGINS = {
    "kernel_ms": "measured with CUPTI: the sum of the durations of the layer's kernels",
    "kernel_share": "computed: the layer's part of the time of all kernels",
}
_BREAKDOWN_KEY_TYPES = {"profile": "Int64", "shape": "string", "by": "string", "time_basis": "string"}

#: A measurement, how its time is divided, and the rows of that.
Breakdown = tuple[Measurement, str, Sequence[Row]]


def timed_layers_frame(data: StudyData, profile: int | None = None, shape: Any = None) -> pd.DataFrame:
    """`study.layers` with each profile's times at one shape, and the inspector's whole entry in `raw`.

    Naming a shape keeps only the profile that has it. If the inspector listed no layers, the profiler's
    names are the layers.
    """
    by_profile = layers_by_profile(data)
    all_layers: list[Layer] = []
    time_rows: list[tuple[Any, ...]] = []
    kernel_rows: list[tuple[Any, ...]] = []
    for measurement in _listed_measurements(data, profile, shape):
        layers = by_profile.get(measurement.profile)
        if layers:
            kernel_rows += _kernel_rows(data, measurement)
        else:
            layers = [Layer(time.name, measurement.profile) for time in measurement.layer_times]
            kernel_rows += [(None,) * len(_KERNEL_TYPES)] * len(layers)
        all_layers += layers
        time_rows += _time_rows(layers, measurement)

    times = make_frame(data, _TIME_TYPES, time_rows, timing_origins(data))
    kernels = make_frame(data, _KERNEL_TYPES, kernel_rows, _KERNEL_ORIGINS | floor_origins(data))
    frame = layers_frame(replace(data, layers=tuple(all_layers)))
    for position, column in enumerate(_TIME_TYPES, _FIRST_TIME_COLUMN):
        frame.insert(position, column, times[column])
    for column in _KERNEL_TYPES:
        frame[column] = kernels[column]
    frame["raw"] = pd.Series([layer.raw for layer in all_layers], dtype=object)
    frame.attrs["origin"] |= times.attrs["origin"] | kernels.attrs["origin"]
    return frame


def _listed_measurements(data: StudyData, profile: int | None, shape: Any) -> list[Measurement]:
    """One for each profile that is listed. It is empty for a profile that was not measured."""
    if shape is not None or profile is not None:
        return [select_or_empty(data, profile, shape)]
    return [select_or_empty(data, index) for index in profile_indices(data)]


def _time_rows(layers: Sequence[Layer], measurement: Measurement) -> list[tuple[Any, ...]]:
    """Each layer's cells for `_TIME_TYPES`. A layer that was not timed has only the shape."""
    shape = shape_text(measurement)
    times = measurement.layer_times
    rows: list[tuple[Any, ...]] = [(shape, None, None, None)] * len(layers)
    for order, time, share in zip(
        match_layers(layers, times), times, timing_shares(measurement), strict=True
    ):
        if order is not None:
            rows[order] = (shape, time.average_ms, time.median_ms, share)
    return rows


def _kernel_rows(data: StudyData, measurement: Measurement) -> list[tuple[Any, ...]]:
    """Each layer's cells for `_KERNEL_TYPES`."""
    steps = time_steps(data, measurement)
    total_ms = sum(step.time_ms for step in steps)
    steps_by_layer: dict[int | None, list[Step]] = defaultdict(list)
    for step in steps:
        steps_by_layer[step.layer_order].append(step)

    rows: list[tuple[Any, ...]] = []
    for order, module in enumerate(layer_modules(data, measurement.profile)):
        if order not in steps_by_layer:
            rows.append((None, None, module, None, None, None))
            continue
        totals = totals_of(steps_by_layer[order])
        times: tuple[float | None, ...] = (None, None)
        if is_traced(data, measurement):
            times = (totals.time_ms, share_of(totals.time_ms, total_ms))
        rows.append((*times, module, totals.floor_ms, totals.bound, totals.efficiency))
    return rows


def slowest_first(frame: pd.DataFrame) -> pd.DataFrame:
    """A `timed_layers_frame` with each profile's layers ranked by kernel time, or else by the profiler's."""
    return frame.sort_values(["profile", "kernel_ms", "share"], ascending=[True, False, False])


def myelin_pieces(
    data: StudyData, profile: int | None, shape: Any, ranked: bool
) -> dict[tuple[int, int | None], list[dict[str, Any]]]:
    """By a Myelin layer's profile and order, its pieces as rows like those of `timed_layers_frame`."""
    pieces = defaultdict(list)
    for measurement in _listed_measurements(data, profile, shape):
        if not is_traced(data, measurement):
            continue
        steps = time_steps(data, measurement)
        total_ms = sum(step.time_ms for step in steps)
        if ranked:
            steps = sorted(steps, key=lambda step: -step.time_ms)
        for step in steps:
            if step.is_piece:
                pieces[measurement.profile, step.layer_order].append(_piece_row(step, total_ms))
    return dict(pieces)


def _piece_row(step: Step, total_ms: float) -> dict[str, Any]:
    return {
        "name": step_name(step),
        "type": step.kind,
        "precision": step.precision,
        "kernel_ms": step.time_ms,
        "kernel_share": share_of(step.time_ms, total_ms),
        "bound": step.bound,
        "efficiency": step.efficiency,
    }


def all_breakdowns_frame(data: StudyData) -> pd.DataFrame:
    """`study.breakdown()` at every shape, divided in each way that the study can tell."""
    breakdowns: list[Breakdown] = []
    for measurement in data.measurements:
        steps = time_steps(data, measurement)
        for by in GROUPINGS:
            if steps and why_unplaced(data, steps, by) is None:
                breakdowns.append((measurement, by, breakdown_rows(data, measurement, by, None, steps)))
    return breakdowns_frame(data, breakdowns)


def breakdowns_frame(data: StudyData, breakdowns: Sequence[Breakdown]) -> pd.DataFrame:
    """The columns of `study.breakdown()`, after those that say of which shape, grouping and time they are."""
    cells = []
    time_origins = {}
    for measurement, by, rows in breakdowns:
        basis = time_basis(data, measurement)
        if basis is None:
            continue
        time_origins[basis.name] = basis.origin
        key = (measurement.profile, shape_text(measurement), by, basis.name)
        cells += [(*key, *row[: len(BREAKDOWN_TYPES)]) for row in rows]
    origin = {
        "time_ms": "; ".join(f"{name}: {text}" for name, text in time_origins.items()),
        "share": "computed: the row's part of the sum of the rows with its profile, shape and by",
    }
    return make_frame(data, _BREAKDOWN_KEY_TYPES | BREAKDOWN_TYPES, cells, origin | floor_origins(data))
