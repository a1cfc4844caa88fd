"""Which builds' outputs the CPU can predict, and which of the settings such a prediction follows."""

from __future__ import annotations

from trtlab.capture.shared.model_changes import HALF_PRECISIONS
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.core.options.settings import BuildSettings

_EXPLICIT_INT8 = 'Use precision="int8" with calibration=, which adds Q/DQ nodes'
#: The builder flags that let TensorRT choose a lower precision, layer by layer.
_PRECISION_FLAGS = ("FP16", "BF16", "INT8")


def why_unpredictable(
    settings: BuildSettings, quantized: tuple[str, ...] = (), has_calibration_cache: bool = False
) -> str | None:
    """Why only an engine can show these settings' error, with the way out. None if the CPU can predict it.

    `quantized` are the types of the model's own Q/DQ nodes.
    """
    if has_calibration_cache:
        return (
            "With calibration_cache, TensorRT chooses the INT8 layers by timing them, which the CPU cannot "
            f"predict. {_EXPLICIT_INT8}."
        )
    if settings.precision == "best":
        return (
            'With precision="best", TensorRT chooses each layer\'s type by timing it, which the CPU cannot '
            'predict. Choose one precision, such as "fp16" or "int8".'
        )
    if settings.layer_precisions or settings.layer_output_types:
        return (
            "layer_precisions and layer_output_types name TensorRT's layers, which the CPU does not have. "
            "Use keep_fp32, which names nodes."
        )
    met = {settings.precision.upper(), *quantized}
    for flag in settings.builder_flags:
        if flag in _PRECISION_FLAGS and flag not in met:
            return (
                f"With the builder flag {flag}, TensorRT chooses each layer's type by timing it, which the "
                f'CPU cannot predict. Use precision="{flag.lower()}".'
            )
    return None


def predicted_precision(request: BuildRequest) -> str:
    """The build's types below FP32, such as "FP16" or "INT8 and FP16", or else "FP32"."""
    names = [*request.quantized]
    if request.calibration:
        names.append("INT8")
    if request.settings.precision in HALF_PRECISIONS:
        names.append(request.settings.precision.upper())
    names += request.half_types
    return " and ".join(dict.fromkeys(names)) or "FP32"


def predicting_options(request: BuildRequest) -> list[str]:
    """The names of the options in force that change the model's arithmetic, and that a prediction follows."""
    settings = request.settings
    if why_unpredictable(settings, request.quantized, request.calibration_cache is not None):
        return []
    names = []
    if request.calibration:
        names += ["precision", "calibration"]
    if settings.precision in HALF_PRECISIONS:
        names.append("precision")
    if settings.keep_fp32 and predicted_precision(request) != "FP32":
        names.append("keep_fp32")
    if settings.sparsity == "force":
        names.append("sparsity")
    for name in ("io_precision", "input_formats", "output_formats"):
        if getattr(settings, name):
            names.append(name)
    return names
