"""The layers that add the most time as one dim grows."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from trtlab.analysis.time.growth import FLAT_RATIO, choose_line, in_kernel_time, log_log_slope
from trtlab.analysis.time.scaling import Dim, LayerKey, TimedLayer, dims_of, sizes_label, timed_layers
from trtlab.core.noise import is_noisy
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.views.colours import BLUE, GREY, RED
from trtlab.views.names import clip
from trtlab.views.numbers import MISSING, counted, number
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.layer_rows import KERNEL_TIMES, checked_top, origin_note
from trtlab.views.plots.repeats import Repeats, fold_repeats, label_repeats, repeats_notes

_TITLE = "Fastest-growing layers"
#: Above this exponent, growth counts as faster than linear.
_STEEP_EXPONENT = 1.2
#: A layer's time is not trusted to less than this.
_LEAST_NOISE_MS = 0.001
#: A row that adds less than this, and less than this share of a run, would not show in the latency.
_LEAST_ADDED_MS = 0.01
_LEAST_ADDED_SHARE = 0.01

_Table = Mapping[LayerKey, TimedLayer]


class _Size(NamedTuple):
    """The layers' times at one size of the dim."""

    size: int
    layers: _Table
    #: The interquartile range of each layer's samples, by name. A trace keeps no samples.
    spreads_ms: Mapping[str, float]


class _Time(NamedTuple):
    """A row's time at one size."""

    size: int
    ms: float
    noise_ms: float


class _Row(NamedTuple):
    repeats: Repeats
    #: From the smallest size to the largest.
    times: list[_Time]

    @property
    def added_ms(self) -> float:
        return self.times[-1].ms - self.times[0].ms


def plot_growth(
    data: StudyData, profile: int | None, shape: Any, dim: str | None, top: int | None, ax: Axes | None
) -> Figure:
    top = checked_top(top)
    along, line = choose_line(data, profile, dim, shape)
    canvas = Canvas(data, ax)
    advice = (
        "Growth needs per-layer times at two shapes of one profile that differ only in "
        f"{dim or 'one dim'}. Pass such shapes to trtlab.explore."
    )
    if along is None:
        return canvas.finish_empty(_TITLE, advice)
    line, noise_notes = _without_noisy_shapes(along, line)
    sizes, origin = _time_sizes(data, along, line)
    at_both_ends = {key: timed for key, timed in sizes[-1].layers.items() if key in sizes[0].layers}
    if not at_both_ends:
        return canvas.finish_empty(_TITLE, advice)

    rows = [_row(repeats, sizes) for repeats in fold_repeats(data, line[-1], at_both_ends, top)]
    rows.sort(key=lambda row: -row.added_ms)
    least_ms = min(_LEAST_ADDED_MS, _LEAST_ADDED_SHARE * sum(row.times[-1].ms for row in rows))
    growing = [row for row in rows if _grows(row, least_ms)]
    shown = growing[:top]
    if top is None:
        shown = rows
    notes = [origin, *noise_notes, *_throttle_notes(line), *repeats_notes([row.repeats for row in shown])]
    if shown:
        _draw_bars(canvas, shown, least_ms)
        notes.append(_write_columns(canvas, shown, has_several_steps=len(sizes) > 2))
    else:
        canvas.say("No layer grows by more than the noise.")
    flat_count = _layer_count(rows) - _layer_count(growing)
    if flat_count:
        notes.append(_flat_note(flat_count, least_ms, is_drawn=top is None))
    return canvas.finish(_TITLE, _detail(data, along, line, rows, shown), " ".join(notes))


def _without_noisy_shapes(along: Dim, line: list[Measurement]) -> tuple[list[Measurement], list[str]]:
    """Leave out the shapes whose runs were noisy, if two sizes remain. Also give a sentence that says so."""
    steady = []
    noisy_sizes = []
    for measurement in line:
        if measurement.compute_ms and is_noisy(measurement.compute_ms):
            noisy_sizes.append(str(along.size(measurement)))
        else:
            steady.append(measurement)
    if not noisy_sizes:
        return line, []
    where = f"The runs were noisy at {clip(along.label, 40)}={clip(', '.join(noisy_sizes), 60)}"
    if along.varies_in(steady):
        return steady, [f"{where}, so those times are left out."]
    return line, [f"{where}, and too few shapes are steady: do not rely on this ranking."]


def _throttle_notes(line: Sequence[Measurement]) -> list[str]:
    count = sum(1 for measurement in line if measurement.state.throttled)
    if not count:
        return []
    return [f"The GPU was throttled at {count} of these {len(line)} shapes, which can pass for growth."]


def _time_sizes(data: StudyData, along: Dim, line: Sequence[Measurement]) -> tuple[list[_Size], str]:
    """The kernels' times if both ends were traced, and else the profiler's. Also a sentence on which."""
    profiled = [timed_layers(data, measurement) for measurement in line]
    traced = [in_kernel_time(data, *pair) for pair in zip(line, profiled, strict=True)]
    sizes = []
    if traced[0] and traced[-1]:
        for measurement, layers in zip(line, traced, strict=True):
            if layers:
                sizes.append(_Size(along.size(measurement) or 0, layers, {}))
        return sizes, KERNEL_TIMES
    for measurement, layers in zip(line, profiled, strict=True):
        sizes.append(_Size(along.size(measurement) or 0, layers, _spreads_ms(measurement)))
    return sizes, origin_note(data)


