"""The build settings that decide the model and the network: precision, strong typing and forced sparsity.

Settings that only set something in the builder config belong in `apply_settings`, in builder_config.py.

Each change to the model is imported where it is made, since a model that needs none should not wait for
onnx to load.
"""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.errors import SetupError

_HALF_PRECISIONS = ("fp16", "bf16")


class PreparedModel(Struct, frozen=True):
    """The ONNX file to parse, and how to build it in the wanted precision."""

    model: Path
    #: See `Build.route`.
    route: str
    #: Whether the network takes its types from the model. If so, there are no precision flags.
    strongly_typed: bool
    #: Names in `BuilderFlag`, such as FP16.
    precision_flags: tuple[str, ...]


def prepare_model(api: Api, request: BuildRequest) -> PreparedModel:
    """Prune, quantize and convert the model as needed, in that order. The copies go beside the plan."""
    settings = request.settings
    if settings.strongly_typed and not api.has_strong_types:
        raise SetupError(
            "This TensorRT has no strongly typed networks. Leave that option off, or use 10 or later."
        )
    strongly_typed = settings.strongly_typed or not api.has_precision_flags
    precision_flags: tuple[str, ...] = ()
    if not strongly_typed:
        precision_flags = _precision_flags(api, request)

    wants_half = settings.precision in _HALF_PRECISIONS
    model = request.model
    route = "builder_flag" if wants_half else "as_is"
    if settings.sparsity == "force":
        model = _prune(model, request)
    if request.calibration:
        model = _quantize(model, request)
        route = "quantized"
    if wants_half and strongly_typed:
        model = _convert_to_half(model, request)
        route = "converted"
    return PreparedModel(model, route, strongly_typed, precision_flags)


def _precision_flags(api: Api, request: BuildRequest) -> tuple[str, ...]:
    """The builder flags that let a weakly typed network use the wanted precision and its Q/DQ types."""
    flags = []
    if request.settings.precision in _HALF_PRECISIONS:
        flags.append(request.settings.precision.upper())
    if request.calibration:
        flags.append("INT8")
    else:
        flags.extend(request.quantized)
    for flag in flags:
        if not hasattr(api.trt.BuilderFlag, flag):
            raise SetupError(f"TensorRT {api.trt.__version__} has no {flag}. Use TensorRT 10 or later.")
    return tuple(flags)


def _prune(model: Path, request: BuildRequest) -> Path:
    from trtlab.network.sparsity import prune_2_4

    pruned = request.target.with_suffix(".pruned.onnx")
    prune_2_4(model, pruned)
    return pruned


def _quantize(model: Path, request: BuildRequest) -> Path:
    from trtlab.network.quantization import quantize_to_int8

    quantized = request.target.with_suffix(".int8.onnx")
    quantize_to_int8(model, quantized, request.calibration)
    return quantized


def _convert_to_half(model: Path, request: BuildRequest) -> Path:
    from trtlab.network.precision import convert_to_half

    converted = request.target.with_suffix(".half.onnx")
    convert_to_half(model, converted, request.settings.precision)
    return converted
