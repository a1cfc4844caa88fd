"""The frames of a capacity plan. docs/capacity.md describes the columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trtlab.analysis.columns import make_frame
from trtlab.workflows.capacity.capacity_data import CapacityData, LoadPoint

if TYPE_CHECKING:
    import pandas as pd

_OPTION_COLUMNS = {
    "max_batch": "Int64",
    "queue_delay_ms": "Float64",
    "contexts": "Int64",
    "cuda_graph": "boolean",
    "pad_to_largest": "boolean",
    "requests_per_s": "Float64",
    "p50_ms": "Float64",
    "p99_ms": "Float64",
    "memory_bytes": "Int64",
    "feasible": "boolean",
}
_REPLAY_COLUMNS = {
    "requests_per_s": "Float64",
    "requests": "Int64",
    "predicted_p50_ms": "Float64",
    "p50_ms": "Float64",
    "predicted_p99_ms": "Float64",
    "p99_ms": "Float64",
    "holds": "boolean",
    "driver_bound": "boolean",
}


def options_frame(data: CapacityData) -> pd.DataFrame:
    """A row per plan, the best first. One that misses the p99 has no rate, and its p99 with no load."""
    rows = []
    for option in data.options:
        plan = option.plan
        settings = (plan.max_batch, plan.queue_delay_ms, plan.contexts, plan.cuda_graph, plan.pad_to_largest)
        rate, p50_ms, p99_ms = _figures(option.highest)
        if option.highest is None:
            p99_ms = option.idle_p99_ms
        rows.append((*settings, rate, p50_ms, p99_ms, option.memory_bytes, option.is_feasible))
    simulated = "predicted: simulated from the measured service times"
    memory = "computed from the driver's figures for the engine, a context and a CUDA graph"
    if data.from_study:
        simulated = "computed: simulated from the study's times"
        memory = "computed: the study's deployed_bytes, which holds no CUDA graphs"
    origin = dict.fromkeys(("requests_per_s", "p50_ms", "p99_ms"), simulated) | {"memory_bytes": memory}
    return make_frame(data.study, _OPTION_COLUMNS, rows, origin)


def replay_frame(data: CapacityData) -> pd.DataFrame:
    """A row per replay of the best plan. One that was given up has no measured latency."""
    rows = []
    for replay in data.replays:
        rate, predicted_p50_ms, predicted_p99_ms = _figures(replay.predicted)
        _, p50_ms, p99_ms = _figures(replay.measured)
        latencies = (predicted_p50_ms, p50_ms, predicted_p99_ms, p99_ms)
        rows.append((rate, replay.requests, *latencies, replay.holds, replay.is_driver_bound))
    predicted = "predicted: a simulation of the same arrivals"
    measured = "measured: from a request's planned arrival until its outputs were back on the host"
    origin = {
        "predicted_p50_ms": predicted,
        "p50_ms": measured,
        "predicted_p99_ms": predicted,
        "p99_ms": measured,
    }
    return make_frame(data.study, _REPLAY_COLUMNS, rows, origin)


def _figures(point: LoadPoint | None) -> tuple[float | None, float | None, float | None]:
    if point is None:
        return None, None, None
    return point.requests_per_s, point.p50_ms, point.p99_ms
