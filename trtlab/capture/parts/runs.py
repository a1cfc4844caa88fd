"""The runs of the whole model from which a part gets its dims, its profiles and its data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from trtlab.capture.planning import checked_samples, described_request, plan_shapes, sample_shapes
from trtlab.core.dims.axes import find_axes, shape_at
from trtlab.core.dims.shapes import Shape, format_shape
from trtlab.core.study.measurements import AS_GIVEN
from trtlab.core.study.study_data import StudyData
from trtlab.network.data.shape_data import ShapeData, data_for_shape
from trtlab.network.feeds import Feeds

#: The most axes that are moved one at a time.
_MAX_AXES_MOVED = 16


@dataclass
class Run:
    """One run of the whole model."""

    shape: Shape
    #: Gives the user's data for it, which is read only when it is needed.
    data: Callable[[], ShapeData]
    #: What the user knows it by.
    name: str
    #: "shape" for a shape of a profile, "sample", "calibration", or "probe" for one that only shows dims.
    kind: str
    #: The model must run at it. Any other run may be refused.
    is_required: bool = False
    #: The part is to be measured at the shape that this run gives.
    is_timed: bool = False


def corner_runs(whole: StudyData, inputs: Any, is_users_profile: bool) -> list[Run]:
    """Each profile's opt, min and max."""
    runs: list[Run] = []
    for profile in whole.profiles:
        for shape in (profile.opt, profile.min, profile.max):
            run = _run_at(runs, whole, shape, inputs)
            run.is_required |= is_users_profile or shape == profile.opt
    return runs


def add_timed_runs(runs: list[Run], whole: StudyData, shapes: Any, inputs: Any, sweep: bool) -> list[str]:
    """Add the shapes at which the whole model would be measured. Gives the notices of that plan."""
    plan = plan_shapes(whole, shapes, inputs, sweep)
    for planned in plan.shapes:
        run = _run_at(runs, whole, planned.shape, inputs)
        run.is_timed = True
        run.is_required |= shapes is not None
    return plan.notices


def add_sample_runs(runs: list[Run], whole: StudyData, inputs: Any) -> None:
    """Add each sample that a profile holds, at its own shape, unless a timed run has it already."""
    checked = checked_samples(whole, inputs)
    if checked is None or checked.samples.is_single:
        return
    taken = set()
    for entry in sample_shapes(whole, checked):
        for run in runs:
            if run.is_timed and run.shape == entry.shape and checked.nearest(run.shape) in entry.indices:
                run.name = checked.samples.name(checked.nearest(run.shape))
                taken.add(checked.nearest(run.shape))
        for index in entry.indices:
            if index not in taken:
                taken.add(index)
                data = partial(_as_given, partial(checked.feeds, index))
                runs.append(Run(entry.shape, data, checked.samples.name(index), "sample"))


def calibration_runs(whole: StudyData, batches: Sequence[Feeds]) -> list[Run]:
    runs = []
    for index, batch in enumerate(batches):
        shape = {}
        given = {}
        for spec in whole.inputs:
            if spec.is_shape_tensor:
                shape[spec.name] = tuple(batch[spec.name].ravel().tolist())
            else:
                shape[spec.name] = batch[spec.name].shape
                given[spec.name] = batch[spec.name]
        runs.append(Run(shape, partial(ShapeData, given), str(index), "calibration", is_required=True))
    return runs


def probe_runs(whole: StudyData, inputs: Any) -> list[Run]:
    """Runs in which one axis moves alone, so that the part's dims can be told apart.

    An axis that the profile fixes moves too: the part is to be as dynamic as the model.
    """
    profile = whole.profiles[0]
    axes = find_axes(whole.inputs)
    sizes = {axis.name: axis.places[0].size_in(profile.opt) for axis in axes}
    runs = []
    for axis in axes[:_MAX_AXES_MOVED]:
        opt = sizes[axis.name]
        doubled = axis.line.size_at(max(2 * axis.line.symbol_at(opt), 1))
        ends = [axis.places[0].size_in(profile.min), axis.places[0].size_in(profile.max)]
        size = next((end for end in ends if end != opt), doubled)
        shape = shape_at(whole.inputs, sizes | {axis.name: size})
        data = partial(data_for_shape, whole.inputs, shape, inputs)
        if size not in ends and callable(inputs):  # The user's function need not serve beyond the profile.
            data = partial(ShapeData, {})
        runs.append(Run(shape, data, _name_of(shape), "probe"))
    return runs


def _run_at(runs: list[Run], whole: StudyData, shape: Shape, inputs: Any) -> Run:
    """The run at this shape, which is added if there is none."""
    for run in runs:
        if run.shape == shape:
            return run
    runs.append(
        Run(shape, lambda: described_request(whole, shape, None, inputs)[1], _name_of(shape), "shape")
    )
    return runs[-1]


def _as_given(read_feeds: Callable[[], Feeds]) -> ShapeData:
    return ShapeData(read_feeds(), AS_GIVEN)


def _name_of(shape: Shape) -> str:
    return f"at {format_shape(shape)}"
