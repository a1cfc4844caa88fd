"""From an ONNX file to a serialized engine.

To add a builder option, see `apply_settings` in builder_config.py. One that changes the model or the network
goes in preparation.py.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.building.config import add_profiles, attach_timing_cache, configure
from trtlab.capture.worker.tensorrt.building.preparation import prepare_model
from trtlab.capture.worker.tensorrt.callbacks import OUT_OF_MEMORY, Log, progress_monitor
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.errors import InputError, RunError, TrtlabError, quoted
from trtlab.core.study_data import Build
from trtlab.formats.atomic import atomic_write

_SCRATCH_LINE = re.compile(r"^(?:Max|Total) Scratch Memory: (\d+)", re.M)
_MAX_PARSER_ERRORS_LISTED = 5


def build_engine(api: Api, log: Log, listener: Listener, request: BuildRequest) -> Build:
    """Build the engine, and write its plan to the request's target."""
    trt = api.trt
    prepared = prepare_model(api, request)
    start = perf_counter()

    log.clear()
    builder = trt.Builder(log.logger)
    network = builder.create_network(api.network_flags(prepared.strongly_typed))
    parser = trt.OnnxParser(network, log.logger)  # It owns the weights, so it must outlive the build.
    if not parser.parse_from_file(str(prepared.model)):
        raise _parse_error(parser, log, prepared.model)
    if request.traced:
        _mark_debug_tensors(network, log)

    config = builder.create_builder_config()
    configure(api, config, request.settings, prepared.precision_flags)
    add_profiles(builder, network, config, request.inputs, request.profiles)
    if api.has_progress_monitor:
        monitor = progress_monitor(trt, listener)  # This variable keeps it alive through the build.
        config.progress_monitor = monitor
    timing_cache = attach_timing_cache(api, log, listener, config, request.timing_cache)

    log.clear()
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise _build_error(log, request.sizing)
    seconds = perf_counter() - start
    scratch_bytes = _logged_scratch_bytes(log, len(request.profiles))

    request.target.write_bytes(memoryview(plan))
    if timing_cache is not None and request.timing_cache is not None:
        with atomic_write(request.timing_cache) as file:
            file.write(memoryview(config.get_timing_cache().serialize()))
    return Build(
        settings=request.settings,
        route=prepared.route,
        seconds=round(seconds, 3),
        optimization_level=int(config.builder_optimization_level),
        scratch_bytes=scratch_bytes,
    )


def _mark_debug_tensors(network: Any, log: Log) -> None:
    if not network.mark_unfused_tensors_as_debug_tensors():
        raise RunError(f"TensorRT could not mark the tensors to trace: {log.cause()}.")


def _logged_scratch_bytes(log: Log, profile_count: int) -> tuple[int, ...]:
    """Each profile's scratch memory from the build log, or nothing unless it has one figure for each."""
    figures = _SCRATCH_LINE.findall("\n".join(log.messages("I")))
    if len(figures) != profile_count:
        return ()
    return tuple(int(figure) for figure in figures)


def _parse_error(parser: Any, log: Log, model: Path) -> InputError:
    """The error for a model that the ONNX parser refused. It names the nodes at fault."""
    faults = [f"{place}: {reason}" for place, reason in _parser_reasons(parser, model).items()]
    if not faults:
        faults = [f"the model: {log.cause()}"]
    listed = "; ".join(faults[:_MAX_PARSER_ERRORS_LISTED])
    if len(faults) > _MAX_PARSER_ERRORS_LISTED:
        listed += f"; and {len(faults) - _MAX_PARSER_ERRORS_LISTED} more"
    return InputError(
        f"TensorRT cannot import {listed}. "
        "Give its plugin, export the model without it or with another opset, or use a newer TensorRT."
    )


def _parser_reasons(parser: Any, model: Path) -> dict[str, str]:
    """The parser's first complaint about each node, by the node's description."""
    from trtlab.network.graph import describe_node
    from trtlab.network.model_file import read_model

    nodes = read_model(model, weights=False).graph.node
    reasons: dict[str, str] = {}
    for index in range(parser.num_errors):
        error = parser.get_error(index)
        place = "the model"
        if 0 <= error.node() < len(nodes):
            place = describe_node(nodes[error.node()])
        reason = " ".join(error.desc().split())
        if "plugin" in reason.lower() and "found" in reason.lower():
            reason = "unsupported operator, and no plugin of that name is registered"
        reasons.setdefault(place, reason.rstrip("."))
    return reasons


def _build_error(log: Log, sizing_inputs: Sequence[str]) -> TrtlabError:
    """The error for a failed build, with the advice that its log suggests."""
    cause = log.cause()
    logged = " ".join(log.messages("EW"))
    message = f"TensorRT could not build the engine: {cause}."
    if OUT_OF_MEMORY.search(logged):
        return RunError(f"{message} The GPU ran out of memory: lower the max shapes or the workspace limit.")
    if sizing_inputs:
        message += (
            f" The data in {quoted(sizing_inputs)} decides some tensors' sizes, which TensorRT builds only "
            "in some graphs. Export the parts before and after that size as two models, or give the size as "
            "an input."
        )
    if "violate shape constraints" in logged or "profile" in cause:
        return InputError(f"{message} The model must run at each profile's min, opt and max shapes.")
    if "workspace" in logged:
        return RunError(f"{message} Try a higher workspace limit.")
    if not sizing_inputs and re.search("Myelin|Internal Error", cause):
        message += (
            " Its compiler failed on an operator that it had accepted. Try another precision or optimisation "
            "level, or another TensorRT; the cpu backend shows whether the model itself runs."
        )
    return RunError(message)
