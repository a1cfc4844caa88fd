"""What a lab is given: a model or engine to run, or a study to look at."""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx

from trtlab import api
from trtlab.capture.exporting import OnnxJob
from trtlab.capture.source import Source, open_source
from trtlab.formats.engine_file import HEAD_BYTES, engine_offset
from trtlab.formats.files_read import files_read
from trtlab.formats.source import read_head, user_path
from trtlab.network.model_file import PYTORCH_SUFFIXES
from trtlab.study import Study
from trtlab.widgets.state.input_data import GivenInputs

if TYPE_CHECKING:
    from trtlab.network.pytorch.export import ModuleWithInputs

SAMPLES = ("encoder", "resnet")
_MODEL_SUFFIXES = (".onnx", ".engine", ".plan", ".trt", *PYTORCH_SUFFIXES)
#: An ONNX file starts with the tag of its IR version.
_ONNX_START = b"\x08"


@dataclass(frozen=True)
class Model:
    """An ONNX model or an engine, as a file, or a PyTorch module that is yet to be exported."""

    source: Source
    #: The Python expression that gives it to `trtlab.explore`. None if only a variable could.
    expression: str | None
    #: The `id` of the object that it was copied from, if it was given in memory.
    memory_id: int | None = None
    #: The user's data, once a build has taken it.
    inputs: GivenInputs | None = None
    #: A `torch.nn.Module`, and that module with its example inputs. `source` then has no file.
    module: Any = None
    example: ModuleWithInputs | None = None
    #: Set if the file is a module's export, or a part that was cut out of the user's model.
    export: OnnxJob | None = None

    @property
    def samples(self) -> Any:
        """The user's data as a runner takes it."""
        if self.export is not None:
            return self.export.arguments["inputs"]
        if self.inputs is None:
            return None
        return self.inputs.samples

    @property
    def is_engine(self) -> bool:
        return self.source.engine_backend is not None

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.source.path, *self.source.external_data)


@dataclass(frozen=True)
class Recorded:
    """A study that was made elsewhere."""

    study: Study
    #: The Python expression that gives it, where there is one.
    expression: str | None = None
    #: What it was read from.
    files: tuple[Path, ...] = ()


def open_anything(given: Any, folder: Path) -> Model | Recorded:
    """Open what `Lab.open` was given: a path, a study, or a model in memory.

    A model in memory is copied under `folder`, so later changes to it do not reach the lab.
    """
    if isinstance(given, Model | Recorded):
        return given
    if isinstance(given, Study):
        return Recorded(given)
    if isinstance(given, str | os.PathLike):
        return _open_path(user_path(given), folder)
    model_folder = Path(tempfile.mkdtemp(dir=folder))
    source = open_source(given, model_folder)
    return Model(source, _sample_expression(given), id(given))


def _open_path(path: Path, folder: Path) -> Model | Recorded:
    literal = repr(str(path.absolute()))
    if _is_model(path):
        return Model(open_source(path, folder), literal)
    study = api.load(path)
    files = tuple(files_read([path], study._data))
    return Recorded(study, f"trtlab.load({literal})", files)


def recorded_sample(name: str) -> Recorded:
    """One of the GPU studies that come with the package."""
    return Recorded(api.sample_study(name), f"trtlab.sample_study({name!r})")


def _is_model(path: Path) -> bool:
    """Whether a file starts as an ONNX model or an engine does.

    A damaged file with a model's suffix counts too, since opening it as a model gives the better error.
    """
    if os.path.isdir(path):  # noqa: PTH112 (pathlib raises for a path that cannot be reached)
        return False
    head = read_head(path, HEAD_BYTES)
    return (
        head.startswith(_ONNX_START)
        or engine_offset(head) is not None
        or path.suffix.lower() in _MODEL_SUFFIXES
    )


def _sample_expression(model: Any) -> str | None:
    """The call to `trtlab.sample_model` that gives this model, if it is an unchanged sample."""
    if not isinstance(model, onnx.ModelProto):
        return None
    name = model.graph.name
    if name in SAMPLES and model == api.sample_model(name):
        return f"trtlab.sample_model({name!r})"
    return None
