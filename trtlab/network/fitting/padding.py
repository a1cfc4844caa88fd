"""Which elements of the user's data are real and which are padding, as its masks and lengths tell."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trtlab.core.dims.decoders import Decoder, find_decoder
from trtlab.core.dims.shapes import Place, Shape, TensorSpec
from trtlab.network.fitting.roles import batch_axis, counted_place, is_lengths, is_mask, length_axes

_Arrays = Mapping[str, NDArray[Any]]


class Padding(NamedTuple):
    """What one mask, or one input of lengths, says of one dim."""

    #: The name of the mask or the lengths.
    source: str
    place: Place
    #: Rows by the dim's size in the data. True for a real element.
    real: NDArray[np.bool_]
    #: Whether the shape needs another size, so that every row must be filled anew.
    is_resized: bool


class CausalMask(NamedTuple):
    """The values with which a mask over queries and keys lets a token see another, and hides it."""

    visible: Any
    hidden: Any


def find_paddings(inputs: Sequence[TensorSpec], shape: Shape, given: _Arrays) -> list[Padding]:
    """The padding that each given mask or input of lengths describes. One that makes no sense gives none."""
    paddings = []
    for spec in inputs:
        if spec.name not in given or given[spec.name].size == 0:
            continue
        if is_lengths(spec):
            paddings += _padding_from_lengths(spec, inputs, shape, given)
        elif is_mask(spec):
            paddings += _paddings_from_mask(spec, shape, given[spec.name])
    decoder = find_decoder(inputs)
    if decoder is not None:
        return _with_decoder_parts(paddings, decoder, shape, given)
    return paddings


def causal_mask(spec: TensorSpec, mask: NDArray[Any]) -> CausalMask | None:
    """The mask's two values, if its last two dims hide from each token just those after it, and padding."""
    if not has_queries_and_keys(spec, mask) or mask.shape[-2] < 2:
        return None
    queries, keys = mask.shape[-2:]
    hidden = mask[..., 0, -1].flat[0]
    is_visible = mask != hidden
    is_earlier = np.tri(queries, keys, keys - queries, dtype=bool)
    if not is_visible.any() or (is_visible & ~is_earlier).any():
        return None
    # The last query sees every real key. A window, or blocks of packed texts, would hide some from it.
    is_real_key = is_visible[..., -1:, :]
    is_real_query = np.swapaxes(is_real_key[..., -queries:], -1, -2)
    is_seen = (is_visible & ~np.eye(queries, keys, keys - queries, dtype=bool)).any(axis=-2, keepdims=True)
    if (is_seen & ~is_real_key).any() or ((is_visible != (is_earlier & is_real_key)) & is_real_query).any():
        return None
    values = np.unique(mask[is_visible])
    if len(values) > 1:
        return None
    return CausalMask(visible=values[0], hidden=hidden)


def has_queries_and_keys(spec: TensorSpec, mask: NDArray[Any]) -> bool:
    """Whether a mask's last two dims could be those of an attention matrix."""
    if mask.ndim < 2 or mask.shape[-2] > mask.shape[-1] or re.search("pixel|image", spec.name, re.I):
        return False
    if mask.ndim > 2 or batch_axis(spec) is None:
        return True
    # An engine's dims have no names, so only the input's name tells a matrix from a batch of rows.
    return spec.dims == (None, None) and bool(re.search("causal|(src|tgt)_mask", spec.name, re.I))


def are_fractions(lengths: NDArray[Any]) -> bool:
    """Whether lengths are fractions of the longest row, as SpeechBrain's are."""
    return lengths.dtype.kind == "f" and bool(lengths.max(initial=0) <= 1)


def _padding_from_lengths(
    spec: TensorSpec, inputs: Sequence[TensorSpec], shape: Shape, given: _Arrays
) -> list[Padding]:
    place = counted_place(spec, inputs, given)
    lengths = given[spec.name].reshape(-1, 1).astype(np.float64)
    if place is None or not np.isfinite(lengths).all():
        return []
    wanted = place.size_in(shape)
    # Where the counted input is generated, lengths that the shape can hold were meant for it.
    size = wanted
    if place.input_name in given:
        size = given[place.input_name].shape[place.dim_index]
    elif lengths.max() > wanted:
        return [Padding(spec.name, place, np.ones((1, wanted), bool), is_resized=True)]
    if are_fractions(given[spec.name]):
        lengths = np.round(lengths * size)
    if lengths.min() < 0 or lengths.max() > size:
        return []
    return [Padding(spec.name, place, np.arange(size) < lengths, is_resized=size != wanted)]


