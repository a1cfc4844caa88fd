"""GPU and host memory over time as plain data, which the plot and the browser each draw."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from trtlab.core.study_data import StudyData
from trtlab.views.colours import BLUE, ORANGE, PURPLE
from trtlab.views.names import clip, printable
from trtlab.views.numbers import size

_SERIES = {
    "driver_bytes": ("GPU in use", BLUE, "reported by the driver"),
    "tracked_bytes": ("Engine and buffers", ORANGE, "measured on the GPU by the monitor, from the load on"),
    "host_bytes": ("Host", PURPLE, "the worker's resident memory, reported by the operating system"),
}


def timeline_series(data: StudyData) -> dict[str, Any]:
    """The phases, and each series as a run of [seconds, bytes] per phase, as a new process may begin one."""
    phases = [(name, list(group)) for name, group in groupby(data.timeline, lambda sample: sample.phase)]
    series, notes = [], []
    is_shared = any(item.driver is not None and item.driver.scope == "device" for item in data.measurements)
    for key, (label, colour, origin) in _SERIES.items():
        runs = [
            [(sample.seconds, count) for sample in samples if (count := getattr(sample, key)) is not None]
            for _, samples in phases
        ]
        if peak := max((count for run in runs for _, count in run), default=0):
            series.append(
                {"label": f"{label}, up to {size(peak)}", "colour": colour, "runs": runs, "peak": peak}
            )
            shared = ", other processes included" if is_shared and key == "driver_bytes" else ""
            notes.append(f"{label}: {origin}{shared}.")
    notes.append("These are samples, so a short peak can fall between two.")
    return {
        "phases": [
            {"name": clip(printable(name), 20), "from": samples[0].seconds, "to": samples[-1].seconds}
            for name, samples in phases
        ],
        "series": series,
        "note": " ".join(notes) if series else "Memory was not followed over time. trtlab.explore does that.",
    }
