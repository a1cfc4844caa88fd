"""One candidate against the baseline: their shared shapes, the change at each, and what to warn of."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from trtlab.analysis.columns import shape_text
from trtlab.analysis.selection import select
from trtlab.analysis.time.launches import figures_with_launches
from trtlab.analysis.time.scaling import shape_labels
from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.workflows.compare.latency_change import LatencyChange, comparable_layer_ms, latency_change
from trtlab.workflows.compare.layer_diff import EngineLayers, LayerDiff, MatchedShares
from trtlab.workflows.compare.layer_matching import LayerGroup, group_layers
from trtlab.workflows.compare.setup_warnings import setup_warnings
from trtlab.workflows.compare.shape_pairs import MeasurementPair, pair_by_shape

#: A note says so where less than this share of the layers' time is matched.
_WELL_MATCHED_SHARE = 0.9
#: On a shared host, an unchanged launch-bound engine's slower median can be nearly this times its faster.
_BUSY_HOST_FACTOR = 1.5


class NamedStudy(NamedTuple):
    name: str
    data: StudyData


class StudyDiff:
    """A candidate compared with the baseline.

    `pairs`, `changes`, `labels` and `matched_shares` each have an entry per shared shape, in the same order.
    `allowance` is the noise between processes, if the user gave it.
    """

    def __init__(self, baseline: NamedStudy, candidate: NamedStudy, allowance: float | None = None) -> None:
        self.baseline = baseline
        self.candidate = candidate
        self.allowance = allowance
        self._pairing = pair_by_shape(baseline.data, candidate.data)
        self.pairs = self._pairing.pairs
        self.changes = [self._change_at(pair) for pair in self.pairs]
        #: Matching is slow, and the shapes of one pair of profiles share its result.
        self._layer_groups: dict[Hashable, list[LayerGroup]] = {}

    @property
    def why_not_comparable(self) -> str | None:
        """Why no shape has a verdict, and what to do about it. None if any shape has one."""
        if any(change.verdict for change in self.changes):
            return None
        if not self._same_kind_of_device:
            return "one ran on the CPU and the other on a GPU. Measure both with the same backend."
        for study in (self.baseline, self.candidate):
            if not study.data.measurements:
                return f'"{study.name}" has no times. Measure it, or add trtexec\'s log or exported times.'
        if not self.pairs:
            baseline_shape = shape_text(select(self.baseline.data)) or "an unknown shape"
            candidate_shape = shape_text(select(self.candidate.data)) or "an unknown shape"
            return (
                f"they have no shape in common. The baseline has {baseline_shape}, for one, and "
                f"the candidate {candidate_shape}. Measure both at the same shapes."
            )
        return "they have neither whole-engine latency nor layer times in common. Measure both the same way."

    @property
    def uses_layer_sums(self) -> bool:
        """Whether summed layer times stand in for whole-engine latency at any shape."""
        return any(change.basis == "layer_sum" for change in self.changes)

    @cached_property
    def warnings(self) -> list[str]:
        """What may make the figures mislead."""
        warnings = setup_warnings(self.baseline.data, self.candidate.data, self.pairs)
        warnings += self._pairing.warnings
        if self.uses_layer_sums:
            warnings.append(
                "Whole-engine latency is missing, so summed layer times are compared. They include the "
                "profiler's overhead, and are not what a deployment gets."
            )
        shape_count = len(self.pairs)
        untimed = [change for change in self.changes if change.basis is None]
        if 0 < len(untimed) < shape_count:
            warnings.append(f"At {len(untimed)} of {shape_count} shapes there are no times to compare.")
        doubtful = self._shapes_that_the_host_could_explain()
        if doubtful:
            warnings.append(
                f"At {len(doubtful)} of {shape_count} shapes, such as {self.labels[doubtful[0]]}, the slower "
                "side is launch-bound, so a busy host alone could explain the verdict. Measure both again, "
                "or with CUDA graphs."
            )
        return warnings

    @cached_property
    def notes(self) -> list[str]:
        """What was left out or left unmatched. Unlike a warning, a note casts no doubt on a verdict."""
        notes = list(self._pairing.notes)
        shares: list[float] = []
        for both_sides in self.matched_shares:
            shares += [share for share in both_sides if share is not None]
        if shares and min(shares) < _WELL_MATCHED_SHARE:
            layers = (*self.baseline.data.layers, *self.candidate.data.layers)
            if any(layer.is_opaque for layer in layers):
                reason = "TensorRT 8 hides a fused subgraph's nodes in one Myelin layer."
            else:
                reason = "The models differ, or their kernels name no ONNX node."
            notes.append(f"As little as {min(shares):.0%} of the layers' time is matched. {reason}")
        return notes

    @cached_property
    def labels(self) -> list[str]:
        """A short name for each pair's shape, with its profile where two pairs share the shape."""
        if all(pair.baseline.shape for pair in self.pairs):
            names = shape_labels(self.baseline.data, [pair.baseline for pair in self.pairs])
        else:
            names = shape_labels(self.candidate.data, [pair.candidate for pair in self.pairs])
        labels = []
        for name, pair in zip(names, self.pairs, strict=True):
            if names.count(name) > 1:
                labels.append(f"{name} (profile {pair.baseline.profile})")
            else:
                labels.append(name)
        return labels

    @cached_property
    def matched_shares(self) -> list[MatchedShares]:
        return [self._layer_diff(pair).matched_shares() for pair in self.pairs]

    def pair_index(self, profile: int | None = None, shape: Any = None) -> int:
        """The pair at a shape of the baseline. The default is its opt, or else the slowest shared shape."""
        if not self.pairs:
            reason = self.why_not_comparable
            raise InputError(f'Cannot compare "{self.candidate.name}" with the baseline: {reason}')
        wanted = select(self.baseline.data, profile, shape)
        measurements = [pair.baseline for pair in self.pairs]
        in_profile = [index for index, run in enumerate(measurements) if profile in (None, run.profile)]

        indices = [index for index, run in enumerate(measurements) if run is wanted]
        if not indices:
            indices = [index for index in in_profile if measurements[index].shape == wanted.shape]
        if not indices and shape is None:
            indices = in_profile
        if not indices:
            raise InputError(
                f"{shape_text(wanted)} in profile {wanted.profile} is not among the compared shapes. "
                "The comparison's `latency` lists them."
            )
        return max(indices, key=lambda index: self.changes[index].baseline_ms or 0)

    def layer_rows(self, pair_index: int) -> list[dict[str, Any]]:
        """A row per group of layers or unmatched layer at one shape, with the largest change first."""
        layers = self._layer_diff(self.pairs[pair_index])
        return layers.rows(self.changes[pair_index].noise, self._same_kind_of_device)

    @property
    def _same_kind_of_device(self) -> bool:
        return self.baseline.data.environment.is_cpu == self.candidate.data.environment.is_cpu

    def _change_at(self, pair: MeasurementPair) -> LatencyChange:
        return latency_change(
            pair,
            self.allowance,
            baseline_on_cpu=self.baseline.data.environment.is_cpu,
            candidate_on_cpu=self.candidate.data.environment.is_cpu,
        )

    def _layer_diff(self, pair: MeasurementPair) -> LayerDiff:
        baseline_ms, candidate_ms = comparable_layer_ms(pair)
        baseline = EngineLayers(self.baseline.data, pair.baseline, baseline_ms)
        candidate = EngineLayers(self.candidate.data, pair.candidate, candidate_ms)
        if not baseline.timed or not candidate.timed:
            return LayerDiff(baseline, candidate, [])
        names = [layer.name for layer in (*baseline.layers, *candidate.layers)]
        key = (pair.baseline.profile, pair.candidate.profile, *names)
        if key not in self._layer_groups:
            self._layer_groups[key] = group_layers(baseline.layers, candidate.layers)
        return LayerDiff(baseline, candidate, self._layer_groups[key])

    def _shapes_that_the_host_could_explain(self) -> list[int]:
        """The pairs whose slower side is launch-bound, and slower by no more than a busy host can make it."""
        if self.allowance is not None:
            return []
        slower_side: dict[int, Measurement] = {}
        for index, change in enumerate(self.changes):
            ratio = 1 + (change.change or 0)
            if change.basis != "latency" or not 1 / _BUSY_HOST_FACTOR <= ratio <= _BUSY_HOST_FACTOR:
                continue
            if change.verdict == "slower":
                slower_side[index] = self.pairs[index].candidate
            elif change.verdict == "faster":
                slower_side[index] = self.pairs[index].baseline
        if not slower_side:
            return []
        launch_bound = _launch_bound_ids(self.baseline.data) | _launch_bound_ids(self.candidate.data)
        return [index for index, measurement in slower_side.items() if id(measurement) in launch_bound]


