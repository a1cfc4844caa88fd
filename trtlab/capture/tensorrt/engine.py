"""Loading a serialized engine, and what it tells of itself."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from trtlab.capture.tensorrt.callbacks import OUT_OF_MEMORY, Log
from trtlab.capture.tensorrt.compat import Api
from trtlab.core.dtypes import canonical
from trtlab.core.errors import InputError, RunError, TrtlabError
from trtlab.core.profiles import Profile
from trtlab.core.shapes import Dims, TensorSpec
from trtlab.core.study_data import EngineMemory
from trtlab.formats.engine_file import engine_offset


def read_plan(path: Path) -> memoryview:
    content = path.read_bytes()
    return memoryview(content)[engine_offset(content) or 0 :]


def deserialize(api: Api, log: Log, runtime: Any, plan: Any, name: str) -> Any:
    log.clear()
    engine = runtime.deserialize_cuda_engine(plan)
    if engine is None:
        raise load_error(name, api.trt.__version__, log.messages("E"))
    return engine


def load_error(name: str, version: str, errors: list[str]) -> TrtlabError:
    """Turn the log of a failed load into its cause and the way out."""
    text, said = " ".join(errors).lower(), f"TensorRT said: {errors[0] if errors else 'nothing'}"
    if OUT_OF_MEMORY.search(text):
        return RunError(f'The GPU ran out of memory while loading "{name}". Stop other work on it. {said}')
    if "plugin" in text:
        cause = "needs a plugin that is not loaded. Give its library with the plugins option"
    elif re.search("incompatible device|compute (capability|[0-9])|platform", text):
        cause = "was built for another GPU or platform. Build it again here from its ONNX model"
    elif re.search("version|magic", text):
        cause = (
            f"was built by another version of TensorRT than this one ({version}). "
            "Install the version that built it, or build it again from its ONNX model"
        )
    else:
        cause = "is truncated or damaged. Copy or build it again"
    return InputError(f'The engine "{name}" {cause}. {said}')


def inspect(api: Api, engine: Any, context: Any = None) -> str:
    """The inspector's JSON, with a context's profile and shape bound if one is given."""
    inspector = engine.create_engine_inspector()
    if context is not None:
        inspector.execution_context = context
    return str(inspector.get_engine_information(api.trt.LayerInformationFormat.JSON))


def io_specs(api: Api, engine: Any) -> tuple[tuple[TensorSpec, ...], tuple[TensorSpec, ...]]:
    """The engine's inputs and outputs. It keeps no names for dynamic dims."""
    inputs, outputs = [], []
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        dims = tuple(None if dim < 0 else dim for dim in engine.get_tensor_shape(name))
        type_name = engine.get_tensor_dtype(name).name
        dtype = canonical(type_name) or type_name
        if engine.get_tensor_mode(name) == api.trt.TensorIOMode.INPUT:
            inputs.append(TensorSpec(name, dtype, dims, bool(engine.is_shape_inference_io(name))))
        else:
            outputs.append(TensorSpec(name, dtype, dims))
    return tuple(inputs), tuple(outputs)


def engine_profiles(api: Api, engine: Any, inputs: tuple[TensorSpec, ...]) -> tuple[Profile, ...]:
    def ends(spec: TensorSpec, index: int) -> list[Dims]:
        if spec.is_shape_tensor:
            values = api.profile_values(engine, spec.name, index)
            if [len(end) for end in values] != [len(spec.slots)] * 3:
                raise InputError(
                    f"TensorRT {api.trt.__version__} does not tell Python which values the shape tensor "
                    f'"{spec.name}" may take in a built engine. Give the ONNX model and its profiles.'
                )
            return values
        if None in spec.dims:
            return list(map(tuple, engine.get_tensor_profile_shape(spec.name, index)))
        return [tuple(engine.get_tensor_shape(spec.name))] * 3

    profiles = []
    for index in range(engine.num_optimization_profiles):
        ranges = {spec.name: ends(spec, index) for spec in inputs}
        profiles.append(Profile(*({name: three[end] for name, three in ranges.items()} for end in range(3))))
    return tuple(profiles)


def engine_memory(api: Api, engine: Any, plan_bytes: int, allocated_bytes: int) -> EngineMemory:
    """`allocated_bytes` is what loading took, which stands for the weights where TensorRT does not say."""
    weights, origin = api.weights_bytes(engine), "reported by TensorRT"
    if weights is None:
        weights, origin = allocated_bytes, "measured: what TensorRT allocated on the GPU to load the engine"
    return EngineMemory(
        engine_bytes=plan_bytes,
        weights_bytes=weights,
        weights_origin=origin,
        context_bytes=api.context_bytes(engine),
        profile_bytes=tuple(
            api.profile_bytes(engine, index) for index in range(engine.num_optimization_profiles)
        ),
    )
