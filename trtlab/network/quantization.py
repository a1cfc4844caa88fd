"""INT8 with explicit Q/DQ nodes, in the form that TensorRT takes."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from trtlab.core.dims.axes import find_axes, shape_at
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.errors import InputError
from trtlab.network.feeds import Feeds, check_feeds, make_feeds
from trtlab.network.graph import all_nodes, all_tensors, name_nodes
from trtlab.network.model_file import read_whole_model, write_model
from trtlab.network.signature import element_type

_QUANTIZED_OPERATORS = ["Conv", "MatMul", "Gemm"]
_BATCH = 8
_FIRST_OPSET = 13


def quantized_types(model: onnx.ModelProto) -> tuple[str, ...]:
    """The types that the model's own Q/DQ nodes use, such as INT8."""
    nodes = [node for node in all_nodes(model.graph) if node.op_type.endswith("uantizeLinear")]
    if not nodes:
        return ()
    types = {tensor.name: tensor.data_type for tensor in all_tensors(model.graph)}
    types |= {
        node.output[0]: node.attribute[0].t.data_type
        for node in all_nodes(model.graph)
        if node.op_type == "Constant" and node.attribute
    }
    found = set()
    for node in nodes:
        stated = [attribute.i for attribute in node.attribute if attribute.name == "output_dtype"]
        named = {element_type(code or 0) for code in (*stated, *map(types.get, node.input))}
        narrow = [
            kind for kind in ("FP8", "FP4", "INT4") if kind in node.op_type or {kind, f"U{kind}"} & named
        ]
        found.add(narrow[0] if narrow else "INT8")
    return tuple(sorted(found))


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
    batches = []
    for batch in _split(inputs, given) if isinstance(given, Mapping) else given:
        feeds = check_feeds(inputs, batch)
        for name in (name for name, array in feeds.items() if not np.isfinite(array).all()):
            raise InputError(f'The calibration data for "{name}" holds NaN or infinity. Drop those samples.')
        dims = {name: array.shape for name, array in feeds.items()}
        sizes = {axis: axis.value(dims) for axis in find_axes(inputs)}
        values = {axis.name: (axis.value(opt) if n is None else n) or 0 for axis, n in sizes.items()}
        batches += [make_feeds(inputs, shape_at(inputs, values), feeds)] if feeds else []
    if not batches:
        raise InputError("The calibration data is empty. Give at least one batch, or leave it out.")
    return tuple(batches)


def quantize_to_int8(source: Path, target: Path, batches: Sequence[Feeds]) -> None:
    """Write a copy with symmetric Q/DQ before each convolution and matrix product, by min-max calibration."""
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    model = read_whole_model(source)
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < _FIRST_OPSET:
        raise InputError(
            f"INT8 needs ONNX opset {_FIRST_OPSET}, and the model has {opset}. Export it with that."
        )
    if not any(node.op_type in _QUANTIZED_OPERATORS for node in model.graph.node):
        raise InputError("The model has no Conv, MatMul or Gemm to quantize. Choose another precision.")
    name_nodes(model.graph)
    _state_kernel_shapes(model.graph)
    copy = target.with_name(f"{target.name}.plain.onnx")  # The quantizer writes files beside its input.
    write_model(model, copy)
    logging.disable(logging.WARNING)  # Its advice is about ONNX Runtime's own kernels.
    try:
        quantize_static(
            copy,
            target,
            _Reader(batches),
            quant_format=QuantFormat.QDQ,
            op_types_to_quantize=_QUANTIZED_OPERATORS,
            per_channel=True,
            activation_type=QuantType.QInt8,
            weight_type=QuantType.QInt8,
            use_external_data_format=True,
            extra_options={
                "ActivationSymmetric": True,
                "WeightSymmetric": True,
                "AddQDQPairToWeight": True,
                "QuantizeBias": False,
                "OpTypesToExcludeOutputQuantization": _QUANTIZED_OPERATORS,
            },
        )
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
        raise InputError(
            f"The model cannot be calibrated, which runs it on ONNX Runtime's CPU provider: {error}. "
            "Check the calibration data, or give a model that is already quantized."
        ) from None
    finally:
        logging.disable(logging.NOTSET)


def _state_kernel_shapes(graph: onnx.GraphProto) -> None:
    """ONNX lets a Conv leave this to its weights, but TensorRT 8 cannot read it from behind a Q/DQ pair."""
    dims = {tensor.name: tensor.dims for tensor in graph.initializer}
    for node in graph.node:
        unstated = all(attribute.name != "kernel_shape" for attribute in node.attribute)
        if node.op_type == "Conv" and unstated and node.input[1] in dims:
            node.attribute.append(onnx.helper.make_attribute("kernel_shape", dims[node.input[1]][2:]))


class _Reader:
    """ONNX Runtime's interface for calibration data."""

    def __init__(self, batches: Sequence[Feeds]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> Feeds | None:
        return next(self._batches, None)


def _split(inputs: Sequence[TensorSpec], arrays: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Slices of a size that the model takes. Arrays that share no first axis are one batch."""
    lengths = {np.shape(array)[:1] for array in arrays.values()}
    firsts = [spec.dims[0] for spec in inputs if spec.name in arrays and spec.dims]
    if len(lengths) != 1 or lengths == {()}:
        return [arrays]
    ((length,),), static = lengths, next((dim for dim in firsts if isinstance(dim, int) and dim), None)
    size = static or _BATCH
    starts = range(0, max(length - size + 1, 1) if static else length, size)
    return [{name: array[start : start + size] for name, array in arrays.items()} for start in starts]
