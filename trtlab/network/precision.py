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
from trtlab.network.graph import all_graphs, all_nodes, reads, with_inferred_types
from trtlab.network.model_file import load_external_data, read_model, write_model
from trtlab.network.tidying import shape_arithmetic_set_aside, tidied


def convert_to_half(source: Path, target: Path, precision: str = "fp16") -> None:
    """Write an "fp16" or "bf16" copy of a model of any size. Its inputs and outputs keep their types."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    model = with_inferred_types(tidied(read_model(source)))
    load_external_data(model, source)
    with shape_arithmetic_set_aside(model.graph):
        bf16_values = _bf16_values(model.graph) if precision == "bf16" else None
        convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=True)  # It works in place.
        if bf16_values is not None:
            _fp16_to_bf16(model.graph, bf16_values)
    for graph in all_graphs(model.graph):
        _drop_repeated_casts(graph)
        _sort_nodes(graph)
    write_model(model, target)


def _stored(graph: onnx.GraphProto) -> Iterator[tuple[tuple[str, str], onnx.TensorProto]]:
    """Each stored tensor, under a key that outlasts the conversion."""
    for each in all_graphs(graph):
        yield from ((("", tensor.name), tensor) for tensor in each.initializer)
        for node in each.node:
            yield from (((node.name, item.name), item.t) for item in node.attribute if item.t.data_type)


def _values(graph: onnx.GraphProto) -> Iterator[onnx.ValueInfoProto]:
    for each in all_graphs(graph):
        yield from (*each.input, *each.output, *each.value_info)


def _bf16_values(graph: onnx.GraphProto) -> dict[tuple[str, str], bytes]:
    """The FP32 tensors rounded to BF16, before the way through FP16 can cut their range."""
    types = {value.type.tensor_type.elem_type for value in _values(graph)}
    if TensorProto.FLOAT16 in types | {tensor.data_type for _, tensor in _stored(graph)}:
        raise InputError("The model is already in FP16, so it cannot become BF16. Give its FP32 export.")
    largest = 2.0**128 - 2.0**120
    found = {}
    for key, tensor in _stored(graph):
        if tensor.data_type == TensorProto.FLOAT:
            array = numpy_helper.to_array(tensor)
            # A mask's lowest float must not round to infinity, where 0 times it is NaN.
            array = np.where(np.isinf(array), array, np.clip(array, -largest, largest))
            found[key] = array.astype(ml_dtypes.bfloat16).tobytes()
    return found


def _fp16_to_bf16(graph: onnx.GraphProto, values: dict[tuple[str, str], bytes]) -> None:
    """Keep the FP16 converter's choice of what to narrow, with the other type."""
    for key, tensor in _stored(graph):
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.data_type = TensorProto.BFLOAT16
            tensor.raw_data = values.get(key, bytes(2 * math.prod(tensor.dims)))
            tensor.ClearField("int32_data")
    for value in _values(graph):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.BFLOAT16
    for attribute in (attribute for node in all_nodes(graph) for attribute in node.attribute):
        if attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.BFLOAT16


def _drop_repeated_casts(graph: onnx.GraphProto) -> None:
    """The converter of ONNX Runtime 1.30 writes the same cast again for each node that reads its result."""
    seen = set()
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if node.op_type == "Cast" and (key := (*node.input, *node.output)) in seen:
            del graph.node[index]
        elif node.op_type == "Cast":
            seen.add(key)


def _sort_nodes(graph: onnx.GraphProto) -> None:
    """Move the casts, which the converter appends, to where they run. Other nodes keep their order."""
    nodes = list(graph.node)
    producer = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    rank: dict[int, int] = {}
    for start in range(len(nodes)):
        stack, entered = [start], set()
        while stack:
            index = stack[-1]
            if index in rank or index in entered:
                rank.setdefault(stack.pop(), len(rank))
                continue
            entered.add(index)
            needs = [producer[name] for name in reads(nodes[index]) if name in producer]
            stack.extend(need for need in needs if need not in rank and need not in entered)
    by_name = {nodes[index].output[0]: place for index, place in rank.items() if nodes[index].output}
    graph.node.sort(key=lambda node: by_name.get(next(iter(node.output), ""), len(nodes)))
