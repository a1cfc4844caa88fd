"""Loading a serialized engine, and what it tells of itself."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from trtlab.capture.worker.tensorrt.callbacks import OUT_OF_MEMORY, Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Dims, TensorSpec
from trtlab.core.dtypes import canonical
from trtlab.core.errors import InputError, RunError, TrtlabError, quoted
from trtlab.core.study_data import EngineMemory
from trtlab.formats.engine_file import engine_offset

_ALLOW_HOST_CODE = "TRTLAB_ALLOW_HOST_CODE"


def read_plan(path: Path) -> memoryview:
    content = path.read_bytes()
    return memoryview(content)[engine_offset(content) or 0 :]


def deserialize(api: Api, log: Log, runtime: Any, plan: Any, name: str) -> Any:
    log.clear()
    if os.environ.get(_ALLOW_HOST_CODE) == "1":
        runtime.engine_host_code_allowed = True
    engine = runtime.deserialize_cuda_engine(plan)
    if engine is None:
        raise load_error(name, api.trt.__version__, log.messages("E"))
    if api.streamable_bytes(engine):
        log.clear()
        api.place_weights(engine)
        if log.messages("E"):
            raise RunError(
                f'The weights of "{name}" cannot all be put on the GPU, and trtlab does not stream them: '
                f"{log.cause()}. Stop other work on the GPU, or measure it with trtexec."
            )
    return engine


def load_error(name: str, version: str, errors: list[str]) -> TrtlabError:
    """Turn the log of a failed load into its cause and the way out."""
    text, said = " ".join(errors).lower(), f"TensorRT said: {errors[0] if errors else 'nothing'}"
    if OUT_OF_MEMORY.search(text):
        return RunError(f'The GPU ran out of memory while loading "{name}". Stop other work on it. {said}')
    if "hostcodeallowed" in text:
        cause = (
            "holds code to run on the CPU, as a version-compatible engine does. "
            f"If you trust its source, set {_ALLOW_HOST_CODE}=1"
        )
    elif "plugin" in text:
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
    if inspector is None:
        raise RunError("TensorRT cannot inspect this engine. Build it again without version compatibility.")
    as_json = api.trt.LayerInformationFormat.JSON
    if context is None:
        return str(inspector.get_engine_information(as_json))
    # A timed context's markers are turned down, and that must not take the inspector's detail with it.
    markers, context.nvtx_verbosity = context.nvtx_verbosity, engine.profiling_verbosity
    inspector.execution_context = context
    text = str(inspector.get_engine_information(as_json))
    context.nvtx_verbosity = markers
    return text


def io_specs(api: Api, engine: Any) -> tuple[tuple[TensorSpec, ...], tuple[TensorSpec, ...]]:
    """The engine's inputs and outputs. It keeps no names for dynamic dims."""
    inputs, outputs = [], []
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        dims = tuple(None if dim < 0 else dim for dim in engine.get_tensor_shape(name))
        type_name = engine.get_tensor_dtype(name).name
        dtype = canonical(type_name) or type_name
        if engine.get_tensor_mode(name) == api.trt.TensorIOMode.INPUT:
            holds_shape = bool(engine.is_shape_inference_io(name))
            dims = dims if holds_shape else _across_profiles(engine, name, dims)
            inputs.append(TensorSpec(name, dtype, dims, holds_shape))
        else:
            outputs.append(TensorSpec(name, dtype, dims))
    return tuple(inputs), tuple(outputs)


def _across_profiles(engine: Any, name: str, dims: tuple[int | None, ...]) -> tuple[int | None, ...]:
    """A dim is static only if it is so in every profile. TensorRT's own answer may be the first one's."""
    for index in range(1, engine.num_optimization_profiles):
        for end in engine.get_tensor_profile_shape(name, index):
            with suppress(ValueError):  # Invalid dims have a length of -1.
                dims = tuple(dim if dim == size else None for dim, size in zip(dims, end, strict=True))
    return dims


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


def engine_notices(api: Api, engine: Any, outputs: tuple[TensorSpec, ...]) -> list[str]:
    """What to know before trusting the figures of an engine that was built elsewhere."""
    notices = []
    if (stripped := api.is_stripped(engine)) is not False:
        notices.append(
            f"This engine {'was' if stripped else 'is refittable, and may have been'} built with its weights "
            "stripped. trtlab does not refit it: if it lacks them, its outputs mean nothing and its times "
            "may differ."
        )
    if api.streamable_bytes(engine):
        notices.append("This engine can stream its weights, but was measured with all of them on the GPU.")
    if aliased := [spec.name for spec in outputs if api.aliased_input(engine, spec.name)]:
        notices.append(
            f"The outputs {quoted(aliased)} update inputs in place. They count in `output_bytes`, yet take "
            "no memory of their own."
        )
    return notices


def engine_memory(api: Api, engine: Any, plan_bytes: int, allocated_bytes: int) -> EngineMemory:
    """`allocated_bytes` is what loading took, which stands for the weights where TensorRT does not say."""
    origin: str | None
    weights, origin = api.weights_bytes(engine), "reported by TensorRT"
    if weights is None:
        weights, origin = allocated_bytes, "measured: what TensorRT allocated on the GPU to load the engine"
        if api.streamable_bytes(engine) and not api.has_streaming_budget:
            weights, origin = None, None
    return EngineMemory(
        engine_bytes=plan_bytes,
        weights_bytes=weights,
        weights_origin=origin,
        context_bytes=api.context_bytes(engine),
        profile_bytes=tuple(
            api.profile_bytes(engine, index) for index in range(engine.num_optimization_profiles)
        ),
    )
