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
_VECTORS = {
    "CHW2": (-3, 2), "CHW4": (-3, 4), "CHW16": (-3, 16), "CHW32": (-3, 32), "CDHW32": (-4, 32),
    "HWC": (-3, 1), "HWC8": (-3, 8), "HWC16": (-3, 16), "DHWC": (-4, 1), "DHWC8": (-4, 8),
    "DLA_HWC4": (-3, 4),
}  # fmt: skip
FORMATS = frozenset({"LINEAR", "DLA_LINEAR", *_VECTORS})
#: On Orin. Xavier's rows were shorter, but its last TensorRT is older than 8.6.
_DLA_ROW_BITS = 64 * 8


class Layout:
    """One tensor's format, by its name in `TensorFormat`."""

    def __init__(self, spec: TensorSpec, name: str) -> None:
        self._name = name
        self._axis, self._lanes = _VECTORS.get(name, (0, 1))
        if name not in FORMATS or spec.dtype not in BITS or len(spec.dims) < -self._axis:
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
        return self._name.startswith("C")

    def follow(self, strides: Dims) -> None:
        """Go by a bound tensor's strides over its format's name: RTX 1.6 stores FP16 CHW4 channels last."""
        self._in_planes = strides[self._axis] != 1 or strides[-1] == 1

    def size(self, dims: Dims) -> int:
        """In bytes, with the padding."""
        return (math.prod(self._padded(dims)) * self._bits + 7) // 8

    def pack(self, array: NDArray[Any]) -> NDArray[Any]:
        """A contiguous array with the bytes that TensorRT expects. The padding is zeros, as it must be."""
        if self._name == "LINEAR":
            return np.asarray(array, order="C")
        padded = np.zeros(self._padded(array.shape), array.dtype)
        padded[tuple(map(slice, array.shape))] = array
        return np.ascontiguousarray(self._in_memory_order(padded))

    def unpack(self, flat: NDArray[Any], dims: Dims) -> NDArray[Any]:
        """The tensor that TensorRT wrote as the elements `flat`."""
        if self._name == "LINEAR":
            return flat.reshape(dims)
        padded = np.empty(self._padded(dims), flat.dtype)
        view = self._in_memory_order(padded)
        view[...] = flat.reshape(view.shape)
        return padded[tuple(map(slice, dims))].copy()

    def _padded(self, dims: Dims) -> Dims:
        padded = list(dims)
        lanes = 1 if self._name == "DLA_HWC4" and dims[-3] == 1 else self._lanes
        if self._axis:
            padded[self._axis] = _round_up(dims[self._axis], lanes)
        if self._name.startswith("DLA") and dims:
            padded[-1] = _round_up(dims[-1], _DLA_ROW_BITS // (lanes * self._bits))
        return tuple(padded)

    def _in_memory_order(self, padded: NDArray[Any]) -> NDArray[Any]:
        """A view whose last axis is the channels, or in a format such as CHW4 one vector of them."""
        axis, dims = self._axis, padded.shape
        if self._in_planes:
            padded = padded.reshape(*dims[:axis], dims[axis] // self._lanes, self._lanes, *dims[axis + 1 :])
        return np.moveaxis(padded, axis, -1) if axis else padded


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
