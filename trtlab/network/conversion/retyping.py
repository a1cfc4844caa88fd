"""Rewriting a model to have the types of a `TypePlan`: its weights, its attributes and its casts."""

from __future__ import annotations

import copy
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from trtlab.network.conversion.type_plan import FP32, NodeTypes, TypePlan
from trtlab.network.graph import (
    all_graphs,
    all_nodes,
    defined_tensors,
    sort_nodes,
    subgraphs,
    unused_name,
)
from trtlab.network.signature import element_type as type_name

_LARGEST_FP16 = 65504.0
_SMALLEST_FP16 = 2.0**-24
_LARGEST_BF16 = 2.0**128 - 2.0**120
#: The attributes that give the type of a node's result.
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")
#: Without a `dtype`, their results are FP32.
_FP32_BY_DEFAULT = ("RandomNormal", "RandomUniform", "SequenceEmpty")


def apply_plan(model: onnx.ModelProto, plan: TypePlan) -> None:
    """Change the model in place. Its nodes keep their names and their order."""
    _Rewriter(model.graph, plan).rewrite(model.graph)
    sort_nodes(model.graph)


class _Rewriter:
    """A tensor that exists in several types has a name for each. The model's own goes to the first."""

    def __init__(self, main: onnx.GraphProto, plan: TypePlan) -> None:
        self._plan = plan
        self._node_names = {node.name for node in all_nodes(main)}
        self._tensor_names = {name for graph in all_graphs(main) for name in defined_tensors(graph)}
        self._versions: dict[tuple[str, int], str] = {}
        self._io_cast_names = {}
        for side, values in (("output", main.output), ("input", main.input)):
            for index, value in enumerate(values):
                self._io_cast_names[value.name] = f"graph_{side}_cast{index}"

    def rewrite(self, graph: onnx.GraphProto) -> None:
        casts = [cast for name in defined_tensors(graph) for cast in self._casts_of(name)]
        for tensor in list(graph.initializer):
            self._rewrite_weight(graph, tensor)
        for node in list(graph.node):
            self._rewrite_bodies(node)
            first_types, *further_types = self._plan.nodes[node.name]
            for types in further_types:
                twin = copy.deepcopy(node)
                twin.name = unused_name(f"{node.name}_{_word(types.outputs[0])}", self._node_names)
                self._rewrite_node(twin, types)
                graph.node.append(twin)
            self._rewrite_node(node, first_types)
        graph.node.extend(casts)
        for value in (*graph.input, *graph.output, *graph.value_info):
            self._declare(value, self._main_type(value.name))

    def _main_type(self, name: str) -> int | None:
        """The type of the version that has the tensor's own name."""
        if name in self._plan.io:
            return self._plan.io[name]
        if name in self._plan.written:
            return self._plan.written[name][0]
        return self._plan.original.get(name)

    def _version(self, name: str, element_type: int | None) -> str:
        """The name of a tensor in one type."""
        if not name or element_type is None or self._main_type(name) in (element_type, None):
            return name
        key = (name, element_type)
        if key not in self._versions:
            self._versions[key] = unused_name(f"{name}_cast_to_{_word(element_type)}", self._tensor_names)
        return self._versions[key]

    def _casts_of(self, name: str) -> list[onnx.NodeProto]:
        """A Cast for each type that the tensor is read in and not written in."""
        if name not in self._plan.original:
            return []
        written = self._plan.written.get(name, [self._plan.original[name]])
        source = self._version(name, written[-1])
        casts = []
        for element_type in sorted(self._plan.read.get(name, set()).difference(written)):
            node_name = self._io_cast_names.get(name, f"{name}_cast_to_{_word(element_type)}_node")
            node_name = unused_name(node_name, self._node_names)
            target = self._version(name, element_type)
            casts.append(helper.make_node("Cast", [source], [target], node_name, to=element_type))
        return casts

    def _rewrite_weight(self, graph: onnx.GraphProto, tensor: onnx.TensorProto) -> None:
        name = tensor.name
        first_type, *further_types = self._plan.written[name]
        for element_type in further_types:
            twin = graph.initializer.add()
            twin.CopyFrom(tensor)
            twin.name = self._version(name, element_type)
            _round_weights(twin, element_type)
        tensor.name = self._version(name, first_type)
        _round_weights(tensor, first_type)

    def _rewrite_bodies(self, node: onnx.NodeProto) -> None:
        for body, types in zip(subgraphs(node), self._plan.body_outputs.get(node.name, ()), strict=True):
            self.rewrite(body)
            for value, element_type in zip(body.output, types, strict=False):
                value.name = self._version(value.name, element_type)
                self._declare(value, element_type)

    def _rewrite_node(self, node: onnx.NodeProto, types: NodeTypes) -> None:
        if node.output:
            self._set_result_type(node, types.outputs[0])
        if node.op_type == "Cast" and types.inputs == types.outputs and self._has_new_io_type(node):
            node.op_type = "Identity"
            del node.attribute[:]
        node.input[:] = [self._version(*pair) for pair in zip(node.input, types.inputs, strict=True)]
        node.output[:] = [self._version(*pair) for pair in zip(node.output, types.outputs, strict=True)]

    def _has_new_io_type(self, node: onnx.NodeProto) -> bool:
        io = self._plan.io
        return any(
            name in io and io[name] != self._plan.original[name] for name in (*node.input, *node.output)
        )

    def _set_result_type(self, node: onnx.NodeProto, new_type: int | None) -> None:
        """Change the attributes that decide the type of the node's result."""
        old_type = self._plan.original.get(node.output[0])
        if node.op_type == "SequenceEmpty":
            old_type = FP32
            new_type = self._plan.narrow
        if new_type is None or new_type == old_type:
            return
        if node.op_type in _FP32_BY_DEFAULT and not any(each.name == "dtype" for each in node.attribute):
            node.attribute.append(helper.make_attribute("dtype", FP32))
        if node.op_type == "ConstantOfShape" and not node.attribute:
            zero = numpy_helper.from_array(np.zeros(1, np.float32))
            node.attribute.append(helper.make_attribute("value", zero))
        for attribute in node.attribute:
            if attribute.name in TYPE_ATTRIBUTES and attribute.i == old_type:
                attribute.i = new_type
            elif attribute.name == "value" and node.op_type in ("Constant", "ConstantOfShape"):
                _round_weights(attribute.t, new_type)

    def _declare(self, value: onnx.ValueInfoProto, element_type: int | None) -> None:
        if element_type is not None and value.type.HasField("tensor_type"):
            value.type.tensor_type.elem_type = element_type
        elif value.type.sequence_type.elem_type.tensor_type.elem_type == FP32:
            value.type.sequence_type.elem_type.tensor_type.elem_type = self._plan.narrow


