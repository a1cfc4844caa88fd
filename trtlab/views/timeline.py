"""GPU and host memory over time as plain data, which the plot and the browser each draw."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from trtlab.core.study.memory import MemorySample
from trtlab.core.study.study_data import StudyData
from trtlab.views.colours import BLUE, ORANGE, PURPLE
from trtlab.views.names import clip, printable
from trtlab.views.numbers import size


class _Series(NamedTuple):
    #: The field of a `MemorySample` that holds its bytes.
    field: str
    label: str
    colour: str
    origin: str


_SERIES = (
    _Series("driver_bytes", "GPU in use", BLUE, "reported by the driver"),
    _Series(
        "tracked_bytes", "Engine and buffers", ORANGE, "measured on the GPU by the monitor, from the load on"
    ),
    _Series("host_bytes", "Host", PURPLE, "the worker's resident memory, reported by the operating system"),
)


def timeline_series(data: StudyData) -> dict[str, Any]:
    """The phases, such as the build and the load, and each series of memory that was sampled in them.

    A series has a run of `(seconds, bytes)` for each phase. Runs are not joined, since a phase may begin in
    a new process.
    """
    phases = [list(samples) for _, samples in groupby(data.timeline, key=lambda sample: sample.phase)]
    drawn = []
    notes = []
    for series in _SERIES:
        peak = max((count for _, count in _points(data.timeline, series.field)), default=0)
        if not peak:
            continue
        label = f"{series.label}, up to {size(peak)}"
        runs = [_points(samples, series.field) for samples in phases]
        drawn.append({"label": label, "colour": series.colour, "runs": runs, "peak": peak})
        notes.append(_origin_note(data, series))

    if drawn:
        notes.append("These are samples, so a short peak can fall between two.")
    else:
        notes.append("Memory was not followed over time. `trtlab explore` does that.")
    return {"phases": [_phase_span(samples) for samples in phases], "series": drawn, "note": " ".join(notes)}


def _points(samples: Sequence[MemorySample], field: str) -> list[tuple[float, int]]:
    points = []
    for sample in samples:
        count = getattr(sample, field)
        if count is not None:
            points.append((sample.seconds, count))
    return points


def _phase_span(samples: Sequence[MemorySample]) -> dict[str, Any]:
    name = clip(printable(samples[0].phase), 20)
    return {"name": name, "from": samples[0].seconds, "to": samples[-1].seconds}


def _origin_note(data: StudyData, series: _Series) -> str:
    if series.field == "driver_bytes" and _driver_reports_whole_gpu(data):
        return f"{series.label}: {series.origin}, other processes included."
    return f"{series.label}: {series.origin}."


def _driver_reports_whole_gpu(data: StudyData) -> bool:
    return any(
        measurement.driver is not None and measurement.driver.scope == "device"
        for measurement in data.measurements
    )
