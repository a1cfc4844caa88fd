"""Whether a network is strongly typed, or weakly typed with builder flags. This makes no call to TensorRT."""

from __future__ import annotations

from typing import NamedTuple

from trtlab.capture.shared.model_changes import HALF_PRECISIONS
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.core.errors import InputError, SetupError

_CONSTRAINT_ADVICE = "use keep_fp32, which names the nodes to leave in FP32"
_INT8_ADVICE = 'use precision="int8" (--precision int8), which calibrates on your data and adds Q/DQ nodes'
#: The builder flags that only a weakly typed network takes, and what does their work in any other.
_ADVICE_BY_FLAG = {
    "FP16": 'use precision="fp16", which converts the model',
    "BF16": 'use precision="bf16", which converts the model',
    "INT8": _INT8_ADVICE,
    "FP8": "give a model with FP8 Q/DQ nodes",
    "INT4": "give a model with INT4 weights",
    "FP4": "give a model with FP4 Q/DQ nodes",
    "OBEY_PRECISION_CONSTRAINTS": _CONSTRAINT_ADVICE,
    "PREFER_PRECISION_CONSTRAINTS": _CONSTRAINT_ADVICE,
}


class NetworkTyping(NamedTuple):
    #: Whether the network takes its types from the model. If so, there are no precision flags.
    strongly_typed: bool
    #: Names in `BuilderFlag`, such as FP16.
    precision_flags: tuple[str, ...] = ()
    #: See `Build.strong_typing_reasons`. TensorRT 8 has them too, and stays weakly typed.
    reasons: tuple[str, ...] = ()


def choose_typing(
    request: BuildRequest, *, has_strong_types: bool, has_precision_flags: bool
) -> NetworkTyping:
    """Weak typing is the default where it exists, as in trtexec, unless it would fail or change the model."""
    settings = request.settings
    if settings.strongly_typed and not has_strong_types:
        raise SetupError(
            "This TensorRT has no strongly typed networks. Leave that option off, or use 10 or later."
        )
    weak_options = weak_typing_options(request)
    if settings.strongly_typed or settings.weight_streaming or not has_precision_flags:
        if weak_options:
            raise _weak_typing_error(request, weak_options, has_precision_flags)
        return NetworkTyping(strongly_typed=True)

    flags = _precision_flags(request, has_bf16=has_strong_types)
    reasons = request.strong_typing_needs
    if not reasons:
        # Without the flag for its type, a weakly typed network may run a half-precision layer in FP32.
        allowed = (*flags, *settings.builder_flags)
        reasons = tuple(f"{name} tensors" for name in request.half_types if name not in allowed)
    if has_strong_types and weak_options:  # The user has asked for weak typing, and gets trtexec's engine.
        return NetworkTyping(strongly_typed=False, precision_flags=flags)
    if reasons and has_strong_types:
        return NetworkTyping(strongly_typed=True, reasons=reasons)
    return NetworkTyping(strongly_typed=False, precision_flags=flags, reasons=reasons)


def weak_typing_options(request: BuildRequest) -> dict[str, str]:
    """The options given that need a weakly typed network, each with what to do in a strongly typed one."""
    settings = request.settings
    options = {}
    if settings.precision == "best":
        options['precision="best"'] = 'choose a precision, such as "fp16" or "int8"'
    if request.calibration_cache is not None:
        options["calibration_cache"] = _INT8_ADVICE
    if settings.layer_precisions:
        options["layer_precisions"] = _CONSTRAINT_ADVICE
    if settings.layer_output_types:
        options["layer_output_types"] = _CONSTRAINT_ADVICE
    for flag in settings.builder_flags:
        if flag in _ADVICE_BY_FLAG and flag not in flags_met_by_model(request):
            options[f"the builder flag {flag}"] = _ADVICE_BY_FLAG[flag]
    return options


def flags_met_by_model(request: BuildRequest) -> tuple[str, ...]:
    """The builder flags that ask for no more than the types which the model has, or is about to get."""
    flags = [*request.quantized]
    if request.calibration:
        flags.append("INT8")
    if request.settings.precision in HALF_PRECISIONS:
        flags.append(request.settings.precision.upper())
    return tuple(flags)


def _weak_typing_error(
    request: BuildRequest, options: dict[str, str], has_precision_flags: bool
) -> InputError | SetupError:
    names = " and ".join(options)
    advice = "; ".join(dict.fromkeys(options.values()))
    if not has_precision_flags:
        return SetupError(
            f"Only TensorRT 8.6 and 10 have {names}. This runtime takes its types from the model: {advice}."
        )
    cause = "strongly_typed"
    if not request.settings.strongly_typed:
        cause = "weight_streaming"
    return InputError(
        f"Only a weakly typed network takes {names}, and {cause} asks for a strongly typed one. "
        f"Leave {cause} out, or {advice}."
    )


def _precision_flags(request: BuildRequest, has_bf16: bool) -> tuple[str, ...]:
    """The builder flags that let a weakly typed network use the wanted precision and its Q/DQ types."""
    settings = request.settings
    flags = []
    if settings.precision == "best":
        flags += _best_flags(request, has_bf16)
    elif settings.precision in HALF_PRECISIONS:
        flags.append(settings.precision.upper())
    if request.calibration or request.calibration_cache is not None:
        flags.append("INT8")
    flags.extend(request.quantized)
    return tuple(dict.fromkeys(flags))


def _best_flags(request: BuildRequest, has_bf16: bool) -> list[str]:
    """What trtexec's --best sets: BF16 only from Ampere on, and no INT8 on compute capability 10.3."""
    capability = request.compute_capability or "8.0"
    flags = ["FP16"]
    if has_bf16 and int(capability.partition(".")[0]) >= 8:
        flags.append("BF16")
    if capability != "10.3":
        flags.append("INT8")
    return [flag for flag in flags if f"-{flag}" not in request.settings.builder_flags]
