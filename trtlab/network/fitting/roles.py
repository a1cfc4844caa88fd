"""What an input is for, judged by its name, type and dims: a mask, position ids, or lengths."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from numpy.typing import NDArray

from trtlab.core.dims.decoders import find_decoder
from trtlab.core.dims.shapes import Place, TensorSpec

_LENGTH_WORD = re.compile(r"_?(len(gth)?s?$|(?<![a-z])len(gth)?s?(?![a-z]))|^n(um)?_(?=frame|token|sample)")
#: Masks that mark something other than padding.
_OTHER_MASKS = re.compile("masked|global|special|loss|label|head_mask")


def is_mask(spec: TensorSpec) -> bool:
    """Whether it is named as a padding or attention mask is."""
    name = spec.name.lower()
    return "mask" in name and bool(spec.dims) and not _OTHER_MASKS.search(name)


def is_positions(spec: TensorSpec) -> bool:
    is_integer = "INT" in (spec.dtype or "")
    return is_integer and bool(spec.dims) and bool(re.search("position|^pos(_|$)", spec.name.lower()))


def is_lengths(spec: TensorSpec) -> bool:
    """Whether it holds a length for each row of another input, as `input_lengths` does."""
    has_one_per_row = all(dim == 1 for dim in spec.dims[1:])
    name = spec.name.lower()
    is_setting = re.search("scale|penalty|(^|_)(max|min)_?(new_?)?len", name)
    return has_one_per_row and not is_setting and bool(_LENGTH_WORD.search(name))


def batch_axis(spec: TensorSpec) -> int | None:
    """The dim that is named as a batch, or else the first of several. A square matrix has none."""
    for index, dim in enumerate(spec.dims):
        if isinstance(dim, str) and re.search("batch|^(b|bs)$", dim, re.I):
            return index
    if len(spec.dims) < 2:
        return None
    if len(spec.dims) == 2 and isinstance(spec.dims[0], str) and spec.dims[0] == spec.dims[1]:
        return None
    return 0


def length_axes(spec: TensorSpec) -> list[int]:
    """The dynamic dims other than the batch. Lengths and shape tensors have none."""
    if spec.is_shape_tensor or is_lengths(spec):
        return []
    batch = batch_axis(spec)
    return [index for index, dim in enumerate(spec.dims) if index != batch and not isinstance(dim, int)]


def counted_place(
    lengths: TensorSpec, inputs: Sequence[TensorSpec], given: Mapping[str, NDArray[Any]]
) -> Place | None:
    """The dynamic dim that an input of lengths counts, or None if there is none that it could count."""
    name = lengths.name.lower()
    decoder = find_decoder(inputs)
    if "past" in name:
        return decoder.past[0] if decoder else None
    if "total" in name and decoder is not None and decoder.total:
        return decoder.total[0]

    others = [spec for spec in inputs if spec.dims and not is_lengths(spec)]
    stem = _LENGTH_WORD.sub("", name)
    namesakes = [spec for spec in others if stem and stem in spec.name.lower()]
    places = []
    for spec in namesakes or others:
        is_one_per_row = len(spec.dims) == 1 and spec.dims == lengths.dims
        if not is_one_per_row:
            places += [Place(spec.name, axis) for axis in length_axes(spec)]
    ranks = {spec.name: len(spec.dims) for spec in inputs}

    def likelihood(place: Place) -> tuple[bool, bool, bool, float]:
        is_longest_row = False
        if lengths.name in given and place.input_name in given:
            size = given[place.input_name].shape[place.dim_index]
            is_longest_row = bool(given[lengths.name].max(initial=0) == size)
        likeness = name_likeness(place.input_name, lengths.name)
        return is_longest_row, ranks[place.input_name] > 1, place.input_name in given, likeness

    return max(places, key=likelihood, default=None)


def name_likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).ratio()
