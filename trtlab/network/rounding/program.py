"""A model as a list of steps, which can be run many times with different nodes in FP32."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx

from trtlab.network.conversion.shape_arithmetic import shape_nodes
from trtlab.network.conversion.tensor_types import tensor_types
from trtlab.network.conversion.type_plan import TypePlan
from trtlab.network.graph import all_graphs, defined_tensors, subgraphs, tensors_read_by
from trtlab.network.precision import plan_types, read_for_conversion
from trtlab.network.rounding.kernels import Kernel
from trtlab.network.rounding.weights import Weights

_CONTROL_FLOW = ("If", "Loop", "Scan")
_FLOATS = ("FP32", "FP16", "BF16")


@dataclass
class Step:
    """One node. A Constant is a weight, and no step."""

    node: onnx.NodeProto
    name: str
    op: str
    #: "" is an optional tensor that is left out.
    inputs: list[str]
    outputs: list[str]
    #: An If, Loop or Scan has bodies, in the order of its attributes, and any other node has a kernel.
    kernel: Kernel | None = None
    bodies: dict[str, Body] = field(default_factory=dict)
    #: In the main graph, the tensors that no later step reads.
    frees: list[str] = field(default_factory=list)


@dataclass
class Body:
    inputs: list[str]
    steps: list[Step]
    outputs: list[str]


class Program:
    """The nodes have the names that the conversion and `keep_fp32` give them."""

    def __init__(self, path: Path) -> None:
        model = read_for_conversion(path)
        self.weights = Weights(model, path)
        self._model = _without_weights(model)
        del model
        self.types = tensor_types(self._model)
        #: The nodes that compute dims, where any rounding would change a tensor's size.
        self.shape_nodes = shape_nodes(self._model.graph)
        #: Those of the bodies too, each before the step that holds it.
        self.steps: list[Step] = []
        self._header = onnx.ModelProto(
            ir_version=self._model.ir_version,
            opset_import=self._model.opset_import,
            functions=self._model.functions,
        )
        self._sessions: dict[Any, Any] = {}
        self.main = self._body(self._model.graph)
        self._note_last_uses()

    def plan(self, precision: str, kept: Collection[str], io_types: Mapping[str, str]) -> TypePlan:
        """The types that the conversion would give. Inputs and outputs that become integers are left."""
        float_io = {name: data_type for name, data_type in io_types.items() if data_type in _FLOATS}
        return plan_types(self._model, precision, kept, float_io)

    def _body(self, graph: onnx.GraphProto) -> Body:
        steps = []
        for node in graph.node:
            if node.op_type == "Constant" and node.output[0] in self.weights:
                continue
            step = Step(node, node.name, node.op_type, list(node.input), list(node.output))
            if node.op_type in _CONTROL_FLOW and node.domain in ("", "ai.onnx"):
                graphs = [each for each in node.attribute if each.type == onnx.AttributeProto.GRAPH]
                step.bodies = {each.name: self._body(each.g) for each in graphs}
            else:
                step.inputs = tensors_read_by(node)
                step.kernel = Kernel(node, self._header, self.types, self._sessions)
            steps.append(step)
            self.steps.append(step)
        return Body([value.name for value in graph.input], steps, [value.name for value in graph.output])

    def _note_last_uses(self) -> None:
        needed = set(self.main.outputs)
        for step in reversed(self.main.steps):
            names = [*tensors_read_by(step.node), *step.outputs]
            for body in subgraphs(step.node):
                names += [name for graph in all_graphs(body) for name in defined_tensors(graph)]
            step.frees = [name for name in dict.fromkeys(names) if name not in needed]
            needed.update(names)


def _without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy, since protobuf frees the memory of a cleared field only with the whole message."""
    for tensor in model.graph.initializer:
        tensor.ClearField("raw_data")
        tensor.ClearField("float_data")
    return onnx.ModelProto.FromString(model.SerializeToString())
