"""GPU and host memory through the build, the load and the run."""

from __future__ import annotations

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trtlab.core.study_data import StudyData
from trtlab.views.colours import GREY
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.fonts import drawable
from trtlab.views.timeline import timeline_series

_TITLE = "Memory over time"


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
