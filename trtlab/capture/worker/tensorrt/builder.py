"""From an ONNX file to a serialized engine."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.callbacks import OUT_OF_MEMORY, Log, progress_monitor
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.capture.worker.tensorrt.preparation import prepare_model
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError, RunError, TrtlabError, quoted
from trtlab.core.settings import BuildSettings
from trtlab.core.study_data import Build
from trtlab.formats.atomic import atomic_write

_SCRATCH = re.compile(r"^(?:Max|Total) Scratch Memory: (\d+)", re.M)


def build_engine(api: Api, log: Log, listener: Listener, request: BuildRequest) -> Build:
    settings, target, timing_cache = request.settings, request.target, request.timing_cache
    trt, prepared = api.trt, prepare_model(api, request)
    model = prepared.model
    start = perf_counter()
    log.clear()
    builder = trt.Builder(log.logger)
    network = builder.create_network(
        api.network_flags(settings.strongly_typed or not api.has_precision_flags)
    )
    parser = trt.OnnxParser(network, log.logger)  # It owns the weights, so it must outlive the build.
    if not parser.parse_from_file(str(model)):
        raise _parse_error(parser, log, model)
    if request.traced and not network.mark_unfused_tensors_as_debug_tensors():
        raise RunError(f"TensorRT could not mark the tensors to trace: {log.cause()}.")
    config = builder.create_builder_config()
    _configure(api, config, settings, prepared.flags)
    _add_profiles(builder, network, config, request.inputs, request.profiles)
    if api.has_progress_monitor:
        config.progress_monitor = monitor = progress_monitor(trt, listener)  # noqa: F841 (kept alive)
    cache = _use_timing_cache(api, log, listener, config, timing_cache)
    log.clear()
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise _build_error(log, request.sizing)
    seconds = perf_counter() - start
    scratch = tuple(map(int, _SCRATCH.findall("\n".join(log.messages("I")))))
    target.write_bytes(memoryview(plan))
    if cache is not None and timing_cache is not None:
        with atomic_write(timing_cache) as file:
            file.write(memoryview(config.get_timing_cache().serialize()))
    level = int(config.builder_optimization_level)
    return Build(
        settings,
        prepared.route,
        round(seconds, 3),
        level,
        scratch if len(scratch) == len(request.profiles) else (),
    )


def _configure(api: Api, config: Any, settings: BuildSettings, flags: Sequence[str]) -> None:
    trt = api.trt
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    api.share_profiles(config)
    for flag in flags:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    if settings.sparsity:
        config.set_flag(trt.BuilderFlag.SPARSE_WEIGHTS)
    if not settings.tf32:
        config.clear_flag(trt.BuilderFlag.TF32)
    if settings.workspace_bytes is not None:
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, settings.workspace_bytes)
    if settings.optimization_level is not None:
        config.builder_optimization_level = settings.optimization_level


def _add_profiles(
    builder: Any, network: Any, config: Any, inputs: Sequence[TensorSpec], profiles: Sequence[Profile]
) -> None:
    specs = {spec.name: spec for spec in inputs}
    for index, wanted in enumerate(profiles):
        profile = builder.create_optimization_profile()
        for tensor in map(network.get_input, range(network.num_inputs)):
            spec, ends = specs[tensor.name], (wanted.min, wanted.opt, wanted.max)
            if tensor.is_shape_tensor and not spec.is_shape_tensor:
                raise InputError(
                    f'TensorRT needs the values of the input "{spec.name}" to work out shapes, and trtlab '
                    "can give values only for an integer scalar or static vector. Make it a constant."
                )
            if tensor.is_shape_tensor:
                profile.set_shape_input(spec.name, *(list(end[spec.name]) for end in ends))
            elif -1 in tuple(tensor.shape):
                profile.set_shape(spec.name, *(spec.dims_at(end) for end in ends))
        if config.add_optimization_profile(profile) < 0:
            raise InputError(f"TensorRT refused profile {index}. Check it against the model's inputs.")


def _use_timing_cache(api: Api, log: Log, listener: Listener, config: Any, path: Path | None) -> Any:
    """The cache that the build will fill, or None if none is to be written."""
    if path is None:
        return None
    if api.compiles_at_run_time:
        listener.notice("TensorRT-RTX times no tactics as it builds, so the timing cache was not used.")
        return None
    log.clear()
    cache = config.create_timing_cache(path.read_bytes() if path.exists() else b"")
    if cache is None or log.messages("EW") or not config.set_timing_cache(cache, False):
        listener.notice(
            f'"{path.name}" is not a timing cache of this TensorRT version and GPU, so it was neither used '
            "nor changed. Give another path, or delete it."
        )
        return None
    return cache


def _parse_error(parser: Any, log: Log, model: Path) -> InputError:
    from trtlab.network.graph import describe_node
    from trtlab.network.model_file import read_model

    nodes = read_model(model, weights=False).graph.node
    faults: dict[str, str] = {}
    for error in map(parser.get_error, range(parser.num_errors)):
        where = describe_node(nodes[error.node()]) if 0 <= error.node() < len(nodes) else "the model"
        reason = " ".join(error.desc().split())
        if "plugin" in reason.lower() and "found" in reason.lower():
            reason = "unsupported operator, and no plugin of that name is registered"
        faults.setdefault(where, reason.rstrip("."))
    listed = [f"{where}: {reason}" for where, reason in faults.items()] or [f"the model: {log.cause()}"]
    more = f"; and {len(listed) - 5} more" if len(listed) > 5 else ""
    return InputError(
        f"TensorRT cannot import {'; '.join(listed[:5])}{more}. "
        "Give its plugin, export the model without it or with another opset, or use a newer TensorRT."
    )


def _build_error(log: Log, sizing: Sequence[str]) -> TrtlabError:
    message, logged = f"TensorRT could not build the engine: {log.cause()}.", " ".join(log.messages("EW"))
    if OUT_OF_MEMORY.search(logged):
        return RunError(f"{message} The GPU ran out of memory: lower the max shapes or the workspace limit.")
    if sizing:
        message += (
            f" The data in {quoted(sizing)} decides some tensors' sizes, which TensorRT builds only in some "
            "graphs. Export the parts before and after that size as two models, or give the size as an input."
        )
    if "violate shape constraints" in logged or "profile" in log.cause():
        return InputError(f"{message} The model must run at each profile's min, opt and max shapes.")
    if "workspace" in logged:
        return RunError(f"{message} Try a higher workspace limit.")
    if not sizing and re.search("Myelin|Internal Error", log.cause()):
        message += (
            " Its compiler failed on an operator that it had accepted. Try another precision or optimisation "
            "level, or another TensorRT; the cpu backend shows whether the model itself runs."
        )
    return RunError(message)
