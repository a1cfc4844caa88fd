"""The profiles and calibration data of a build: the user's once checked, or else ones chosen for them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from trtlab.capture import notices
from trtlab.capture.source import Source
from trtlab.core.dims.axes import find_axes
from trtlab.core.dims.default_profile import covering_profile, default_profile, element_count, widened_profile
from trtlab.core.dims.profiles import Profile, resolve_profiles, resolve_shapes
from trtlab.core.dims.shapes import Shape, format_shape
from trtlab.core.errors import InputError
from trtlab.formats.samples.arrays import sample_bytes
from trtlab.formats.samples.derived import DerivedSamples
from trtlab.formats.samples.reading import Samples, open_samples
from trtlab.network.data.checked_samples import CheckedSamples
from trtlab.network.data.matching import match_sample
from trtlab.network.data.own_shapes import tells_every_axis
from trtlab.network.data.shape_data import about_left_out, about_samples
from trtlab.network.feeds import Feeds, check_array

#: To hold the user's one sample, the default profile's max may grow to so many times its elements.
_MAX_GROWTH = 4


class ProfileChoice(NamedTuple):
    profiles: tuple[Profile, ...]
    #: Tells the user of a profile that trtlab chose. None if there was nothing to choose.
    notice: str | None = None
    #: The shapes of many samples chose it, so those are the shapes to measure.
    is_from_samples: bool = False


def choose_profiles(source: Source, profiles: Any, shapes: Any = None, inputs: Any = None) -> ProfileChoice:
    """An engine has none until it is loaded. With none given, one is chosen for any `shapes` and samples."""
    if source.is_engine:
        if profiles is not None:
            raise InputError(
                f'"{source.name}" is already built, so its profiles are fixed. Leave them out and '
                "list the shapes to measure, or give the ONNX model."
            )
        return ProfileChoice(())
    if profiles is not None:
        return ProfileChoice(resolve_profiles(source.inputs, profiles))
    listed = []
    if shapes is not None:
        listed = resolve_shapes(source.inputs, shapes)
    if not find_axes(source.inputs):
        return ProfileChoice((default_profile(source.inputs),))

    samples = open_samples(inputs)
    checked = None
    if isinstance(samples, Samples):
        checked = CheckedSamples(source.inputs, samples)
    if checked is not None and checked.has_shapes and not samples.is_single:
        return _profile_for_samples(checked, listed)
    if listed:
        profile = covering_profile(source.inputs, listed)
    elif checked is not None and checked.has_shapes:
        profile = _profile_for_one_sample(checked)
    else:
        profile = default_profile(source.inputs)
    return ProfileChoice((profile,), notices.chosen_profile(profile))


def profiles_for(source: Source, profiles: Any, shapes: Any) -> tuple[Profile, ...]:
    """The profiles of `choose_profiles`, for a job that takes no samples."""
    return choose_profiles(source, profiles, shapes).profiles


def _profile_for_samples(checked: CheckedSamples, listed: list[Shape]) -> ProfileChoice:
    """The narrowest profile that holds every sample and listed shape, with the median sample as its opt."""
    groups = checked.survey.groups
    fallback = None
    if not all(tells_every_axis(checked.inputs, group.sizes) for group in groups):
        fallback = covering_profile(checked.inputs, listed) if listed else default_profile(checked.inputs)
    shapes = []
    for group in groups:
        shape = checked.shape_of(group, fallback)
        assert shape is not None, "only one dict of arrays can lack a shape"
        shapes += [shape] * len(group.indices)
    profile = widened_profile(checked.inputs, covering_profile(checked.inputs, shapes), listed)
    ranges = format_shape(profile.opt)
    if profile.min != profile.max:
        ranges = f"min {format_shape(profile.min)}, opt {ranges}, max {format_shape(profile.max)}"
    notice = f"No profile was given, so the samples' own shapes chose one: {ranges}."
    return ProfileChoice((profile,), notice, is_from_samples=True)


def _profile_for_one_sample(checked: CheckedSamples) -> Profile:
    """The default profile, with its min or max moved out to the sample unless that makes it far larger.

    One dict may be a whole data set along its first axis, and no batch that anyone would run.
    """
    profile = default_profile(checked.inputs)
    shape = checked.shape_of(checked.survey.groups[0], profile)
    if shape is None or shape in profile:
        return profile
    widened = widened_profile(checked.inputs, profile, [shape])
    if element_count(widened.max) > _MAX_GROWTH * element_count(profile.max):
        return profile
    return widened


def calibration_for(
    source: Source, precision: str, profiles: tuple[Profile, ...], given: Any
) -> tuple[Feeds, ...]:
    """The batches to quantize on, or none if the model is not to be quantized here."""
    if source.is_engine or precision not in ("int8", "fp8"):
        return ()
    if precision.upper() in source.quantized:
        return ()
    if source.quantized:
        raise InputError(
            f'"{source.name}" is already quantized to {" and ".join(source.quantized)}, so it cannot become '
            f"{precision}. Leave the precision out to build it as it is."
        )
    if precision == "fp8":
        raise InputError(
            f'fp8 needs a model with FP8 Q/DQ nodes, and "{source.name}" has none. Quantize it first.'
        )
    from trtlab.network.quantization import calibration_batches  # It brings onnx, which is slow to import.

    samples = open_samples(given, "calibration")
    if isinstance(samples, DerivedSamples):  # They are whole batches, with their shape tensors' values.
        return tuple(samples.feeds(index) for index in range(len(samples)))
    data: Any = samples
    if isinstance(samples, Samples) and samples.is_single:
        data = _arrays_to_split(source, samples)
    elif isinstance(samples, Samples):
        data = _calibration_samples(CheckedSamples(source.inputs, samples))
    return calibration_batches(source.inputs, profiles[0].opt, data)


def about_calibration_data(source: Source, given: Any) -> list[str]:
    """Notices of what the calibration data has too much or too little of. Only data that was read has any."""
    if not isinstance(given, Samples) or not given.is_read or source.is_engine:
        return []
    if given.is_single:
        return about_left_out(match_sample(source.inputs, given[0]).left_out, given.argument)
    return about_samples(CheckedSamples(source.inputs, given))


def _arrays_to_split(source: Source, samples: Samples) -> dict[str, Any]:
    """One dict's arrays, with samples along their first axis. Their dims are checked once they are split."""
    values = match_sample(source.inputs, samples[0]).values
    for spec in source.inputs:
        if spec.name in values and not isinstance(values[spec.name], np.ndarray):
            values[spec.name] = check_array(spec, values[spec.name])
    return values


def _calibration_samples(checked: CheckedSamples) -> Iterator[Feeds]:
    """The quantizer holds all its batches at once, so there is a limit to their size."""
    total_bytes = 0
    for index in range(len(checked.samples)):
        feeds = checked.feeds(index)
        total_bytes += sample_bytes(feeds)
        checked.samples.check_size(total_bytes, index)
        with checked.samples.blaming(index):
            for name, array in feeds.items():
                if not np.isfinite(array).all():
                    raise InputError(f'The data for "{name}" holds NaN or infinity. Drop that sample.')
        yield feeds