def _word(element_type: int | None) -> str:
    """Such as "fp16"."""
    return str(type_name(element_type or TensorProto.UNDEFINED)).lower()


def _round_weights(tensor: onnx.TensorProto, element_type: int) -> None:
    """Store a float tensor in another float type."""
    if tensor.data_type == element_type:
        return
    values = numpy_helper.to_array(tensor).astype(np.float32, copy=False)
    tensor.data_type = element_type
    tensor.raw_data = stored_weights(values, element_type).tobytes()
    tensor.ClearField("float_data")
    tensor.ClearField("int32_data")


def stored_weights(weights: NDArray[np.float32], element_type: int) -> NDArray[Any]:
    """Weights as the converted model holds them. What is finite stays so, and in FP16 what is not 0."""
    values = weights.reshape(-1)
    rounded: NDArray[Any] = values
    if element_type == TensorProto.FLOAT16:
        rounded = _clipped(values, _LARGEST_FP16).astype(np.float16)
        vanished = (rounded == 0) & (values != 0)
        rounded[vanished] = np.copysign(_SMALLEST_FP16, values[vanished])
    elif element_type == TensorProto.BFLOAT16:
        rounded = _clipped(values, _LARGEST_BF16).astype(ml_dtypes.bfloat16)
    return rounded.reshape(weights.shape)


def _clipped(values: NDArray[np.float32], limit: float) -> NDArray[np.float32]:
    """A mask's lowest float must not round to infinity, where 0 times it is NaN."""
    clipped = np.clip(values, -limit, limit)
    np.copyto(clipped, values, where=np.isinf(values))
    return clipped