def _spreads_ms(measurement: Measurement) -> dict[str, float]:
    spreads = {}
    for time in measurement.layer_times:
        if len(time.samples_ms) > 1:
            lower, _, upper = statistics.quantiles(time.samples_ms, n=4, method="inclusive")
            spreads[time.name] = upper - lower
    return spreads


def _row(repeats: Repeats, sizes: Sequence[_Size]) -> _Row:
    """The repeats' summed time at each size at which they all have one."""
    times = []
    for at_size in sizes:
        if all(key in at_size.layers for key in repeats.keys):
            ms = sum(at_size.layers[key].ms for key in repeats.keys)
            noise_ms = sum(max(at_size.spreads_ms.get(name, 0), _LEAST_NOISE_MS) for name, _ in repeats.keys)
            times.append(_Time(at_size.size, ms, noise_ms))
    return _Row(repeats, times)


def _exceeds_noise(before: _Time, after: _Time) -> bool:
    """Whether the time grew by more than it may move with no change of shape."""
    noise_ms = max(before.noise_ms, after.noise_ms, (FLAT_RATIO - 1) * before.ms)
    return after.ms - before.ms > noise_ms


def _grows(row: _Row, least_ms: float) -> bool:
    return row.added_ms >= least_ms and _exceeds_noise(row.times[0], row.times[-1])


def _is_steep(row: _Row) -> bool:
    """Whether the last step is faster than linear, by more than the noise."""
    before, after = row.times[-2:]
    if not 0 < before.size < after.size or not before.ms > 0:
        return False
    steep_ms = before.ms * math.pow(after.size / before.size, _STEEP_EXPONENT)
    return _exceeds_noise(before._replace(ms=steep_ms), after)


def _draw_bars(canvas: Canvas, rows: Sequence[_Row], least_ms: float) -> None:
    """A bar for the time that each row adds: red if it grows faster than linearly, and grey if it is flat."""
    colours = [_colour(row, least_ms) for row in rows]
    canvas.ax.barh(range(len(rows)), [row.added_ms for row in rows], 0.72, color=colours)
    label_repeats(canvas, [row.repeats for row in rows])
    canvas.scale(canvas.ax.xaxis, "Time added (ms)")
    if RED in colours:
        canvas.legend([(Patch(color=RED), "clearly faster than linear in the last step")])


def _colour(row: _Row, least_ms: float) -> str:
    if not _grows(row, least_ms):
        return GREY
    if _is_steep(row):
        return RED
    return BLUE


def _write_columns(canvas: Canvas, rows: Sequence[_Row], has_several_steps: bool) -> str:
    """Write each row's figures beside it, and return a sentence on the exponents."""
    canvas.column("added\nms", [number(row.added_ms) for row in rows])
    canvas.column("ratio", [_ratio_text(row) for row in rows])
    overall = [_exponent_text(row.times) for row in rows]
    method = "The exponent is computed as the slope of log time against log size (1 is linear, 2 quadratic)"
    if not has_several_steps:
        canvas.column("exponent", overall)
        return f"{method}."
    canvas.column("exponent\noverall", overall)
    canvas.column("last\nstep", [_exponent_text(row.times[-2:]) for row in rows])
    return f"{method}, over all sizes and over the last two, where the growth exceeds the noise."


def _ratio_text(row: _Row) -> str:
    if not row.times[0].ms:
        return MISSING
    return f"{number(row.times[-1].ms / row.times[0].ms)}×"


def _exponent_text(times: Sequence[_Time]) -> str:
    exponent = log_log_slope([time.size for time in times], [time.ms for time in times])
    if exponent is None or not _exceeds_noise(times[0], times[-1]):
        return MISSING
    return f"{exponent:.2f}"


def _layer_count(rows: Sequence[_Row]) -> int:
    return sum(len(row.repeats.keys) for row in rows)


def _flat_note(count: int, least_ms: float, is_drawn: bool) -> str:
    heading = "Not ranked"
    if is_drawn:
        heading = "In grey"
    return (
        f"{heading}: {counted(count, 'layer')} with growth under {number(least_ms)} ms, "
        f"under {FLAT_RATIO - 1:.0%}, or within the noise."
    )


def _detail(
    data: StudyData, along: Dim, line: Sequence[Measurement], rows: Sequence[_Row], shown: Sequence[_Row]
) -> str:
    """Which dim grew and how far, where the other dims were held, and how all layers grew together."""
    sweep = f"{clip(along.label, 60)} from {along.size(line[0])} to {along.size(line[-1])}"
    held = sizes_label([dim for dim in dims_of(data, line) if dim.axis != along.axis], line[0])
    if held:
        sweep += f" at {clip(held, 70)}"
    which = f"{_layer_count(shown)} of {counted(_layer_count(rows), 'layer')}"
    before_ms = sum(row.times[0].ms for row in rows)
    after_ms = sum(row.times[-1].ms for row in rows)
    detail = (
        f"Profile {line[0].profile}, {sweep}: {which}. "
        f"All together go from {number(before_ms)} to {number(after_ms)} ms."
    )
    if after_ms < before_ms * FLAT_RATIO:
        detail += " That is little or no growth, so it may be mostly noise."
    return detail
