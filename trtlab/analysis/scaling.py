"""How measured shapes relate to each other, and how each layer's time grows along one dim."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from trtlab.analysis.columns import dim_columns, make_frame, shape_text
from trtlab.analysis.latency import match_layers, timing_origins, typical_ms
from trtlab.analysis.selection import measurements_of, points, select
from trtlab.core.axes import Axis
from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.core.layers import Layer
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

#: A layer's name and its count of earlier namesakes.
LayerKey = tuple[str, int]

_GROWTH_FIGURES = ("from_ms", "to_ms", "added_ms", "ratio", "exponent", "last_exponent")
_GROWTH_TYPES = {
    "profile": "Int64", "order": "Int64", "name": "string", "type": "string",
    "dim": "string", "from_size": "Int64", "to_size": "Int64",
    **dict.fromkeys(_GROWTH_FIGURES, "Float64"),
}  # fmt: skip
#: With more dims than this, a shape is named by how it differs from opt.
MOST_NAMED_DIMS = 3
#: Launch-bound times move by about this ratio with no change of shape.
FLAT_RATIO = 1.1


class Dim(NamedTuple):
    """One dynamic dim, or several that are equal in all the shapes at hand."""

    columns: tuple[str, ...]
    axis: Axis

    @property
    def label(self) -> str:
        if len(self.columns) <= 2:
            return "=".join(self.columns)
        return f"{self.columns[0]} (+{len(self.columns) - 1} equal)"

    def size(self, measurement: Measurement) -> int | None:
        return self.axis.value(measurement.shape or {})


class TimedLayer(NamedTuple):
    """A layer and its time at one shape. `order` is None if the inspector did not list it."""

    order: int | None
    layer: Layer
    ms: float


def dims_of(data: StudyData, measurements: Sequence[Measurement]) -> list[Dim]:
    """The dynamic dims, with those merged that are equal in all these measurements."""
    groups: dict[tuple[int | None, ...], Dim] = {}
    for column, axis in dim_columns(data).items():
        sizes = tuple(axis.value(item.shape or {}) for item in measurements)
        first = groups.get(sizes, Dim((), axis))
        groups[sizes] = Dim((*first.columns, column), first.axis)
    return list(groups.values())


def moving_dims(data: StudyData, measurements: Sequence[Measurement]) -> list[Dim]:
    """The dims that change among these measurements."""
    return [dim for dim in dims_of(data, measurements) if len(set(map(dim.size, measurements))) > 1]


def find_dim(dims: Sequence[Dim], name: str) -> Dim:
    """The dim that a user means by `dim=`."""
    for dim in dims:
        if name in dim.columns or name == dim.axis.name:
            return dim
    names = [column for dim in dims for column in dim.columns]
    raise InputError(
        f'There is no dynamic dim "{name}".{did_you_mean(name, names)} The dynamic dims are: {quoted(names)}.'
    )


def lines_along(
    along: Dim, dims: Sequence[Dim], measurements: Sequence[Measurement]
) -> list[list[Measurement]]:
    """Split measurements into runs of one profile in which only `along` changes, each in rising order."""
    lines: dict[tuple[int | None, ...], list[Measurement]] = defaultdict(list)
    for item in measurements:
        if along.size(item) is not None:
            held = (dim.size(item) for dim in dims if dim != along)
            key = (item.profile, *held)
            lines[key].append(item)
    keys = sorted(lines, key=lambda key: [size or 0 for size in key])
    return [sorted(lines[key], key=lambda item: along.size(item) or 0) for key in keys]


def sizes_label(dims: Sequence[Dim], measurement: Measurement) -> str:
    """Such as `batch=8, height=width=224`. Dims of unknown size are left out."""
    sizes = [(dim.label, dim.size(measurement)) for dim in dims]
    return ", ".join(f"{name}={size}" for name, size in sizes if size is not None)


def shape_labels(data: StudyData, measurements: Sequence[Measurement]) -> list[str]:
    """A short name for each shape, the same in every table and figure of a study."""
    dims = dims_of(data, data.measurements)
    if len(dims) > MOST_NAMED_DIMS:
        dims = moving_dims(data, data.measurements) or dims
    return [_shape_label(data, dims, item) for item in measurements]


def grid_labels(data: StudyData, measurements: Sequence[Measurement]) -> tuple[list[Dim], list[str]]:
    """Column headings of sizes alone, and their dims. Where sizes do not serve: `shape_labels`."""
    dims = moving_dims(data, measurements)
    sizes = [[dim.size(item) for dim in dims] for item in measurements]
    if 0 < len(dims) <= MOST_NAMED_DIMS and not any(None in row for row in sizes):
        return dims, ["×".join(map(str, row)) for row in sizes]
    return [], shape_labels(data, measurements)


def _shape_label(data: StudyData, dims: Sequence[Dim], item: Measurement) -> str:
    if len(dims) > MOST_NAMED_DIMS and item.shape and 0 <= item.profile < len(data.profiles):
        if ends := points(data, item):
            return "opt" if "opt" in ends else ends[0]
        opt = data.profiles[item.profile].opt
        changed = [dim for dim in dims if dim.size(item) != dim.axis.value(opt)]
        if 0 < len(changed) < len(dims):
            return f"opt with {sizes_label(changed, item)}"
    return sizes_label(dims, item) or shape_text(item) or "unknown shape"


def timed_layers(data: StudyData, measurement: Measurement) -> dict[LayerKey, TimedLayer]:
    """The layers that have a time, by name and count of earlier namesakes: a key that holds across shapes."""
    layers = [layer for layer in data.layers if layer.profile == measurement.profile]
    times = measurement.layer_times
    seen: dict[str, int] = {}
    found = {}
    for order, time in zip(match_layers(layers, times), times, strict=True):
        seen[time.name] = earlier = seen.get(time.name, -1) + 1
        if (ms := typical_ms(time)) is not None:
            layer = Layer(time.name) if order is None else layers[order]
            found[time.name, earlier] = TimedLayer(order, layer, ms)
    return found


def timing_origin(data: StudyData) -> str:
    """How the layers' times are known."""
    return timing_origins(data)["median_ms"]


