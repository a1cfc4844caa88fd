"""A study as JSON-safe data for the sections' modules in js/. Every statistic is worked out here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from trtlab.analysis.columns import reported_origin
from trtlab.analysis.ranking import is_traced
from trtlab.analysis.selection import measurements_of, profile_indices, select
from trtlab.analysis.structure.frames import TensorRow, layers_by_profile, tensor_rows
from trtlab.analysis.summary import summarize
from trtlab.analysis.time.growth import FLAT_RATIO, fastest_growing
from trtlab.analysis.time.scaling import (
    Dim,
    LayerKey,
    dims_of,
    lines_along,
    timed_layers,
    timing_origin,
)
from trtlab.analysis.time_summary import time_summary
from trtlab.core.dtypes import BITS
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.core.suffixes import in_profile
from trtlab.views.line_label import line_label
from trtlab.views.memory_account import Account, every_account
from trtlab.views.names import layer_labels, printable
from trtlab.views.sections.graph import graph_payload
from trtlab.views.sections.section_list import SECTIONS
from trtlab.views.sections.structure_payload import Payload, structure_payload, with_printable_text
from trtlab.views.sections.time_payload import StepTable, rounded
from trtlab.views.tables import Summary, measurement_warnings, profile_lines
from trtlab.views.time_lines import run_lines
from trtlab.views.transfers import with_transfers_ms

_GROWING_LAYERS = 8
_SUMMARY_KEYS = ("source", "is_cpu", "weights_bytes", "context_activation_bytes")


def study_payload(
    data: StudyData, accounts: Sequence[Account] | None = None, summary: Summary | None = None
) -> Payload:
    """What `createViewer` takes: `engine`, which measuring never changes, and `measured`."""
    layers = layers_by_profile(data)
    tensors: dict[int, list[TensorRow]] = {index: [] for index in layers}
    for row in tensor_rows(data):
        tensors[row.profile].append(row)
    profiles = {}
    for index in layers:
        structure = structure_payload(layers[index], tensors[index])
        profiles[str(index)] = structure | {"graph": graph_payload(data, index)}
    engine = {
        "name": printable(data.name),
        "origin": reported_origin(data),
        "bits": BITS,
        "profiles": profiles,
    }
    return {"engine": engine, **measurements_payload(data, accounts, summary)}


def measurements_payload(
    data: StudyData, accounts: Sequence[Account] | None = None, summary: Summary | None = None
) -> Payload:
    """The `measured` part alone, for `viewer.update` as the measurements of the same engine arrive.

    `accounts` and `summary` are `every_account(data)` and `summarize(data)`, from a caller that has them.
    """
    if summary is None:
        summary = summarize(data)
    if accounts is None:
        accounts = every_account(data)
    # There is an account for each measurement, and then one for each profile that has no measurement.
    shapes = list(map(_shape, data.measurements, summary["shapes"], accounts))
    unmeasured = {account["profile"]: account for account in accounts[len(shapes) :]}

    profiles = []
    for index, (_, ranges) in zip(profile_indices(data), profile_lines(summary), strict=True):
        sweep = _Sweep(data, index)
        for measurement in sweep.measurements:
            shapes[sweep.place_of(measurement)] |= sweep.shape_payload(measurement)
        profile = {"index": index, "ranges": printable(ranges), "account": unmeasured.get(index)}
        profiles.append(profile | sweep.profile_payload())

    measured = with_printable_text({key: summary[key] for key in _SUMMARY_KEYS})
    measured["origin"] = with_printable_text(summary["origin"] | {"layer_ms": timing_origin(data)})
    measured["profiles"] = profiles
    measured["shapes"] = shapes
    measured["sections"] = {section.name: section.data(data, summary) for section in SECTIONS if section.data}
    return {"measured": measured}


def _shape(measurement: Measurement, row: dict[str, Any], account: Account) -> Payload:
    added = {
        "caution": measurement_warnings(row),
        "with_transfers_ms": with_transfers_ms(measurement, row),
        "run_settings": measurement.run_settings,
        "unused_bytes": _unused_bytes(row),
        "account": account,
    }
    return with_printable_text(row | added)


def _unused_bytes(row: Mapping[str, Any]) -> int | None:
    """The part of a context's reservation that a shape leaves unused, or all of it if the use is unknown."""
    reserved: int | None = row["context_activation_bytes"]
    if reserved is None:
        return None
    used: int = row["activation_bytes"] or 0
    return max(reserved - used, 0)


