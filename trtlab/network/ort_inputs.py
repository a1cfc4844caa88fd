"""Handing ONNX Runtime the models and arrays that TensorRT takes, and that it would refuse as they are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from trtlab.core.errors import InputError
from trtlab.formats.scratch import ScratchFolder

if TYPE_CHECKING:
    import onnx

#: By name in ml_dtypes: our name for the type, and its code in ONNX's TensorProto.
_TYPES_BEYOND_NUMPY = {"bfloat16": ("BF16", 16), "float8_e4m3fn": ("FP8", 17)}


def is_beyond_numpy(array: NDArray[Any]) -> bool:
    """Whether its type is one that ml_dtypes adds to NumPy, and that ONNX Runtime does not recognise."""
    return array.dtype.name in _TYPES_BEYOND_NUMPY


def as_ort_value(name: str, array: NDArray[Any]) -> Any:
    """The data of the input `name` as an OrtValue, which shares the array's memory."""
    from onnxruntime import OrtValue

    if not is_beyond_numpy(array):
        return OrtValue.ortvalue_from_numpy(array)
    type_name, onnx_type = _TYPES_BEYOND_NUMPY[array.dtype.name]
    if not hasattr(OrtValue, "ortvalue_from_numpy_with_onnx_type"):
        raise InputError(
            f'The input "{name}" is {type_name}, which this ONNX Runtime cannot be fed. Upgrade onnxruntime.'
        )
    bits = array.view(f"uint{8 * array.itemsize}")
    return OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx_type)


@contextmanager
def with_unique_node_names(path: Path, model: onnx.ModelProto) -> Iterator[Path]:
    """`path` itself, or a temporary copy with unique node names if `model`, which is from it, repeats one."""
    from trtlab.network.graph import name_all_nodes, repeated_node_names
    from trtlab.network.model_file import read_whole_model, write_model

    if not repeated_node_names(model):
        yield path
        return
    with ScratchFolder() as folder:
        renamed = read_whole_model(path)
        name_all_nodes(renamed)
        copy = folder / "renamed.onnx"
        write_model(renamed, copy)
        del renamed
        yield copy