def growth_frame(
    data: StudyData, profile: int | None = None, dim: str | None = None, shape: Any = None
) -> pd.DataFrame:
    """A row per layer, with the most time added first. Empty unless two timed shapes differ only in `dim`.

    The other dims are held at `shape`. With none given they are held at opt, or where that leaves no two
    shapes, at the sizes that leave the most.
    """
    along, line = _growth_line(data, profile, dim, shape)
    rows, held = [], {}
    if along is not None:
        sizes = [along.size(item) or 0 for item in line]
        tables = [timed_layers(data, item) for item in line]
        for key in dict.fromkeys(key for table in reversed(tables) for key in table):
            order, layer, _ = next(table[key] for table in tables if key in table)
            figures = _growth(sizes, [table[key].ms if key in table else None for table in tables])
            rows.append(
                (line[0].profile, order, layer.name, layer.type, along.label, sizes[0], sizes[-1], *figures)
            )
        held = {other.label: other.size(line[0]) for other in dims_of(data, line) if other.axis != along.axis}
    origin = dict.fromkeys(("from_ms", "to_ms"), timing_origin(data)) | {
        "added_ms": "computed: to_ms - from_ms",
        "ratio": "computed: to_ms / from_ms",
        "exponent": "computed: the least-squares slope of log time against log size",
        "last_exponent": "computed: that slope between the two largest sizes",
    }
    frame = make_frame(data, _GROWTH_TYPES, rows, origin)
    ordered = frame.sort_values("added_ms", ascending=False, kind="stable", ignore_index=True)
    ordered.attrs = {**frame.attrs, "held": held, "shapes": [shape_text(item) for item in line]}
    return ordered


def fastest_growing(
    sizes: Sequence[int], tables: Sequence[Mapping[LayerKey, TimedLayer]], top: int
) -> list[tuple[LayerKey, dict[str, float | None]]]:
    """The figures of `growth_frame` for the `top` layers that add time, from `timed_layers` at each size."""
    if len(set(sizes)) < 2:
        return []
    added = {key: timed.ms - tables[0][key].ms for key, timed in tables[-1].items() if key in tables[0]}
    keys = [key for key in sorted(added, key=lambda key: -added[key])[:top] if added[key] > 0]
    times = {key: [table[key].ms if key in table else None for table in tables] for key in keys}
    return [(key, dict(zip(_GROWTH_FIGURES, _growth(sizes, times[key]), strict=True))) for key in keys]


def _growth_line(
    data: StudyData, profile: int | None, dim: str | None, shape: Any
) -> tuple[Dim | None, list[Measurement]]:
    if dim is not None:
        find_dim(dims_of(data, ()), dim)
    if not measurements_of(data, profile):
        return None, []
    anchor = select(data, profile, shape)
    timed = [item for item in measurements_of(data, anchor.profile) if item.layer_times]
    dims = dims_of(data, timed)
    for along in dims if dim is None else [find_dim(dims, dim)]:
        lines = [line for line in lines_along(along, dims, timed) if len(set(map(along.size, line))) > 1]
        through = [line for line in lines if any(item is anchor for item in line)]
        if through or (lines and shape is None):
            return along, max(through or lines, key=len)
    return None, []


def _growth(sizes: Sequence[int], times: Sequence[float | None]) -> tuple[float | None, ...]:
    first, last = times[0], times[-1]
    added = None if first is None or last is None else last - first
    ratio = last / first if first and last is not None else None
    return first, last, added, ratio, _slope(sizes, times), _slope(sizes[-2:], times[-2:])


def _slope(sizes: Sequence[int], times: Sequence[float | None]) -> float | None:
    """The log-log slope. A size or a time of 0 has no logarithm and is left out."""
    pairs = [(size, ms) for size, ms in zip(sizes, times, strict=True) if size > 0 and ms and ms > 0]
    if len({size for size, _ in pairs}) < 2:
        return None
    return statistics.linear_regression(
        [math.log(size) for size, _ in pairs], [math.log(ms) for _, ms in pairs]
    ).slope
