"""`comparison.plot`: a comparison's figures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import StrMethodFormatter

from trtlab.views.colours import BLUE, GREEN, GREY, RED
from trtlab.views.names import clip, clip_apart
from trtlab.views.numbers import number, size
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.layer_rows import checked_top
from trtlab.workflows.compare import frames, tables
from trtlab.workflows.compare.head_to_head import Contest
from trtlab.workflows.compare.naming import choose

_VERDICTS = {"faster": GREEN, "slower": RED, "within noise": "#566170"}


class _Canvas(Canvas):
    """A plot of several studies, whose footing has each one's runtime and device."""

    def __init__(self, contests: Sequence[Contest], ax: Axes | None) -> None:
        super().__init__(contests[0].baseline.data, ax)
        self._contests = contests

    def finish(self, title: str, detail: str, origin: str) -> Figure:
        names: dict[str, list[str]] = defaultdict(list)
        for name, source in frames.sources(self._contests).items():
            names[source].append(clip(name, 40))
        baseline, *candidates = (clip(name, 40) for name in frames.sources(self._contests))
        title = f"{title}: {candidates[0] if len(candidates) == 1 else 'each'} against {baseline}"
        footing = [
            (
                f"{', '.join(own)}: {source}",
                8.5,
                *(("bold", "#B34700") if "CPU," in source else ("normal", self.ink)),
            )
            for source, own in names.items()
        ]
        footing.append((origin, 8, "normal", self.ink))
        heading = [(title, 12, "bold", self.ink), (detail, 9, "normal", self.ink)]
        if self._is_own:
            self._on_figure(heading, footing)
        else:
            self._on_axes(title, [heading[1], *footing])
        return self.figure

    def paired_bars(self, labels: Sequence[str], values: Sequence[Sequence[float | None]]) -> None:
        """For each row, the baseline's bar above the candidate's."""
        for side, (offset, colour) in enumerate(((-0.19, GREY), (0.19, BLUE))):
            known = [
                (row + offset, two[side] or 0) for row, two in enumerate(values) if two[side] is not None
            ]
            self.ax.barh([at for at, _ in known], [value for _, value in known], 0.38, color=colour)
        self.rows(labels)
        self.legend([(Patch(color=GREY), "baseline"), (Patch(color=BLUE), "candidate")])


class ComparisonPlots:
    """Each method draws on `ax`, or on a new figure that pyplot does not know of, and returns the figure."""

    def __init__(self, contests: Sequence[Contest]) -> None:
        self._contests = contests

    def latency(self, *, ax: Axes | None = None) -> Figure:
        """The change in latency at each shape, over the band of its noise."""
        canvas, title = _Canvas(self._contests, ax), tables.time_kind(self._contests)
        rows = [row for each in self._contests for row in frames.latency_rows(each) if row["verdict"]]
        if not rows:
            return canvas.nothing(title, tables.headline(self._contests[0]))
        places, noise = range(len(rows)), [100 * row["noise"] for row in rows]
        canvas.ax.barh(
            places, [2 * n for n in noise], 0.86, [-n for n in noise], color=GREY, alpha=0.25, lw=0
        )
        colours = [_VERDICTS[row["verdict"]] for row in rows]
        canvas.ax.barh(places, [100 * row["change"] for row in rows], 0.5, color=colours)
        canvas.ax.axvline(0, color=canvas.ink, linewidth=0.8)
        canvas.ax.use_sticky_edges = False
        canvas.rows(self._labels(rows, canvas.label_width))
        canvas.scale(canvas.ax.xaxis, "Change from the baseline")
        canvas.ax.xaxis.set_major_formatter(StrMethodFormatter("{x:+,.10g}%"))
        canvas.column("baseline\nms", [number(row["baseline_ms"]) for row in rows])
        canvas.column("candidate\nms", [number(row["candidate_ms"]) for row in rows])
        canvas.column("change", [tables.signed(row["change"]) for row in rows])
        shown = [(Patch(color=colour), name) for name, colour in _VERDICTS.items() if colour in colours]
        canvas.legend([*shown, (Patch(color=GREY, alpha=0.25, lw=0), "noise")])
        detail = tables.headline(self._contests[0]) if len(self._contests) == 1 else ""
        origin = (
            "Times are measured. Noise is computed: the samples' own, plus an allowance between processes."
        )
        return canvas.finish(title, detail, origin)

    def layers(
        self,
        profile: int | None = None,
        shape: Any = None,
        *,
        candidate: str | None = None,
        top: int | None = 15,
        ax: Axes | None = None,
    ) -> Figure:
        """The groups of layers that changed most at one of the baseline's shapes."""
        contest = choose(self._contests, candidate)
        top = checked_top(top)
        canvas = _Canvas([contest], ax)
        if not contest.pairs:
            return canvas.nothing("Layers", tables.headline(contest))
        index = contest.find(profile, shape)
        every = tables.folded_layers(contest, index, top, canvas.label_width - 12)
        rows = [row for row in every if "name" in row]
        if not rows:
            return canvas.nothing("Layers", "Both studies need per-layer times at this shape.")
        labels = [row["label"] + ("" if row["matched_by"] else " (unmatched)") for row in rows]
        canvas.paired_bars(labels, [(row["baseline_ms"], row["candidate_ms"]) for row in rows])
        canvas.scale(canvas.ax.xaxis, "Time (ms)")
        canvas.column("layers", [tables.layer_counts(row) for row in rows])
        canvas.column("change\nms", [tables.signed_ms(row["change_ms"]) for row in rows])
        canvas.column("change", [tables.signed(row["change"]) for row in rows])
        rest = "".join(
            f" Not drawn: {row['label']} ({tables.signed_ms(row['change_ms'])} ms)."
            for row in every[len(rows) :]
        )
        detail = f"The largest changes at {contest.labels[index]}. {tables.matched_line(contest, index)}"
        return canvas.finish("Layers", detail, f"Measured by the profiler, in a pass of its own.{rest}")

    def memory(self, *, ax: Axes | None = None) -> Figure:
        """Weights, activations and I/O together at each shape, or else the sizes that no shape changes."""
        canvas = _Canvas(self._contests, ax)
        every = [r for each in self._contests for r in frames.memory_rows(each) if r["change"] is not None]
        rows = [row for row in every if row["part"] == "total"]
        detail = "Weights + activations at the shape + I/O."
        if not rows:
            fixed = {
                (row["candidate"], row["part"]): row for row in every if row["part"] in tables.FIXED_PARTS
            }
            rows = [row | {"label": tables.FIXED_PARTS[row["part"]]} for row in fixed.values()]
            detail = "What each shape needs is not known for both, so these are the engine's own sizes."
        if not rows:
            return canvas.nothing("Memory", "The studies know no part of their memory in common.")
        values = [(row["baseline_bytes"], row["candidate_bytes"]) for row in rows]
        unit = canvas.bytes_scale(canvas.ax.xaxis, max(map(max, values)))
        canvas.paired_bars(self._labels(rows, canvas.label_width), [(a / unit, b / unit) for a, b in values])
        for side in ("baseline", "candidate"):
            canvas.column(side, [size(row[f"{side}_bytes"]) for row in rows])
        canvas.column("change", [tables.signed(row["change"]) for row in rows])
        return canvas.finish("Memory", detail, "Sizes are reported by the runtime, or computed from dims.")

    def _labels(self, rows: Sequence[frames.Row], width: int) -> list[str]:
        several = len(self._contests) > 1
        return clip_apart([f"{row['candidate']}: " * several + row["label"] for row in rows], width)

    def __repr__(self) -> str:
        return "Call one of .latency(), .layers() and .memory()"
