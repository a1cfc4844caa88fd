"""Many builds' latency, memory and accuracy, as a plot and as text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter
from msgspec.structs import replace

from trtlab.core.environment import Environment
from trtlab.core.study_data import StudyData
from trtlab.views.colours import GREY, RED
from trtlab.views.findings import error_text
from trtlab.views.names import clip, clip_apart, printable
from trtlab.views.numbers import counted, number, size
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.fonts import drawable
from trtlab.views.tables import Column, table
from trtlab.views.text.summary import table_lines, wrapped
from trtlab.workflows.many.tradeoff import Point, Tradeoff

_TITLE = "Latency, memory and accuracy"
#: The colour scale, from FP32's rounding to a useless result. It is fixed, so that plots can be compared.
_ERRORS = (1e-7, 1.0)


class _Caption(Environment, frozen=True):
    """The origin of figures that do not all have the same one."""

    text: str = ""

    @property
    def label(self) -> str:
        return self.text


def tradeoff_plot(found: Tradeoff, total: int, ax: Axes | None) -> Figure:
    points = [point for point in found.points if point.memory_bytes is not None]
    name, sources = counted(total, "build"), _sources(points)
    if not points:
        canvas = Canvas(StudyData(name, _Caption()), ax)
        return canvas.nothing(_TITLE, "No build was measured. The frame's error column says why.")
    caption = _Caption(
        text="Not comparable. " + "; ".join(f"{mark} {text}" for text, mark in sources.items())
    )
    first = points[0].data
    canvas = Canvas(
        replace(first, name=name, environment=caption if len(sources) > 1 else first.environment), ax
    )
    shapes = {point.label for point in points}
    scale = ScalarMappable(LogNorm(*_ERRORS), colormaps["viridis_r"])
    handles, labels = [], []
    for rank, (point, build) in enumerate(
        zip(points, clip_apart([x.build for x in points], 40), strict=True), 1
    ):
        handles.append(_mark(canvas, point, scale, rank, points))
        where = [clip(point.label, 30)] * (len(shapes) > 1) + [sources[point.data.environment.label]] * (
            len(sources) > 1
        )
        figures = [
            f"{number(point.median_ms)} ms{' (noisy)' * point.noisy}",
            size(point.memory_bytes),
            _error(point),
        ]
        ring = " (ringed)" * (point.is_unbeaten and len(points) > 1)
        labels.append(f"{rank}. {' '.join([build, *where])}{ring}\n{', '.join(figures)}")
    legend = canvas.ax.legend(
        handles, ["entry"] * len(handles), loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False,
        fontsize=8, borderaxespad=0, labelspacing=0.7, ncols=1,
    )  # fmt: skip
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text="\n".join(map(drawable, label.split("\n"))), **canvas.text(8))
    canvas.height = max(4.6, 0.36 * len(points) + 0.3)
    _axes(canvas, points, scale)
    at = f"At {clip(points[0].label, 80)}" if len(shapes) == 1 else "At different shapes"
    left = f" Not shown: {counted(total - len(points), 'build')}, failed or without this shape." * (
        total > len(points)
    )
    detail = f"{at}. Lower left is better. A ring: no other build is as good in all three.{left}"
    return canvas.finish(_TITLE, detail, f"Latency: the measured median. Memory: {found.memory}.")


def _mark(canvas: Canvas, point: Point, scale: ScalarMappable, rank: int, every: Sequence[Point]) -> Line2D:
    x, y = point.median_ms, (point.memory_bytes or 0) / 2**20
    error = None if point.rel_error is None else min(max(point.rel_error, _ERRORS[0]), _ERRORS[1])
    colour = RED if point.is_broken else GREY if error is None else scale.to_rgba(np.array([error]))[0]
    (line,) = canvas.ax.plot(
        x, y, "X" if point.is_broken else "o", color=colour, ms=9, mec=canvas.ink, mew=0.5
    )
    if point.is_unbeaten and len(every) > 1:
        line.set_zorder(3)
        canvas.ax.plot(x, y, "o", ms=15, mfc="none", mec=canvas.ink, mew=1.1)
    # Builds that land on one spot stack their numbers.
    most_ms, most_bytes = max(p.median_ms for p in every), max(p.memory_bytes or 0 for p in every)
    crowd = sum(
        abs(p.median_ms - x) < 0.03 * most_ms and abs((p.memory_bytes or 0) - y * 2**20) <= 0.03 * most_bytes
        for p in every[: rank - 1]
    )
    place = {"xytext": (0, 11 + 10 * crowd), "textcoords": "offset points", "ha": "center"}
    canvas.ax.annotate(str(rank), (x, y), **canvas.text(8.5, fontweight="bold", **place))
    return line


def _axes(canvas: Canvas, points: Sequence[Point], scale: ScalarMappable) -> None:
    ax = canvas.ax
    on_cpu = {point.data.environment.is_cpu for point in points}
    what = "Latency" if len(on_cpu) > 1 else "CPU latency" if True in on_cpu else "GPU compute time"
    canvas.scale(ax.xaxis, f"{what} (ms)")
    canvas.scale(ax.yaxis, "Memory (MiB)")
    ax.set_xlim(0, 1.1 * max(point.median_ms for point in points))
    ax.set_ylim(0, 1.2 * max(point.memory_bytes or 1 for point in points) / 2**20)
    if any(point.rel_error is not None for point in points):
        bar = canvas.figure.colorbar(
            scale, ax=ax, location="top", shrink=0.6, aspect=35, pad=0.02, anchor=(0, 0)
        )
        bar.set_ticks([1e-6, 1e-4, 1e-2, 1], labels=["1e-6", "1e-4", "1e-2", "1"], **canvas.text(8))
        bar.ax.xaxis.set_minor_formatter(NullFormatter())
        bar.set_label("Relative error against ONNX Runtime in FP32", **canvas.text(8.5))


def _sources(points: Sequence[Point]) -> dict[str, str]:
    labels = dict.fromkeys(point.data.environment.label for point in points)
    return {label: f"[{place}]" for place, label in enumerate(labels, 1)}


def _error(point: Point) -> str:
    if point.is_broken:
        return "NaN, Inf or wrong dims"
    return "error not checked" if point.rel_error is None else f"error {error_text(point.rel_error)}"


def tradeoff_text(found: Tradeoff, errors: Mapping[str, str]) -> str:
    """A line for each build, then the failures and the notices."""
    points, sources = found.points, _sources(found.points)
    blocks = []
    if points:
        marked = len(sources) > 1
        columns = [
            Column("build", clip_apart([printable(point.build) for point in points], 48)),
            Column("on", [sources[point.data.environment.label] * marked for point in points]),
            Column("shape", clip_apart([printable(point.label) for point in points], 32)),
            Column("median ms", [number(point.median_ms) for point in points], True),
            Column("memory", [size(point.memory_bytes) for point in points], True),
            Column("rel. error", [error_text(point.rel_error) for point in points], True),
            Column("", [", ".join(["noisy"] * x.noisy + [_error(x)] * x.is_broken) for x in points]),
        ]
        blocks.append([printable(f"{mark} " * marked + text) for text, mark in sources.items()])
        blocks.append(table_lines(table(columns, f"Memory: {found.memory}.")))
    if errors:
        failed = (wrapped(f"{build}: {error.splitlines()[0]}", "  - ") for build, error in errors.items())
        blocks.append([f"{counted(len(errors), 'build')} failed", *failed])
    notices: dict[str, list[str]] = {}
    for point in points:
        for notice in point.data.notices:
            notices.setdefault(notice, []).append(point.build)
    lines = [text if len(of) == len(points) else f"{'; '.join(of)}: {text}" for text, of in notices.items()]
    if lines:
        blocks.append(["Notices", *(wrapped(line, "  - ") for line in lines)])
    return "\n\n".join("\n".join(block) for block in blocks)
