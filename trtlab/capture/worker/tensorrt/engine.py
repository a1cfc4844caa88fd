"""Deserializing an engine, and reading its inputs, outputs, profiles, layers and sizes."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from trtlab.capture.shared.loading_options import LoadOptions
from trtlab.capture.worker.tensorrt.availability import check_load_options
from trtlab.capture.worker.tensorrt.callbacks import OUT_OF_MEMORY, Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.capture.worker.tensorrt.streaming import place_weights, streaming_notices, weight_streaming
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Dims, TensorSpec
from trtlab.core.dtypes import canonical
from trtlab.core.errors import InputError, RunError, TrtlabError, quoted
from trtlab.core.study.study_data import EngineMemory
from trtlab.formats.engine_file import engine_offset

_ALLOW_HOST_CODE = "TRTLAB_ALLOW_HOST_CODE"
_ALLOCATED = "measured: what TensorRT allocated on the GPU to load the engine"


def read_plan(path: Path) -> memoryview:
    """The serialized engine in a file, without any header that another tool put before it."""
    content = path.read_bytes()
    offset = engine_offset(content) or 0
    return memoryview(content)[offset:]


def deserialize(api: Api, log: Log, runtime: Any, plan: Any, name: str, options: LoadOptions) -> Any:
    """Load a plan as an ICudaEngine, and put its weights on the GPU. Errors call it `name`."""
    check_load_options(api, log, options)
    log.clear()
    if options.built_here or os.environ.get(_ALLOW_HOST_CODE) == "1":
        runtime.engine_host_code_allowed = True
    if options.dla_core is not None:
        runtime.DLA_core = options.dla_core
        if options.dla_core != runtime.DLA_core:
            raise RunError(f"TensorRT refused DLA core {options.dla_core}: {log.cause()}.")
    engine = runtime.deserialize_cuda_engine(plan)
    if engine is None:
        raise load_error(name, api.trt.__version__, log.messages("E"))
    place_weights(api, log, engine, name, options)
    return engine


def load_error(name: str, version: str, errors: list[str]) -> TrtlabError:
    """Turn the log of a failed load into its cause and the way out."""
    text = " ".join(errors).lower()
    first_error = errors[0] if errors else "nothing"
    quote = f"TensorRT said: {first_error}"
    if OUT_OF_MEMORY.search(text):
        return RunError(f'The GPU ran out of memory while loading "{name}". Stop other work on it. {quote}')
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
    return InputError(f'The engine "{name}" {cause}. {quote}')


def inspect(api: Api, engine: Any, context: Any = None) -> str:
    """The inspector's JSON, with a context's profile and shape bound if one is given."""
    inspector = engine.create_engine_inspector()
    if inspector is None:
        raise RunError("TensorRT cannot inspect this engine. Build it again without version compatibility.")
    as_json = api.trt.LayerInformationFormat.JSON
    if context is None:
        return str(inspector.get_engine_information(as_json))
    # A timed context has a low NVTX verbosity, which would limit the inspector's detail too.
    timed_verbosity = context.nvtx_verbosity
    context.nvtx_verbosity = engine.profiling_verbosity
    inspector.execution_context = context
    text = str(inspector.get_engine_information(as_json))
    context.nvtx_verbosity = timed_verbosity
    return text


def io_specs(api: Api, engine: Any) -> tuple[tuple[TensorSpec, ...], tuple[TensorSpec, ...]]:
    """The engine's inputs and outputs. It keeps no names for dynamic dims."""
    inputs = []
    outputs = []
    for index in range(engine.num_io_tensors):
        name = engine.get_tensor_name(index)
        dims = tuple(None if dim < 0 else dim for dim in engine.get_tensor_shape(name))
        type_name = engine.get_tensor_dtype(name).name
        dtype = canonical(type_name) or type_name
        is_input = engine.get_tensor_mode(name) == api.trt.TensorIOMode.INPUT
        if not is_input:
            outputs.append(TensorSpec(name, dtype, dims))
        elif engine.is_shape_inference_io(name):
            inputs.append(TensorSpec(name, dtype, dims, is_shape_tensor=True))
        else:
            inputs.append(TensorSpec(name, dtype, _dims_across_profiles(engine, name, dims)))
    return tuple(inputs), tuple(outputs)


