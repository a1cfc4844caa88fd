"""Reading, checking and writing ONNX files, external data included."""

from __future__ import annotations

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import set_external_data

from trtlab.core.errors import InputError, quoted
from trtlab.formats.source import read_head
from trtlab.network.graph import all_graphs, all_tensors
from trtlab.network.outline import outline_bytes

#: Smaller tensors stay in the model file, where shape inference can read them.
_EXTERNAL_FROM_BYTES = 1024
_ALIGNMENT = 64
_OTHER_KINDS = {
    b"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint or a saved study",
    b"\x80\x02": "a pickle, such as a PyTorch checkpoint",
    b"<!DOCTYPE": "a web page, as a failed download leaves",
    b"<html": "a web page, as a failed download leaves",
}


def read_model(path: Path, weights: bool = True) -> onnx.ModelProto:
    """The model without its external data, once that data is known to be all there.

    Without `weights`, the large tensors in the file itself are left empty too, which is much faster.
    """
    head = read_head(path)
    for start, kind in _OTHER_KINDS.items():
        if head.lstrip().lower().startswith(start.lower()):
            raise InputError(f'"{path}" is {kind}. Give an ONNX model or a serialized TensorRT engine.')
    try:
        model = onnx.load_model_from_string(path.read_bytes() if weights else outline_bytes(path))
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


def load_external_data(model: onnx.ModelProto, path: Path) -> None:
    """Bring the external data into a model that `read_model` read from `path`.

    onnx's own loader refuses symbolic links, which is how the Hugging Face cache stores every file.
    """
    for tensor in all_tensors(model.graph):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            location, offset, length = _place(tensor)
            with (path.parent / location).open("rb") as file:
                file.seek(offset)
                tensor.raw_data = file.read(length or -1)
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
        for tensor in (tensor for graph in all_graphs(model.graph) for tensor in graph.initializer):
            if len(content := tensor.raw_data) >= _EXTERNAL_FROM_BYTES:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                set_external_data(tensor, location, file.tell(), len(content))
                file.write(content)
                tensor.ClearField("raw_data")
    path.write_bytes(model.SerializeToString())


def _is_unloaded(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == onnx.TensorProto.EXTERNAL and not tensor.HasField("raw_data")


def _place(tensor: onnx.TensorProto) -> tuple[str, int, int]:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    try:
        return entries["location"], int(entries.get("offset", 0)), int(entries.get("length", 0))
    except (KeyError, ValueError):
        raise InputError(
            f'The external data of "{tensor.name}" has no valid location. Export the model again.'
        ) from None


def external_sizes(model: onnx.ModelProto) -> dict[str, int]:
    """The bytes that the model needs of each of its external data files, by location."""
    needed: dict[str, int] = {}
    for tensor in filter(_is_unloaded, all_tensors(model.graph)):
        location, offset, length = _place(tensor)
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
        if not file.is_file():
            raise InputError(
                f'"{path}" keeps its weights in the external data file "{location}", which is missing. '
                f'Put it at "{file}".'
            )
        read_head(file)
        if file.stat().st_size < size:
            raise InputError(
                f'The external data file "{file}" is truncated: it has {file.stat().st_size:,} bytes, '
                f"and the model needs {size:,}. Copy it again."
            )
