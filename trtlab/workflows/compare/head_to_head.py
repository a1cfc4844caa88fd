"""One candidate against the baseline: the paired shapes, each one's judgement, and its groups of layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from trtlab.analysis.columns import shape_text
from trtlab.analysis.selection import select
from trtlab.analysis.time.latency import match_layers
from trtlab.analysis.time.launches import figures_with_launches
from trtlab.analysis.time.scaling import shape_labels
from trtlab.core.errors import InputError
from trtlab.core.layers import Layer
from trtlab.core.measurements import LayerTime, Measurement
from trtlab.core.noise import median_error
from trtlab.core.study_data import StudyData
from trtlab.workflows.compare.differences import setup_warnings
from trtlab.workflows.compare.judging import LAYER_NOISE, judge, layer_ms, summed_samples, verdict
from trtlab.workflows.compare.matching import Group, line_up, nodes_of
from trtlab.workflows.compare.pairs import Pair, pair_up

SIDES = ("baseline", "candidate")
_WELL_MATCHED = 0.9
#: On a shared host, an unchanged launch-bound engine's slower median can be nearly this times its faster.
_HOST_SWING = 1.5


class Named(NamedTuple):
    name: str
    data: StudyData


class _Timed(NamedTuple):
    """A profile's layers, and after them any timed names that it does not list."""

    layers: list[Layer]
    times: dict[int, tuple[float, LayerTime]]