def _dims_across_profiles(engine: Any, name: str, dims: tuple[int | None, ...]) -> tuple[int | None, ...]:
    """An input's dims, with None for each that some profile varies. TensorRT may give just profile 0's."""
    for index in range(1, engine.num_optimization_profiles):
        for sizes in engine.get_tensor_profile_shape(name, index):  # Min, opt and max.
            with suppress(ValueError):  # Invalid dims have a length of -1.
                dims = tuple(dim if dim == size else None for dim, size in zip(dims, sizes, strict=True))
    return dims


def engine_profiles(api: Api, engine: Any, inputs: tuple[TensorSpec, ...]) -> tuple[Profile, ...]:
    """The optimisation profiles that the engine was built with."""
    profiles = []
    for index in range(engine.num_optimization_profiles):
        ranges = {spec.name: _min_opt_max(api, engine, spec, index) for spec in inputs}
        profiles.append(
            Profile(
                min={name: dims[0] for name, dims in ranges.items()},
                opt={name: dims[1] for name, dims in ranges.items()},
                max={name: dims[2] for name, dims in ranges.items()},
            )
        )
    return tuple(profiles)


def _min_opt_max(api: Api, engine: Any, spec: TensorSpec, profile_index: int) -> list[Dims]:
    """An input's min, opt and max dims in one profile, or a shape tensor's values."""
    if spec.is_shape_tensor:
        min_opt_max = api.profile_values(engine, spec.name, profile_index)
        if len(min_opt_max) != 3 or any(len(values) != len(spec.slots) for values in min_opt_max):
            raise InputError(
                f"TensorRT {api.trt.__version__} does not tell Python which values the shape tensor "
                f'"{spec.name}" may take in a built engine. Give the ONNX model and its profiles.'
            )
        return min_opt_max
    if None in spec.dims:
        return [tuple(dims) for dims in engine.get_tensor_profile_shape(spec.name, profile_index)]
    static_dims = tuple(engine.get_tensor_shape(spec.name))
    return [static_dims, static_dims, static_dims]


def engine_notices(api: Api, engine: Any, outputs: tuple[TensorSpec, ...], options: LoadOptions) -> list[str]:
    """What to know before trusting an engine's figures."""
    notices = []
    stripped = api.is_stripped(engine)
    no_refit = (
        "trtlab does not refit it: if it lacks them, its outputs mean nothing and its times may differ."
    )
    if stripped:
        notices.append(f"This engine was built with its weights stripped. {no_refit}")
    elif stripped is None and not options.built_here:
        notices.append(
            f"This engine is refittable, and may have been built with its weights stripped. {no_refit}"
        )
    notices += streaming_notices(api, engine, options)
    aliased = [spec.name for spec in outputs if api.aliased_input(engine, spec.name)]
    if aliased:
        notices.append(
            f"The outputs {quoted(aliased)} update inputs in place. They count in `output_bytes`, yet take "
            "no memory of their own."
        )
    return notices


def engine_memory(
    api: Api, engine: Any, plan_bytes: int, allocated_bytes: int, options: LoadOptions
) -> EngineMemory:
    """The engine's sizes. `allocated_bytes` is the GPU memory that loading it took."""
    weights_bytes, weights_origin = _weights_size(api, engine, allocated_bytes)
    streaming = weight_streaming(api, engine, options)
    if streaming is not None and streaming.streamed_bytes:
        weights_bytes = allocated_bytes
        weights_origin = f"{_ALLOCATED}, without the streamed weights"
        if allocated_bytes < streaming.budget_bytes:  # TensorRT-RTX takes this memory past the allocator.
            weights_bytes = streaming.budget_bytes
            weights_origin = "reported by TensorRT: the weight streaming budget"
    return EngineMemory(
        engine_bytes=plan_bytes,
        weights_bytes=weights_bytes,
        weights_origin=weights_origin,
        context_bytes=api.context_bytes(engine),
        profile_bytes=tuple(
            api.profile_bytes(engine, index) for index in range(engine.num_optimization_profiles)
        ),
        streaming=streaming,
    )


def _weights_size(api: Api, engine: Any, allocated_bytes: int) -> tuple[int | None, str | None]:
    """The size of the weights, and how it is known."""
    reported_bytes = api.weights_bytes(engine)
    if reported_bytes is not None:
        return reported_bytes, "reported by TensorRT"
    if api.streamable_bytes(engine) and not api.has_streaming_budget:
        return None, None  # Loading left some of them on the host.
    return allocated_bytes, _ALLOCATED
