"""What a build asked for, and the settings that several rules offer as a cure."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from trtlab.analysis.findings import roles
from trtlab.analysis.findings.finding import major_version
from trtlab.core.study.study_data import StudyData

_DEFAULT_LEVEL = 3


class Cure(NamedTuple):
    advice: str
    #: Arguments of `trtlab.explore`, or None if no setting does it.
    setting: dict[str, Any] | None = None


def requested_precision(data: StudyData) -> str:
    """The precision that the build asked for, in capitals: ours, such as "FP16", or trtexec's "FP32+FP16"."""
    if data.build is not None:
        settings = data.build.settings
        flags_set = [flag for flag in settings.builder_flags if not flag.startswith("-")]
        return "+".join([settings.precision.upper(), *data.build.precision_flags, *flags_set])
    if data.imported is not None:
        return data.imported.options.get("Precision", "")
    return ""


def is_fp32_engine(data: StudyData) -> bool:
    """Whether the engine is known to use no lower precision."""
    requested = requested_precision(data)
    if any(precision in requested for precision in roles.LOW_PRECISIONS):
        return False
    types = {spec.dtype for spec in data.inputs + data.outputs}
    for layer in data.layers:
        types.add(layer.weights_type)
        types.update(tensor.dtype for tensor in layer.inputs + layer.outputs)
    if types & roles.LOW_PRECISIONS:
        return False
    if any(layer.precision == "FP32" and roles.is_conv_or_gemm(layer) for layer in data.layers):
        return True
    # The layers do not tell. A strongly typed network takes its types from the model, whatever was asked for.
    is_strongly_typed = data.build is not None and data.build.strongly_typed
    return requested == "FP32" and not is_strongly_typed


def half_precision(data: StudyData) -> str | None:
    """The 16-bit type that the engine computes in, or None if it has none."""
    requested = requested_precision(data)
    used = {layer.precision for layer in data.layers}
    for precision in ("FP16", "BF16"):
        if precision in used:
            return precision
    for precision in ("FP16", "BF16"):
        if precision in requested:
            return precision
    return None


def half_io(data: StudyData) -> dict[str, Any] | None:
    """The setting that gives a 16-bit engine 16-bit inputs and outputs, unless the user chose their types."""
    precision = half_precision(data)
    if precision is None:
        return None
    if data.build is not None:
        settings = data.build.settings
        if settings.io_precision or settings.input_formats or settings.output_formats:
            return None
    return {"io_precision": precision.lower()}


def higher_level(data: StudyData) -> Cure | None:
    """The default optimisation level, for an engine that was built at a lower one."""
    if data.build is None or data.build.optimization_level is None:
        return None
    level = data.build.optimization_level
    if level >= _DEFAULT_LEVEL:
        return None
    advice = (
        f"At optimisation level {level} the builder tries few kernels: build at {_DEFAULT_LEVEL} or more."
    )
    return Cure(advice, {"optimization_level": _DEFAULT_LEVEL})


def how_to_ask_for_fp16(data: StudyData) -> str:
    """For an engine that trtlab did not build, a bracket with a leading space. Otherwise it is empty.

    TensorRT 11, TensorRT-RTX and a strongly typed build have no flag for FP16.
    """
    if data.imported is None:
        return ""
    major = major_version(data)
    requested = requested_precision(data).upper().replace(" ", "")
    has_flag = requested.startswith("FP32") or (major is not None and major <= 10)
    if has_flag and data.environment.backend != "rtx" and "STRONGLYTYPED" not in requested:
        return " (trtexec's --fp16, or in the model)"
    return " (convert the model, as `trtlab convert --fp16` does)"


def compute_capability(data: StudyData) -> float | None:
    text = data.environment.compute_capability or ""
    if re.fullmatch(r"\d+\.\d+", text):
        return float(text)
    return None
