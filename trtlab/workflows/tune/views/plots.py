"""A tuning's plots: the waterfall of what each change bought, and every trial."""

from __future__ import annotations

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from trtlab.core.study.study_data import StudyData
from trtlab.views.colours import BLUE, GREEN, GREY, RED
from trtlab.views.names import clip
from trtlab.views.plots.canvas import HATCHED, Canvas, Legend
from trtlab.views.plots.fonts import drawable
from trtlab.workflows.tune import tuning_data as tuning
from trtlab.workflows.tune.tuning_data import Step, Trial, TuningData
from trtlab.workflows.tune.views import tables
from trtlab.workflows.tune.views.answer import about_quickest_baseline, headline
from trtlab.workflows.tune.views.words import at_shape, error_of, factor, label_of, outcome_of, with_noise

_BAR_HEIGHT = 0.62
_LABEL_WIDTH = 44
#: Each kind of step, by its name in the legend.
_STEP_STYLES: dict[str, dict[str, Any]] = {
    "time saved": {"facecolor": GREEN},
    "time lost": {"facecolor": RED},
    "within the noise": HATCHED,
}
#: A trial with one of these outcomes was refused whatever its speed.
_REFUSED = (tuning.INACCURATE, tuning.SLOWS_OTHER_SHAPES)


class TuningPlots:
    """`tuning.plot`. Each method returns a Matplotlib figure, and draws on `ax` if it is given."""

    def __init__(self, data: TuningData) -> None:
        self._data = data

    def __call__(self, *, ax: Axes | None = None) -> Figure:
        """The waterfall if a gain was proved, and otherwise the trials."""
        if len(self._data.steps) > 1:
            return self.waterfall(ax=ax)
        return self.trials(ax=ax)

    def waterfall(self, *, ax: Axes | None = None) -> Figure:
        """What each change bought, from your settings to the best engine, with the noise of each time."""
        data = self._data
        canvas = Canvas(StudyData(data.name), ax)
        title = "What each change bought"
        if len(data.steps) < 2:
            return _finish_empty(canvas, data, title)
        _draw_waterfall(canvas, data)
        origin = (
            f"Measured{at_shape(data)}, with the engines taking turns in one fresh timing after the search. "
            f"{about_quickest_baseline(data)}A whisker is the noise of the time after that change. "
            f"The error is the worst output's, and its tolerance is {data.tolerance:g}."
        )
        return _finish(canvas, data, title, origin)

    def trials(self, *, ax: Axes | None = None) -> Figure:
        """Each trial's time against the engine that it was built on, or with no GPU its predicted error."""
        data = self._data
        canvas = Canvas(StudyData(data.name), ax)
        title = "Changes that were tried"
        if len(data.trials) < 2:
            return _finish_empty(canvas, data, title)
        if data.verdict == tuning.NO_GPU:
            _draw_errors(canvas, data)
            origin = "Predicted on the CPU, by rounding each tensor. A real engine can be better or worse."
        else:
            _draw_trials(canvas, data)
            origin = (
                f"Measured{at_shape(data)}, each by turns with the engine that it was built on. A whisker is "
                "the noise of the two. "
                f"The error is the worst output's, and its tolerance is {data.tolerance:g}."
            )
        return _finish(canvas, data, title, origin)


def _finish(canvas: Canvas, data: TuningData, title: str, origin: str, with_headline: bool = True) -> Figure:
    sources = []
    if data.environment is not None:
        sources.append(canvas.source_caption(data.environment.label, data.environment.is_cpu))
    detail = headline(data) if with_headline else ""
    return canvas.add_captions(f"{title}: {clip(drawable(data.name), 48)}", detail, sources, origin)


def _finish_empty(canvas: Canvas, data: TuningData, title: str) -> Figure:
    canvas.say(headline(data))
    return _finish(canvas, data, title, "", with_headline=False)


