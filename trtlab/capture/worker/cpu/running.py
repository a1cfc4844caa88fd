"""Running an ONNX Runtime session on NumPy arrays, with the types that NumPy itself lacks included.

`InferenceSession.run` takes no BF16 or FP8 array, cannot return BF16, and returns FP8's bits as integers.
Such tensors go in and out as OrtValues, bit for bit, so the model runs as it is.
"""

from __future__ import annotations

import ctypes
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from trtlab.capture.worker.cpu.errors import OUT_OF_MEMORY, plain_message
from trtlab.core.dims.shapes import Shape, format_shape
from trtlab.core.errors import InputError, ShapeRefusedError
from trtlab.network.feeds import Feeds
from trtlab.network.ort_inputs import as_ort_value, is_beyond_numpy

#: The name in ml_dtypes of each of ONNX Runtime's output types that is read from its bits.
_READ_FROM_BITS = {"tensor(bfloat16)": "bfloat16", "tensor(float8e4m3fn)": "float8_e4m3fn"}
_TYPE_BEYOND_NUMPY = re.compile(r"tensor\((bfloat16|float[468]e\w+|u?int[24])\)")


def check_outputs_are_readable(session: Any) -> None:
    for output in session.get_outputs():
        match = _TYPE_BEYOND_NUMPY.search(output.type)
        if match and output.type not in _READ_FROM_BITS:
            raise InputError(
                f'The output "{output.name}" has the type {match[1].upper()}, which trtlab cannot read from '
                "ONNX Runtime. Cast it to a wider type in the model."
            )


def bind_feeds(session: Any, feeds: Feeds) -> Callable[[], Any]:
    """A function that runs the session on `feeds` and does nothing else, so that it can be timed."""
    if not _needs_ort_values(session, feeds):
        return partial(session.run, None, feeds)
    values = {name: as_ort_value(name, array) for name, array in feeds.items()}
    return partial(session.run_with_ort_values, None, values)


def run_once(session: Any, feeds: Feeds) -> Feeds:
    """The outputs of one run, by name."""
    outputs = session.get_outputs()
    results = bind_feeds(session, feeds)()
    if _needs_ort_values(session, feeds):
        results = [_as_array(value, output.type) for value, output in zip(results, outputs, strict=True)]
    return {output.name: result for output, result in zip(outputs, results, strict=True)}


def run_at(session: Any, shape: Shape, feeds: Feeds) -> Feeds:
    """As `run_once`, with ONNX Runtime's errors as ours. `shape` is that of `feeds`."""
    try:
        return run_once(session, feeds)
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
        if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(str(error)):
            raise MemoryError from None
        raise ShapeRefusedError(
            f"The model cannot run at {format_shape(shape)}: {plain_message(error)}"
        ) from None


def _needs_ort_values(session: Any, feeds: Feeds) -> bool:
    if any(is_beyond_numpy(array) for array in feeds.values()):
        return True
    return any(output.type in _READ_FROM_BITS for output in session.get_outputs())


def _as_array(value: Any, ort_type: str) -> Any:
    """A copy of an OrtValue's tensor, or None for a sequence or a map."""
    if not ort_type.startswith("tensor("):
        return None
    if ort_type not in _READ_FROM_BITS:
        return value.numpy().copy()
    import ml_dtypes

    dtype = np.dtype(getattr(ml_dtypes, _READ_FROM_BITS[ort_type]))
    dims = value.shape()
    if 0 in dims:  # It has no address.
        return np.empty(dims, dtype)
    content = ctypes.string_at(value.data_ptr(), math.prod(dims) * dtype.itemsize)
    return np.frombuffer(content, dtype).reshape(dims)
