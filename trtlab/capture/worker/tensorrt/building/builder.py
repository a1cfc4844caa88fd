"""From an ONNX file to a serialized engine.

To add a builder option, see `apply_settings` in config.py. One that changes the model goes in
capture/shared/model_changes.py, and one that changes the network's types in network_types.py.
"""

from __future__ import annotations

import re
from time import perf_counter
from typing import Any

from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.shared.ways_out import SPLIT_AT_SIZE, way_out_by_reason
from trtlab.capture.worker.tensorrt.building.config import add_profiles, attach_timing_cache, configure
from trtlab.capture.worker.tensorrt.building.configuring import configured_by_user
from trtlab.capture.worker.tensorrt.building.flags import flags_in_force
from trtlab.capture.worker.tensorrt.building.network_types import NetworkTypes
from trtlab.capture.worker.tensorrt.building.options import advice_on_failure, apply_options, prepare_parser
from trtlab.capture.worker.tensorrt.building.preparation import prepare_model
from trtlab.capture.worker.tensorrt.callbacks import OUT_OF_MEMORY, Log, progress_monitor
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.diagnosis.blockers import BuildFailure
from trtlab.core.errors import InputError, RunError, TrtlabError, quoted
from trtlab.core.study.study_data import Build
from trtlab.formats.atomic import atomic_write
from trtlab.formats.messages.failure import memory_shortage, root_error
from trtlab.formats.messages.grouping import group_messages

_SCRATCH_LINE = re.compile(r"^(?:Max|Total) Scratch Memory: (\d+)", re.M)


def build_engine(api: Api, log: Log, listener: Listener, request: BuildRequest) -> Build:
    """Build the engine, and write its plan to the request's target."""
    trt = api.trt
    prepared = prepare_model(api, request)
    start = perf_counter()

    log.take_messages()  # Earlier ones are not this build's.
    log.clear()
    builder = trt.Builder(log.logger)
    network = builder.create_network(api.network_flags(prepared.typing.strongly_typed))
    parser = trt.OnnxParser(network, log.logger)  # It owns the weights, so it must outlive the build.
    prepare_parser(api, parser, request.settings)
    if not parser.parse_from_file(str(prepared.model)):
        # It brings onnx, which is slow to import.
        from trtlab.capture.worker.tensorrt.building.parser_errors import parse_error

        raise parse_error(api, parser, log, prepared.model)
    if request.traced:
        _mark_debug_tensors(network, log)

    config = builder.create_builder_config()
    configure(api, config, prepared.settings, prepared.typing.precision_flags)
    add_profiles(builder, network, config, request.inputs, request.profiles)
    types = NetworkTypes(api, log, request, prepared)
    types.apply(builder, network, config)
    apply_options(api, log, config, prepared.settings, prepared.typing.strongly_typed)
    if api.has_progress_monitor:
        monitor = progress_monitor(trt, listener)  # This variable keeps it alive through the build.
        config.progress_monitor = monitor
    timing_cache = attach_timing_cache(api, log, listener, config, request.timing_cache)

    with configured_by_user(log, builder, network, config, request):
        types.fill_in_ranges(network, config)
        log.clear()
        plan = builder.build_serialized_network(network, config)
    types.check_calibration()
    if plan is None:
        logged = " ".join(log.messages("EW"))
        advice = advice_on_failure(api, config, logged) or types.advice_on_failure(log.cause())
        raise _build_error(log, request, advice)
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
        messages=group_messages(log.take_messages()),
        strongly_typed=prepared.typing.strongly_typed,
        strong_typing_reasons=prepared.typing.reasons,
        flags=flags_in_force(api, config),
        precision_flags=types.precision_flags,
        fp32_layers=types.fp32_layers,
        kept_nodes=prepared.choices.kept_nodes,
        notices=tuple(types.notices),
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


def _build_error(log: Log, request: BuildRequest, option_advice: str = "") -> TrtlabError:
    """The error for a failed build, with the advice about an option, or else what its log suggests."""
    messages = log.take_messages()
    cause = root_error(messages) or "it gave no reason"
    shortage = memory_shortage(messages, request.settings.workspace_bytes)
    if shortage:
        kind, advice = "memory", shortage
    elif OUT_OF_MEMORY.search(cause):  # Not the whole log, where a tactic that was skipped says so too.
        kind, advice = "memory", "The GPU ran out of memory: lower the max shapes or the workspace limit."
    elif option_advice:
        kind, advice = "option", option_advice
    else:
        kind, advice = _guess_from_log(cause, " ".join(log.messages("EW")), request.sizing)

    message = f"TensorRT could not build the engine: {cause}. {advice}".rstrip()
    failed: TrtlabError = RunError(message)
    if kind == "profile":
        failed = InputError(message)
    failed._build_failure = BuildFailure("builder", kind, cause, advice)
    return failed


def _guess_from_log(cause: str, logged: str, sizing_inputs: tuple[str, ...]) -> tuple[str, str]:
    """The kind of failure, as `BuildFailure` has it, and the advice."""
    is_about_profile = "violate shape constraints" in logged or "profile" in cause
    known = way_out_by_reason(cause)
    if known is not None and not is_about_profile and SPLIT_AT_SIZE not in known:
        return "nodes", known

    kind = "nodes"
    sentences = []
    if sizing_inputs:
        sentences.append(
            f"The data in {quoted(sizing_inputs)} decides some tensors' sizes, which TensorRT builds only "
            f"in some graphs. {SPLIT_AT_SIZE}"
        )
    if is_about_profile:
        kind = "profile"
        sentences.append("The model must run at each profile's min, opt and max shapes.")
    elif "workspace" in logged:
        if "workspace" in cause:
            kind = "memory"
        sentences.append("Try a higher workspace limit.")
    elif not sizing_inputs and re.search("Myelin|Internal Error", cause):
        sentences.append(
            "Its compiler failed on an operator that it had accepted. Try another precision or optimisation "
            "level, or another TensorRT; the cpu backend shows whether the model itself runs."
        )
    return kind, " ".join(sentences)
