"""Cutting or repeating the user's data to fit a shape, with its masks, lengths and positions kept right.

Where a length changes, each row's real elements fill the whole of it, so that the figures at a shape are
those of that length and not of its padding.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.core.dims.decoders import find_decoder
from trtlab.core.dims.shapes import Place, Shape, TensorSpec, format_dims
from trtlab.core.errors import InputError
from trtlab.network.fitting.padding import Padding, are_fractions, causal_mask, find_paddings
from trtlab.network.fitting.roles import (
    batch_axis,
    counted_place,
    is_lengths,
    is_mask,
    is_positions,
    length_axes,
    name_likeness,
)


class Fitting:
    """The user's arrays, for some or all of the inputs, at one shape. Only `array` makes large data."""

    def __init__(self, inputs: Sequence[TensorSpec], shape: Shape, given: Mapping[str, NDArray[Any]]) -> None:
        self._inputs = inputs
        self._specs = {spec.name: spec for spec in inputs}
        self._shape = shape
        self._given = given
        self._decoder = find_decoder(inputs)
        self._paddings = find_paddings(inputs, shape, given)

    def array(self, spec: TensorSpec) -> NDArray[Any] | None:
        """An input's data: the user's made to fit, or what follows from the user's. Otherwise None."""
        if spec.name not in self._given:
            return self._derive(spec)
        array = self._given[spec.name]
        dims = self._shape[spec.name]
        if array.size == 0 and 0 not in dims:
            if self._decoder is not None and any(spec.name == name for name, _ in self._decoder.past):
                return None  # A prompt has no past to repeat.
            raise InputError(f'The data for "{spec.name}" is empty, so it cannot fill {format_dims(dims)}.')
        if 0 in dims:
            return np.zeros(dims, array.dtype)
        if not self.is_rewritten(spec):
            return self._cut_or_repeat(spec)
        if is_lengths(spec):
            return self._full_lengths(spec)
        if is_positions(spec):
            return self._counted_positions(spec)
        causal = causal_mask(spec, array)
        if causal is None:
            return self._cut_or_repeat(spec)
        queries, keys = dims[-2:]
        is_earlier = np.tri(queries, keys, keys - queries, dtype=bool)
        return np.broadcast_to(np.where(is_earlier, causal.visible, causal.hidden), dims)

    def is_rewritten(self, spec: TensorSpec) -> bool:
        """Whether a given input is a mask, lengths or positions whose values change to match the shape."""
        if is_positions(spec):
            return self._is_length_changed(spec) and self._counts_up(spec)
        return any(padding.source == spec.name and padding.is_resized for padding in self._paddings)

    def is_in_doubt(self, spec: TensorSpec) -> bool:
        """Whether a given input may have to agree with a length that changed, in a way that is not known."""
        array = self._given[spec.name]
        if self.is_rewritten(spec):
            # One query's row does not show whether the mask of several would be causal.
            return array.ndim > 2 and array.shape[-2] == 1 and self._shape[spec.name][-2] > 1
        if is_positions(spec) or "mask" in spec.name.lower():
            return self._is_length_changed(spec)
        changed_sizes = []
        for name, other in self._given.items():
            axes = length_axes(self._specs[name])
            changed_sizes += [
                other.shape[axis] for axis in axes if other.shape[axis] != self._shape[name][axis]
            ]
        if is_lengths(spec):
            is_understood = any(padding.source == spec.name for padding in self._paddings)
            return bool(changed_sizes) and not is_understood
        # Integers that reach just to a length may count it, whatever their name.
        is_small = array.ndim <= 1 or array.shape[-1] <= 2
        is_count = array.dtype.kind in "iu" and is_small and spec.index_limit is None
        return is_count and array.max(initial=-1) in changed_sizes

    def _cut_or_repeat(self, spec: TensorSpec) -> NDArray[Any]:
        array = self._given[spec.name]
        dims = self._shape[spec.name]
        rows_axis = batch_axis(spec)
        paddings = {axis: self._padding_at(spec, axis, array.shape[axis]) for axis in length_axes(spec)}
        # The rows come first, since each has its own padding.
        for axis in sorted(range(array.ndim), key=lambda axis: axis != rows_axis):
            padding = paddings.get(axis)
            if padding is not None and padding.is_resized and not padding.real.all():
                array = _fill_rows(array, rows_axis, axis, padding.real, dims[axis])
            elif array.shape[axis] != dims[axis]:
                array = np.take(array, np.arange(dims[axis]), axis=axis, mode="wrap")
        return array

    def _padding_at(self, spec: TensorSpec, axis: int, size: int) -> Padding | None:
        """The padding of a dim that has `size` in the data. Exporters often name like dims differently."""
        wanted = self._shape[spec.name][axis]
        candidates = []
        for padding in self._paddings:
            if padding.real.shape[1] == size and padding.place.size_in(self._shape) == wanted:
                candidates.append(padding)

        def likelihood(padding: Padding) -> tuple[float, ...]:
            other = self._specs[padding.place.input_name]
            other_axis = padding.place.dim_index
            return (
                spec.dims[axis] == other.dims[other_axis],
                is_mask(self._specs[padding.source]),  # Lengths do not tell on which side the padding is.
                padding.place == Place(spec.name, axis),
                axis - len(spec.dims) == other_axis - len(other.dims),
                name_likeness(spec.name, padding.source),
            )

        return max(candidates, key=likelihood, default=None)

    def _full_lengths(self, spec: TensorSpec) -> NDArray[Any]:
        dims = self._shape[spec.name]
        if are_fractions(self._given[spec.name]):
            return np.ones(dims)
        (padding,) = [padding for padding in self._paddings if padding.source == spec.name]
        return np.full(dims, padding.place.size_in(self._shape))

    def _is_length_changed(self, spec: TensorSpec) -> bool:
        """Whether an input's own length changes, or for a decoder's positions, the past before them."""
        array = self._given[spec.name]
        if any(array.shape[axis] != self._shape[spec.name][axis] for axis in length_axes(spec)):
            return True
        if self._decoder is None or not is_positions(spec) or array.size == 0:
            return False
        past = self._decoder.past[0]
        for padding in self._paddings:
            if padding.place == past:
                return padding.is_resized
        given_past = array.min()
        if past.input_name in self._given:
            given_past = self._given[past.input_name].shape[past.dim_index]
        return bool(given_past != past.size_in(self._shape))

    def _counts_up(self, spec: TensorSpec) -> bool:
        """Whether position ids rise by one from each real token to the next."""
        array = self._given[spec.name]
        is_step = np.diff(array.astype(np.int64), axis=-1) == 1
        padding = self._padding_at(spec, array.ndim - 1, array.shape[-1])
        if padding is not None and array.ndim == 2:
            real = padding.real[np.arange(len(array)) % len(padding.real)]
            is_step |= ~(real[:, 1:] & real[:, :-1])
        return array.size > 0 and bool(is_step.all())

    def _counted_positions(self, spec: TensorSpec) -> NDArray[Any]:
        dims = self._shape[spec.name]
        if self._decoder is not None:
            start = np.array(self._decoder.past[0].size_in(self._shape))
        else:
            start = self._cut_or_repeat(spec)[..., :1]  # Not always 0: RoBERTa's begin at 2.
        positions = start + np.arange(dims[-1])
        if spec.index_limit:
            positions %= spec.index_limit
        return np.broadcast_to(positions, dims)

    def _derive(self, spec: TensorSpec) -> NDArray[Any] | None:
        """A mask, lengths or positions that the user left out, to match the padding that the rest shows."""
        dims = self._shape[spec.name]
        if is_lengths(spec):
            place = counted_place(spec, self._inputs, self._given)
            if place is None or "INT" not in (spec.dtype or "") or spec.index_limit:
                return None
            real = self._kept_padding(place)
            if real is None:
                return np.full(dims, place.size_in(self._shape))
            return np.resize(real.sum(axis=1), dims)

        if len(dims) < 2 or batch_axis(spec) != 0 or any(size != 1 for size in dims[1:-1]):
            return None
        real = self._kept_padding(Place(spec.name, len(dims) - 1))
        if real is None:
            return None
        real = real[np.arange(dims[0]) % len(real)].reshape(dims)
        if is_mask(spec):
            return ~real if "pad" in spec.name.lower() else real
        if is_positions(spec) and self._decoder is not None:
            return self._positions_after_padding(spec)
        return None

    def _kept_padding(self, place: Place) -> NDArray[np.bool_] | None:
        """Which elements of a dim are real, if the user's padding stays as it is at this shape."""
        padding = self._padding_at(self._specs[place.input_name], place.dim_index, place.size_in(self._shape))
        if padding is None or padding.is_resized:
            return None
        return padding.real

    def _positions_after_padding(self, spec: TensorSpec) -> NDArray[Any] | None:
        """A decoder's positions count the real tokens before each, as it pads prompts on the left."""
        assert self._decoder is not None
        rows, tokens = self._shape[spec.name][0], self._shape[spec.name][-1]
        for padding in self._paddings:
            if padding.place in self._decoder.total:
                positions = np.maximum(padding.real.cumsum(axis=1) - 1, 0)[:, -tokens:]
                if spec.index_limit:
                    positions %= spec.index_limit
                return np.resize(positions, (rows, tokens)).reshape(self._shape[spec.name])
        return None


def _fill_rows(
    array: NDArray[Any], rows_axis: int | None, axis: int, real: NDArray[np.bool_], size: int
) -> NDArray[Any]:
    """The array with `size` elements along `axis`: each row's real ones, cut or repeated."""
    row_indices = []
    for row in real:
        indices = np.flatnonzero(row)
        if len(indices) == 0:
            indices = np.arange(len(row))
        row_indices.append(np.resize(indices, size))
    if rows_axis is None:
        return np.take(array, row_indices[0], axis=axis)
    index = np.stack(row_indices)[np.arange(array.shape[rows_axis]) % len(real)]
    index = index.reshape(index.shape + (1,) * (array.ndim - 2))
    return np.take_along_axis(array, np.moveaxis(index, (0, 1), (rows_axis, axis)), axis=axis)
