"""A PyTorch module in a lab. Each build exports it anew, with the weights that it then has."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from trtlab.capture.exporting import export_job, with_inputs
from trtlab.capture.shared.events import Listener
from trtlab.capture.source import Source, read_source
from trtlab.core.dims.profiles import Profile
from trtlab.core.errors import InputError
from trtlab.network.pytorch.detection import module_name
from trtlab.widgets.state.input_data import GivenInputs
from trtlab.widgets.state.sources import Model


def bare_module(module: Any, folder: Path) -> Model:
    """A module that has no example inputs yet. Its path only tells it from other models."""
    source = Source(module_name(module), folder / f"module-{id(module)}")
    return Model(source, None, id(module), module=module)


def needs_example(model: Model) -> str:
    """What to tell a user who has given a module and no data."""
    return f"{model.source.name} needs example inputs. Choose them as the input data, or pass `inputs`."


def with_example(model: Model, inputs: GivenInputs | None) -> Model:
    """The module with its example inputs checked. An iterator that it has read is not read again."""
    if inputs is None:
        raise InputError(needs_example(model))
    if inputs is model.inputs and isinstance(inputs.value, Iterator):
        return model
    return replace(model, inputs=inputs, example=with_inputs(model.module, inputs.value))


def for_profile_editor(model: Model, profiles: Any = None) -> tuple[Model, list[Profile]]:
    """The module with every dim that may be edited, and these profiles in full or else a suggested one."""
    assert model.example is not None
    inputs, whole_profiles = model.example.editable(profiles)
    source = Source(model.source.name, model.source.path, inputs)
    return replace(model, source=source), whole_profiles


def exported(model: Model, options: Mapping[str, Any], folder: Path, listener: Listener) -> Model:
    """The module as an ONNX file under `folder`. The result does not keep the module in memory."""
    assert model.example is not None
    job = export_job(model.example, options, Path(tempfile.mkdtemp(dir=folder)), listener)
    source = read_source(job.arguments["model"], model.source.name)
    return replace(model, source=source, module=None, example=None, export=job)
