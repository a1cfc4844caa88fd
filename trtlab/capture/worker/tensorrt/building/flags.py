"""`builder_flags`: members of BuilderFlag and PreviewFeature by name, where "-NAME" clears one."""

from __future__ import annotations

import difflib
from typing import Any

from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.availability import RUNTIMES_WITH, lacking, members
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.errors import InputError, SetupError, quoted
from trtlab.core.options.settings import BuildSettings

#: The flags that only a weakly typed network takes. `prepare_model` refuses them for any other.
_WEAK_TYPING_FLAGS = (
    *("FP16", "BF16", "INT8", "FP8", "INT4", "FP4"),
    *("OBEY_PRECISION_CONSTRAINTS", "PREFER_PRECISION_CONSTRAINTS"),
)
#: The options that take the members of TensorRT's other enums.
_OPTION_OF_ENUM = {"TacticSource": "tactic_sources", "HardwareCompatibilityLevel": "hardware_compatibility"}
#: Groups of flags of which a build can have only one.
_EXCLUSIVE_FLAGS = (
    ("OBEY_PRECISION_CONSTRAINTS", "PREFER_PRECISION_CONSTRAINTS"),
    ("REFIT", "REFIT_IDENTICAL", "REFIT_INDIVIDUAL"),
)


def check_flag_names(api: Api, request: BuildRequest) -> None:
    """Refuse a name that this runtime lacks, and flags that cannot go together."""
    settings = request.settings
    known = [*members(api, "BuilderFlag"), *members(api, "PreviewFeature")]
    for item in settings.builder_flags:
        if item in _WEAK_TYPING_FLAGS and not api.has_precision_flags:
            continue
        name = item.removeprefix("-")
        if name not in known:
            raise _unknown_name_error(api, name, known)

    for group in _EXCLUSIVE_FLAGS:
        given = [name for name in group if name in settings.builder_flags]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} in builder_flags exclude each other. Keep one.")
    if "EXCLUDE_LEAN_RUNTIME" in settings.builder_flags and not settings.version_compatible:
        raise InputError("EXCLUDE_LEAN_RUNTIME needs version_compatible: no other plan has a lean runtime.")
    if "DISABLE_TIMING_CACHE" in settings.builder_flags and request.timing_cache is not None:
        raise InputError("DISABLE_TIMING_CACHE in builder_flags undoes what timing_cache asks for. Keep one.")


def set_builder_flags(api: Api, log: Log, config: Any, settings: BuildSettings) -> None:
    """Apply `builder_flags` to a config that all the other options have been applied to."""
    flags = members(api, "BuilderFlag")
    for item in settings.builder_flags:
        name = item.removeprefix("-")
        wanted = name == item
        if name not in flags:
            _set_preview_feature(api, log, config, name, wanted)
            continue
        is_on_by_default = name == "TF32"
        if not wanted and not is_on_by_default and config.get_flag(flags[name]):
            raise InputError(f'"{item}" in builder_flags clears a flag that another option needs. Keep one.')
        set_flag(api, log, config, name, wanted)


def set_flag(api: Api, log: Log, config: Any, name: str, wanted: bool) -> None:
    """Set or clear a BuilderFlag, and read it back."""
    flag = getattr(api.trt.BuilderFlag, name)
    log.clear()
    if wanted:
        config.set_flag(flag)
    else:
        config.clear_flag(flag)
    if config.get_flag(flag) != wanted:
        raise _refused(log, name, wanted)


def flags_in_force(api: Api, config: Any) -> tuple[str, ...]:
    """The names of the builder flags that are set."""
    flags = api.trt.BuilderFlag.__members__
    return tuple(sorted(name for name, flag in flags.items() if config.flags >> int(flag) & 1))


def _set_preview_feature(api: Api, log: Log, config: Any, name: str, wanted: bool) -> None:
    feature = members(api, "PreviewFeature").get(name)
    if feature is None:
        raise lacking(api, name, f"builder flag {name}")
    log.clear()
    config.set_preview_feature(feature, wanted)
    if config.get_preview_feature(feature) != wanted:
        raise _refused(log, name, wanted)


def _refused(log: Log, name: str, wanted: bool) -> SetupError:
    verb = "set" if wanted else "clear"
    return SetupError(f"TensorRT would not {verb} {name}: {log.complaint()}. Leave it out.")


def _unknown_name_error(api: Api, name: str, known: list[str]) -> InputError | SetupError:
    for enum, option in _OPTION_OF_ENUM.items():
        if name in getattr(api.trt, enum).__members__:
            return InputError(f"{name} is a {enum}, and not a builder flag. Give it in {option}.")
    if name in RUNTIMES_WITH:
        return lacking(api, name, f"builder flag or preview feature {name}")
    message = f'"{name}" in builder_flags is no BuilderFlag or PreviewFeature of this runtime.'
    near = difflib.get_close_matches(name, known)
    near += [other for other in known if name in other and other not in near]
    if near:
        return InputError(f"{message} The nearest are {quoted(near)}.")
    return InputError(f"{message} It has {quoted(sorted(known), len(known))}.")