class Contest:
    def __init__(self, baseline: Named, candidate: Named, allowance: float | None = None) -> None:
        self.baseline, self.candidate, self.allowance = baseline, candidate, allowance
        self._pairing = pair_up(baseline.data, candidate.data)
        self.pairs = self._pairing.pairs
        on_cpu = (baseline.data.environment.is_cpu, candidate.data.environment.is_cpu)
        self._is_mixed = on_cpu[0] != on_cpu[1]
        self.judgements = [judge(pair, on_cpu, allowance) for pair in self.pairs]
        self._groups: dict[Any, list[Group]] = {}

    @property
    def obstacle(self) -> str | None:
        """Why no time can be judged, and the way out. None if one can."""
        if any(item.verdict for item in self.judgements):
            return None
        if self._is_mixed:
            return "one ran on the CPU and the other on a GPU. Measure both with the same backend."
        for name, data in (self.baseline, self.candidate):
            if not data.measurements:
                return f'"{name}" has no times. Measure it, or add trtexec\'s log or exported times.'
        if not self.pairs:
            one, other = (shape_text(select(side.data)) for side in (self.baseline, self.candidate))
            return (
                f"they have no shape in common. The baseline has {one or 'an unknown shape'}, for one, and "
                f"the candidate {other or 'an unknown shape'}. Measure both at the same shapes."
            )
        return "they have neither whole-engine latency nor layer times in common. Measure both the same way."

    @cached_property
    def warnings(self) -> list[str]:
        found = setup_warnings(self.baseline.data, self.candidate.data, self.pairs) + self._pairing.warnings
        bases = [item.basis for item in self.judgements]
        if "layer_sum" in bases:
            found.append(
                "Whole-engine latency is missing, so summed layer times are compared. They include the "
                "profiler's overhead, and are not what a deployment gets."
            )
        if None in bases and any(bases):
            found.append(f"At {bases.count(None)} of {len(bases)} shapes there are no times to compare.")
        if doubtful := self._left_to_the_host():
            found.append(
                f"At {len(doubtful)} of {len(bases)} shapes, such as {self.labels[doubtful[0]]}, the slower "
                "side is launch-bound, so a busy host alone could explain the verdict. Measure both again, "
                "or with CUDA graphs."
            )
        return found

    def _left_to_the_host(self) -> list[int]:
        """The pairs that differ by more than their noise, but by no more than the host's speed can make."""
        slower = {
            at: pair.candidate if item.verdict == "slower" else pair.baseline
            for at, (pair, item) in enumerate(zip(self.pairs, self.judgements, strict=True))
            if item.basis == "latency"
            and item.verdict in ("slower", "faster")
            and 1 / _HOST_SWING <= 1 + (item.change or 0) <= _HOST_SWING
        }
        if not slower or self.allowance is not None:
            return []
        bound = {
            id(item)
            for _, data in (self.baseline, self.candidate)
            for item, figures in zip(data.measurements, figures_with_launches(data), strict=True)
            if figures["launch_bound"]
        }
        return [at for at, item in slower.items() if id(item) in bound]

    @cached_property
    def notes(self) -> list[str]:
        found = list(self._pairing.notes)
        shares = [share for both in self.matched_shares for share in both if share is not None]
        if shares and min(shares) < _WELL_MATCHED:
            opaque = any(layer.is_opaque for s in (self.baseline, self.candidate) for layer in s.data.layers)
            why = "The models differ, or their kernels name no ONNX node."
            why = "TensorRT 8 hides a fused subgraph's nodes in one Myelin layer." if opaque else why
            found.append(f"As little as {min(shares):.0%} of the layers' time is matched. {why}")
        return found

    @cached_property
    def labels(self) -> list[str]:
        """A short name for each pair's shape, with its profile where two pairs share the shape."""
        side = 0 if all(pair.baseline.shape for pair in self.pairs) else 1
        names = shape_labels((self.baseline, self.candidate)[side].data, [pair[side] for pair in self.pairs])
        return [
            f"{name} (profile {pair.baseline.profile})" if names.count(name) > 1 else name
            for name, pair in zip(names, self.pairs, strict=True)
        ]

    @cached_property
    def matched_shares(self) -> list[tuple[float | None, ...]]:
        """For each pair, the part of each side's summed layer time that is in matched groups."""
        found = []
        for pair in self.pairs:
            sides, groups = self._lined_up(pair)
            both = [group for group in groups if _is_timed_twice(group, sides)]
            totals = [math.fsum(ms for ms, _ in side.times.values()) for side in sides]
            parts = [
                math.fsum(side.times[at][0] for g in both for at in g[:2][index] if at in side.times)
                for index, side in enumerate(sides)
            ]
            known = all(totals)
            found.append(tuple(p / t if known else None for p, t in zip(parts, totals, strict=True)))
        return found

    def find(self, profile: int | None = None, shape: Any = None) -> int:
        """The pair at a shape of the baseline. The default is its opt, or else the slowest shared shape."""
        if not self.pairs:
            raise InputError(f'Cannot compare "{self.candidate.name}" with the baseline: {self.obstacle}')
        wanted = select(self.baseline.data, profile, shape)
        fitting = [at for at, pair in enumerate(self.pairs) if pair.baseline is wanted]
        allowed = [at for at, pair in enumerate(self.pairs) if profile in (None, pair.baseline.profile)]
        fitting = fitting or [at for at in allowed if self.pairs[at].baseline.shape == wanted.shape]
        if not fitting and (shape is not None or not allowed):
            raise InputError(
                f"{shape_text(wanted)} in profile {wanted.profile} is not among the compared shapes. "
                "The comparison's `latency` lists them."
            )
        return max(fitting or allowed, key=lambda at: self.judgements[at].baseline_ms or 0)

    def layer_rows(self, index: int) -> list[dict[str, Any]]:
        """A row per group or unmatched layer, with the largest change first."""
        sides, groups = self._lined_up(self.pairs[index])
        rows = [self._row(group, sides, self.judgements[index].noise) for group in groups]
        rows = [row for row in rows if row["baseline_ms"] is not None or row["candidate_ms"] is not None]
        return sorted(rows, key=lambda row: -abs(row["change_ms"] or 0))

    def _row(self, group: Group, sides: Sequence[_Timed], noise: float | None) -> dict[str, Any]:
        row: dict[str, Any] = dict.fromkeys(("change_ms", "change", "noise", "verdict"))
        errors, members = [], []
        for name, side, indices in zip(SIDES, sides, group[:2], strict=True):
            timed = [side.times[at] for at in indices if at in side.times]
            layers = [side.layers[at] for at in indices]
            members += [(side.times[at][0], side.layers[at]) for at in indices if at in side.times]
            errors.append(median_error(summed_samples([time for _, time in timed])) or 0)
            row[f"{name}_ms"] = math.fsum(ms for ms, _ in timed) if timed else None
            row[f"{name}_layers"] = tuple(layer.name for layer in layers)
            precisions = dict.fromkeys(filter(None, (layer.precision for layer in layers)))
            row[f"{name}_precision"] = ",".join(precisions) or None
        before, after = row["baseline_ms"], row["candidate_ms"]
        members.sort(key=lambda member: (not nodes_of(member[1]), -member[0]))
        row["name"] = members[0][1].name if members else None
        row["onnx_nodes"] = tuple(dict.fromkeys(node for _, layer in members for node in layer.onnx_nodes))
        row["matched_by"] = group.matched_by if _is_timed_twice(group, sides) else None
        if not self._is_mixed:
            row["change_ms"] = (after or 0) - (before or 0)
        if row["matched_by"] and before and noise is not None:
            row["change"], row["noise"] = after / before - 1, max(noise, LAYER_NOISE) + math.hypot(*errors)
            row["verdict"] = verdict(row["change"], row["noise"])
        return row

    def _lined_up(self, pair: Pair) -> tuple[list[_Timed], list[Group]]:
        studies = (self.baseline.data, self.candidate.data)
        sides = list(map(_timed, studies, pair, layer_ms(pair)))
        if not all(side.times for side in sides):
            return sides, []
        key = (pair.baseline.profile, pair.candidate.profile, *(x.name for s in sides for x in s.layers))
        if key not in self._groups:
            self._groups[key] = line_up(sides[0].layers, sides[1].layers)
        return sides, self._groups[key]


def _timed(data: StudyData, item: Measurement, typical: Sequence[float | None]) -> _Timed:
    found = _Timed([layer for layer in data.layers if layer.profile == item.profile], {})
    orders = match_layers(found.layers, item.layer_times)
    for order, time, ms in zip(orders, item.layer_times, typical, strict=True):
        if order is None:
            order = len(found.layers)
            found.layers.append(Layer(time.name))
        if ms is not None:
            found.times[order] = (ms, time)
    return found


def _is_timed_twice(group: Group, sides: Sequence[_Timed]) -> bool:
    return all(any(at in side.times for at in own) for side, own in zip(sides, group[:2], strict=True))
