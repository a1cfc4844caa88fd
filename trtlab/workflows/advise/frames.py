"""The frames of profile advice. docs/advice.md describes the columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from trtlab.analysis.columns import dim_columns, make_frame, reported_origin
from trtlab.core.dims.shapes import format_shape
from trtlab.core.study.study_data import StudyData
from trtlab.workflows.advise.advice_data import ENGINE_NAMES, AdviceData
from trtlab.workflows.advise.profile_gain import RequestCost, held_bytes, median_ms

if TYPE_CHECKING:
    import pandas as pd

_PROPOSAL_COLUMNS = {
    "profile": "Int64",
    "min": "string",
    "opt": "string",
    "max": "string",
    "share": "Float64",
    "profile_activation_bytes": "Int64",
}
_ENGINE_COLUMNS = {
    "engine": "string",
    "profiles": "Int64",
    "compute_ms": "Float64",
    "switch_rate": "Float64",
    "switch_ms": "Float64",
    "request_ms": "Float64",
    "shape_change_ms": "Float64",
    "weights_bytes": "Int64",
    "context_activation_bytes": "Int64",
    "held_bytes": "Int64",
}


def proposal_frame(advice: AdviceData) -> pd.DataFrame:
    """A row per proposed profile."""
    data = advice.proposed
    routes = advice.workload.routes(data.profiles)
    shares = np.bincount(routes, weights=advice.workload.shares, minlength=len(data.profiles))
    activation_bytes = dict(enumerate(data.memory.profile_bytes))
    rows = []
    for index, profile in enumerate(data.profiles):
        shapes = [format_shape(shape) for shape in (profile.min, profile.opt, profile.max)]
        rows.append((index, *shapes, shares[index], activation_bytes.get(index)))
    origin = {"share": "computed from the workload", "profile_activation_bytes": reported_origin(data)}
    return make_frame(data, _PROPOSAL_COLUMNS, rows, origin)


def latency_frame(advice: AdviceData) -> pd.DataFrame:
    """A row per shape that both engines were timed at."""
    dims = dim_columns(advice.proposed)
    rows = []
    if advice.timings is not None:
        wide, proposed = advice.timings
        runs = zip(advice.sampled_shapes, wide.measurements, proposed.measurements, strict=True)
        for sampled, wide_run, proposed_run in runs:
            sizes = [axis.value(sampled.shape) for axis in dims.values()]
            times = (median_ms(wide_run), median_ms(proposed_run))
            rows.append((proposed_run.profile, format_shape(sampled.shape), *sizes, sampled.share, *times))
    columns = {
        "profile": "Int64",
        "shape": "string",
        **dict.fromkeys(dims, "Int64"),
        "share": "Float64",
        "wide_ms": "Float64",
        "proposal_ms": "Float64",
    }
    origin = {
        "share": "computed: the requests that this shape stands for",
        "wide_ms": "measured: the median GPU compute time",
        "proposal_ms": "measured: the median GPU compute time",
    }
    return make_frame(advice.proposed, columns, rows, origin)


def engines_frame(advice: AdviceData) -> pd.DataFrame:
    """A row for the wide engine and one for the proposal's."""
    rows = []
    if advice.timings is not None and advice.costs is not None:
        for name, timing, cost in zip(ENGINE_NAMES, advice.timings, advice.costs, strict=True):
            rows.append(_engine_row(name, timing.data, cost))
    switch_basis = "order"
    if advice.workload.order is None:
        switch_basis = "shares, taken as independent"
    origin = {
        "compute_ms": "computed: the measured medians, weighted by share",
        "switch_rate": f"computed from the workload's {switch_basis}",
        "switch_ms": "measured: a first run after a switch, less one after a change of shape",
        "request_ms": "computed: compute_ms + switch_rate * switch_ms",
        "shape_change_ms": "measured: a first run after a change of shape, less a steady one",
        "weights_bytes": advice.proposed.memory.weights_origin or reported_origin(advice.proposed),
        "context_activation_bytes": reported_origin(advice.proposed),
        "held_bytes": "computed: the weights and a default context's activations",
    }
    return make_frame(advice.proposed, _ENGINE_COLUMNS, rows, origin)


def _engine_row(name: str, data: StudyData, cost: RequestCost) -> tuple[Any, ...]:
    """In the order of `_ENGINE_COLUMNS`."""
    return (
        name,
        len(data.profiles),
        cost.compute_ms,
        cost.switch_rate,
        cost.switch_ms,
        cost.request_ms,
        cost.shape_change_ms,
        data.memory.weights_bytes,
        data.memory.context_bytes,
        held_bytes(data),
    )
