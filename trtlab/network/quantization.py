"""INT8 with explicit Q/DQ nodes, in the form that TensorRT takes."""

from __future__ import annotations

import logging
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from trtlab.core.dims.axes import find_axes, shape_at
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.errors import InputError
from trtlab.network.feeds import Feeds, check_feeds, make_feeds
from trtlab.network.model_file import load_external_data, read_model, write_model
from trtlab.network.ort_inputs import as_ort_value, is_beyond_numpy
from trtlab.network.strong_typing import model_types
from trtlab.network.tidying import tidy_model

QUANTIZED_OPERATORS = ["Conv", "MatMul", "Gemm"]
_CALIBRATION_BATCH_SIZE = 8
_MIN_OPSET = 13


def calibration_batches(inputs: Sequence[TensorSpec], opt: Shape, given: Any) -> tuple[Feeds, ...]:
    """Whole batches from a dict of arrays, which is split along its first axis, or from a list of dicts.

    Inputs that they lack are generated, and so is one batch at `opt` if `given` is None.
    """
    if given is None:
        return (make_feeds(inputs, opt),)
    if not isinstance(given, Iterable):
        raise InputError(
            f"calibration must be a dict of arrays by input name, or a list of such dicts, not {given!r}."
        )
    if isinstance(given, Mapping):
        given = _split_into_batches(inputs, given)
    batches = []
    for batch in given:
        feeds = check_feeds(inputs, batch)
        _check_finite(feeds)
        if feeds:
            batches.append(make_feeds(inputs, _shape_of_batch(inputs, feeds, opt), feeds))
    if not batches:
        raise InputError("The calibration data is empty. Give at least one batch, or leave it out.")
    return tuple(batches)


def quantize_to_int8(
    source: Path, target: Path, batches: Sequence[Feeds], kept: Collection[str] = ()
) -> None:
    """Write a copy with symmetric Q/DQ before each convolution and matrix product, by min-max calibration.

    The `kept` nodes get none, but may read another node's. `leave_unquantized` undoes that.
    """
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    model = tidy_model(read_model(source))
    load_external_data(model, source)
    _check_quantizable(model)
    excluded = _kept_products(model.graph, set(kept))
    _add_kernel_shapes(model.graph)
    # The quantizer writes files beside its input, so it gets a copy.
    model_copy = target.with_name(f"{target.name}.plain.onnx")
    write_model(model, model_copy)
    disabled_before = logging.root.manager.disable
    logging.disable(max(logging.WARNING, disabled_before))  # Its advice is about ONNX Runtime's own kernels.
    try:
        quantize_static(
            model_copy,
            target,
            _CalibrationReader(batches),
            quant_format=QuantFormat.QDQ,
            op_types_to_quantize=QUANTIZED_OPERATORS,
            nodes_to_exclude=excluded,
            per_channel=True,
            activation_type=QuantType.QInt8,
            weight_type=QuantType.QInt8,
            use_external_data_format=True,
            extra_options={
                "ActivationSymmetric": True,
                "WeightSymmetric": True,
                "AddQDQPairToWeight": True,
                "QuantizeBias": False,
                "OpTypesToExcludeOutputQuantization": QUANTIZED_OPERATORS,
            },
        )
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
        remedy = "Check the calibration data"
        if "BF16" in model_types(model).half_types:
            remedy = "It has little support for the model's BF16 tensors, so give the FP32 export"
        cause = str(error).rstrip(".")
        raise InputError(
            f"The model cannot be calibrated, which runs it on ONNX Runtime's CPU provider: {cause}. "
            f"{remedy}, or give a model that is already quantized."
        ) from None
    finally:
        logging.disable(disabled_before)


class _CalibrationReader:
    """ONNX Runtime's interface for calibration data."""

    def __init__(self, batches: Sequence[Feeds]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Any] | None:
        batch = next(self._batches, None)
        if batch is None or not any(is_beyond_numpy(array) for array in batch.values()):
            return batch
        return {name: as_ort_value(name, array) for name, array in batch.items()}


def _check_quantizable(model: onnx.ModelProto) -> None:
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < _MIN_OPSET:
        raise InputError(
            f"INT8 needs ONNX opset {_MIN_OPSET}, and the model has {opset}. Export it with that."
        )
    if not any(node.op_type in QUANTIZED_OPERATORS for node in model.graph.node):
        raise InputError("The model has no Conv, MatMul or Gemm to quantize. Choose another precision.")


def _kept_products(graph: onnx.GraphProto, kept: set[str]) -> list[str]:
    products = [node.name for node in graph.node if node.op_type in QUANTIZED_OPERATORS]
    if kept.issuperset(products):
        raise InputError(
            "keep_fp32 matches every Conv, MatMul and Gemm, which leaves nothing to quantize. "
            "Keep fewer nodes, or choose another precision."
        )
    return [name for name in products if name in kept]


def _add_kernel_shapes(graph: onnx.GraphProto) -> None:
    """Give each Conv its `kernel_shape`.

    ONNX lets it follow from the weights, but TensorRT 8 cannot read it from behind a Q/DQ pair.
    """
    weight_dims = {tensor.name: tensor.dims for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type != "Conv" or any(attribute.name == "kernel_shape" for attribute in node.attribute):
            continue
        weights = node.input[1]
        if weights in weight_dims:
            node.attribute.append(onnx.helper.make_attribute("kernel_shape", weight_dims[weights][2:]))


def _check_finite(feeds: Feeds) -> None:
    for name, array in feeds.items():
        if not np.isfinite(array).all():
            raise InputError(f'The calibration data for "{name}" holds NaN or infinity. Drop those samples.')


def _shape_of_batch(inputs: Sequence[TensorSpec], feeds: Feeds, opt: Shape) -> Shape:
    """The shape that has the dims of these arrays, and those of `opt` where they do not say."""
    given_dims = {name: array.shape for name, array in feeds.items()}
    sizes = {}
    for axis in find_axes(inputs):
        size = axis.value(given_dims)
        if size is None:
            size = axis.value(opt) or 0
        sizes[axis.name] = size
    return shape_at(inputs, sizes)


def _split_into_batches(inputs: Sequence[TensorSpec], arrays: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Slices of a size that the model takes. Arrays that share no first axis are one batch."""
    first_dims = {np.shape(array)[:1] for array in arrays.values()}
    if len(first_dims) != 1 or first_dims == {()}:
        return [arrays]
    sample_count = first_dims.pop()[0]

    batch_size = _static_batch_size([spec for spec in inputs if spec.name in arrays])
    if batch_size is None:
        batch_size = _CALIBRATION_BATCH_SIZE
        batch_count = math.ceil(sample_count / batch_size)
    else:
        # A short last batch would not fit the model. A short only batch is kept, for the error that it gives.
        batch_count = max(sample_count // batch_size, 1)

    batches: list[Mapping[str, Any]] = []
    for start in range(0, batch_count * batch_size, batch_size):
        batches.append({name: array[start : start + batch_size] for name, array in arrays.items()})
    return batches


def _static_batch_size(inputs: Sequence[TensorSpec]) -> int | None:
    """The first dim of the first input in which that is static and not 0."""
    for spec in inputs:
        if spec.dims and isinstance(spec.dims[0], int) and spec.dims[0]:
            return spec.dims[0]
    return None
