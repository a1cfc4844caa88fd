"""GPU and host memory through the build, the load and the run."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trtlab.core.study_data import StudyData
from trtlab.views.canvas import BLUE, GREY, ORANGE, PURPLE, Canvas
from trtlab.views.fonts import drawable
from trtlab.views.names import clip, printable
from trtlab.views.numbers import size

_TITLE = "Memory over time"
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


def plot_memory_timeline(data: StudyData, ax: Axes | None) -> Figure:
    canvas, timeline = Canvas(data, ax), timeline_series(data)
    if not timeline["series"]:
        return canvas.nothing(_TITLE, timeline["note"])
    high = max(series["peak"] for series in timeline["series"])
    unit, canvas.height = canvas.bytes_scale(canvas.ax.yaxis, high), 3.8
    legend: list[tuple[Artist, str]] = []
    for series in timeline["series"]:
        points = [point for run in series["runs"] for point in (*run, (float("nan"),) * 2)]
        (line,) = canvas.ax.plot(
            [seconds for seconds, _ in points], [count / unit for _, count in points], ".-",
            color=series["colour"], linewidth=1.5, markersize=4, label=series["label"],
        )  # fmt: skip
        legend.append((line, series["label"]))
    for phase in timeline["phases"]:
        canvas.ax.axvspan(phase["from"], phase["to"], color=GREY, alpha=0.12, linewidth=0)
        style = canvas.text(9, ha="center", va="top", transform=canvas.ax.get_xaxis_transform())
        canvas.ax.text((phase["from"] + phase["to"]) / 2, 0.98, drawable(phase["name"]), **style)
    canvas.ax.set_xlabel("Seconds since the study began", **canvas.text(9))
    canvas.ax.set(xlim=(0, None), ylim=(0, 1.12 * high / unit))
    canvas.legend(legend, wide=True)
    cached = data.build is not None and data.build.cached
    return canvas.finish(_TITLE, "The engine came from the cache." if cached else "", timeline["note"])