def _launch_bound_ids(data: StudyData) -> set[int]:
    """The `id` of each launch-bound measurement. Measurements hold dicts, so they cannot be hashed."""
    rows = zip(data.measurements, figures_with_launches(data), strict=True)
    return {id(measurement) for measurement, figures in rows if figures["launch_bound"]}


def studies_of(diffs: Sequence[StudyDiff]) -> list[NamedStudy]:
    """The baseline, then the candidates."""
    return [diffs[0].baseline, *(diff.candidate for diff in diffs)]


def find_candidate(diffs: Sequence[StudyDiff], name: str | None) -> StudyDiff:
    """The diff of the candidate with this name. The default is the first."""
    if name is None:
        return diffs[0]
    names = [diff.candidate.name for diff in diffs]
    if name not in names:
        raise InputError(f'There is no candidate "{name}".{did_you_mean(name, names)} Use {quoted(names)}.')
    return diffs[names.index(name)]


def notices_of(diffs: Sequence[StudyDiff], *, warnings: bool = True, notes: bool = True) -> list[str]:
    """The warnings and notes, each led by the name of the candidate that it is about."""
    notices = []
    for diff in diffs:
        if warnings:
            notices += [f"{diff.candidate.name}: {text}" for text in diff.warnings]
        if notes:
            notices += [f"{diff.candidate.name}: {text}" for text in diff.notes]
    return notices
