"""Which shapes to run, in which profiles, and on what data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from trtlab.capture.shared.protocol import RunRequest
from trtlab.core.dims.default_profile import element_count
from trtlab.core.dims.profiles import profiles_holding, resolve_shape, resolve_shapes
from trtlab.core.dims.shapes import Shape, format_shape
from trtlab.core.dims.sweep import sweep_shapes
from trtlab.core.errors import InputError
from trtlab.core.study.study_data import StudyData
from trtlab.formats.samples.reading import Samples, open_samples
from trtlab.network.data.checked_samples import CheckedSamples
from trtlab.network.data.shape_data import ShapeData, about_samples, data_for_shape
from trtlab.network.feeds import numpy_dtype

#: The most of the samples' own shapes that are timed in one profile.
MAX_SAMPLE_SHAPES = 16


class ChosenShapes(list[Shape]):
    """Shapes that trtlab picked, and not the user. One that the model refuses is skipped."""


class PlannedShape(NamedTuple):
    profile: int
    shape: Shape


class Plan(NamedTuple):
    #: Profile by profile, since a switch is slow.
    shapes: list[PlannedShape]
    notices: list[str]


class SampleShape(NamedTuple):
    """The samples that have one shape, in a profile that holds it."""

    profile: int
    shape: Shape
    indices: list[int]


def plan_shapes(data: StudyData, shapes: Any, inputs: Any, sweep: bool = True) -> Plan:
    """The user's `shapes` in every profile that holds them, and the user's data, `inputs`, checked.

    With no `shapes` they are the data's own shapes and, if `sweep` is true, a sweep of each profile.
    """
    for spec in data.inputs:
        numpy_dtype(spec)  # Refuses a type that cannot be fed.
    checked = checked_samples(data, inputs)
    texts = []
    own: list[SampleShape] = []
    if checked is not None:
        own = sample_shapes(data, checked)
        texts = about_samples(checked) + _about_outside(data, checked, own, is_swept=shapes is None)

    plan: list[PlannedShape] = []
    if shapes is not None:
        for shape in resolve_shapes(data.inputs, shapes):
            plan += [PlannedShape(index, shape) for index in profiles_holding(data.profiles, shape)]
        return Plan(sorted(plan, key=lambda planned: planned.profile), texts)

    for index, profile in enumerate(data.profiles):
        held = [entry for entry in own if entry.profile == index]
        picked = _pick_shapes(held, profile.opt)
        if len(picked) < len(held):
            texts.append(
                f"The samples have {len(held):,} shapes in profile {index}, of which {len(picked)} were "
                "timed: the commonest, and a spread from the smallest to the largest. List others as shapes."
            )
        swept = sweep_shapes(data.inputs, profile) if sweep or not picked else []
        plan += [PlannedShape(index, shape) for shape in swept]
        plan += [PlannedShape(index, shape) for shape in picked if shape not in swept]
    return Plan(plan, texts)


def checked_samples(data: StudyData, inputs: Any) -> CheckedSamples | None:
    """The user's samples, or None if `inputs` is a function or None."""
    samples = open_samples(inputs)
    if not isinstance(samples, Samples):
        return None
    return CheckedSamples(data.inputs, samples)


def sample_shapes(data: StudyData, checked: CheckedSamples) -> list[SampleShape]:
    """Each of the samples' own shapes, in every profile that holds it. They come profile by profile."""
    found = []
    for index, profile in enumerate(data.profiles):
        for group in checked.survey.groups:
            shape = checked.shape_of(group, profile)
            if shape is not None and shape in profile:
                found.append(SampleShape(index, shape, group.indices))
    return found


def run_request(data: StudyData, shape: Any, profile: int | None, inputs: Any) -> RunRequest:
    """Check a shape, its profile and the user's data. With no `profile`, take the first that holds it.

    `inputs` is the data, a function from the shape to the data, or None.
    """
    return described_request(data, shape, profile, inputs)[0]


def described_request(
    data: StudyData, shape: Any, profile: int | None, inputs: Any
) -> tuple[RunRequest, ShapeData]:
    """As `run_request`, together with what will be done to the user's data."""
    resolved = resolve_shape(data.inputs, shape)
    holding = profiles_holding(data.profiles, resolved)
    if profile is None:
        profile = holding[0]
    elif profile not in holding:
        raise InputError(f"Profile {profile} does not hold that shape. These do: {holding}.")
    shape_data = data_for_shape(data.inputs, resolved, inputs)
    return RunRequest(data.inputs, profile, resolved, shape_data.given), shape_data


def _pick_shapes(held: Sequence[SampleShape], opt: Shape) -> list[Shape]:
    """The shapes to time, the smallest first. Of too many: the commonest, opt, and an even spread."""
    by_size = sorted(held, key=lambda entry: element_count(entry.shape))
    if len(by_size) <= MAX_SAMPLE_SHAPES:
        return [entry.shape for entry in by_size]
    ranks = range(len(by_size))
    picked = {max(ranks, key=lambda rank: len(by_size[rank].indices))}
    picked.update(rank for rank in ranks if by_size[rank].shape == opt)
    steps = MAX_SAMPLE_SHAPES - len(picked) - 1
    picked.update(round(step * ranks[-1] / steps) for step in range(steps + 1))
    return [by_size[rank].shape for rank in sorted(picked)]


def _about_outside(
    data: StudyData, checked: CheckedSamples, own: Sequence[SampleShape], is_swept: bool
) -> list[str]:
    """Count the samples whose own shape no profile holds."""
    samples = checked.samples
    inside = {entry.indices[0] for entry in own}
    outside = [group for group in checked.survey.groups if group.indices[0] not in inside]
    if samples.is_single:
        if not is_swept:
            return []
        if not outside and checked.survey.groups:
            return []
        shape = None
        if outside:
            shape = checked.shape_of(outside[0], data.profiles[0])
        if shape is None:
            return [
                "The arrays in inputs agree on no shape that the model takes, so they were never run whole."
            ]
        return [
            f"The data's own shape, {format_shape(shape)}, is outside every profile, so it was not measured. "
            "Build with a profile that covers it."
        ]
    if not outside:
        return []
    count = sum(len(group.indices) for group in outside)
    shape = checked.shape_of(outside[0], data.profiles[0]) or {}
    example = f"sample {samples.name(outside[0].indices[0])} ({format_shape(shape)})"
    return [
        f"No profile holds {count:,} of the {len(samples):,} samples, such as {example}, so those were "
        "neither timed nor checked at their own shapes. Build with a profile that covers them."
    ]
