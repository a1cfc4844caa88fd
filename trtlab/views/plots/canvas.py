"""What every plot shares: a figure outside pyplot, its heading and footing, its axes, and labelled rows."""

from __future__ import annotations

import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from trtlab.core.study.study_data import StudyData
from trtlab.views.colours import GREY, ORANGE
from trtlab.views.names import clip
from trtlab.views.plots.fonts import drawable, own_default_font, text_style, use_own_fonts

#: A legend's entries: each an artist and its label.
Legend = list[tuple[Artist, str]]

DARK_INK = "#1B2430"
HATCHED: dict[str, Any] = {"facecolor": "#FBEED0", "edgecolor": ORANGE, "hatch": "////", "linewidth": 0}
#: With more rows than this, a plot grows no taller and labels only some.
MOST_ROWS = 64

_CPU_WARNING_COLOUR = "#B34700"
_BYTE_UNITS = ("bytes", "KiB", "MiB", "GiB")
_TICK_FORMAT = "{x:,.10g}"
# In inches.
_FIGURE_WIDTH = 10.0
_ROW_HEIGHT = 0.225
_MARGIN = 0.14


class Caption(NamedTuple):
    """One paragraph of a plot's heading or footing."""

    text: str
    size: float
    weight: str
    colour: str


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook, whether or not a matplotlib backend was ever loaded."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return png(self, 200), {"width": round(self.get_figwidth() * 100)}


def png(figure: Figure, dpi: int) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, facecolor="white", metadata={"Software": None})
    return buffer.getvalue()


