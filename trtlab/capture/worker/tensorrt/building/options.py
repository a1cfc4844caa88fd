"""The builder options that not every runtime has: refusing them early, setting them, and reading them back.

TensorRT's setters raise nothing. A value that one refuses stays as it was, at most with a line in the log.
"""

from __future__ import annotations

import re
from typing import Any

from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.availability import RUNTIMES_WITH, check_dla_core, lacking, members
from trtlab.capture.worker.tensorrt.building.flags import (
    check_flag_names,
    flags_in_force,
    set_builder_flags,
    set_flag,
)
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.capture.worker.tensorrt.importing import lean_libraries, load_lean_runtime
from trtlab.core.errors import InputError, SetupError, quoted
from trtlab.core.options.declaration import changed_arguments
from trtlab.core.options.settings import BuildSettings

#: The member of HardwareCompatibilityLevel for each value of `hardware_compatibility`.
_LEVELS = {"ampere+": "AMPERE_PLUS", "same_compute_capability": "SAME_COMPUTE_CAPABILITY"}


def check_options(api: Api, log: Log, request: BuildRequest) -> None:
    """Refuse what this runtime or device lacks, before the model is converted or parsed."""
    settings = request.settings
    for argument, _ in changed_arguments(settings):
        flag = argument.option.builder_flag
        if flag and flag not in members(api, "BuilderFlag"):
            raise lacking(api, flag, argument.name)
    if settings.hardware_compatibility is not None:
        level = _LEVELS[settings.hardware_compatibility]
        if level not in members(api, "HardwareCompatibilityLevel"):
            raise lacking(api, level, f'hardware_compatibility="{settings.hardware_compatibility}"')
    if settings.tiling_optimization_level and not api.has_tiling:
        raise lacking(api, "tiling_optimization_level")
    _check_tactic_sources(api, settings)
    check_flag_names(api, request)
    if settings.dla_core is not None:
        check_dla_core(api, log, settings.dla_core)


def prepare_parser(api: Api, parser: Any, settings: BuildSettings) -> None:
    """A compatible engine cannot use the InstanceNormalization plugin, which 8.6's parser would choose."""
    if api.has_parser_flags and (settings.version_compatible or settings.hardware_compatibility):
        parser.set_flag(api.trt.OnnxParserFlag.NATIVE_INSTANCENORM)


def apply_options(api: Api, log: Log, config: Any, settings: BuildSettings, strongly_typed: bool) -> None:
    """Set the options that no declaration maps to one name, and check that the declared ones took effect."""
    _read_back_declared(api, log, config, settings)
    if settings.tactic_sources:
        _set_tactic_sources(api, log, config, settings)
    if settings.tiling_optimization_level and api.has_tiling:
        tiling = api.trt.TilingOptimizationLevel(settings.tiling_optimization_level)
        _set_attribute(log, config, "tiling_optimization_level", tiling, "tiling_optimization_level")
    if settings.hardware_compatibility is not None:
        level = members(api, "HardwareCompatibilityLevel")[_LEVELS[settings.hardware_compatibility]]
        _set_attribute(log, config, "hardware_compatibility_level", level, "hardware_compatibility")
    if settings.version_compatible:
        load_lean_runtime()
    if settings.dla_core is not None:
        _use_dla(api, log, config, settings, strongly_typed)
    set_builder_flags(api, log, config, settings)


def advice_on_failure(api: Api, config: Any, logged: str) -> str:
    """The way out of a failed build that an option caused, or an empty string."""
    flags = flags_in_force(api, config)
    if "VERSION_COMPATIBLE" in flags and re.search("nvinfer_lean|path for lean runtime", logged):
        return _advice_on_lean_runtime(api, logged)
    refitting = [flag for flag in flags if flag in ("REFIT", "REFIT_IDENTICAL", "STRIP_PLAN")]
    if refitting and api.compiles_at_run_time and "CUDA_SUCCESS" in logged:
        return f"With {refitting[0]}, TensorRT-RTX needs a GPU to build."
    if "CUDA error 222" in logged:
        return "CUDA's error 222 means that the driver is too old for this runtime's PTX. Update the driver."
    if "DLA" in logged and "GPU_FALLBACK" not in flags:
        return "If the DLA cannot run some layer, turn gpu_fallback on."
    return ""


def _advice_on_lean_runtime(api: Api, logged: str) -> str:
    """TensorRT 8.6 asks for the library by a longer name than its own wheel gives it."""
    installed = lean_libraries()
    wanted = re.search(r"libnvinfer_lean\.so(\.\d+)*", logged)
    if installed and wanted:
        way_out = f"Link {installed[0]} as {wanted[0]} in a folder on LD_LIBRARY_PATH"
    else:
        way_out = f"Add it with `pip install tensorrt-lean=={api.trt.__version__}`"
    return (
        f"A version-compatible plan embeds the lean runtime, which TensorRT did not find. {way_out}, "
        "or put EXCLUDE_LEAN_RUNTIME in builder_flags."
    )


def _check_tactic_sources(api: Api, settings: BuildSettings) -> None:
    sources = members(api, "TacticSource")
    for change in settings.tactic_sources:
        name = change[1:]
        if name in sources:
            continue
        if name in RUNTIMES_WITH:
            raise lacking(api, name, f"tactic source {name}")
        raise InputError(f'Unknown tactic source "{name}". Use {quoted(sources)}.')


def _read_back_declared(api: Api, log: Log, config: Any, settings: BuildSettings) -> None:
    for argument, value in changed_arguments(settings):
        option = argument.option
        if option.builder_flag:
            is_set = config.get_flag(getattr(api.trt.BuilderFlag, option.builder_flag))
            if is_set != bool(value):
                raise _refused(log, argument.name)
        if option.config_attribute and getattr(config, option.config_attribute) != value:
            raise _refused(log, argument.name)


def _set_tactic_sources(api: Api, log: Log, config: Any, settings: BuildSettings) -> None:
    mask = config.get_tactic_sources()
    for change in settings.tactic_sources:
        bit = 1 << int(getattr(api.trt.TacticSource, change[1:]))
        if change.startswith("+"):
            mask |= bit
        else:
            mask &= ~bit
    log.clear()
    config.set_tactic_sources(mask)
    if config.get_tactic_sources() != mask:
        raise _refused(log, "tactic_sources")


def _use_dla(api: Api, log: Log, config: Any, settings: BuildSettings, strongly_typed: bool) -> None:
    """Set what trtexec's --useDLACore sets."""
    trt = api.trt
    _set_attribute(log, config, "default_device_type", trt.DeviceType.DLA, "dla_core")
    _set_attribute(log, config, "DLA_core", settings.dla_core, "dla_core")
    if settings.gpu_fallback:
        set_flag(api, log, config, "GPU_FALLBACK", True)
    else:
        set_flag(api, log, config, "DIRECT_IO", True)  # Reformatting would run on the GPU.
    if strongly_typed:
        return
    if not config.get_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS):
        set_flag(api, log, config, "PREFER_PRECISION_CONSTRAINTS", True)
    has_int8 = config.get_flag(trt.BuilderFlag.INT8) or "INT8" in settings.builder_flags
    if not has_int8:
        set_flag(api, log, config, "FP16", True)  # The DLA has no FP32.


def _set_attribute(log: Log, config: Any, attribute: str, value: Any, option: str) -> None:
    log.clear()
    setattr(config, attribute, value)
    if getattr(config, attribute) != value:
        raise _refused(log, option)


def _refused(log: Log, option: str) -> SetupError:
    return SetupError(f"TensorRT did not accept {option}: {log.complaint()}. Leave it out, or change it.")
