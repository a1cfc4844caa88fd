"""Two engines' layer times at one shape, added up by groups of layers that do the same work."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from trtlab.analysis.time.kernel_times import LayerKernelTimes, layer_kernel_times
from trtlab.analysis.time.latency import match_layers
from trtlab.core.noise import median_error
from trtlab.core.study.layers import Layer
from trtlab.core.study.measurements import LayerTime, Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.workflows.compare.diffs.latency_change import summed_samples, verdict_of
from trtlab.workflows.compare.diffs.layer_matching import LayerGroup, nodes_of

#: The least noise allowed for a group. A few layers' times move more than the sum of all.
LEAST_LAYER_NOISE = 0.10


class TimedLayer(NamedTuple):
    layer: Layer
    #: The median or the average of `time`, whichever both studies have.
    ms: float
    time: LayerTime


class EngineLayers:
    """One engine's layers in one profile, with their times at one shape."""

    def __init__(self, data: StudyData, measurement: Measurement, layer_ms: Sequence[float | None]) -> None:
        self._data = data
        self._measurement = measurement
        #: The profile's layers, and after them any timed names that the inspector does not list.
        self.layers = [layer for layer in data.layers if layer.profile == measurement.profile]
        #: The layers that have a time, by their index in `layers`.
        self.timed: dict[int, TimedLayer] = {}
        indices = match_layers(self.layers, measurement.layer_times)
        for index, time, ms in zip(indices, measurement.layer_times, layer_ms, strict=True):
            if index is None:
                index = len(self.layers)
                self.layers.append(Layer(time.name))
            if ms is not None:
                self.timed[index] = TimedLayer(self.layers[index], ms, time)

    @cached_property
    def kernel_times(self) -> LayerKernelTimes | None:
        return layer_kernel_times(self._data, self._measurement)

    def kernel_ms_of(self, indices: Iterable[int]) -> float | None:
        """The summed kernel time of these layers, or None if none of them has one."""
        if self.kernel_times is None:
            return None
        by_order = self.kernel_times.ms_by_order
        known = [by_order[index] for index in indices if index in by_order]
        if not known:
            return None
        return math.fsum(known)

    def timed_among(self, indices: Iterable[int]) -> list[TimedLayer]:
        return [self.timed[index] for index in indices if index in self.timed]


class MatchedShares(NamedTuple):
    """The share of each side's summed layer time that is in matched groups. None if a side has no times."""

    baseline: float | None
    candidate: float | None


class LayerDiff(NamedTuple):
    baseline: EngineLayers
    candidate: EngineLayers
    #: Empty unless both sides have layer times.
    groups: list[LayerGroup]

    @property
    def has_kernel_times(self) -> bool:
        return self.baseline.kernel_times is not None and self.candidate.kernel_times is not None

    def matched_shares(self) -> MatchedShares:
        baseline_total = _total_ms(self.baseline.timed.values())
        candidate_total = _total_ms(self.candidate.timed.values())
        if not baseline_total or not candidate_total:
            return MatchedShares(None, None)
        baseline_matched = []
        candidate_matched = []
        for group in self.groups:
            baseline = self.baseline.timed_among(group.baseline)
            candidate = self.candidate.timed_among(group.candidate)
            if baseline and candidate:
                baseline_matched += baseline
                candidate_matched += candidate
        return MatchedShares(
            _total_ms(baseline_matched) / baseline_total, _total_ms(candidate_matched) / candidate_total
        )

    def rows(self, engine_noise: float | None, same_kind_of_device: bool) -> list[dict[str, Any]]:
        """A row per timed group or unmatched layer, with the largest change first.

        `engine_noise` is that of the whole engines' times at this shape. Without it no group gets a verdict.
        """
        rows = [self._row(group, engine_noise, same_kind_of_device) for group in self.groups]
        rows = [row for row in rows if row["baseline_ms"] is not None or row["candidate_ms"] is not None]
        return sorted(rows, key=lambda row: -abs(row["change_ms"] or 0))

    def _row(
        self, group: LayerGroup, engine_noise: float | None, same_kind_of_device: bool
    ) -> dict[str, Any]:
        baseline = self.baseline.timed_among(group.baseline)
        candidate = self.candidate.timed_among(group.candidate)
        row = {
            **_name_columns([*baseline, *candidate]),
            **_side_columns("baseline", self.baseline, group.baseline),
            **_side_columns("candidate", self.candidate, group.candidate),
            "matched_by": None,
            "change_ms": None,
            "change": None,
            "noise": None,
            "verdict": None,
        }
        if baseline and candidate:
            row["matched_by"] = group.matched_by
        if same_kind_of_device:
            row["change_ms"] = (row["candidate_ms"] or 0) - (row["baseline_ms"] or 0)
        if row["matched_by"] and row["baseline_ms"] and engine_noise is not None:
            sample_noise = math.hypot(_median_error(baseline), _median_error(candidate))
            row["change"] = row["candidate_ms"] / row["baseline_ms"] - 1
            row["noise"] = max(engine_noise, LEAST_LAYER_NOISE) + sample_noise
            row["verdict"] = verdict_of(row["change"], row["noise"])
        return row | self._kernel_change(row)

    def _kernel_change(self, row: dict[str, Any]) -> dict[str, Any]:
        """The change in a row's kernel time. It is judged against the same noise as the profiler's."""
        columns: dict[str, Any] = dict.fromkeys(["kernel_change_ms", "kernel_change", "kernel_verdict"])
        baseline_ms = row["baseline_kernel_ms"]
        candidate_ms = row["candidate_kernel_ms"]
        if not self.has_kernel_times or (baseline_ms is None and candidate_ms is None):
            return columns
        columns["kernel_change_ms"] = (candidate_ms or 0) - (baseline_ms or 0)
        if baseline_ms and candidate_ms is not None and row["noise"] is not None:
            columns["kernel_change"] = candidate_ms / baseline_ms - 1
            columns["kernel_verdict"] = verdict_of(columns["kernel_change"], row["noise"])
        return columns


def _name_columns(members: Sequence[TimedLayer]) -> dict[str, Any]:
    """A group takes the name of its slowest layer that names an ONNX node, or else of its slowest.

    `own_nodes` are that layer's alone. They make its label, and are in no frame.
    """
    if not members:
        return {"name": None, "own_nodes": (), "onnx_nodes": ()}
    ranked = sorted(members, key=lambda member: (not nodes_of(member.layer), -member.ms))
    nodes = [node for member in ranked for node in member.layer.onnx_nodes]
    leader = ranked[0].layer
    return {"name": leader.name, "own_nodes": leader.onnx_nodes, "onnx_nodes": _without_repeats(nodes)}


def _side_columns(side: str, engine: EngineLayers, indices: Sequence[int]) -> dict[str, Any]:
    layers = [engine.layers[index] for index in indices]
    precisions = _without_repeats(layer.precision for layer in layers if layer.precision)
    timed = engine.timed_among(indices)
    return {
        f"{side}_ms": _total_ms(timed) if timed else None,
        f"{side}_kernel_ms": engine.kernel_ms_of(indices),
        f"{side}_layers": tuple(layer.name for layer in layers),
        f"{side}_precision": ",".join(precisions) or None,
    }


def _total_ms(members: Iterable[TimedLayer]) -> float:
    return math.fsum(member.ms for member in members)


def _median_error(members: Sequence[TimedLayer]) -> float:
    """The uncertainty of the layers' summed time, as a share of it. It is 0 with too few samples."""
    return median_error(summed_samples([member.time for member in members])) or 0


def _without_repeats(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
