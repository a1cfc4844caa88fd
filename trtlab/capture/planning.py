"""Which shapes to run, in which profiles, and on what data."""

from __future__ import annotations

from typing import Any, NamedTuple

from trtlab.capture.shared.protocol import RunRequest
from trtlab.core.dims.profiles import profiles_holding, resolve_shape, resolve_shapes
from trtlab.core.dims.shapes import Shape
from trtlab.core.dims.sweep import sweep_shapes
from trtlab.core.errors import InputError
from trtlab.core.study.study_data import StudyData
from trtlab.network.feeds import check_feeds, numpy_dtype


class PlannedShape(NamedTuple):
    profile: int
    shape: Shape


def plan_shapes(data: StudyData, shapes: Any, inputs: Any) -> list[PlannedShape]:
    """The user's `shapes` in every profile that holds them, or with none, a sweep of each profile.

    They come profile by profile, since a switch is slow. The user's data, `inputs`, is checked too.
    """
    for spec in data.inputs:
        numpy_dtype(spec)  # Refuses a type that cannot be fed.
    if inputs is not None and not callable(inputs):
        check_feeds(data.inputs, inputs)

    plan: list[PlannedShape] = []
    if shapes is None:
        for index, profile in enumerate(data.profiles):
            plan += [PlannedShape(index, shape) for shape in sweep_shapes(data.inputs, profile)]
    else:
        for shape in resolve_shapes(data.inputs, shapes):
            plan += [PlannedShape(index, shape) for index in profiles_holding(data.profiles, shape)]
    return sorted(plan, key=lambda planned: planned.profile)


def run_request(data: StudyData, shape: Any, profile: int | None, inputs: Any) -> RunRequest:
    """Check a shape, its profile and the user's data. With no `profile`, take the first that holds it.

    `inputs` is the data, a function from the shape to the data, or None.
    """
    resolved = resolve_shape(data.inputs, shape)
    holding = profiles_holding(data.profiles, resolved)
    if profile is None:
        profile = holding[0]
    elif profile not in holding:
        raise InputError(f"Profile {profile} does not hold that shape. These do: {holding}.")

    if callable(inputs):
        inputs = inputs(dict(resolved))
    if inputs is None:
        return RunRequest(data.inputs, profile, resolved)
    return RunRequest(data.inputs, profile, resolved, check_feeds(data.inputs, inputs))
