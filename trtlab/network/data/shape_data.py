"""The user's data for one shape, and what will have to be done to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.errors import InputError, quoted
from trtlab.core.study.measurements import AS_GIVEN
from trtlab.formats.samples.arrays import as_sample
from trtlab.formats.samples.derived import DerivedSamples
from trtlab.formats.samples.reading import Samples, open_samples
from trtlab.network.data.checked_samples import CheckedSamples
from trtlab.network.data.matching import match_sample
from trtlab.network.data.own_shapes import counted_sizes
from trtlab.network.feeds import Feeds, check_feeds
from trtlab.network.fitting.fitting import Fitting


class ShapeData(NamedTuple):
    """The arrays are not yet fitted, since the result can be large. The worker does that."""

    given: Feeds
    #: See `Measurement.input_data`.
    change: str | None = None
    notices: tuple[str, ...] = ()


def data_for_shape(inputs: Sequence[TensorSpec], shape: Shape, data: Any) -> ShapeData:
    """The nearest of the user's samples, or what the user's function makes for the shape."""
    data = open_samples(data)
    if data is None:
        return ShapeData({})
    if isinstance(data, Samples):
        checked = CheckedSamples(inputs, data)
        index = checked.nearest(shape)
        described = _from_sample(inputs, shape, checked.feeds(index))
        if isinstance(data, DerivedSamples) and (data.is_generated or described.change == AS_GIVEN):
            return described._replace(change=data.entries[index].change)
        return described

    made = data(dict(shape))
    if made is None:
        return ShapeData({})
    try:
        matched = match_sample(inputs, as_sample(made))
    except InputError as error:
        raise InputError(f"The function given as inputs: {error}") from None
    described = _describe(inputs, shape, check_feeds(inputs, matched.values), {})
    return described._replace(notices=(*about_left_out(matched.left_out, "inputs"), *described.notices))


def about_samples(checked: CheckedSamples) -> list[str]:
    """Notices of the values that feed no input, and of the inputs that the samples have no data for."""
    survey = checked.survey
    argument = checked.samples.argument
    texts = about_left_out(survey.left_out, argument)
    if survey.positions and (survey.left_out or len(checked.inputs) > 1):
        taken = ", ".join(f'item {position} as "{name}"' for position, name in survey.positions.items())
        texts.append(f"The arrays in {argument} have no names, so their types and dims decided: {taken}.")
    needed = [spec.name for spec in checked.inputs if not spec.is_shape_tensor]
    generated = [name for name in needed if name not in survey.given]
    if generated and survey.given:
        texts.append(f"Data was generated for {quoted(generated, 4)}, since {argument} has none.")
    return texts


def about_left_out(keys: Sequence[str | int], argument: str) -> list[str]:
    if not keys:
        return []
    names = [key if isinstance(key, str) else f"item {key}" for key in keys]
    return [f"The model has no input for {quoted(names)} in {argument}, so that data was left out."]


def _from_sample(inputs: Sequence[TensorSpec], shape: Shape, given: Feeds) -> ShapeData:
    """Lengths that count a generated input stand for a sample of their size, and so grow with the shape."""
    resized = {}
    for name, (place, size) in counted_sizes(inputs, given).items():
        wanted = place.size_in(shape)
        if place.input_name not in given and size != wanted:
            resized[name] = (size, wanted)
            given = given | {name: np.full_like(given[name], wanted)}
    return _describe(inputs, shape, given, resized)


def _describe(
    inputs: Sequence[TensorSpec], shape: Shape, given: Feeds, resized_lengths: dict[str, tuple[int, int]]
) -> ShapeData:
    """The notices are the same at every shape that they hold for, so that a study has each once."""
    if not given:
        return ShapeData({})
    sizes = list(resized_lengths.values())
    for name, array in given.items():
        sizes += zip(array.shape, shape[name], strict=True)
    changes = []
    if any(wanted < size for size, wanted in sizes):
        changes.append("cut")
    if any(wanted > size for size, wanted in sizes):
        changes.append("repeated")

    fitting = Fitting(inputs, shape, given)
    specs = [spec for spec in inputs if spec.name in given]
    rewritten = [spec.name for spec in specs if spec.name in resized_lengths or fitting.is_rewritten(spec)]
    in_doubt = [spec.name for spec in specs if fitting.is_in_doubt(spec)]
    if rewritten and not changes:
        changes.append("repeated")
    texts = []
    if changes:
        dynamic = [spec.name for spec in specs if not all(isinstance(dim, int) for dim in spec.dims)]
        texts.append(
            f"Your data for {quoted(dynamic or rewritten, 4)} was cut or repeated to fit the shapes that it "
            "does not have; see `latency.input_data`."
        )
    if rewritten:
        texts.append(
            f"Where a length changed, every row was filled to it with no padding, and {quoted(rewritten, 4)} "
            "changed to match."
        )
    if in_doubt:
        texts.append(
            f"trtlab cannot tell how {quoted(in_doubt, 4)} should follow a length that changed, so the "
            "figures at such shapes may be those of another length. Give samples of those shapes, or a "
            "function of the shape, as inputs."
        )
    too_large = [spec.name for spec in specs if _overflows_fp16(spec, given[spec.name])]
    if too_large:
        texts.append(
            f"Your data for {quoted(too_large, 4)} has values beyond 65504, which become infinite in an FP16 "
            "input. Rescale it, or keep that input in FP32."
        )
    return ShapeData(given, " and ".join(changes) or AS_GIVEN, tuple(texts))


def _overflows_fp16(spec: TensorSpec, array: NDArray[Any]) -> bool:
    if spec.dtype != "FP16":
        return False
    with np.errstate(over="ignore"):
        return bool((np.isinf(array.astype(np.float16)) & np.isfinite(array)).any())
