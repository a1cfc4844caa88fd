"""Pairing the baseline's measurements with the candidate's that have the same input shapes."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from trtlab.analysis.time.latency import latency_figures
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.workflows.compare.diffs.throughput import implicit_batch


class MeasurementPair(NamedTuple):
    """Both studies' measurements at one shape."""

    baseline: Measurement
    candidate: Measurement


class Pairing(NamedTuple):
    pairs: list[MeasurementPair]
    #: What the pairs take for granted, and which of the baseline's shapes go unchecked.
    warnings: list[str]
    #: What else was chosen or left out.
    notes: list[str]


def pair_by_shape(baseline: StudyData, candidate: StudyData) -> Pairing:
    """Pair measurements whose shapes are equal in value, in the baseline's order."""
    if (implicit_batch(baseline) or 1) != (implicit_batch(candidate) or 1):
        return Pairing([], [], [])
    if len(baseline.measurements) == len(candidate.measurements) == 1:
        pair = MeasurementPair(baseline.measurements[0], candidate.measurements[0])
        if pair.baseline.shape is None or pair.candidate.shape is None:
            warning = "Its shape or the baseline's shape is not known, so the two are taken to be the same."
            return Pairing([pair], [warning], [])
        if not pair.baseline.shape or not pair.candidate.shape:
            return Pairing([pair], [], [])

    warnings = []
    baseline_inputs, candidate_inputs = _inputs_to_match(baseline.measurements, candidate.measurements)
    if baseline_inputs != candidate_inputs:
        warnings.append("The inputs have other names, so shapes are matched by the inputs' order.")
    baseline_shapes = _group_by_shape(baseline.measurements, baseline_inputs)
    candidate_shapes = _group_by_shape(candidate.measurements, candidate_inputs)

    pairs = []
    chose_fastest = False
    for shape, baseline_runs in baseline_shapes.items():
        candidate_runs = candidate_shapes.get(shape)
        if candidate_runs is None:
            continue
        if _profiles(baseline_runs) == _profiles(candidate_runs) and baseline.profiles == candidate.profiles:
            pairs += [MeasurementPair(*runs) for runs in zip(baseline_runs, candidate_runs, strict=True)]
        else:
            pairs.append(MeasurementPair(_fastest(baseline_runs), _fastest(candidate_runs)))
            if len(baseline_runs) > 1 or len(candidate_runs) > 1:
                chose_fastest = True

    notes = []
    if chose_fastest:
        notes.append("Where several profiles hold a shape, each study's fastest one stands for it.")
    lacking = len(baseline_shapes.keys() - candidate_shapes.keys())
    if pairs and lacking:
        total = len(baseline_shapes)
        warnings.append(f"It lacks {lacking} of the baseline's {total} shapes, which go unchecked.")
    extra = len(candidate_shapes.keys() - baseline_shapes.keys())
    if pairs and extra:
        total = len(candidate_shapes)
        notes.append(f"{extra} of its {total} shapes are left out, since the baseline lacks them.")
    return Pairing(pairs, warnings, notes)


def _inputs_to_match(
    baseline: Sequence[Measurement], candidate: Sequence[Measurement]
) -> tuple[list[str], list[str]]:
    """The inputs whose dims must be equal: the baseline's names, and the candidate's in the same order."""
    baseline_inputs = _input_names(baseline)
    candidate_inputs = _input_names(candidate)
    shared = [name for name in baseline_inputs if name in candidate_inputs]
    if not shared and len(baseline_inputs) == len(candidate_inputs):
        return baseline_inputs, candidate_inputs

    # trtexec's shapes may leave out the inputs that never change.
    one_side_has_no_others = len(shared) in (len(baseline_inputs), len(candidate_inputs))
    others_are_fixed = _only_these_change(shared, baseline) and _only_these_change(shared, candidate)
    if shared and one_side_has_no_others and others_are_fixed:
        return shared, shared
    all_inputs = [*baseline_inputs, *candidate_inputs]
    return all_inputs, all_inputs


def _input_names(measurements: Sequence[Measurement]) -> list[str]:
    """In the order in which they first appear."""
    merged: dict[str, object] = {}
    for measurement in measurements:
        merged.update(measurement.shape or {})
    return list(merged)


def _only_these_change(inputs: Sequence[str], measurements: Sequence[Measurement]) -> bool:
    """Whether every other input has the same dims in all the measurements."""
    shapes = [measurement.shape for measurement in measurements if measurement.shape]
    for name in _input_names(measurements):
        if name not in inputs and len({shape.get(name) for shape in shapes}) > 1:
            return False
    return True


def _group_by_shape(
    measurements: Sequence[Measurement], inputs: Sequence[str]
) -> dict[Hashable, list[Measurement]]:
    """A shape has several measurements where several profiles hold it."""
    groups: dict[Hashable, list[Measurement]] = {}
    for measurement in measurements:
        if measurement.shape is not None:
            dims = tuple(measurement.shape.get(name) for name in inputs)
            groups.setdefault(dims, []).append(measurement)
    return groups


def _profiles(measurements: Sequence[Measurement]) -> list[int]:
    return [measurement.profile for measurement in measurements]


def _fastest(measurements: Sequence[Measurement]) -> Measurement:
    """By whole-engine latency, and then by summed layer times."""

    def times(measurement: Measurement) -> tuple[float, float]:
        figures = latency_figures(measurement)
        return figures.get("median_ms") or math.inf, figures["layer_sum_ms"] or math.inf

    return min(measurements, key=times)
