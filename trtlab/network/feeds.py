"""Input data for a shape: valid generated values, or the user's own made to fit."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.core.dims.decoders import find_decoder
from trtlab.core.dims.shapes import Shape, TensorSpec, format_dims
from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.formats.raw_tensor import RawTensor
from trtlab.formats.samples.arrays import NotAnArray, as_array
from trtlab.network.fitting.fitting import Fitting

Feeds = dict[str, NDArray[Any]]

#: A larger input repeats its random values, since drawing them is slow. The count is a prime, so that no two
#: samples of a batch are alike.
_MAX_RANDOM_VALUES = 262_139
_NUMPY_NAMES = {
    "FP64": "float64",
    "FP32": "float32",
    "FP16": "float16",
    "BF16": "bfloat16",
    "FP8": "float8_e4m3fn",
    "INT64": "int64",
    "INT32": "int32",
    "INT16": "int16",
    "INT8": "int8",
    "UINT64": "uint64",
    "UINT32": "uint32",
    "UINT16": "uint16",
    "UINT8": "uint8",
    "BOOL": "bool",
}


def numpy_dtype(spec: TensorSpec) -> np.dtype[Any]:
    """The NumPy type of an input or output."""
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
        if specs[name].is_shape_tensor:
            raise InputError(
                f'The data for "{name}" cannot be used: a shape tensor takes its values from the profile or '
                "shape."
            )
        feeds[name] = check_array(specs[name], value)
    return feeds


def make_feeds(inputs: Sequence[TensorSpec], shape: Shape, given: Feeds | None = None) -> Feeds:
    """An array for every input. Given ones are made to fit, and generated ones agree with them."""
    past_length = _past_length(inputs, shape)
    fitting = Fitting(inputs, shape, given or {})
    feeds = {}
    for spec in inputs:
        if spec.is_shape_tensor:
            array = np.array(shape[spec.name]).reshape(spec.dims_at(shape))
        elif (fitted := fitting.array(spec)) is not None:
            array = fitted
        else:
            array = _generate(spec, inputs, shape, past_length)
        feeds[spec.name] = np.asarray(array, dtype=numpy_dtype(spec), order="C")
    return feeds


def check_array(spec: TensorSpec, value: Any) -> NDArray[Any]:
    """A user's data for one input as an array, once its type, dims and values are known to suit it."""
    subject = f'The data for "{spec.name}"'
    dtype = numpy_dtype(spec)
    if isinstance(value, RawTensor):
        value = value.read(spec, dtype)
    array = as_array(value)
    if isinstance(array, NotAnArray):
        raise InputError(f"{subject} is not an array ({array.reason}). Give a NumPy array or a tensor.")

    if spec.dtype in ("BF16", "FP8") and array.dtype == np.dtype(f"V{dtype.itemsize}"):
        array = array.view(dtype)  # An .npz file keeps the bits of these types, and loses their names.
    would_lose_fractions = array.dtype.kind == "f" and dtype.kind in "iub"
    if array.dtype.type is np.void or would_lose_fractions:
        raise InputError(f"{subject} has the type {array.dtype}, but the input takes {dtype}. Convert it.")
    if not _has_static_dims_of(spec, array):
        raise InputError(
            f"{subject} is {format_dims(array.shape)}, but the input is {format_dims(spec.dims)}. "
            f"The rank and the static dims must match.{_dims_hint(spec, array)}"
        )
    if array.size == 0:
        return array
    if dtype.kind in "iu" and not np.array_equal(array, array.astype(dtype)):
        raise InputError(f"{subject} holds {array.min()} to {array.max()}, which {dtype} cannot. Rescale it.")
    limit = spec.index_limit
    if limit is not None and not -limit <= array.min() <= array.max() < limit:
        raise InputError(
            f"{subject} holds {array.min()} to {array.max()}, but it indexes a table of {limit} rows. "
            f"Keep it within 0 to {limit - 1}."
        )
    return array