def _draw_waterfall(canvas: Canvas, data: TuningData) -> None:
    """A full bar for the first engine and the last, and between them a floating bar for each change."""
    ax = canvas.ax
    first, *changes = data.steps
    best = changes[-1]
    ax.barh(0, first.timing.median_ms, _BAR_HEIGHT, color=GREY)
    for row, step in enumerate(changes, 1):
        ax.barh(row, step.saved_ms, _BAR_HEIGHT, step.timing.median_ms, **_STEP_STYLES[_kind_of(step)])
    ax.barh(len(data.steps), best.timing.median_ms, _BAR_HEIGHT, color=BLUE)

    timings = [step.timing for step in (*data.steps, best)]
    for row, timing in enumerate(timings):
        _draw_whisker(canvas, row, timing.median_ms, timing.noise_ms)
    for row, timing in enumerate(timings[:-1]):
        ends = [row - _BAR_HEIGHT / 2, row + 1 + _BAR_HEIGHT / 2]
        ax.plot([timing.median_ms] * 2, ends, color=GREY, linewidth=0.7)

    canvas.rows([*(tables.step_label(step, _LABEL_WIDTH) for step in data.steps), "best engine"])
    canvas.height = 1.1 + 0.4 * len(timings)
    ax.set_xlim(0, 1.03 * max(timing.median_ms + timing.noise_ms for timing in timings))
    canvas.scale(ax.xaxis, "Median GPU compute time (ms)")
    canvas.column("saved ms", [*map(tables.saving, data.steps), ""])
    canvas.column("median ms", [with_noise(timing) for timing in timings])
    canvas.column("gain", [factor(first.timing.median_ms / timing.median_ms) for timing in timings])
    canvas.column("error", [error_of(data.trials[step.trial]) for step in (*data.steps, best)])
    kinds = {_kind_of(step) for step in changes}
    canvas.legend([(Patch(**style), kind) for kind, style in _STEP_STYLES.items() if kind in kinds])


def _kind_of(step: Step) -> str:
    if step.is_within_noise:
        return "within the noise"
    if step.saved_ms < 0:
        return "time lost"
    return "time saved"


def _draw_whisker(canvas: Canvas, row: int, middle: float, noise: float) -> None:
    canvas.ax.errorbar(middle, row, xerr=noise, fmt="none", ecolor=canvas.ink, elinewidth=1, capsize=3)


def _draw_trials(canvas: Canvas, data: TuningData) -> None:
    ax = canvas.ax
    trials = data.trials[1:]
    colours = set()
    # The axis always spans 10% either way, so that noise looks as small as it is.
    extremes = [-10.0, 10.0]
    for row, trial in enumerate(trials):
        if trial.timing is None or trial.parent_timing is None:
            continue
        parent_ms = trial.parent_timing.median_ms
        change = 100 * (trial.timing.median_ms - parent_ms) / parent_ms
        noise = 100 * math.hypot(trial.timing.noise_ms, trial.parent_timing.noise_ms) / parent_ms
        ax.barh(row, change, _BAR_HEIGHT, color=_colour_of(trial))
        _draw_whisker(canvas, row, change, noise)
        colours.add(_colour_of(trial))
        extremes += [change - noise, change + noise]
    ax.axvline(0, color=canvas.ink, linewidth=0.8)
    ax.set_xlim(1.06 * min(extremes), 1.06 * max(extremes))
    canvas.scale(ax.xaxis, "Change in median GPU compute time (%), faster to the left")
    canvas.rows([f"#{trial.number} {label_of(trial, _LABEL_WIDTH)}" for trial in trials])
    canvas.column("on top of", [f"#{trial.parent}" for trial in trials])
    _add_outcomes(canvas, data)
    names = {GREEN: "kept", GREY: "not kept", RED: "refused"}
    legend: Legend = [(Patch(color=colour), name) for colour, name in names.items() if colour in colours]
    canvas.legend(legend)


def _colour_of(trial: Trial) -> str:
    if trial.outcome == tuning.KEPT:
        return GREEN
    if trial.outcome in _REFUSED:
        return RED
    return GREY


def _draw_errors(canvas: Canvas, data: TuningData) -> None:
    """An error that lies beyond the axis, such as that of NaNs, is an arrow at its end."""
    ax = canvas.ax
    trials = data.trials[1:]
    low, high = data.tolerance / 1000, data.tolerance * 100
    for row, trial in enumerate(trials):
        if trial.error is None:
            continue
        marker = "o"
        if trial.error > high:
            marker = ">"
        elif trial.error < low:
            marker = "<"
        colour = BLUE if trial.error <= data.tolerance else RED
        ax.plot(min(max(trial.error, low), high), row, marker, color=colour, markersize=8, clip_on=False)
    limit = ax.axvline(data.tolerance, color=RED, linestyle="--", linewidth=1.2)
    canvas.scale(ax.xaxis, "Predicted relative error of the worst output", high / low)
    ax.set_xlim(low, high)
    canvas.rows([label_of(trial, _LABEL_WIDTH) for trial in trials])
    _add_outcomes(canvas, data)
    canvas.legend([(limit, f"tolerance {data.tolerance:g}")])


def _add_outcomes(canvas: Canvas, data: TuningData) -> None:
    canvas.column("error", [error_of(trial) for trial in data.trials[1:]])
    canvas.column("outcome", [outcome_of(trial, data.tolerance) for trial in data.trials[1:]])
