"""How measured shapes relate to each other: their dims, lines and labels, and the layers timed at each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from trtlab.analysis.columns import dim_columns, shape_text
from trtlab.analysis.selection import points
from trtlab.analysis.time.latency import match_layers, timing_origins, typical_ms
from trtlab.core.dims.axes import Axis
from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.core.layers import Layer
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData

#: A layer's name and its count of earlier namesakes.
LayerKey = tuple[str, int]

#: With more dims than this, a shape is named by how it differs from opt.
MOST_NAMED_DIMS = 3
#: Tables cut a shape's label that is longer.
_LABEL_WIDTH = 40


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


class TimedLayer(Struct, frozen=True, gc=False):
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
    if len(dims) > MOST_NAMED_DIMS or _excess(dims, data.measurements) > 0:
        dims = moving_dims(data, data.measurements) or dims
    if len(dims) <= MOST_NAMED_DIMS:
        dims = _shortened(dims, _excess(dims, data.measurements))
    return [_shape_label(data, dims, item) for item in measurements]


def _excess(dims: Sequence[Dim], measurements: Sequence[Measurement]) -> int:
    return max((len(sizes_label(dims, item)) for item in measurements), default=0) - _LABEL_WIDTH


def _shortened(dims: list[Dim], excess: int) -> list[Dim]:
    """Take characters from the middle of the longest names, so that no size is cut in their place."""
    if excess <= 0:
        return dims
    widths = [len(dim.label) for dim in dims]
    for _ in range(min(excess, sum(widths))):
        widths[widths.index(max(widths))] = max(max(widths) - 1, 7)
    names = [
        dim.label if len(dim.label) <= width else f"{dim.label[: width - 4]}…{dim.label[-3:]}"
        for dim, width in zip(dims, widths, strict=True)
    ]
    if len(set(names)) < len(names):
        return dims
    return [Dim((name,), dim.axis) for name, dim in zip(names, dims, strict=True)]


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