class _Sweep:
    """One profile's measurements, with their layer times lined up on the rows of the layer table."""

    def __init__(self, data: StudyData, profile: int) -> None:
        self._data = data
        self._profile = profile
        self.measurements = measurements_of(data, profile)
        self._dims = dims_of(data, self.measurements)
        # Measurements cannot be hashed, so these two go by identity.
        self._places = {id(measurement): place for place, measurement in enumerate(data.measurements)}
        self._times = {id(measurement): timed_layers(data, measurement) for measurement in self.measurements}

        orders: dict[LayerKey, int | None] = {}
        for times in self._times.values():
            orders |= {key: timed.order for key, timed in times.items()}
        self._rows = {key: order for key, order in orders.items() if order is not None}
        # A timed layer that the inspector did not list gets a row after those that it did.
        self._unlisted = [key for key, order in orders.items() if order is None]
        listed_count = sum(layer.profile == profile for layer in data.layers)
        self._rows |= {key: row for row, key in enumerate(self._unlisted, listed_count)}
        self._row_count = listed_count + len(self._unlisted)

        self._steps = StepTable(data, profile)
        for measurement in self.measurements:
            self._steps.add(measurement, [self._rows[key] for key in self._times[id(measurement)]])

        all_tensor_dims: dict[str, Any] = {}
        for measurement in self.measurements:
            all_tensor_dims.update(measurement.tensor_dims)
        self._tensor_names = list(all_tensor_dims)

    def place_of(self, measurement: Measurement) -> int:
        """Its index in the study's measurements, by which the browser knows it."""
        return self._places[id(measurement)]

    def shape_payload(self, measurement: Measurement) -> Payload:
        return {
            "sizes": [dim.size(measurement) for dim in self._dims],
            **self._layer_times(measurement),
            "steps": self._steps.shape_payload(measurement),
            "run_lines": self._run_lines(measurement),
            "statistic": _statistic(measurement),
            "tensor_dims": [measurement.tensor_dims.get(name) for name in self._tensor_names],
            "io_dims": _io_dims(self._data, measurement),
        }

    def profile_payload(self) -> Payload:
        default = None
        if self.measurements:
            default = self.place_of(select(self._data, self._profile))
        names = [name for name, _ in self._unlisted]
        labels = layer_labels([(None, name, ()) for name in names])
        return {
            "shapes": [self.place_of(measurement) for measurement in self.measurements],
            "default": default,
            "unlisted": [
                {"name": printable(name), "label": label} for name, label in zip(names, labels, strict=True)
            ],
            "tensor_names": [printable(name) for name in self._tensor_names],
            "dims": [self._dim_payload(dim) for dim in self._dims],
            "steps": self._steps.profile_payload(),
        }

    def _run_lines(self, measurement: Measurement) -> list[tuple[str, str]]:
        """The sentences on the GPU's idle time, a CUDA graph, the floor and the placement effect."""
        lines = run_lines(time_summary(self._data, measurement, self._steps.steps_of(measurement)))
        return [(label, printable(text)) for label, text in lines]

    def _layer_times(self, measurement: Measurement) -> Payload:
        """Layers are ranked by `times`: their kernels' if the shape was traced, and else the profiler's."""
        steps = self._steps.steps_of(measurement)
        profiled = self._profiler_times(measurement)
        sum_ms = sum(step.time_ms for step in steps)
        if not is_traced(self._data, measurement):
            return {"times": profiled, "times_sum_ms": sum_ms}
        by_order: dict[int | None, float] = defaultdict(float)
        for step in steps:
            by_order[step.layer_order] += step.time_ms
        times = [rounded(by_order.get(row)) for row in range(self._row_count)]
        return {"times": times, "times_sum_ms": sum_ms, "profiler_times": profiled}

    def _profiler_times(self, measurement: Measurement) -> list[float | None] | None:
        times = self._times[id(measurement)]
        if not times:
            return None
        by_row: list[float | None] = [None] * self._row_count
        for key, timed in times.items():
            by_row[self._rows[key]] = rounded(timed.ms)
        return by_row

    def _dim_payload(self, dim: Dim) -> Payload:
        lines = lines_along(dim, self._dims, self.measurements)
        return {"label": printable(dim.label), "lines": [self._line_payload(dim, line) for line in lines]}

    def _line_payload(self, along: Dim, line: Sequence[Measurement]) -> Payload:
        """A run of shapes in which only one dim changes, with the layers that add most time along it."""
        timed = [measurement for measurement in line if self._times[id(measurement)]]
        sizes = [along.size(measurement) or 0 for measurement in timed]
        times = [self._times[id(measurement)] for measurement in timed]
        is_flat = False
        if times:
            first_ms = sum(layer.ms for layer in times[0].values())
            last_ms = sum(layer.ms for layer in times[-1].values())
            is_flat = last_ms < first_ms * FLAT_RATIO
        held_dims = [dim for dim in self._dims if dim != along]
        growing = fastest_growing(sizes, times, _GROWING_LAYERS)
        return {
            "held": printable(line_label(held_dims, line[0])),
            "shapes": [self.place_of(measurement) for measurement in line],
            "timed_sizes": sizes,
            "is_flat": is_flat,
            "growth": [{"row": self._rows[key], **figures} for key, figures in growing],
        }


def _statistic(measurement: Measurement) -> str:
    """What the layer times are. Some of trtexec's files have only averages."""
    if any(time.median_ms is None and time.average_ms is not None for time in measurement.layer_times):
        return "average"
    return "median"


def _io_dims(data: StudyData, measurement: Measurement) -> list[Payload]:
    """The engine's inputs and outputs whose dims at this shape are known."""
    shape = measurement.shape or {}
    tensors = [(spec, spec.dims_at(shape)) for spec in data.inputs if spec.name in shape]
    for spec in data.outputs:
        dims = measurement.tensor_dims.get(in_profile(spec.name, measurement.profile))
        if dims is None:
            dims = measurement.tensor_dims.get(spec.name, ())
        tensors.append((spec, dims))
    return [
        with_printable_text({"name": spec.name, "dtype": spec.dtype, "dims": dims})
        for spec, dims in tensors
        if dims and min(dims) >= 0
    ]
