"""From the wanted precision to builder flags and changes to the model, on whichever runtime.

Each change is imported where it is made, since a model that needs none should not wait for onnx.
"""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.errors import SetupError


class Prepared(Struct, frozen=True):
    model: Path
    #: See `Build.route`.
    route: str
    #: The names of the precision flags to set.
    flags: tuple[str, ...]


def prepare_model(api: Api, request: BuildRequest) -> Prepared:
    """Changed copies of the model go beside the request's target. Weights are pruned before calibration."""
    settings, model = request.settings, request.model
    if settings.strongly_typed and not api.has_strong_types:
        raise SetupError(
            "This TensorRT has no strongly typed networks. Leave that option off, or use 10 or later."
        )
    half = settings.precision if settings.precision in ("fp16", "bf16") else None
    by_flags = api.has_precision_flags and not settings.strongly_typed
    quantized = ("INT8",) if request.calibration else request.quantized
    flags = (*([half.upper()] if half else []), *quantized) if by_flags else ()
    for flag in flags:
        if not hasattr(api.trt.BuilderFlag, flag):
            raise SetupError(f"TensorRT {api.trt.__version__} has no {flag}. Use TensorRT 10 or later.")
    route = "builder_flag" if half else "as_is"
    if settings.sparsity == "force":
        from trtlab.network.sparsity import prune_2_4

        model, dense = request.target.with_suffix(".pruned.onnx"), model
        prune_2_4(dense, model)
    if request.calibration:
        from trtlab.network.quantization import quantize_to_int8

        model, plain, route = request.target.with_suffix(".int8.onnx"), model, "quantized"
        quantize_to_int8(plain, model, request.calibration)
    if half and not by_flags:
        from trtlab.network.precision import convert_to_half

        model, wide, route = request.target.with_suffix(".half.onnx"), model, "converted"
        convert_to_half(wide, model, half)
    return Prepared(model, route, flags)
