"""The build settings that decide the model and the network: precision, strong typing and forced sparsity.

Settings that only set something in the builder config belong in `apply_settings`, in config.py.

Each change to the model is imported where it is made, since a model that needs none should not wait for
onnx to load.
"""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.building.network_typing import (
    HALF_PRECISIONS,
    NetworkTyping,
    choose_typing,
)
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.errors import SetupError


class PreparedModel(Struct, frozen=True):
    """The ONNX file to parse, and how to build it in the wanted precision."""

    model: Path
    #: See `Build.route`.
    route: str
    typing: NetworkTyping


def prepare_model(api: Api, request: BuildRequest) -> PreparedModel:
    """Prune, quantize and convert the model as needed, in that order. The copies go beside the plan."""
    settings = request.settings
    typing = choose_typing(
        request, has_strong_types=api.has_strong_types, has_precision_flags=api.has_precision_flags
    )
    for flag in typing.precision_flags:
        if not hasattr(api.trt.BuilderFlag, flag):
            raise SetupError(f"TensorRT {api.trt.__version__} has no {flag}. Use TensorRT 10 or later.")

    wants_half = settings.precision in HALF_PRECISIONS
    model = request.model
    route = "builder_flag" if wants_half else "as_is"
    if settings.sparsity == "force":
        model = _prune(model, request)
    if request.calibration:
        model = _quantize(model, request)
        route = "quantized"
    if wants_half and typing.strongly_typed:
        model = _convert_to_half(model, request)
        route = "converted"
    return PreparedModel(model, route, typing)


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
