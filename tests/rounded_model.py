"""A copy of a model that computes in FP32, and rounds each tensor as the converted model would hold it.

The converted model itself will not do: ONNX Runtime's CPU provider computes most FP16 operators in FP32
and drops the casts between them, which hides faults. This copy is made from the converted model and shares
none of a stepped run's logic, so it is what such runs and their cures are checked against.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from trtlab.network.conversion.retyping import apply_plan
from trtlab.network.conversion.tensor_types import tensor_types
from trtlab.network.graph import (
    all_graphs,
    all_nodes,
    defined_tensors,
    name_nodes,
    sort_nodes,
    unused_name,
    with_inferred_types,
)
from trtlab.network.model_file import load_external_data, write_model
from trtlab.network.precision import plan_types, read_for_conversion
from trtlab.network.rounding.widening import HALF_TYPES, widen_node, widen_tensor

_FLOATS = ("FP32", "FP16", "BF16")
#: The first opset in which a Cast takes BF16.
_BF16_CAST_OPSET = 13
#: Veltkamp's splitting with this factor leaves the 8 significant bits of BF16.
_SPLIT_FACTOR = 2.0**16 + 1
#: Larger values would overflow in that splitting, and are left as they are.
_LARGEST_SPLIT = 1e30


def write_rounded_model(
    source: Path,
    target: Path,
    precision: str,
    kept: Collection[str] = (),
    io_types: Mapping[str, str] | None = None,
) -> None:
    """The arguments are `convert_to_half`'s. Run the copy with graph optimisation off.

    It takes the same inputs as `source`, and gives its outputs in the same types.
    """
    model = read_for_conversion(source)
    own_types = tensor_types(model)
    float_io = {name: data_type for name, data_type in (io_types or {}).items() if data_type in _FLOATS}
    plan = plan_types(model, precision, kept, float_io)
    load_external_data(model, source)
    apply_plan(model, plan)
    model = with_inferred_types(model)

    rounder = _Rounder(model)
    for graph in list(all_graphs(model.graph)):
        _widen_graph(graph)
        rounder.round_results(graph)
    rounder.restore_io(model.graph, own_types)
    name_nodes(model.graph)
    sort_nodes(model.graph)
    write_model(model, target)


class _Rounder:
    """Adds the nodes that round. A node's result keeps its name for the rounded value."""

    def __init__(self, converted: onnx.ModelProto) -> None:
        self._types = tensor_types(converted)
        self._names = {name for graph in all_graphs(converted.graph) for name in defined_tensors(graph)}
        versions = [each.version for each in converted.opset_import if each.domain in ("", "ai.onnx")]
        self._casts_to_bf16 = versions[0] >= _BF16_CAST_OPSET

    def round_results(self, graph: onnx.GraphProto) -> None:
        for node in list(graph.node):
            if node.op_type == "Constant":  # The conversion has rounded it.
                continue
            for index, name in enumerate(node.output):
                if self._types.get(name) in HALF_TYPES:
                    node.output[index] = unused_name(f"{name}_unrounded", self._names)
                    self._round(graph, node.output[index], name, self._types[name])

    def restore_io(self, graph: onnx.GraphProto, own_types: Mapping[str, int]) -> None:
        """Round the inputs that the engine takes in 16 bits, and give the model's own types back."""
        input_names = {value.name for value in graph.input}
        for value in graph.input:
            engine_type = self._types.get(value.name)
            if own_types.get(value.name) in HALF_TYPES:
                inner = self._rename_inside(graph, value.name)
                self._add(graph, "Cast", [value.name], inner, to=TensorProto.FLOAT)
                value.type.tensor_type.elem_type = own_types[value.name]
            elif engine_type in HALF_TYPES:
                self._round(graph, value.name, self._rename_inside(graph, value.name), engine_type)
        for value in graph.output:
            if own_types.get(value.name) in HALF_TYPES:
                value.type.tensor_type.elem_type = own_types[value.name]
                if value.name not in input_names:
                    inner = self._rename_inside(graph, value.name)
                    self._add(graph, "Cast", [inner], value.name, to=own_types[value.name])

    def _rename_inside(self, graph: onnx.GraphProto, name: str) -> str:
        """Give a tensor a new name everywhere but among the model's inputs and outputs."""
        new_name = unused_name(f"{name}_inside", self._names)
        for node in all_nodes(graph):
            for names in (node.input, node.output):
                for index, each in enumerate(names):
                    if each == name:
                        names[index] = new_name
        for value in (*graph.value_info, *graph.initializer):
            if value.name == name:
                value.name = new_name
        return new_name

    def _round(self, graph: onnx.GraphProto, source: str, target: str, element_type: int) -> None:
        if element_type == TensorProto.BFLOAT16 and not self._casts_to_bf16:
            self._round_by_splitting(graph, source, target)
            return
        narrow = self._add(graph, "Cast", [source], to=element_type)
        self._add(graph, "Cast", [narrow], target, to=TensorProto.FLOAT)

    def _round_by_splitting(self, graph: onnx.GraphProto, source: str, target: str) -> None:
        factor = self._add(graph, "Constant", [], value=_scalar(_SPLIT_FACTOR))
        largest = self._add(graph, "Constant", [], value=_scalar(_LARGEST_SPLIT))
        scaled = self._add(graph, "Mul", [source, factor])
        rounded = self._add(graph, "Sub", [scaled, self._add(graph, "Sub", [scaled, source])])
        is_small = self._add(graph, "Less", [self._add(graph, "Abs", [source]), largest])
        self._add(graph, "Where", [is_small, rounded, source], target)

    def _add(
        self,
        graph: onnx.GraphProto,
        operator: str,
        inputs: list[str],
        output: str = "",
        **attributes: int | onnx.TensorProto,
    ) -> str:
        output = output or unused_name("rounding", self._names)
        node = helper.make_node(operator, inputs, [output])
        node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
        graph.node.append(node)
        return output


def _widen_graph(graph: onnx.GraphProto) -> None:
    """Widen its weights, declarations and nodes, but not its nodes' bodies."""
    for tensor in graph.initializer:
        widen_tensor(tensor)
    for sparse in graph.sparse_initializer:
        widen_tensor(sparse.values)
    for value in (*graph.input, *graph.output, *graph.value_info):
        for tensor_type in (value.type.tensor_type, value.type.sequence_type.elem_type.tensor_type):
            if tensor_type.elem_type in HALF_TYPES:
                tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        widen_node(node)


def _scalar(value: float) -> onnx.TensorProto:
    return numpy_helper.from_array(np.array(value, np.float32))
