"""What every plot shares: a figure outside pyplot, its heading, its origin, and labelled rows."""

from __future__ import annotations

import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from trtlab.core.study_data import StudyData
from trtlab.views.colours import GREY, ORANGE
from trtlab.views.names import clip
from trtlab.views.plots.fonts import drawable, plain

HATCHED: dict[str, Any] = {"facecolor": "#FBEED0", "edgecolor": ORANGE, "hatch": "////", "linewidth": 0}

#: With more rows than this, a plot grows no taller and labels only some.
MOST_ROWS = 64
_WIDTH, _ROW, _MARGIN = 10.0, 0.225, 0.14


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook, whether or not a matplotlib backend was ever loaded."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return png(self, 200), {"width": round(self.get_figwidth() * 100)}


def png(figure: Figure, dpi: int) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, facecolor="white", metadata={"Software": None})
    return buffer.getvalue()


class Canvas:
    """One plot, on the user's axes or on a new figure."""

    def __init__(self, data: StudyData, ax: Axes | None) -> None:
        self._data, self._is_own = data, ax is None
        #: The inches that a new figure gives the plot, labels included.
        self.height = 4.3
        self._columns_end, self._legend_rows = 0.0, 0
        if ax is None:
            figure = NotebookFigure(figsize=(_WIDTH, 5), facecolor="white", layout="constrained")
            FigureCanvasAgg(figure)
            ax = figure.add_subplot(facecolor="white")
        self.ax, self.figure = ax, ax.figure.figure
        self.ink = "#1B2430" if self._is_own else rcParams["text.color"]
        self._inches = _WIDTH if self._is_own else ax.bbox.width / self.figure.dpi
        #: How many characters a row's label may have.
        self.label_width = int(min(max(self._inches * 7, 28), 68))
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(GREY)
        ax.tick_params(which="both", color=GREY, labelcolor=self.ink, labelsize=8.5)
        ax.set_axisbelow(True)
        ax.grid(False)

    def text(self, size: float = 8.5, **more: Any) -> dict[str, Any]:
        return plain(size, **{"color": self.ink, **more})

    def scale(self, axis: Axis, label: str, log_span: float | None = None) -> None:
        """Label a numeric axis, with a grid. It is logarithmic given `log_span`, its max over its min."""
        if log_span is None:
            axis.set_major_locator(MaxNLocator(6 if self._inches > 5 else 4, steps=[1, 2, 5, 10]))
        else:
            (self.ax.set_xscale if axis is self.ax.xaxis else self.ax.set_yscale)("log")
            log_ticks(axis, log_span)
            label += ", log scale"
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_label_text(drawable(label), **self.text(9))
        axis.grid(True, color=GREY, alpha=0.25, linewidth=0.6)

    def bytes_scale(self, axis: Axis, high: int) -> int:
        """Label an axis of memory in a unit that suits `high` bytes, and give that unit's bytes."""
        power = min(max(high.bit_length() - 2, 0) // 10, 3)
        self.scale(axis, f"Memory ({('bytes', 'KiB', 'MiB', 'GiB')[power]})")
        return 1 << 10 * power

    def rows(self, labels: Sequence[str]) -> None:
        """Name the rows at 0, 1, 2 and so on, from the top down."""
        shown = range(0, len(labels), math.ceil(len(labels) / MOST_ROWS))
        self.height = 1.0 + _ROW * min(max(len(labels), 3), MOST_ROWS)
        self.ax.set_yticks(shown, [drawable(labels[row]) for row in shown], **self.text(8))
        self.ax.tick_params(axis="y", length=0 if len(labels) <= MOST_ROWS else 3)
        self.ax.set_ylim(len(labels) - 0.4, -0.6)

    def column(self, heading: str, cells: Sequence[str]) -> None:
        """Write a column of figures to the right of the rows, if each row has room for one."""
        if len(cells) > MOST_ROWS:
            return
        self._columns_end += 12 + 5 * max(map(len, [*heading.split("\n"), *cells]))
        place = {"xytext": (self._columns_end, 0), "textcoords": "offset points", "ha": "right"}
        style = self.text(8, fontweight="bold", va="bottom", **place)
        self.ax.annotate(heading, (1, 1), xycoords="axes fraction", **style)
        for row, cell in enumerate(cells):
            style = self.text(8, va="center_baseline", **place)
            self.ax.annotate(cell, (1, row), xycoords=("axes fraction", "data"), **style)

    def legend(self, entries: Sequence[tuple[Artist, str]], beside: bool = False, wide: bool = False) -> None:
        """A legend above the plot, or beside it. A `wide` plot has no row labels to share its width with."""
        if not entries:
            return
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)}
        if not beside:
            fitting = int(self._inches * (14 if wide else 8) // (max(len(label) for _, label in entries) + 5))
            place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": max(fitting, 1)}
            self._legend_rows = -(-len(entries) // place["ncols"])
        # Labels are set afterwards, since matplotlib drops an entry that starts with an underscore.
        legend = self.ax.legend(
            [handle for handle, _ in entries], ["entry"] * len(entries),
            frameon=False, fontsize=8.5, borderaxespad=0.1, columnspacing=1.4, **place,
        )  # fmt: skip
        for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=clip(drawable(label), 48), **self.text())

    def nothing(self, title: str, advice: str) -> Figure:
        """In place of a plot, say what to capture."""
        self.height = 1.2
        self.ax.set(xticks=[], yticks=[], frame_on=False)
        style = self.text(10, ha="center", va="center", transform=self.ax.transAxes)
        self.ax.text(0.5, 0.5, self._wrapped(advice, 10), **style)
        return self.finish(title, "", "")

    def finish(self, title: str, detail: str, origin: str) -> Figure:
        """Add the heading, and below the plot the runtime, the device and how the figures are known."""
        environment = self._data.environment
        title = f"{title}{' on the CPU' if environment.is_cpu else ''}: {clip(drawable(self._data.name), 48)}"
        heading = [(title, 12, "bold", self.ink), (detail, 9, "normal", self.ink)]
        source = ("bold", "#B34700") if environment.is_cpu else ("normal", self.ink)
        footing = [(environment.label, 8.5, *source), (origin, 8, "normal", self.ink)]
        if self._is_own:
            self._on_figure(heading, footing)
        else:
            self._on_axes(title, [heading[1], *footing])
        return self.figure

    def _on_figure(self, heading: Sequence[Any], footing: Sequence[Any]) -> None:
        """Stack the heading, the plot and the footing, giving each the inches that it needs."""
        placed, edges, depth = [], [], _MARGIN
        for block, after in ((heading, self.height), (footing, _MARGIN / 2)):
            for words, size, weight, colour in block:
                if words:
                    text = self._wrapped(words, size)
                    placed.append((text, depth, plain(size, fontweight=weight, color=colour, va="top")))
                    depth += (text.count("\n") + 1) * size * 1.25 / 72 + 0.05
            edges.append(depth)
            depth += after
        self.figure.set_size_inches(_WIDTH, depth)
        for text, top, style in placed:
            self.figure.text(_MARGIN / _WIDTH, 1 - top / depth, text, **style)
        rect = (0.006, 1 - (edges[0] + self.height) / depth, 0.988, self.height / depth)
        self.figure.set_layout_engine("constrained", rect=rect, w_pad=0.08, h_pad=0.08)

    def _on_axes(self, title: str, footing: Sequence[Any]) -> None:
        pad = max(28, 15 * self._legend_rows + 10)
        self.ax.set_title(self._wrapped(title, 12), loc="left", pad=pad, **self.text(10, fontweight="bold"))
        above: Artist = self.ax.xaxis.label
        for words, _, weight, colour in footing:
            if words:
                above = self.ax.annotate(
                    self._wrapped(words, 8), (0.5, 0), xycoords=above, xytext=(0, -3),
                    textcoords="offset points", annotation_clip=False,
                    **plain(7, fontweight=weight, color=colour, ha="center", va="top"),
                )  # fmt: skip

    def _wrapped(self, words: str, size: float) -> str:
        return textwrap.fill(drawable(words), max(int(self._inches * 124 / size), 24), break_on_hyphens=False)


def log_ticks(axis: Axis, span: float) -> None:
    """Plain numbers on a log axis, in place of matplotlib's, which need its maths parser."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,), numticks=20))
    axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axis.set_minor_locator(LogLocator(subs=(1,)))
    axis.set_minor_formatter(NullFormatter())
