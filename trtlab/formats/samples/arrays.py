"""One sample as NumPy arrays, whether it came as a dict, a tuple, a tensor or an .npz file."""

from __future__ import annotations

import os
import re
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trtlab.core.errors import InputError, first_line
from trtlab.formats.raw_tensor import RawTensor
from trtlab.formats.source import read_head, user_path

_NPZ_ADVICE = "Write it with numpy.savez(path, NAME=array, ...), one numeric array for each input."
#: What `numpy.savez` calls an array that was given no name.
_UNNAMED_IN_NPZ = re.compile(r"arr_(\d{1,6})")
#: PyTorch's float types that NumPy has too.
_NUMPY_FLOATS = ("torch.float16", "torch.float32", "torch.float64")


class NotAnArray(NamedTuple):
    """Stands for a value such as a caption. It is a fault only if the model needs that value."""

    reason: str


#: A sample's values by name, or by position where they have no names.
Sample = dict[str | int, NDArray[Any] | NotAnArray | RawTensor]


def is_array(value: Any) -> bool:
    """Whether it is an array or a tensor, of any library."""
    return hasattr(value, "__array__") and hasattr(value, "shape")


def as_array(value: Any) -> NDArray[Any] | NotAnArray:
    """A value as a NumPy array of numbers."""
    if isinstance(value, NotAnArray):
        return value
    try:
        array = np.asarray(_without_tensors(value))
    except (TypeError, ValueError, RuntimeError) as error:
        return NotAnArray(first_line(str(error)))
    if array.dtype.kind in "SU":
        return NotAnArray("it holds text")
    if array.dtype.kind == "O":
        return NotAnArray(f"it is a {type(value).__name__} that does not hold just numbers")
    return array


def as_sample(item: Any) -> Sample:
    """The values of a dict, a tuple such as `(images, labels)`, one array, or the path of an .npz file."""
    if isinstance(item, str | os.PathLike):
        return _read_npz(item)
    if isinstance(item, Mapping):
        return {str(name): _array_unless_raw(value) for name, value in item.items()}
    if is_array(item):
        return {0: as_array(item)}
    if not isinstance(item, list | tuple):
        raise InputError(f"A sample must be a dict of arrays by input name, not {item!r:.60}.")
    if hasattr(item, "_asdict"):
        return as_sample(item._asdict())

    sample: Sample = {}
    dict_count = sum(isinstance(part, Mapping) for part in item)
    for position, part in enumerate(item):
        if isinstance(part, Mapping) and (position == 0 or dict_count == 1):
            sample |= as_sample(part)
        else:
            sample[position] = as_array(part)
    return sample


def sample_bytes(sample: Mapping[Any, Any]) -> int:
    return sum(value.nbytes for value in sample.values() if isinstance(value, np.ndarray))


def _array_unless_raw(value: Any) -> NDArray[Any] | NotAnArray | RawTensor:
    """A file of raw bytes is read later, since only the model knows its type and dims."""
    if isinstance(value, RawTensor):
        return value
    return as_array(value)


def _without_tensors(value: Any) -> Any:
    """The value with NumPy arrays in place of PyTorch's tensors, which are known by their methods."""
    if isinstance(value, list | tuple) and value and is_array(value[0]):
        return [_without_tensors(part) for part in value]
    if not hasattr(value, "detach") or not hasattr(value, "is_floating_point"):
        return value
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and str(tensor.dtype) not in _NUMPY_FLOATS:
        tensor = tensor.float()  # FP32 holds every BF16 and FP8 value exactly.
    return tensor.numpy()


def _read_npz(path: str | os.PathLike[str]) -> Sample:
    if not read_head(path).startswith(b"PK"):
        raise InputError(f'"{path}" is not an .npz file. {_NPZ_ADVICE}')
    sample: Sample = {}
    try:
        with user_path(path).open("rb") as file, np.load(file, allow_pickle=False) as archive:
            for name in archive.files:
                unnamed = _UNNAMED_IN_NPZ.fullmatch(name)
                key = int(unnamed[1]) if unnamed else name
                sample[key] = _read_member(archive, name)
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f'Cannot read the arrays in "{path}" ({error}). {_NPZ_ADVICE}') from None
    return sample


def _read_member(archive: Any, name: str) -> NDArray[Any] | NotAnArray:
    try:
        return as_array(archive[name])
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        return NotAnArray("it holds pickled objects, which trtlab does not load")
