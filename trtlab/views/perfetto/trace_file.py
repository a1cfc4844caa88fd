"""The JSON that `study.to_trace` writes, in Chrome's trace event format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import msgspec

from trtlab.analysis.breakdown.frames import no_times_message
from trtlab.analysis.breakdown.steps import TimeBasis, time_basis, time_steps
from trtlab.analysis.columns import shape_text
from trtlab.analysis.time.latency import latency_figures
from trtlab.analysis.time.scaling import shape_labels
from trtlab.core.errors import InputError
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.formats.atomic import atomic_write
from trtlab.views.names import printable
from trtlab.views.perfetto.slices import Label, Slice, nested_slices
from trtlab.views.perfetto.tracks import profiler_track, stream_tracks

_PROCESS = 1
_TRACED_HEADLINE = "Tracing widens the gaps between kernels: do not read idle time from them"
_TRACED_NOTE = (
    "Durations are medians of the traced runs, and starts are from one of them. A kernel that would overlap "
    "the one before it on its stream starts later. Idle time is median_ms less busy_ms."
)
_PROFILED_HEADLINE = "Not a timeline: the profiler's layer times, laid end to end"
_PROFILED_NOTE = "This shape has no kernel trace, so starts, gaps and the overlap of streams are not known."
_WORK_NOTE = "flops, traffic_bytes, floor_ms, bound and efficiency are computed, and are of the whole layer."


def write_trace(data: StudyData, measurement: Measurement, path: str | os.PathLike[str]) -> None:
    """Write one run at the measurement's shape."""
    content = msgspec.json.encode(trace_document(data, measurement))
    with atomic_write(path) as file:
        file.write(content)


def trace_document(data: StudyData, measurement: Measurement) -> dict[str, Any]:
    """A track that says where the figures come from, and then one for each stream."""
    basis = time_basis(data, measurement)
    steps = time_steps(data, measurement)
    if basis is None or not steps:
        raise InputError(no_times_message(data))
    if basis.name == "kernels" and measurement.trace is not None:
        leaves = stream_tracks(data, measurement, steps, measurement.trace.kernels)
        headline, note, time_key = _TRACED_HEADLINE, _TRACED_NOTE, "kernel_ms"
    else:
        leaves = {"Layers end to end": profiler_track(data, measurement, steps)}
        headline, note, time_key = _PROFILED_HEADLINE, _PROFILED_NOTE, "profiler_ms"
    tracks = {name: nested_slices(track) for name, track in leaves.items()}

    about = _about(data, measurement, basis) | {"note": f"{headline}. {note} {_WORK_NOTE}"}
    end_ns = max((piece.end_ns for track in tracks.values() for piece in track), default=0)
    title = f"{data.name} at {shape_labels(data, [measurement])[0]}, {data.environment.label}"
    events = [
        {"ph": "M", "pid": _PROCESS, "name": "process_name", "args": {"name": printable(title)}},
        *_track_events(1, "Read me"),
        _slice_event(1, Slice(Label("about", headline, "note", about), 0, end_ns), {}),
    ]
    for thread, (name, track) in enumerate(tracks.items(), start=2):
        events += _track_events(thread, name)
        events += [_slice_event(thread, piece, {time_key: piece.busy_ns / 1e6}) for piece in track]
    return {"traceEvents": events, "displayTimeUnit": "ns", "otherData": _known(about)}


def _about(data: StudyData, measurement: Measurement, basis: TimeBasis) -> dict[str, Any]:
    latency = latency_figures(measurement)
    about: dict[str, Any] = {
        "name": data.name,
        "source": data.environment.label,
        "profile": measurement.profile,
        "shape": shape_text(measurement),
        "origin": basis.origin,
    }
    for key in ("median_ms", "busy_ms", "graph_ms"):
        if latency.get(key) is not None:
            about[key] = float(latency[key])
    return about


def _track_events(thread: int, name: str) -> list[dict[str, Any]]:
    track = {"ph": "M", "pid": _PROCESS, "tid": thread}
    return [
        track | {"name": "thread_name", "args": {"name": name}},
        track | {"name": "thread_sort_index", "args": {"sort_index": thread}},
    ]


def _slice_event(thread: int, piece: Slice, more_args: Mapping[str, Any]) -> dict[str, Any]:
    """A complete event. Its times are in microseconds."""
    return {
        "ph": "X",
        "pid": _PROCESS,
        "tid": thread,
        "name": printable(piece.label.name),
        "cat": piece.label.category,
        "ts": piece.start_ns / 1000,
        "dur": (piece.end_ns - piece.start_ns) / 1000,
        "args": _known({**more_args, **piece.label.args}),
    }


def _known(args: Mapping[str, Any]) -> dict[str, Any]:
    known = {}
    for key, value in args.items():
        if isinstance(value, str):
            value = printable(value)
        if value is not None and value != "":
            known[key] = value
    return known
