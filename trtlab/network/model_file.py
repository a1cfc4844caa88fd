"""Reading, checking and writing ONNX files, external data included."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import set_external_data

from trtlab.core.errors import InputError, quoted
from trtlab.formats.source import read_head
from trtlab.network.graph import all_initializers, all_tensors
from trtlab.network.outline import outline_bytes

#: Smaller tensors stay in the model file, where shape inference can read them.
_EXTERNAL_FROM_BYTES = 1024
_ALIGNMENT = 64
#: Files that users mistake for a model, by their first bytes.
_OTHER_KINDS = {
    b"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint or a saved study",
    b"\x80\x02": "a pickle, such as a PyTorch checkpoint",
    b"<!DOCTYPE": "a web page, as a failed download leaves",
    b"<html": "a web page, as a failed download leaves",
}
PYTORCH_SUFFIXES = (".pt", ".pth", ".pt2", ".ckpt", ".safetensors", ".torchscript")
#: An ONNX file starts with the tag of its IR version.
_ONNX_START = b"\x08"


class _ExternalData(NamedTuple):
    """Where a tensor's bytes lie outside the model file."""

    location: str
    offset: int
    #: 0 is the rest of the file.
    length: int


def read_model(path: Path, weights: bool = True) -> onnx.ModelProto:
    """The model without its external data, once that data is known to be all there.

    Without `weights`, the large tensors in the file itself are left empty too, which is much faster.
    """
    head = read_head(path).lstrip().lower()
    if path.suffix.lower() in PYTORCH_SUFFIXES and not head.startswith(_ONNX_START):
        raise InputError(
            f'"{path}" looks like a PyTorch checkpoint. trtlab never loads one, since that can run its code. '
            "Load the module yourself, and give it in Python: trtlab.explore(module, inputs=example)."
        )
    for magic, kind in _OTHER_KINDS.items():
        if head.startswith(magic.lower()):
            raise InputError(f'"{path}" is {kind}. Give an ONNX model or a serialized TensorRT engine.')
    try:
        if weights:
            model = onnx.load_model_from_string(path.read_bytes())
        else:
            model = onnx.load_model_from_string(outline_bytes(path))
    except DecodeError:
        model = onnx.ModelProto()
    # The operator sets are stored after the graph, so a file that was cut between fields lacks them.
    if not model.HasField("graph") or not model.opset_import:
        raise InputError(
            f'"{path}" is truncated, or is neither an ONNX model nor a TensorRT engine '
            f"({path.stat().st_size:,} bytes). Export or download it again."
        )
    _check_external_data(model, path)
    return model


def read_whole_model(path: Path) -> onnx.ModelProto:
    """The model with all of its weights in memory."""
    model = read_model(path)
    load_external_data(model, path)
    return model


def load_external_data(model: onnx.ModelProto, path: Path, max_elements: float = math.inf) -> None:
    """Bring the external data into a model that `read_model` read from `path`.

    A tensor of more than `max_elements` stays where it is.
    onnx's own loader refuses symbolic links, which is how the Hugging Face cache stores every file.
    """
    for tensor in all_tensors(model.graph):
        if tensor.data_location == onnx.TensorProto.EXTERNAL and math.prod(tensor.dims) <= max_elements:
            external = _external_data(tensor)
            with (path.parent / external.location).open("rb") as file:
                file.seek(external.offset)
                tensor.raw_data = file.read(external.length or -1)
            tensor.data_location = onnx.TensorProto.DEFAULT
            del tensor.external_data[:]


def write_model(model: onnx.ModelProto, path: Path) -> None:
    """Write a model of any size, with its weights in a file beside it. This takes them out of `model`."""
    missing = [tensor.name for tensor in all_tensors(model.graph) if _is_unloaded(tensor)]
    if missing:
        raise InputError(
            f"The model's external data is not loaded ({quoted(missing, 3)}). Give the model's path instead."
        )
    location = f"{path.name}.data"
    with (path.parent / location).open("wb") as file:  # onnx's own writer looks in the current folder.
        for tensor in all_initializers(model.graph):
            content = tensor.raw_data
            if len(content) < _EXTERNAL_FROM_BYTES:
                continue
            padding = -file.tell() % _ALIGNMENT
            file.write(bytes(padding))
            set_external_data(tensor, location, file.tell(), len(content))
            file.write(content)
            tensor.ClearField("raw_data")
    path.write_bytes(model.SerializeToString())


def _is_unloaded(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == onnx.TensorProto.EXTERNAL and not tensor.HasField("raw_data")


def _external_data(tensor: onnx.TensorProto) -> _ExternalData:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    try:
        return _ExternalData(
            location=entries["location"],
            offset=int(entries.get("offset", 0)),
            length=int(entries.get("length", 0)),
        )
    except (KeyError, ValueError):
        raise InputError(
            f'The external data of "{tensor.name}" has no valid location. Export the model again.'
        ) from None


def external_sizes(model: onnx.ModelProto) -> dict[str, int]:
    """The bytes that the model needs of each of its external data files, by location."""
    needed: dict[str, int] = {}
    for tensor in all_tensors(model.graph):
        if _is_unloaded(tensor):
            location, offset, length = _external_data(tensor)
            needed[location] = max(needed.get(location, 0), offset + length)
    return needed


def _check_external_data(model: onnx.ModelProto, path: Path) -> None:
    for location, size in external_sizes(model).items():
        if Path(location).is_absolute() or ".." in Path(location).parts:
            raise InputError(
                f'"{path}" points at external data outside its folder ("{location}"), which ONNX forbids. '
                "Save the model again with its data beside it."
            )
        file = path.parent / location
        try:
            is_there = file.is_file()
        except OSError as error:
            raise InputError(f'Cannot read the external data file "{file}": {error.strerror}.') from None
        if not is_there:
            raise InputError(
                f'"{path}" keeps its weights in the external data file "{location}", which is missing. '
                f'Put it at "{file}".'
            )
        read_head(file)  # Only for its errors, which say why a file cannot be read.
        if file.stat().st_size < size:
            raise InputError(
                f'The external data file "{file}" is truncated: it has {file.stat().st_size:,} bytes, '
                f"and the model needs {size:,}. Copy it again."
            )
