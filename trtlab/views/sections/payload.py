"""A study as JSON-safe data for the browser components in assets/. Every statistic is worked out here."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from trtlab.analysis.columns import reported
from trtlab.analysis.selection import measurements_of, profile_indices, select
from trtlab.analysis.structure.frames import TensorRow, layers_by_profile, tensor_rows
from trtlab.analysis.summary import summarize
from trtlab.analysis.time.growth import FLAT_RATIO, fastest_growing
from trtlab.analysis.time.scaling import (
    Dim,
    LayerKey,
    TimedLayer,
    dims_of,
    lines_along,
    sizes_label,
    timed_layers,
    timing_origin,
)
from trtlab.core.dtypes import BITS
from trtlab.core.layers import Layer, Tensor
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.core.suffixes import in_profile
from trtlab.views.findings import findings_payload
from trtlab.views.memory_account import Account, every_account
from trtlab.views.names import layer_labels, printable
from trtlab.views.sections.graph import graph_payload
from trtlab.views.tables import Summary, profile_lines, warnings_of
from trtlab.views.timeline import timeline_series

Payload = dict[str, Any]
_LABEL_WIDTH, _GROWING_LAYERS = 72, 8
_SUMMARY_KEYS = ("source", "is_cpu", "weights_bytes", "context_activation_bytes")


def study_payload(
    data: StudyData, accounts: Sequence[Account] | None = None, summary: Summary | None = None
) -> Payload:
    """What `createViewer` takes: `engine`, which measuring never changes, and `measured`."""
    layers = layers_by_profile(data)
    tensors: dict[int, list[TensorRow]] = {index: [] for index in layers}
    for row in tensor_rows(data):
        tensors[row.profile].append(row)
    engine = {
        "name": printable(data.name),
        "origin": reported(data),
        "bits": BITS,
        "profiles": {
            str(index): _structure(own, tensors[index]) | {"graph": graph_payload(data, index)}
            for index, own in layers.items()
        },
    }
    return {"engine": engine, **measurements_payload(data, accounts, summary)}


def measurements_payload(
    data: StudyData, accounts: Sequence[Account] | None = None, summary: Summary | None = None
) -> Payload:
    """The `measured` part alone, for `viewer.update` as the measurements of the same engine arrive.

    `accounts` and `summary` are `every_account(data)` and `summarize(data)`, from a caller that has them.
    """
    summary, accounts = summary or summarize(data), accounts or every_account(data)
    shapes = [
        _plain(row | {"caution": warnings_of(row), "unused_bytes": _unused(row)}) for row in summary["shapes"]
    ]
    for shape, account in zip(shapes, accounts, strict=False):
        shape["account"] = account
    unmeasured = {account["profile"]: account for account in accounts[len(shapes) :]}
    ranges = [printable(text) for _, text in profile_lines(summary)]
    profiles = [
        {"index": index, "ranges": text, "account": unmeasured.get(index), **_measured(data, index, shapes)}
        for index, text in zip(profile_indices(data), ranges, strict=True)
    ]
    whole = _plain({key: summary[key] for key in _SUMMARY_KEYS})
    origin = _plain(summary["origin"] | {"layer_ms": timing_origin(data)})
    parts = {"origin": origin, "profiles": profiles, "shapes": shapes, "timeline": timeline_series(data)}
    return {"measured": whole | parts | findings_payload(summary)}


def _unused(row: Mapping[str, Any]) -> int | None:
    """The part of a context's reservation that a shape leaves unused, or all of it if the use is unknown."""
    reserved = row["context_activation_bytes"]
    return None if reserved is None else max(reserved - (row["activation_bytes"] or 0), 0)


def _structure(layers: Sequence[Layer], tensors: Sequence[TensorRow]) -> Payload:
    """Layers name their tensors by index into `views`, since many see the same tensor in the same way."""
    views: dict[Tensor, int] = {}
    labels = layer_labels([(None, layer.name, layer.onnx_nodes) for layer in layers], _LABEL_WIDTH)
    rows = [
        _plain({"name": layer.name, "type": layer.type, "tactic": layer.tactic}) | {
            "label": label, "precision": layer.precision, "stream": layer.stream,
            "weights_bytes": layer.weights_bytes, "onnx_nodes": list(map(printable, layer.onnx_nodes)),
            "inputs": [views.setdefault(tensor, len(views)) for tensor in layer.inputs],
            "outputs": [views.setdefault(tensor, len(views)) for tensor in layer.outputs],
            "raw": layer.raw and printable(json.dumps(layer.raw, ensure_ascii=False, separators=(",", ":"))),
        }
        for layer, label in zip(layers, labels, strict=True)
    ]  # fmt: skip
    written = {row.name: row for row in tensors}
    return {
        "layers": rows,
        "opaque": any(layer.is_opaque for layer in layers),
        # Real dims are recorded as a tensor's writer sees it, so they hold only for views that are "own".
        "views": [
            _plain({"name": view.name, "dtype": view.dtype, "format": view.format})
            | {
                "dims": view.dims,
                "own": view.dims == written[view.name].dims,
                "role": written[view.name].role,
            }
            for view in views
        ],
    }