def _paddings_from_mask(spec: TensorSpec, shape: Shape, mask: NDArray[Any]) -> list[Padding]:
    axes = length_axes(spec)
    causal = causal_mask(spec, mask)
    if causal is not None:
        readings = [np.broadcast_to((mask != causal.hidden)[..., -1:, :], mask.shape)]
    else:
        readings = _readings_of_mask(spec, mask)
    is_matrix = has_queries_and_keys(spec, mask)
    rows_axis = batch_axis(spec)
    if is_matrix and mask.ndim == 2:
        rows_axis = None
        axes = [0, 1]

    for is_real in readings:
        if is_matrix and not _is_rectangle(is_real):
            continue
        paddings = []
        for axis in axes:
            if is_matrix and axis == mask.ndim - 2:  # The queries are the last of the keys.
                real = _real_along(is_real, rows_axis, mask.ndim - 1)[:, -mask.shape[axis] :]
            else:
                real = _real_along(is_real, rows_axis, axis)
            is_resized = mask.shape[axis] != shape[spec.name][axis]
            paddings.append(Padding(spec.name, Place(spec.name, axis), real, is_resized))
        if all(_is_padding(spec, padding.real) for padding in paddings):
            return paddings
    return []


def _readings_of_mask(spec: TensorSpec, mask: NDArray[Any]) -> list[NDArray[np.bool_]]:
    """Which elements a mask of at most two values may mark as real, the likelier reading first."""
    numbers = mask.astype(np.float32)
    is_high = numbers == numbers.max()
    if is_high.all():
        return [is_high]
    if not (is_high | (numbers == numbers.min())).all():
        return []
    if numbers.min() < 0:  # It is added to the attention scores.
        return [is_high]
    if "pad" in spec.name.lower():
        return [~is_high, is_high]
    if mask.dtype.kind == "b" and "attention_mask" not in spec.name:  # In PyTorch's layers, True hides.
        return [is_high, ~is_high]
    return [is_high]


def _real_along(is_real: NDArray[np.bool_], rows_axis: int | None, axis: int) -> NDArray[np.bool_]:
    """Rows by one dim: whether anything at that index is real."""
    if rows_axis is None:
        moved = np.moveaxis(is_real, axis, 0)[np.newaxis]
    else:
        moved = np.moveaxis(is_real, (rows_axis, axis), (0, 1))
    return np.asarray(moved.any(axis=tuple(range(2, moved.ndim))))


def _is_rectangle(is_real: NDArray[np.bool_]) -> bool:
    """Whether every query that sees anything sees the same keys."""
    filled = is_real.any(axis=-1, keepdims=True) & is_real.any(axis=-2, keepdims=True)
    return np.array_equal(is_real, filled)


def _is_padding(spec: TensorSpec, real: NDArray[np.bool_]) -> bool:
    """Whether each row has real elements, which lie together at one end unless this is an attention mask."""
    if not real.any(axis=1).all():
        return False
    changes = (real[:, 1:] != real[:, :-1]).sum(axis=1)
    return "att" in spec.name.lower() or bool((changes <= 1).all())


def _with_decoder_parts(
    paddings: list[Padding], decoder: Decoder, shape: Shape, given: _Arrays
) -> list[Padding]:
    """A decoder's mask spans the past and the new tokens, so it gives a padding for each of those too."""
    tokens = decoder.sequence[0]
    past = decoder.past[0]
    result = [padding for padding in paddings if padding.place not in decoder.total]
    for padding in paddings:
        if padding.place not in decoder.total:
            continue
        total = padding.real.shape[1]
        if tokens.input_name in given:
            past_size = total - given[tokens.input_name].shape[1]
        elif past.input_name in given:
            past_size = given[past.input_name].shape[past.dim_index]
        else:
            past_size = past.size_in(shape)
        is_resized = padding.is_resized or past_size != past.size_in(shape)
        result.append(padding._replace(is_resized=is_resized))
        if 0 <= past_size <= total:
            result.append(Padding(padding.source, past, padding.real[:, :past_size], is_resized))
            result.append(Padding(padding.source, tokens, padding.real[:, past_size:], is_resized))
    return result
