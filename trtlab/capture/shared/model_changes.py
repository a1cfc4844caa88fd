"""The changes that build settings make to a model. A build and `trtlab.convert` both come here.

Each change is imported where it is made, since a model that needs none should not wait for onnx to load.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from trtlab.capture.shared.protocol import BuildRequest
from trtlab.core.errors import InputError
from trtlab.core.options.settings import BuildSettings

HALF_PRECISIONS = ("fp16", "bf16")
NOTHING_TO_KEEP = "keep_fp32 has no effect, since nothing in this build is below FP32. Give a precision."


class TypeChoices(Struct, frozen=True):
    """The options that name nodes and tensors, once they are looked up in the model."""

    #: See `find_kept_nodes`.
    kept_nodes: tuple[str, ...] = ()
    #: See `IoTypes` for these two.
    io_types: dict[str, str] = {}
    io_formats: dict[str, tuple[str, ...]] = {}


class ChangedModel(Struct, frozen=True):
    path: Path
    #: "as_is", "quantized" or "converted". See `Build.route`.
    route: str


def choose_types(model: Path, settings: BuildSettings) -> TypeChoices:
    """Look the options up in the model, and refuse those that match nothing."""
    if not (settings.keep_fp32 or settings.io_precision or settings.input_formats or settings.output_formats):
        return TypeChoices()
    from trtlab.network.conversion.io_types import resolve_io_types
    from trtlab.network.conversion.kept_nodes import find_kept_nodes
    from trtlab.network.model_file import read_model
    from trtlab.network.signature import model_inputs, model_outputs

    outline = read_model(model, weights=False)
    io = resolve_io_types(settings, model_inputs(outline), model_outputs(outline))
    kept: tuple[str, ...] = ()
    if settings.keep_fp32:
        kept = find_kept_nodes(outline, settings.keep_fp32)
    return TypeChoices(kept, io.types, io.formats)


def change_model(request: BuildRequest, choices: TypeChoices, *, strongly_typed: bool) -> ChangedModel:
    """Prune, quantize and convert the model as needed, in that order. The copies go beside the target."""
    settings = request.settings
    kept = choices.kept_nodes
    if strongly_typed:
        _check_io_types(choices.io_types)
    model = request.model
    route = "as_is"
    if settings.sparsity == "force":
        model = _prune(model, request)
    if request.calibration:
        model = _quantize(model, request, kept)
        route = "quantized"
    if kept and (request.calibration or request.quantized):
        model = _bypass_qdq(model, request, kept)
        route = "quantized"

    needs_new_types = (
        settings.precision in HALF_PRECISIONS or choices.io_types or (kept and request.half_types)
    )
    if strongly_typed and needs_new_types:
        model = _convert(model, request, choices)
        if not request.calibration:
            route = "converted"
    return ChangedModel(model, route)


def keeps_in_vain(request: BuildRequest) -> bool:
    """Whether `keep_fp32` is given for a model that has no type below FP32, and is given none."""
    is_lowered = request.settings.precision != "fp32" or request.quantized or request.half_types
    return bool(request.settings.keep_fp32) and not is_lowered


def _check_io_types(io_types: dict[str, str]) -> None:
    for name, data_type in io_types.items():
        if data_type not in ("FP32", "FP16", "BF16", "INT64", "INT32", "UINT8", "BOOL"):
            raise InputError(
                f'A strongly typed network has no scale with which to hold "{name}" as {data_type}. Put a '
                "Q/DQ node at that end of the model, or build weakly typed on TensorRT 8.6 or 10."
            )


def _prune(model: Path, request: BuildRequest) -> Path:
    from trtlab.network.sparsity import prune_2_4

    pruned = request.target.with_suffix(".pruned.onnx")
    prune_2_4(model, pruned)
    return pruned


def _quantize(model: Path, request: BuildRequest, kept: Sequence[str]) -> Path:
    from trtlab.network.quantization import quantize_to_int8

    quantized = request.target.with_suffix(".int8.onnx")
    quantize_to_int8(model, quantized, request.calibration, kept)
    return quantized


def _bypass_qdq(model: Path, request: BuildRequest, kept: Sequence[str]) -> Path:
    from trtlab.network.conversion.unquantizing import leave_unquantized

    bypassed = request.target.with_suffix(".kept.onnx")
    leave_unquantized(model, bypassed, kept)
    return bypassed


def _convert(model: Path, request: BuildRequest, choices: TypeChoices) -> Path:
    from trtlab.network.precision import convert_to_half

    precision = "fp32"
    if request.settings.precision in HALF_PRECISIONS:
        precision = request.settings.precision
    converted = request.target.with_suffix(".half.onnx")
    convert_to_half(model, converted, precision, choices.kept_nodes, choices.io_types)
    return converted
