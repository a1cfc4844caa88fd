"""Which measurement of one study stands against which of another."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from trtlab.analysis.time.latency import latency_figures
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData


class Pair(NamedTuple):
    baseline: Measurement
    candidate: Measurement


class Pairing(NamedTuple):
    pairs: list[Pair]
    #: What the pairs take for granted, and what they leave out.
    warnings: list[str]
    notes: list[str]


def pair_up(baseline: StudyData, candidate: StudyData) -> Pairing:
    """Pair measurements whose shapes are equal in value, in the baseline's order."""
    ours, theirs = baseline.measurements, candidate.measurements
    if len(ours) == len(theirs) == 1 and not (ours[0].shape and theirs[0].shape):
        unknown = ours[0].shape is None or theirs[0].shape is None
        warning = "A run's shape is not known, so the two runs are taken to be at the same shape."
        return Pairing([Pair(ours[0], theirs[0])], [warning] * unknown, [])
    found = Pairing([], [], [])
    our_inputs, their_inputs = _inputs_to_match(ours, theirs)
    if our_inputs != their_inputs:
        found.warnings.append("The inputs have other names, so shapes are matched by the inputs' order.")
    left, right = _by_shape(ours, our_inputs), _by_shape(theirs, their_inputs)
    chosen = 0
    for key, items in left.items():
        others = right.get(key, [])
        same = [item.profile for item in items] == [item.profile for item in others]
        if same and baseline.profiles == candidate.profiles:
            found.pairs.extend(map(Pair, items, others))
        elif others:
            found.pairs.append(Pair(min(items, key=_time), min(others, key=_time)))
            chosen += len(items) + len(others) > 2
    if chosen:
        found.notes.append("Where several profiles hold a shape, each study's fastest one stands for it.")
    lacking, extra = len(left.keys() - right.keys()), len(right.keys() - left.keys())
    if found.pairs and lacking:
        found.warnings.append(f"It lacks {lacking} of the baseline's {len(left)} shapes, which go unchecked.")
    if found.pairs and extra:
        found.notes.append(f"The baseline lacks {extra} of its {len(right)} shapes, which are left out.")
    return found


def _inputs_to_match(
    ours: Sequence[Measurement], theirs: Sequence[Measurement]
) -> tuple[list[str], list[str]]:
    """Each side's inputs, in matching order. trtexec's shapes may leave out the inputs that never change."""
    left, right = (
        list(dict.fromkeys(name for item in side for name in item.shape or {})) for side in (ours, theirs)
    )
    shared = [name for name in left if name in right]
    if not shared and len(left) == len(right):
        return left, right
    fixed = all(
        len({item.shape.get(name) for item in side if item.shape}) == 1
        for side, names in ((ours, left), (theirs, right))
        for name in names
        if name not in shared
    )
    names = shared if shared and fixed and len(shared) in (len(left), len(right)) else [*left, *right]
    return names, names


def _by_shape(items: Sequence[Measurement], inputs: Sequence[str]) -> dict[Hashable, list[Measurement]]:
    found: dict[Hashable, list[Measurement]] = defaultdict(list)
    for item in items:
        if item.shape is not None:
            found[tuple(map(item.shape.get, inputs))].append(item)
    return dict(found)


def _time(item: Measurement) -> tuple[float, float]:
    figures = latency_figures(item)
    return figures.get("median_ms") or math.inf, figures["layer_sum_ms"] or math.inf
