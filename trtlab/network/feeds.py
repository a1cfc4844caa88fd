"""Input data for a shape: valid generated values, or the user's own made to fit."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.core.dims.decoders import find_decoder
from trtlab.core.dims.shapes import Dims, Shape, TensorSpec, format_dims
from trtlab.core.errors import InputError, did_you_mean, quoted

Feeds = dict[str, NDArray[Any]]

#: A larger input repeats its values, since drawing is slow. It is a prime, so that no two samples are alike.
_MOST_DRAWS = 262_139
_NUMPY_NAMES = {
    "FP64": "float64", "FP32": "float32", "FP16": "float16", "BF16": "bfloat16", "FP8": "float8_e4m3fn",
    "INT64": "int64", "INT32": "int32", "INT16": "int16", "INT8": "int8",
    "UINT64": "uint64", "UINT32": "uint32", "UINT16": "uint16", "UINT8": "uint8", "BOOL": "bool",
}  # fmt: skip


def numpy_dtype(spec: TensorSpec) -> np.dtype[Any]:
    if spec.dtype not in _NUMPY_NAMES:
        raise InputError(
            f'"{spec.name}" has the type {spec.dtype}, which trtlab cannot feed or read. '
            f"The supported types are {', '.join(_NUMPY_NAMES)}."
        )
    if spec.dtype in ("BF16", "FP8"):
        import ml_dtypes  # noqa: F401 (the import teaches NumPy these types)
    return np.dtype(_NUMPY_NAMES[spec.dtype])


def check_feeds(inputs: Sequence[TensorSpec], given: Any) -> Feeds:
    """Check a user's arrays against the inputs. They may be given for only some."""
    if not isinstance(given, Mapping):
        raise InputError(
            "inputs must be a dict of arrays by input name, or a function from a shape to such a dict, "
            f"not {type(given).__name__}."
        )
    specs = {spec.name: spec for spec in inputs}
    feeds = {}
    for name, value in given.items():
        if name not in specs:
            raise InputError(
                f'Data was given for the unknown input "{name}".{did_you_mean(name, specs)} '
                f"The inputs are {quoted(specs)}."
            )
        feeds[name] = _checked(specs[name], value)
    return feeds


def make_feeds(inputs: Sequence[TensorSpec], shape: Shape, given: Feeds | None = None) -> Feeds:
    """An array for every input. Given ones are cut or repeated along their dynamic dims to fit."""
    feeds, decoder = {}, find_decoder(inputs)
    past = shape[decoder.past[0][0]][decoder.past[0][1]] if decoder else 0
    for spec in inputs:
        dims = spec.dims_at(shape)
        if spec.is_shape_tensor:
            array = np.array(shape[spec.name]).reshape(dims)
        elif given and spec.name in given:
            array = _fitted(spec, given[spec.name], dims)
        else:
            array = _generated(spec, dims, partial(_length, spec, inputs, shape), past)
        feeds[spec.name] = np.asarray(array, dtype=numpy_dtype(spec), order="C")
    return feeds


def _checked(spec: TensorSpec, value: Any) -> NDArray[Any]:
    here = f'The data for "{spec.name}"'
    if spec.is_shape_tensor:
        raise InputError(f"{here} cannot be used: a shape tensor takes its values from the profile or shape.")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{here} is not an array ({error}). Give a NumPy array.") from None
    wanted = numpy_dtype(spec)
    if array.dtype.kind in "OSU" or (array.dtype.kind == "f" and wanted.kind in "iub"):
        raise InputError(f"{here} has the type {array.dtype}, but the input takes {wanted}. Convert it.")
    fits = array.ndim == len(spec.dims) and all(
        size == dim for size, dim in zip(array.shape, spec.dims, strict=True) if isinstance(dim, int)
    )
    if not fits:
        raise InputError(
            f"{here} is {format_dims(array.shape)}, but the input is {format_dims(spec.dims)}. "
            "The rank and the static dims must match."
        )
    if wanted.kind in "iu" and array.size and not np.array_equal(array, array.astype(wanted)):
        raise InputError(f"{here} holds {array.min()} to {array.max()}, which {wanted} cannot. Rescale it.")
    limit = spec.index_limit
    if limit is not None and array.size and not -limit <= array.min() <= array.max() < limit:
        raise InputError(
            f"{here} holds {array.min()} to {array.max()}, but it indexes a table of {limit} rows. "
            f"Keep it within 0 to {limit - 1}."
        )
    return array


def _fitted(spec: TensorSpec, array: NDArray[Any], dims: Dims) -> NDArray[Any]:
    for axis, size in enumerate(dims):
        if array.shape[axis] == 0 and size:
            raise InputError(f'The data for "{spec.name}" is empty, so it cannot fill {format_dims(dims)}.')
        if array.shape[axis] != size:
            array = np.take(array, np.arange(size), axis=axis, mode="wrap")
    return array


def _length(spec: TensorSpec, inputs: Sequence[TensorSpec], shape: Shape) -> int:
    """What an input such as `audio_lengths` would count: a dynamic dim of the input named most like it."""
    others = [other for other in inputs if other is not spec and len(other.dims) > 1]
    if not others:
        return 1
    counted = max(others, key=lambda other: SequenceMatcher(None, other.name, spec.name).ratio())
    dynamic = [index for index, dim in enumerate(counted.dims) if index and not isinstance(dim, int)]
    return shape[counted.name][dynamic[0] if dynamic else 1]


def _generated(spec: TensorSpec, dims: Dims, length: Callable[[], int], past: int) -> NDArray[Any]:
    """Values that a model of the usual kinds accepts, judged by the graph and the input's name."""
    name, dtype = spec.name.lower(), numpy_dtype(spec)
    random = np.random.default_rng(zlib.crc32(spec.name.encode()))
    if "mask" in name:
        return np.full(dims, 0 if "pad" in name else 1)
    if dtype.kind == "b":
        return np.full(dims, "use_cache" in name and past > 0)
    if dtype.kind not in "iu":
        # A few numbers are settings, such as a voice's speed, and a random one could be negative.
        if len(dims) < 2 and re.search("scale|speed|rate|temp|factor|ratio|sigma|alpha|pace", name):
            return np.ones(dims)
        return np.resize(random.standard_normal(min(math.prod(dims), _MOST_DRAWS), dtype=np.float32), dims)
    if re.search("token_type|segment", name):
        return np.zeros(dims)
    if re.search("position|^pos(_|$)", name) and dims:
        positions = past + np.arange(dims[-1])
        return np.broadcast_to(positions % spec.index_limit if spec.index_limit else positions, dims)
    if spec.index_limit:
        return random.integers(0, min(spec.index_limit, np.iinfo(dtype).max + 1), dims)
    if re.search("len(gth)?s?$", name):
        return np.full(dims, past if "past" in name else length())
    if dtype.itemsize == 1:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, dims, dtype=dtype, endpoint=True)
    # With no table to tell the range, only the two lowest ids are sure to be valid.
    return random.integers(0, 2, dims)
