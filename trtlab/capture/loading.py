"""What loading an engine, or a model on the CPU, adds to the study."""

from __future__ import annotations

from msgspec.structs import replace

from trtlab.capture.shared.layer_listing import describe_layers
from trtlab.capture.shared.protocol import Loaded
from trtlab.core.environment import Environment
from trtlab.core.study.study_data import StudyData


def with_loaded(data: StudyData, loaded: Loaded, environment: Environment, is_engine: bool) -> StudyData:
    """The study with what the runtime reported. `is_engine` says that the user gave no ONNX model."""
    inputs = loaded.inputs
    if not is_engine:
        # The model has the names of the dims, and the engine the types: TensorRT 8 narrows INT64.
        types = {spec.name: spec.dtype for spec in loaded.inputs}
        inputs = tuple(replace(spec, dtype=types.get(spec.name, spec.dtype)) for spec in data.inputs)
    return replace(
        data,
        environment=environment,
        inputs=inputs,
        outputs=loaded.outputs,
        profiles=loaded.profiles,
        layers=loaded.layers,
        memory=loaded.memory,
        dla_core=loaded.dla_core,
    )


def describe_loaded_layers(data: StudyData) -> str:
    """The layer list for the verbose log, before any shape has run."""
    view = "The inspector's view"
    if data.environment.is_cpu:
        view = "ONNX Runtime's view on the CPU"
    return describe_layers(f"{view} after the build, with no shape bound:", data.layers)