def _dims_hint(spec: TensorSpec, array: NDArray[Any]) -> str:
    """The way out of the two usual faults in a data set's dims, with a leading space."""
    if _has_static_dims_of(spec, array[np.newaxis]):
        return " If it lacks the batch dim, add one."
    batch_size = spec.dims[0] if spec.dims else None
    if isinstance(batch_size, int) and array.ndim == len(spec.dims) and len(array) < batch_size:
        return " If it is a short last batch, leave it out, as a DataLoader's drop_last=True does."
    return ""


def _has_static_dims_of(spec: TensorSpec, array: NDArray[Any]) -> bool:
    if array.ndim != len(spec.dims):
        return False
    return all(size == dim for size, dim in zip(array.shape, spec.dims, strict=True) if isinstance(dim, int))


def _past_length(inputs: Sequence[TensorSpec], shape: Shape) -> int:
    """How many tokens a decoder's key-value cache holds at this shape. It is 0 for any other model."""
    decoder = find_decoder(inputs)
    if decoder is None:
        return 0
    return decoder.past[0].size_in(shape)


def _generate(spec: TensorSpec, inputs: Sequence[TensorSpec], shape: Shape, past_length: int) -> NDArray[Any]:
    """Values that a model of the usual kinds accepts, judged by the graph and the input's name."""
    name = spec.name.lower()
    dims = spec.dims_at(shape)
    kind = numpy_dtype(spec).kind
    if "mask" in name and "pad" in name:
        return np.full(dims, 0)
    if "mask" in name:
        return np.full(dims, 1)
    if kind == "b":
        return np.full(dims, "use_cache" in name and past_length > 0)
    if kind in "iu":
        return _generate_integers(spec, inputs, shape, past_length)
    # A few numbers are settings, such as a voice's speed, and a random one could be negative.
    if len(dims) < 2 and re.search("scale|speed|rate|temp|factor|ratio|sigma|alpha|pace", name):
        return np.ones(dims)
    count = min(math.prod(dims), _MAX_RANDOM_VALUES)
    values = _random_generator(spec).standard_normal(count, dtype=np.float32)
    return np.resize(values, dims)


def _generate_integers(
    spec: TensorSpec, inputs: Sequence[TensorSpec], shape: Shape, past_length: int
) -> NDArray[Any]:
    name = spec.name.lower()
    dims = spec.dims_at(shape)
    dtype = numpy_dtype(spec)
    type_range = np.iinfo(dtype)
    random = _random_generator(spec)
    if re.search("token_type|segment", name):
        return np.zeros(dims)
    if re.search("position|^pos(_|$)", name) and dims:
        positions = past_length + np.arange(dims[-1])
        if spec.index_limit:
            positions %= spec.index_limit
        return np.broadcast_to(positions, dims)
    if spec.index_limit:
        return random.integers(0, min(spec.index_limit, type_range.max + 1), dims)
    if re.search("len(gth)?s?$", name):
        if "past" in name:
            return np.full(dims, past_length)
        return np.full(dims, _counted_length(spec, inputs, shape))
    if dtype.itemsize == 1:
        return random.integers(type_range.min, type_range.max, dims, dtype=dtype, endpoint=True)
    # With no table to tell the range, only the two lowest ids are sure to be valid.
    return random.integers(0, 2, dims)


def _random_generator(spec: TensorSpec) -> np.random.Generator:
    """Seeded by the input's name, so that an input gets the same data in every process."""
    return np.random.default_rng(zlib.crc32(spec.name.encode()))


def _counted_length(spec: TensorSpec, inputs: Sequence[TensorSpec], shape: Shape) -> int:
    """What an input such as `audio_lengths` would count: a dynamic dim of the input named most like it."""
    others = [other for other in inputs if other is not spec and len(other.dims) > 1]
    if not others:
        return 1
    counted = max(others, key=lambda other: SequenceMatcher(None, other.name, spec.name).ratio())
    for index in range(1, len(counted.dims)):
        if not isinstance(counted.dims[index], int):
            return shape[counted.name][index]
    return shape[counted.name][1]