class Canvas:
    """One plot, on the user's axes or on a new figure. Draw on `ax`, and end with `finish` or `nothing`."""

    def __init__(self, data: StudyData, ax: Axes | None, ink: str | None = None) -> None:
        self._data = data
        self._is_own = ax is None
        if ax is None:
            self.ax = _new_axes()
            self.figure = self.ax.figure.figure
            self.ink = DARK_INK
            self._width_inches = _FIGURE_WIDTH
        else:
            self.ax = ax
            self.figure = ax.figure.figure
            self.ink = ink or rcParams["text.color"]
            self._width_inches = ax.bbox.width / self.figure.dpi
        #: The inches that a new figure gives the plot, labels included.
        self.height = 4.3
        #: How many characters a row's label may have.
        self.label_width = int(min(max(self._width_inches * 7, 28), 68))
        #: How far the columns of figures reach to the right of the axes, in points.
        self._columns_width = 0.0
        self._legend_rows = 0

        self.ax.spines[["top", "right"]].set_visible(False)
        self.ax.spines[["left", "bottom"]].set_color(GREY)
        self.ax.tick_params(which="both", color=GREY, labelcolor=self.ink, labelsize=8.5)
        self.ax.set_axisbelow(True)
        self.ax.grid(False)

    @property
    def is_own(self) -> bool:
        """Whether the figure is ours to lay out, and not the user's."""
        return self._is_own

    def add_panel(self, height: float) -> Canvas:
        """A second plot under this one on our own figure, `height` inches tall. Finish this one, not it."""
        axis_height = 0.6  # An x axis and its label, which the ratios do not count.
        ratios = [self.height - axis_height, height - axis_height]
        grid = self.figure.add_gridspec(2, 1, height_ratios=ratios)
        self.ax.set_subplotspec(grid[0])
        self.height += height
        with own_default_font():
            ax = self.figure.add_subplot(grid[1], facecolor="white")
        panel = Canvas(self._data, ax, self.ink)
        panel._width_inches = self._width_inches
        panel.label_width = self.label_width
        return panel

    def text_style(self, size: float = 8.5, **more: Any) -> dict[str, Any]:
        """The keyword arguments for a text on this plot."""
        more.setdefault("color", self.ink)
        return text_style(size, **more)

    def scale(self, axis: Axis, label: str, log_span: float | None = None) -> None:
        """Label a numeric axis, with a grid. It is logarithmic given `log_span`, its max over its min."""
        if log_span is None:
            most_ticks = 6 if self._width_inches > 5 else 4
            axis.set_major_locator(MaxNLocator(most_ticks, steps=[1, 2, 5, 10]))
        else:
            if axis is self.ax.xaxis:
                self.ax.set_xscale("log")
            else:
                self.ax.set_yscale("log")
            set_log_ticks(axis, log_span)
            label += ", log scale"
        axis.set_major_formatter(StrMethodFormatter(_TICK_FORMAT))
        axis.set_label_text(drawable(label), **self.text_style(9))
        axis.grid(True, color=GREY, alpha=0.25, linewidth=0.6)

    def bytes_scale(self, axis: Axis, high: int) -> int:
        """Label an axis of memory in a unit that suits `high` bytes, and return that unit's bytes."""
        power = 0
        while power + 1 < len(_BYTE_UNITS) and high >= 2 * 1024 ** (power + 1):
            power += 1
        self.scale(axis, f"Memory ({_BYTE_UNITS[power]})")
        return int(1024**power)

    def rows(self, labels: Sequence[str]) -> None:
        """Name the rows at y = 0, 1, 2 and so on, from the top down."""
        step = math.ceil(len(labels) / MOST_ROWS)
        labelled = range(0, len(labels), step)
        self.height = rows_height(len(labels))
        self.ax.set_yticks(labelled, [drawable(labels[row]) for row in labelled], **self.text_style(8))
        # Ticks are needed only to show which rows the labels belong to.
        self.ax.tick_params(axis="y", length=3 if step > 1 else 0)
        self.ax.set_ylim(len(labels) - 0.4, -0.6)

    def column(self, heading: str, cells: Sequence[str]) -> None:
        """Write a column of figures to the right of the rows, if each row has room for one."""
        if len(cells) > MOST_ROWS:
            return
        longest = max(len(line) for line in [*heading.split("\n"), *cells])
        self._columns_width += 12 + 5 * longest
        place = {"xytext": (self._columns_width, 0), "textcoords": "offset points", "ha": "right"}
        heading_style = self.text_style(8, fontweight="bold", va="bottom", **place)
        self.ax.annotate(heading, (1, 1), xycoords="axes fraction", **heading_style)
        for row, cell in enumerate(cells):
            cell_style = self.text_style(8, va="center_baseline", **place)
            self.ax.annotate(cell, (1, row), xycoords=("axes fraction", "data"), **cell_style)

    def legend(
        self,
        entries: Sequence[tuple[Artist, str]],
        beside: bool = False,
        wide: bool = False,
        label_width: int = 48,
    ) -> None:
        """A legend above the plot, or beside it. A `wide` plot has no row labels to share its width with."""
        if not entries:
            return
        handles = [handle for handle, _ in entries]
        labels = [label for _, label in entries]
        place: dict[str, Any]
        if beside:
            place = {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "handlelength": 3}
        else:
            columns = self._legend_columns(labels, wide)
            place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": columns}
            self._legend_rows = math.ceil(len(entries) / columns)
        # Labels are set afterwards, since matplotlib drops an entry that starts with an underscore.
        placeholders = ["entry"] * len(entries)
        legend = self.ax.legend(
            handles, placeholders, frameon=False, fontsize=8.5, borderaxespad=0.1, columnspacing=1.4, **place
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=clip(drawable(label), label_width), **self.text_style())

    def _legend_columns(self, labels: Sequence[str], wide: bool) -> int:
        characters_per_inch = 14 if wide else 8
        entry_width = max(len(label) for label in labels) + 5
        return max(int(self._width_inches * characters_per_inch // entry_width), 1)

    def finish_empty(self, title: str, advice: str) -> Figure:
        """In place of a plot, say what to capture."""
        self.say(advice)
        return self.finish(title, "", "")

    def say(self, text: str) -> None:
        """Write a sentence where the plot would be."""
        self.height = 1.2
        self.ax.set(xticks=[], yticks=[], frame_on=False)
        style = self.text_style(10, ha="center", va="center", transform=self.ax.transAxes)
        self.ax.text(0.5, 0.5, self._wrap(text, 10), **style)

    def finish(self, title: str, detail: str, origin: str) -> Figure:
        """Add the heading, and below the plot the runtime, the device and how the figures are known."""
        environment = self._data.environment
        if environment.is_cpu:
            title += " on the CPU"
        title += f": {clip(drawable(self._data.name), 48)}"
        source = self.source_caption(environment.label, environment.is_cpu)
        return self.add_captions(title, detail, [source], origin)

    def source_caption(self, text: str, is_cpu: bool) -> Caption:
        """The line that names a runtime and its device. The CPU stands out, lest it pass for TensorRT."""
        if is_cpu:
            return Caption(text, 8.5, "bold", _CPU_WARNING_COLOUR)
        return Caption(text, 8.5, "normal", self.ink)

    def add_captions(self, title: str, detail: str, sources: Sequence[Caption], origin: str) -> Figure:
        """Put the title and the detail above the plot, and the sources and the origin below it."""
        detail_caption = Caption(detail, 9, "normal", self.ink)
        footing = [*sources, Caption(origin, 8, "normal", self.ink)]
        if self._is_own:
            self._on_figure([Caption(title, 12, "bold", self.ink), detail_caption], footing)
            use_own_fonts(self.figure)
        else:
            self._on_axes(title, [detail_caption, *footing])
        return self.figure

    def _on_figure(self, heading: Sequence[Caption], footing: Sequence[Caption]) -> None:
        """Size our own figure for the heading, the plot and the footing. Depths are inches from the top."""
        heading_texts, plot_top = self._stack(heading, _MARGIN)
        plot_bottom = plot_top + self.height
        footing_texts, footing_bottom = self._stack(footing, plot_bottom)
        figure_height = footing_bottom + _MARGIN / 2

        self.figure.set_size_inches(_FIGURE_WIDTH, figure_height)
        for depth, caption in heading_texts + footing_texts:
            style = text_style(caption.size, fontweight=caption.weight, color=caption.colour, va="top")
            self.figure.text(_MARGIN / _FIGURE_WIDTH, 1 - depth / figure_height, caption.text, **style)
        plot_area = (0.006, 1 - plot_bottom / figure_height, 0.988, self.height / figure_height)
        self.figure.set_layout_engine("constrained", rect=plot_area, w_pad=0.08, h_pad=0.08)

    def _stack(self, captions: Sequence[Caption], depth: float) -> tuple[list[tuple[float, Caption]], float]:
        """Wrap captions and stack them from `depth` down. Return each with its depth, and where they end."""
        stacked = []
        for text, size, weight, colour in captions:
            if not text:
                continue
            wrapped = self._wrap(text, size)
            stacked.append((depth, Caption(wrapped, size, weight, colour)))
            lines = wrapped.count("\n") + 1
            depth += lines * size * 1.25 / 72 + 0.05
        return stacked, depth

    def _on_axes(self, title: str, footing: Sequence[Caption]) -> None:
        """Caption the user's axes and leave the rest of their figure alone."""
        pad = max(28, 15 * self._legend_rows + 10)
        self.ax.set_title(
            self._wrap(title, 12), loc="left", pad=pad, **self.text_style(10, fontweight="bold")
        )
        # Each caption hangs from the text above it.
        above: Artist = self.ax.xaxis.label
        for text, _, weight, colour in footing:
            if not text:
                continue
            above = self.ax.annotate(
                self._wrap(text, 8),
                (0.5, 0),
                xycoords=above,
                xytext=(0, -3),
                textcoords="offset points",
                annotation_clip=False,
                **text_style(7, fontweight=weight, color=colour, ha="center", va="top"),
            )

    def _wrap(self, text: str, font_size: float) -> str:
        characters = max(int(self._width_inches * 124 / font_size), 24)
        return textwrap.fill(drawable(text), characters, break_on_hyphens=False)


def rows_height(count: int) -> float:
    """The inches that a plot of so many rows takes."""
    return 1.0 + _ROW_HEIGHT * min(max(count, 3), MOST_ROWS)


def _new_axes() -> Axes:
    figure = NotebookFigure(figsize=(_FIGURE_WIDTH, 5), facecolor="white", layout="constrained")
    FigureCanvasAgg(figure)  # This attaches itself to the figure.
    with own_default_font():
        return figure.add_subplot(facecolor="white")


def set_log_ticks(axis: Axis, span: float) -> None:
    """Put plain numbers on a log axis, in place of matplotlib's, which need its maths parser."""
    multiples = (1, 2, 5) if span < 300 else (1,)
    axis.set_major_locator(LogLocator(subs=multiples, numticks=20))
    axis.set_major_formatter(StrMethodFormatter(_TICK_FORMAT))
    axis.set_minor_locator(LogLocator(subs=(1,)))
    axis.set_minor_formatter(NullFormatter())
