"""Pruning weights to the 2:4 pattern that sparse tensor cores take."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from trtlab.core.errors import InputError
from trtlab.network.graph import all_initializers, all_nodes, int_attribute
from trtlab.network.model_file import read_whole_model, write_model

#: Operators that weights may pass through, with their axes unchanged, on the way to a product.
_PASS_THROUGH = ("Identity", "QuantizeLinear", "DequantizeLinear")


class _Weights(NamedTuple):
    """A stored tensor as a node sees it, perhaps through a Transpose."""

    tensor: onnx.TensorProto
    #: For each axis that the node sees, the stored tensor's axis.
    axes: list[int]


def prune_2_4(source: Path, target: Path) -> None:
    """Write a copy in which each four weights along a product's inner axis keep their two largest.

    Weights whose inner axis is no multiple of 4 stay dense.
    """
    model = read_whole_model(source)
    weights_by_name = {tensor.name: _as_stored(tensor) for tensor in all_initializers(model.graph)}
    pruned_any = False
    for node in all_nodes(model.graph):
        if node.op_type == "Constant" and node.attribute and node.attribute[0].t.dims:
            weights_by_name[node.output[0]] = _as_stored(node.attribute[0].t)
        elif node.op_type in _PASS_THROUGH and node.input[0] in weights_by_name:
            weights_by_name[node.output[0]] = weights_by_name[node.input[0]]
        elif node.op_type == "Transpose" and node.input[0] in weights_by_name:
            weights_by_name[node.output[0]] = _after_transpose(node, weights_by_name[node.input[0]])
        elif node.op_type in ("Conv", "MatMul", "Gemm") and node.input[1] in weights_by_name:
            pruned_any |= _prune_operand(node, weights_by_name[node.input[1]])
    if not pruned_any:
        raise InputError("No weight of a Conv, MatMul or Gemm here can be pruned to 2:4. Leave sparsity off.")
    write_model(model, target)


def _as_stored(tensor: onnx.TensorProto) -> _Weights:
    return _Weights(tensor, list(range(len(tensor.dims))))


def _after_transpose(node: onnx.NodeProto, weights: _Weights) -> _Weights:
    if not node.attribute:  # With no `perm`, a Transpose reverses the axes.
        return _Weights(weights.tensor, weights.axes[::-1])
    perm = node.attribute[0].ints
    return _Weights(weights.tensor, [weights.axes[axis] for axis in perm])


def _prune_operand(node: onnx.NodeProto, weights: _Weights) -> bool:
    """Prune a product's weights in place, and say whether they could be."""
    tensor, axes = weights
    if len(axes) < 2:
        return False
    axis = axes[_inner_axis(node)]
    if tensor.dims[axis] % 4 != 0:
        return False
    pruned = _zero_two_of_four(numpy_helper.to_array(tensor), axis)
    tensor.CopyFrom(numpy_helper.from_array(pruned, tensor.name))
    return True


def _inner_axis(node: onnx.NodeProto) -> int:
    """The axis of the node's weights that its product sums over."""
    if node.op_type == "Conv" or int_attribute(node, "transB"):
        return 1
    return -2


def _zero_two_of_four(weights: NDArray[Any], axis: int) -> NDArray[Any]:
    """A copy in which the two smallest in magnitude of each four weights along the axis are 0."""
    axis_last = np.moveaxis(weights, axis, -1)
    fours = axis_last.reshape(-1, 4).copy()
    magnitudes = np.abs(fours.astype(np.float32))
    smallest_two = np.argsort(magnitudes, axis=1)[:, :2]
    np.put_along_axis(fours, smallest_two, 0, axis=1)
    return np.ascontiguousarray(np.moveaxis(fours.reshape(axis_last.shape), -1, axis))
