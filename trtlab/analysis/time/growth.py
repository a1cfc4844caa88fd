"""How each layer's time grows along one dim."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from trtlab.analysis.columns import make_frame, shape_text
from trtlab.analysis.selection import measurements_of, select
from trtlab.analysis.time.scaling import (
    Dim,
    LayerKey,
    TimedLayer,
    dims_of,
    find_dim,
    lines_along,
    timed_layers,
    timing_origin,
)
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

#: Launch-bound times move by about this ratio with no change of shape.
FLAT_RATIO = 1.1
_GROWTH_FIGURES = ("from_ms", "to_ms", "added_ms", "ratio", "exponent", "last_exponent")
_GROWTH_TYPES = {
    "profile": "Int64", "order": "Int64", "name": "string", "type": "string",
    "dim": "string", "from_size": "Int64", "to_size": "Int64",
    **dict.fromkeys(_GROWTH_FIGURES, "Float64"),
}  # fmt: skip


def growth_frame(
    data: StudyData, profile: int | None = None, shape: Any = None, dim: str | None = None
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
            timed = next(table[key] for table in tables if key in table)
            order, layer = timed.order, timed.layer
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
