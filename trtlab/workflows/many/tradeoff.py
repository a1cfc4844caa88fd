"""Several builds side by side: their rows in one frame, and which of them no other beats."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from trtlab.analysis.columns import dim_columns, key_types, key_values, make_frame, shape_text
from trtlab.analysis.memory.frames import memory_figures
from trtlab.analysis.selection import point_text, select
from trtlab.analysis.time.latency import latency_figures
from trtlab.analysis.time.scaling import shape_labels
from trtlab.core.dtypes import sum_bytes
from trtlab.core.errors import InputError
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

_TYPES = {
    "point": "string", **dict.fromkeys(("median_ms", "p99_ms", "throughput_qps"), "Float64"),
    "noisy": "boolean",
    **dict.fromkeys(("weights_bytes", "activation_bytes", "context_activation_bytes", "io_bytes"), "Int64"),
    "engine_bytes": "Int64", "rel_error": "Float64", "cosine": "Float64",
    "extra_nonfinite_count": "Int64", "build_seconds": "Float64", "source": "string", "notices": "string",
}  # fmt: skip
#: Ways to count memory, the fullest first. All builds are counted in the first way that they all allow.
_MEMORY = {
    "weights + a context's activations + I/O": ("weights_bytes", "context_activation_bytes", "io_bytes"),
    "a context's activations + I/O, without weights": ("context_activation_bytes", "io_bytes"),
    "weights + I/O, without activations": ("weights_bytes", "io_bytes"),
    "I/O only": ("io_bytes",),
}


class Point(NamedTuple):
    """One build at one shape."""

    build: str
    data: StudyData
    shape: str | None
    label: str
    median_ms: float
    noisy: bool
    memory_bytes: int | None
    rel_error: float | None
    #: It gives NaN, infinity or other dims where the reference does not.
    is_broken: bool
    #: No sound build of the same source and shape is at least as good in all three, and better in one.
    is_unbeaten: bool = False


class Tradeoff(NamedTuple):
    points: list[Point]
    #: What `memory_bytes` counts.
    memory: str


def build_rows(data: StudyData | None) -> pd.DataFrame:
    """A row per profile and shape, or one of missing figures if nothing was measured."""
    if data is None or not data.measurements:
        types = key_types({}) | _TYPES
        frame = make_frame(StudyData(""), types, [[None] * len(types)], {})
    else:
        dims = dim_columns(data)
        rows = [(*key_values(dims, x), *map(_figures(data, x).get, _TYPES)) for x in data.measurements]
        names = {f"dim_{name}" if name in _TYPES else name: axis for name, axis in dims.items()}
        frame = make_frame(data, key_types(names) | _TYPES, rows, {})
    frame.attrs = {}
    return frame


def _figures(data: StudyData, item: Measurement) -> dict[str, Any]:
    """The errors are those of the worst output. One whose dims differ has none, and so the worst has none."""
    errors = item.accuracy if all(error.same_dims for error in item.accuracy) else ()
    figures = latency_figures(item) | memory_figures(data, item)
    return figures | {
        "point": point_text(data, item),
        "engine_bytes": data.memory.engine_bytes,
        "rel_error": max((x.rel_error for x in errors if x.rel_error is not None), default=None),
        "cosine": min((x.cosine for x in errors if x.cosine is not None), default=None),
        "extra_nonfinite_count": sum(x.extra_nonfinite for x in item.accuracy) if item.accuracy else None,
        "build_seconds": data.build.seconds if data.build else None,
        "source": data.environment.label,
        "notices": " ".join(data.notices) or None,
    }


def tradeoff_points(studies: Mapping[str, StudyData], shape: Any) -> Tradeoff:
    """Each build at `shape`, leaving out those that lack it.

    By default it is the first build's opt shape if all have that, and else each one's own.
    """
    measured = {name: data for name, data in studies.items() if data.measurements}
    chosen = _at(measured, shape)
    if shape is None and chosen:
        common = _at(measured, next(iter(chosen.values())).shape, is_strict=False)
        chosen = common if len(common) == len(chosen) else chosen
    rows = {name: _figures(measured[name], item) for name, item in chosen.items()}
    rows = {name: row for name, row in rows.items() if row.get("median_ms")}
    known = (
        way for way, keys in _MEMORY.items() if all(r[k] is not None for r in rows.values() for k in keys)
    )
    memory = next(known, "I/O only")
    found = [
        Point(
            name, measured[name], shape_text(chosen[name]), shape_labels(measured[name], [chosen[name]])[0],
            row["median_ms"], bool(row.get("noisy")),
            sum_bytes(*map(row.get, _MEMORY[memory])), row["rel_error"],
            bool(row["extra_nonfinite_count"]) or not all(error.same_dims for error in chosen[name].accuracy),
        )
        for name, row in rows.items()
    ]  # fmt: skip
    unbeaten = [not one.is_broken and not any(_beats(other, one) for other in found) for one in found]
    return Tradeoff(
        [one._replace(is_unbeaten=flag) for one, flag in zip(found, unbeaten, strict=True)], memory
    )


def _at(studies: Mapping[str, StudyData], shape: Any, is_strict: bool = True) -> dict[str, Measurement]:
    found, refusals = {}, []
    for name, data in studies.items():
        try:
            found[name] = select(data, None, shape)
        except InputError as error:
            refusals.append(error)
    if is_strict and refusals and not found:
        raise refusals[0]
    return found


def _beats(one: Point, other: Point) -> bool:
    if one.is_broken or (one.shape, one.data.environment.label) != (
        other.shape,
        other.data.environment.label,
    ):
        return False
    # An unknown figure is not a small one.
    if (one.rel_error is None, one.memory_bytes is None) != (
        other.rel_error is None,
        other.memory_bytes is None,
    ):
        return False
    ours, theirs = ((x.median_ms, x.memory_bytes or 0, x.rel_error or 0) for x in (one, other))
    return ours != theirs and all(a <= b for a, b in zip(ours, theirs, strict=True))