def _measured(data: StudyData, profile: int, shapes: list[Payload]) -> Payload:
    """A profile's part. Its entries in `shapes` get their sizes, layer times and tensor dims."""
    places = [place for place, item in enumerate(data.measurements) if item.profile == profile]
    items = measurements_of(data, profile)
    dims, tables = dims_of(data, items), [timed_layers(data, item) for item in items]
    listed = sum(layer.profile == profile for layer in data.layers)
    # A timed layer that the inspector did not list gets a row after those that it did.
    orders = {key: timed.order for table in tables for key, timed in table.items()}
    unlisted = [key for key, order in orders.items() if order is None]
    rows = {key: order for key, order in orders.items() if order is not None}
    rows |= {key: listed + place for place, key in enumerate(unlisted)}
    names = list(dict.fromkeys(name for item in items for name in item.tensor_dims))
    for place, item, table in zip(places, items, tables, strict=True):
        times: list[float | None] = [None] * (listed + len(unlisted))
        for key, timed in table.items():
            times[rows[key]] = float(f"{timed.ms:.6g}")
        has_averages = any(
            time.median_ms is None and time.average_ms is not None for time in item.layer_times
        )
        shapes[place] |= {
            "sizes": [dim.size(item) for dim in dims],
            "times": times if table else None,
            "statistic": "average" if has_averages else "median",
            "tensor_dims": [item.tensor_dims.get(name) for name in names],
            "io_dims": _io_dims(data, item),
        }
    found = {id(item): (place, table) for item, place, table in zip(items, places, tables, strict=True)}
    labels = layer_labels([(None, name, ()) for name, _ in unlisted], _LABEL_WIDTH)
    return {
        "shapes": places,
        "default": found[id(select(data, profile))][0] if items else None,
        "unlisted": [
            {"name": printable(name), "label": label}
            for (name, _), label in zip(unlisted, labels, strict=True)
        ],
        "tensor_names": list(map(printable, names)),
        "dims": [
            {"label": printable(dim.label), "lines": _lines(dim, dims, items, found, rows)} for dim in dims
        ],
    }


def _io_dims(data: StudyData, item: Measurement) -> list[Payload]:
    """The engine's inputs and outputs whose dims at this shape are known."""
    shape, real = item.shape or {}, item.tensor_dims
    known = [(spec, spec.dims_at(shape)) for spec in data.inputs if spec.name in shape]
    known += [
        (spec, real.get(in_profile(spec.name, item.profile), real.get(spec.name, ())))
        for spec in data.outputs
    ]
    return [
        _plain({"name": spec.name, "dtype": spec.dtype, "dims": dims})
        for spec, dims in known
        if dims and min(dims) >= 0
    ]


def _lines(
    along: Dim,
    dims: Sequence[Dim],
    items: Sequence[Measurement],
    found: Mapping[int, tuple[int, Mapping[LayerKey, TimedLayer]]],
    rows: Mapping[LayerKey, int],
) -> list[Payload]:
    """The runs of shapes in which only this dim changes, each with the layers that add most time along it."""
    lines = []
    for line in lines_along(along, dims, items):
        timed = [item for item in line if found[id(item)][1]]
        sizes = [along.size(item) or 0 for item in timed]
        growing = fastest_growing(sizes, [found[id(item)][1] for item in timed], _GROWING_LAYERS)
        sums = [sum(layer.ms for layer in found[id(item)][1].values()) for item in timed[:1] + timed[-1:]]
        lines.append({
            "held": printable(sizes_label([dim for dim in dims if dim != along], line[0])),
            "shapes": [found[id(item)][0] for item in line],
            "timed_sizes": sizes,
            "is_flat": bool(sums) and sums[-1] < sums[0] * FLAT_RATIO,
            "growth": [{"row": rows[key], **figures} for key, figures in growing],
        })  # fmt: skip
    return lines


def _plain(values: Mapping[str, Any]) -> Payload:
    return {key: printable(value) if isinstance(value, str) else value for key, value in values.items()}
