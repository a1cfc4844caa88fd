"""Both engines' steps at one shape, with the same kind of time, placed and folded by the same rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trtlab.analysis.breakdown.folding import fold_paths
from trtlab.analysis.breakdown.modules import folded_paths
from trtlab.analysis.breakdown.steps import Step, TimeBasis, time_basis, time_steps
from trtlab.analysis.time.kernel_times import layer_kernel_times
from trtlab.core.study.measurements import LayerTime, Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.workflows.compare.diffs.latency_change import comparable_layer_ms
from trtlab.workflows.compare.diffs.shape_pairs import MeasurementPair


class LikeSteps(NamedTuple):
    baseline: list[Step]
    candidate: list[Step]
    baseline_basis: TimeBasis
    candidate_basis: TimeBasis
    #: Only one side has a kernel trace, or the model's graph, which is then left unused.
    has_lone_trace: bool
    has_lone_graph: bool


class _Run(NamedTuple):
    data: StudyData
    measurement: Measurement


def like_steps(baseline: StudyData, candidate: StudyData, pair: MeasurementPair) -> LikeSteps | None:
    """The steps of both sides, or None unless both have kernel times or both have layer times."""
    has_lone_graph = (baseline.graph is None) != (candidate.graph is None)
    if has_lone_graph:
        # A graph places some layers that names do not, which would look like a change.
        baseline = replace(baseline, graph=None)
        candidate = replace(candidate, graph=None)
    runs = [_Run(baseline, pair.baseline), _Run(candidate, pair.candidate)]
    are_traced = [layer_kernel_times(*run) is not None for run in runs]
    if not all(are_traced):
        baseline_ms, candidate_ms = comparable_layer_ms(pair)
        runs = [_profiled(runs[0], baseline_ms), _profiled(runs[1], candidate_ms)]

    steps = [time_steps(*run) for run in runs]
    baseline_basis, candidate_basis = (time_basis(*run) for run in runs)
    if baseline_basis is None or candidate_basis is None:
        return None
    if not all(sum(step.time_ms for step in side) > 0 for side in steps):
        return None

    folded = _shared_folding(runs, steps)
    baseline_steps, candidate_steps = (_refolded(side, folded) for side in steps)
    has_lone_trace = any(are_traced) and not all(are_traced)
    return LikeSteps(
        baseline_steps, candidate_steps, baseline_basis, candidate_basis, has_lone_trace, has_lone_graph
    )


def _profiled(run: _Run, layer_ms: Sequence[float | None]) -> _Run:
    """The run with these times for its layers, and no trace."""
    measurement = run.measurement
    times = [LayerTime(time.name, ms) for time, ms in zip(measurement.layer_times, layer_ms, strict=True)]
    return _Run(run.data, replace(measurement, layer_times=tuple(times), trace=None))


def _shared_folding(runs: Sequence[_Run], steps: Sequence[Sequence[Step]]) -> dict[str, str]:
    """The folded path of each module of either side. Where the two agree, it is their own breakdowns'."""
    baseline, candidate = (folded_paths(run.data, run.measurement.profile) for run in runs)
    if baseline == candidate:
        return baseline
    contents = []
    for run, side in zip(runs, steps, strict=True):
        if run.data.graph is None:
            contents += [(step.module, step.kind) for step in side if step.module]
        else:
            contents += [(node.module, node.op) for node in run.data.graph.nodes if node.module]
    return fold_paths(contents)


def _refolded(steps: Sequence[Step], folded: dict[str, str]) -> list[Step]:
    refolded = []
    for step in steps:
        folded_module = None
        if step.module is not None:
            folded_module = folded.get(step.module, step.module)
        refolded.append(replace(step, folded_module=folded_module))
    return refolded
