"""The limits of FP16 and BF16, and rounding FP32 arrays to them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto


class FloatFormat(NamedTuple):
    name: str
    dtype: Any
    #: The significant bits, the implied one included.
    bits: int
    largest: float
    #: Below this, values have fewer bits.
    smallest_normal: float
    smallest: float

    @property
    def roundoff(self) -> float:
        """The greatest relative error of rounding a value that is in range."""
        return 2.0**-self.bits

    def spacing(self, value: float) -> float:
        """How far apart the values of this size are."""
        _, exponent = math.frexp(value)
        return max(2.0 ** (exponent - self.bits), self.smallest)


FP16 = FloatFormat("FP16", np.float16, 11, 65504.0, 2.0**-14, 2.0**-24)
BF16 = FloatFormat("BF16", ml_dtypes.bfloat16, 8, 2.0**128 - 2.0**120, 2.0**-126, 2.0**-133)
#: By the type's code in ONNX.
FORMATS: dict[int | None, FloatFormat] = {TensorProto.FLOAT16: FP16, TensorProto.BFLOAT16: BF16}
TF32_BITS = 11
_FP32_BITS = 24
_EXPONENT_BITS = np.uint32(0x7F800000)
_SIGN_BIT = np.uint32(0x80000000)
#: In elements. A chunk stays in the processor's cache.
_QUICK_FROM = 2**12
_CHUNK = 2**15


def is_fp32(value: object) -> bool:
    """Sequences and tensors of other types are never rounded."""
    return isinstance(value, np.ndarray) and value.dtype == np.float32


def rounded(values: NDArray[np.float32], float_format: FloatFormat) -> NDArray[np.float32]:
    """The values after a Cast to this format and back. What is too large becomes infinite."""
    with np.errstate(all="ignore"):
        if float_format is not FP16 or values.size < _QUICK_FROM:
            return values.astype(float_format.dtype).astype(np.float32)
        flat = values.reshape(-1)
        result = np.empty_like(flat)
        for start in range(0, flat.size, _CHUNK):
            _round_to_fp16(flat[start : start + _CHUNK], result[start : start + _CHUNK])
    return result.reshape(values.shape)


def _round_to_fp16(values: NDArray[np.float32], result: NDArray[np.float32]) -> None:
    """Several times faster than NumPy's own cast, which would take half of a search's time.

    Adding and then subtracting a number 2^13 times larger makes FP32's own rounding drop 13 bits.
    """
    larger = (values.view(np.uint32) & _EXPONENT_BITS).view(np.float32)
    np.clip(larger, np.float32(FP16.smallest_normal), np.float32(2.0**16), out=larger)
    larger *= np.float32(1.5 * 2.0**13)
    np.add(values, larger, out=result)
    result -= larger
    result *= np.float32(2.0**112)  # What is too large for FP16 is now too large for FP32.
    result *= np.float32(2.0**-112)
    codes = result.view(np.uint32)
    codes |= values.view(np.uint32) & _SIGN_BIT  # For a 0.


def with_bits(values: NDArray[np.float32], bits: int) -> NDArray[np.float32]:
    """The values rounded to so many significant bits, with FP32's range. Ties go to even."""
    dropped = _FP32_BITS - bits
    codes = values.reshape(-1).view(np.uint32)
    nearest = (codes >> dropped) & 1
    nearest += (1 << (dropped - 1)) - 1
    nearest += codes
    nearest &= np.uint32(2**32 - 2**dropped)
    result = nearest.view(np.float32).reshape(values.shape)
    np.copyto(result, values, where=~np.isfinite(result) | np.isnan(values))
    return result
