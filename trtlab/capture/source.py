"""What the user handed over: an ONNX model or a serialized engine, as a file or in memory.

onnx is slow to import, so that waits until there is a model to read, and the worker is on its way.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError, SetupError
from trtlab.core.study.part import PART_METADATA, PartOrigin
from trtlab.formats.atomic import check_outputs
from trtlab.formats.engine_file import HEAD_BYTES, engine_backend, engine_offset
from trtlab.formats.source import read_head, user_path
from trtlab.network.pytorch.detection import is_module, module_name

#: How a study and a report begin.
_OWN_OUTPUTS = (b"PK\x03\x04", b"<!doctype html>")


class Source(Struct, frozen=True):
    name: str
    path: Path
    #: The inputs of an ONNX model. An engine's are known only once it is loaded.
    inputs: tuple[TensorSpec, ...] = ()
    #: The backend that built the engine, or None for an ONNX model.
    engine_backend: str | None = None
    external_data: tuple[Path, ...] = ()
    #: See `ModelTypes` for these three.
    quantized: tuple[str, ...] = ()
    half_types: tuple[str, ...] = ()
    strong_typing_needs: tuple[str, ...] = ()
    #: The inputs whose data decides some tensor's size.
    sizing: tuple[str, ...] = ()
    #: The opset of ONNX's own operators.
    opset: int = 0
    #: Set if trtlab cut this model out of a larger one.
    part: PartOrigin | None = None

    @property
    def is_engine(self) -> bool:
        return self.engine_backend is not None


def open_source(model: Any, scratch: Path, stem: str = "model") -> Source:
    """Check a model, and tell its kind by its content. One in memory is written under `scratch`."""
    path, name = on_disk(model, scratch, stem)
    return read_source(path, name)


def on_disk(model: Any, scratch: Path, stem: str = "model") -> tuple[Path, str]:
    """A model's file and its name. One in memory is first written under `scratch`."""
    if isinstance(model, str | os.PathLike):
        # Links are not followed, since external data lies beside the link.
        path = user_path(model)
        return path, path.name
    if is_module(model):
        raise InputError(
            f"This takes no PyTorch module. Write {module_name(model)} as ONNX with "
            'trtlab.convert(module, "model.onnx", profiles, inputs=example), and give that file.'
        )
    try:
        return _write_to_scratch(model, scratch, stem)
    except OSError as error:
        raise SetupError(
            f"Cannot copy the model to the temporary folder: {error.strerror}. "
            "Set TMPDIR to a folder with free space."
        ) from None


def _write_to_scratch(model: Any, scratch: Path, stem: str) -> tuple[Path, str]:
    import onnx

    from trtlab.network.model_file import write_model

    if isinstance(model, onnx.ModelProto):
        copy = onnx.ModelProto()
        copy.CopyFrom(model)
        write_model(copy, scratch / f"{stem}.onnx")
        return scratch / f"{stem}.onnx", model.graph.name or "model"
    try:
        (scratch / stem).write_bytes(memoryview(model))
    except TypeError:
        raise InputError(
            f"Cannot explore a {type(model).__name__}. Give the path of an ONNX model or an engine, "
            "an onnx.ModelProto, a serialized engine's bytes, or a torch.nn.Module."
        ) from None
    return scratch / stem, "model"


def built_by(path: Path) -> str | None:
    """The backend that built an engine, or None for any other file."""
    head = read_head(path, HEAD_BYTES)
    offset = engine_offset(head)
    if offset is None:
        return None
    return engine_backend(head[offset:])


def read_source(path: Path, name: str) -> Source:
    """Read what a job must know of a model's file, without its weights."""
    name = name.encode(errors="replace").decode()  # A file's name need not be valid UTF-8.
    backend = built_by(path)
    if backend is not None:
        return Source(name, path.absolute(), engine_backend=backend)
    from trtlab.network.model_file import external_sizes, read_model
    from trtlab.network.signature import model_inputs, sizing_inputs
    from trtlab.network.strong_typing import model_types

    model = read_model(path, weights=False)
    external = tuple(path.absolute().parent / location for location in external_sizes(model))
    inputs = model_inputs(model)
    opsets = [opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")]
    types = model_types(model)
    return Source(
        name,
        path.absolute(),
        inputs,
        external_data=external,
        quantized=types.quantized,
        half_types=types.half_types,
        strong_typing_needs=types.strong_typing_needs,
        sizing=tuple(sizing_inputs(model, inputs)),
        opset=max(opsets, default=0),
        part=_part_origin(model),
    )


def _part_origin(model: Any) -> PartOrigin | None:
    for entry in model.metadata_props:
        if entry.key == PART_METADATA:
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(entry.value, type=PartOrigin)
    return None


def guard_sources(
    outputs: Iterable[Any], models: Sequence[Any], *others: Any, skip_unreadable: bool = False
) -> None:
    """Refuse outputs that would replace a model, its external data, or another file that the job reads.

    `skip_unreadable` is for a job that goes on without the models that it cannot read.
    """
    outputs = [path for path in outputs if path is not None]
    sources = list(models)
    for other in others:
        if isinstance(other, list | tuple):
            sources += other
        else:
            sources.append(other)
    check_outputs(outputs, sources)

    # Only the model names its external data, and reading it is slow, so that is avoided where possible.
    model_paths = [model for model in models if isinstance(model, str | os.PathLike)]
    if not model_paths or not any(_may_hold_weights(output) for output in outputs):
        return
    for model in model_paths:
        try:
            source = read_source(user_path(model), "")
        except InputError:
            if skip_unreadable:
                continue
            raise
        check_outputs(outputs, source.external_data)


def plugin_files(plugins: Any) -> tuple[Path, ...]:
    """Check one plugin's path, or a list of them."""
    if isinstance(plugins, str | os.PathLike):
        plugins = [plugins]
    paths = list(plugins or ())
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"A plugin is the path of a shared library or a Python file, not {path!r}.")
        read_head(path)  # Refuses a file that cannot be read.
    return tuple(user_path(path).absolute() for path in paths)


def _may_hold_weights(output: Any) -> bool:
    """Whether an output exists and could be a model's external data. An engine, study or report is not."""
    path = user_path(output)
    if not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        return engine_offset(head) is None and not head.startswith(_OWN_OUTPUTS)
    return True
