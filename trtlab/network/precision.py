"""Converting a model's precision, for runtimes that take their types from the model."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from trtlab.core.errors import InputError
from trtlab.network.graph import (
    all_graphs,
    all_nodes,
    first_output,
    producer_indices,
    tensors_read_by,
    with_inferred_types,
)
from trtlab.network.model_file import load_external_data, read_model, write_model
from trtlab.network.tidying import shape_arithmetic_set_aside, tidy_model

_LARGEST_BF16 = 2.0**128 - 2.0**120

#: What a stored tensor is known by before and after the conversion: ("", an initializer's name), or
#: (a node's name, its attribute's name).
_TensorKey = tuple[str, str]


def convert_to_half(source: Path, target: Path, precision: str = "fp16") -> None:
    """Write an "fp16" or "bf16" copy of a model of any size. Its inputs and outputs keep their types."""
    model = with_inferred_types(tidy_model(read_model(source)))
    load_external_data(model, source)
    with shape_arithmetic_set_aside(model.graph):
        if precision == "bf16":
            _convert_to_bf16(model)
        else:
            _convert_to_fp16(model)
    for graph in all_graphs(model.graph):
        _drop_repeated_casts(graph)
        _sort_nodes(graph)
    write_model(model, target)


def _convert_to_fp16(model: onnx.ModelProto) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=True)  # It works in place.


def _convert_to_bf16(model: onnx.ModelProto) -> None:
    """Let the FP16 converter choose what to narrow, then put BF16 wherever it put FP16."""
    if _uses_fp16(model.graph):
        raise InputError("The model is already in FP16, so it cannot become BF16. Give its FP32 export.")
    bf16_data = _round_weights_to_bf16(model.graph)  # First, since FP16 would cut their range.
    _convert_to_fp16(model)
    _replace_fp16_with_bf16(model.graph, bf16_data)


def _stored_tensors(graph: onnx.GraphProto) -> Iterator[tuple[_TensorKey, onnx.TensorProto]]:
    for scope in all_graphs(graph):
        for tensor in scope.initializer:
            yield ("", tensor.name), tensor
        for node in scope.node:
            for attribute in node.attribute:
                if attribute.t.data_type:
                    yield (node.name, attribute.name), attribute.t


def _value_infos(graph: onnx.GraphProto) -> Iterator[onnx.ValueInfoProto]:
    for scope in all_graphs(graph):
        yield from scope.input
        yield from scope.output
        yield from scope.value_info


def _uses_fp16(graph: onnx.GraphProto) -> bool:
    types = {value.type.tensor_type.elem_type for value in _value_infos(graph)}
    types.update(tensor.data_type for _, tensor in _stored_tensors(graph))
    return TensorProto.FLOAT16 in types


def _round_weights_to_bf16(graph: onnx.GraphProto) -> dict[_TensorKey, bytes]:
    """The bytes that each stored FP32 tensor would have as BF16."""
    bf16_data = {}
    for key, tensor in _stored_tensors(graph):
        if tensor.data_type == TensorProto.FLOAT:
            array = numpy_helper.to_array(tensor)
            # A mask's lowest float must not round to infinity, where 0 times it is NaN.
            array = np.where(np.isinf(array), array, np.clip(array, -_LARGEST_BF16, _LARGEST_BF16))
            bf16_data[key] = array.astype(ml_dtypes.bfloat16).tobytes()
    return bf16_data


def _replace_fp16_with_bf16(graph: onnx.GraphProto, bf16_data: dict[_TensorKey, bytes]) -> None:
    for key, tensor in _stored_tensors(graph):
        if tensor.data_type == TensorProto.FLOAT16:
            zeros = bytes(2 * math.prod(tensor.dims))
            tensor.data_type = TensorProto.BFLOAT16
            tensor.raw_data = bf16_data.get(key, zeros)
            tensor.ClearField("int32_data")
    for value in _value_infos(graph):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.BFLOAT16
    for node in all_nodes(graph):
        for attribute in node.attribute:
            if attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.BFLOAT16


def _drop_repeated_casts(graph: onnx.GraphProto) -> None:
    """Keep one of each cast. ONNX Runtime 1.30's converter repeats it for each reader of its result."""
    seen = set()
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if node.op_type != "Cast":
            continue
        tensor_names = (*node.input, *node.output)
        if tensor_names in seen:
            del graph.node[index]
        else:
            seen.add(tensor_names)


def _sort_nodes(graph: onnx.GraphProto) -> None:
    """Move the casts, which the converter appends, to where they run. Other nodes keep their order."""
    nodes = list(graph.node)
    position_by_output = {}
    for index, position in _topological_positions(nodes).items():
        if nodes[index].output:
            position_by_output[nodes[index].output[0]] = position
    graph.node.sort(key=lambda node: position_by_output.get(first_output(node), len(nodes)))


def _topological_positions(nodes: list[onnx.NodeProto]) -> dict[int, int]:
    """A new position for each node's index, after the nodes that it reads from.

    The search is depth first, with a stack of its own since a graph can be deeper than Python's.
    """
    producers = producer_indices(nodes)
    positions: dict[int, int] = {}
    visited = set()
    for root in range(len(nodes)):
        stack = [root]
        while stack:
            index = stack[-1]
            if index in visited:  # All that it reads has been placed by now.
                stack.pop()
                positions.setdefault(index, len(positions))
                continue
            visited.add(index)
            for name in tensors_read_by(nodes[index]):
                if name in producers and producers[name] not in visited:
                    stack.append(producers[name])
    return positions
