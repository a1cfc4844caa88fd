"""How each of TensorRT's I/O formats lays a tensor out in memory. Dims are always in the model's order."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.core.dims.shapes import Dims, TensorSpec, format_dims
from trtlab.core.dtypes import BITS
from trtlab.core.errors import InputError

#: Each format's channel axis, and the multiple that it is padded to.
_CHANNEL_PACKING = {
    "CHW2": (-3, 2),
    "CHW4": (-3, 4),
    "CHW16": (-3, 16),
    "CHW32": (-3, 32),
    "CDHW32": (-4, 32),
    "HWC": (-3, 1),
    "HWC8": (-3, 8),
    "HWC16": (-3, 16),
    "DHWC": (-4, 1),
    "DHWC8": (-4, 8),
    "DLA_HWC4": (-3, 4),
}
FORMATS = frozenset({"LINEAR", "DLA_LINEAR", *_CHANNEL_PACKING})
#: DLA pads each row to this many bits on Orin. Xavier's rows were shorter, but its last TensorRT is older
#: than 8.6.
_DLA_ROW_BITS = 64 * 8


class Layout:
    """One tensor's format, by its name in `TensorFormat`."""

    def __init__(self, spec: TensorSpec, name: str) -> None:
        self._format = name
        # A linear format has no channel axis, which 0 stands for.
        self._channel_axis, self._vector_size = _CHANNEL_PACKING.get(name, (0, 1))
        min_rank = -self._channel_axis
        if name not in FORMATS or spec.dtype not in BITS or len(spec.dims) < min_rank:
            raise InputError(
                f'The engine holds "{spec.name}" ({format_dims(spec.dims)}) as {spec.dtype} in the format '
                f"{name}, which trtlab cannot lay out. Build it with linear inputs and outputs of a "
                "common type."
            )
        self._bits = BITS[spec.dtype]
        self._in_planes = self.has_planes

    @property
    def has_planes(self) -> bool:
        """Whether the format's name says that each vector of channels has a plane of its own."""
        return self._format.startswith("C")

    def follow(self, strides: Dims) -> None:
        """Trust a bound tensor's strides over its format's name: RTX 1.6 stores FP16 CHW4 channels last."""
        is_channels_last = strides[self._channel_axis] == 1 and strides[-1] != 1
        self._in_planes = not is_channels_last

    def size(self, dims: Dims) -> int:
        """The tensor's bytes, with the padding."""
        bits = math.prod(self._padded_dims(dims)) * self._bits
        return (bits + 7) // 8

    def pack(self, array: NDArray[Any]) -> NDArray[Any]:
        """A contiguous array with the bytes that TensorRT expects. The padding is zeros, as it must be."""
        if self._format == "LINEAR":
            return np.asarray(array, order="C")
        padded = np.zeros(self._padded_dims(array.shape), array.dtype)
        padded[_unpadded_part(array.shape)] = array
        return np.ascontiguousarray(self._in_memory_order(padded))

    def unpack(self, flat: NDArray[Any], dims: Dims) -> NDArray[Any]:
        """The tensor that TensorRT wrote as the elements `flat`."""
        if self._format == "LINEAR":
            return flat.reshape(dims)
        padded = np.empty(self._padded_dims(dims), flat.dtype)
        view = self._in_memory_order(padded)
        view[...] = flat.reshape(view.shape)
        return padded[_unpadded_part(dims)].copy()

    def _padded_dims(self, dims: Dims) -> Dims:
        vector_size = self._vector_size
        if self._format == "DLA_HWC4" and dims[-3] == 1:  # A single channel is not padded.
            vector_size = 1
        padded = list(dims)
        if self._channel_axis:
            padded[self._channel_axis] = _round_up(dims[self._channel_axis], vector_size)
        if self._format.startswith("DLA") and dims:
            padded[-1] = _round_up(dims[-1], _DLA_ROW_BITS // (vector_size * self._bits))
        return tuple(padded)

    def _in_memory_order(self, padded: NDArray[Any]) -> NDArray[Any]:
        """A view whose last axis is the channels, or in a format such as CHW4 one vector of them."""
        axis = self._channel_axis
        if not axis:
            return padded
        if self._in_planes:
            dims = padded.shape
            plane_count = dims[axis] // self._vector_size
            padded = padded.reshape(*dims[:axis], plane_count, self._vector_size, *dims[axis + 1 :])
        return np.moveaxis(padded, axis, -1)


def _unpadded_part(dims: Dims) -> tuple[slice, ...]:
    """The index that picks a tensor of these dims out of its padded array."""
    return tuple(slice(size) for size in dims)


def _round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple
