"""Pruning weights to the 2:4 pattern that sparse tensor cores take."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from trtlab.core.errors import InputError
from trtlab.network.graph import all_graphs, all_nodes
from trtlab.network.model_file import read_whole_model, write_model

_PASS_ON = ("Identity", "QuantizeLinear", "DequantizeLinear")


def prune_2_4(source: Path, target: Path) -> None:
    """Write a copy in which each four weights along a product's inner axis keep their two largest.

    Weights whose inner axis is no multiple of 4 stay dense.
    """
    model = read_whole_model(source)
    #: Each stored tensor, and its axes in the order in which a reader of this name sees them.
    stored = {
        tensor.name: (tensor, list(range(len(tensor.dims))))
        for graph in all_graphs(model.graph)
        for tensor in graph.initializer
    }
    pruned = []
    for node in all_nodes(model.graph):
        if node.op_type == "Constant" and node.attribute and (tensor := node.attribute[0].t).dims:
            stored[node.output[0]] = (tensor, list(range(len(tensor.dims))))
        elif node.op_type in _PASS_ON and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
        elif node.op_type == "Transpose" and node.input[0] in stored:
            tensor, axes = stored[node.input[0]]
            stored[node.output[0]] = (
                tensor,
                [axes[at] for at in node.attribute[0].ints] if node.attribute else axes[::-1],
            )
        elif node.op_type in ("Conv", "MatMul", "Gemm") and node.input[1] in stored:
            tensor, axes = stored[node.input[1]]
            pruned.append(len(axes) > 1 and tensor.dims[axis := axes[_inner_axis(node, len(axes))]] % 4 == 0)
            if pruned[-1]:
                tensor.CopyFrom(
                    numpy_helper.from_array(_pruned(numpy_helper.to_array(tensor), axis), tensor.name)
                )
    if not any(pruned):
        raise InputError("No weight of a Conv, MatMul or Gemm here can be pruned to 2:4. Leave sparsity off.")
    write_model(model, target)


def _inner_axis(node: onnx.NodeProto, rank: int) -> int:
    transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
    return 1 if node.op_type == "Conv" or transposed else rank - 2


def _pruned(weights: NDArray[Any], axis: int) -> NDArray[Any]:
    moved = np.moveaxis(weights, axis, -1)
    fours = moved.reshape(-1, 4).copy()
    np.put_along_axis(fours, np.argsort(np.abs(fours.astype(np.float32)), axis=1)[:, :2], 0, axis=1)
    return np.ascontiguousarray(np.moveaxis(fours.reshape(moved.shape), -1, axis))
