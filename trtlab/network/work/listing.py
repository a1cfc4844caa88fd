"""A model's nodes and tensors in one numbered list each, with functions inlined and bodies included."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import onnx

from trtlab.network.graph import producer_indices, tensors_read_by
from trtlab.network.work.naming import Place, with_unique_names
from trtlab.network.work.tensors import Known, from_constant_node, from_stored, operator_name

#: Their results differ from run to run, so they are not folded even if their inputs are constant.
RANDOM_OPERATORS = frozenset(
    {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
)


@dataclass
class ListedTensor:
    name: str
    is_constant: bool = False
    #: What is known at every shape, which is everything for a weight.
    stored: Known = field(default_factory=Known)
    declared: onnx.TypeProto | None = None


class Body(NamedTuple):
    """The main graph, a branch or a loop's body. The numbers are indices into the listing."""

    inputs: tuple[int, ...]
    nodes: tuple[int, ...]
    outputs: tuple[int, ...]


class ListedNode(NamedTuple):
    proto: onnx.NodeProto
    operator: str
    #: None stands for an optional tensor that is left out.
    inputs: tuple[int | None, ...]
    outputs: tuple[int | None, ...]
    place: Place
    inside: str | None
    #: By the name of the attribute, such as "then_branch".
    bodies: dict[str, Body]
    is_constant: bool


class Listing:
    """Each node comes after those that it reads from, and after those of its own bodies."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.nodes: list[ListedNode] = []
        self.tensors: list[ListedTensor] = []
        inlined, self._places = with_unique_names(model)
        self.opsets = {opset.domain: opset.version for opset in inlined.opset_import}
        if "ai.onnx" in self.opsets:
            self.opsets[""] = self.opsets.pop("ai.onnx")
        self.main = self._add_graph(inlined.graph, ChainMap(), inside=None)

    def _add_graph(self, graph: onnx.GraphProto, outer: ChainMap[str, int], inside: str | None) -> Body:
        scope = outer.new_child()
        own_tensors = scope.maps[0]
        for weight in graph.initializer:
            scope[weight.name] = self._add_tensor(ListedTensor(weight.name, True, from_stored(weight)))
        for sparse in graph.sparse_initializer:
            stored = Known(sparse.values.data_type, tuple(sparse.dims))
            scope[sparse.values.name] = self._add_tensor(ListedTensor(sparse.values.name, True, stored))
        inputs = []
        for value in graph.input:
            if value.name not in own_tensors:  # Old exporters list the weights as inputs too.
                scope[value.name] = self._add_tensor(ListedTensor(value.name))
                inputs.append(scope[value.name])

        nodes = tuple(self._add_node(node, scope, inside) for node in _in_run_order(graph.node))
        outputs = tuple(self._find_tensor(value.name, scope) for value in graph.output)
        for value in (*graph.value_info, *graph.output, *graph.input):
            if value.name in own_tensors:
                self.tensors[own_tensors[value.name]].declared = value.type
        return Body(tuple(inputs), nodes, outputs)

    def _add_node(self, node: onnx.NodeProto, scope: ChainMap[str, int], inside: str | None) -> int:
        operator = operator_name(node)
        inputs: list[int | None] = []
        for name in node.input:
            if name:
                inputs.append(self._find_tensor(name, scope))
            else:
                inputs.append(None)
        bodies = {}
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                bodies[attribute.name] = self._add_graph(attribute.g, scope, inside=node.name)

        read = [self.tensors[index] for index in inputs if index is not None]
        is_constant = bool(read) and all(tensor.is_constant for tensor in read)
        if bodies or operator in RANDOM_OPERATORS:
            is_constant = False
        stored = Known()
        if operator == "Constant":
            is_constant = True
            stored = from_constant_node(node)

        outputs: list[int | None] = []
        for name in node.output:
            if name:
                scope[name] = self._add_tensor(ListedTensor(name, is_constant, stored))
                outputs.append(scope[name])
            else:
                outputs.append(None)
        place = self._places[node.name]
        self.nodes.append(
            ListedNode(node, operator, tuple(inputs), tuple(outputs), place, inside, bodies, is_constant)
        )
        return len(self.nodes) - 1

    def _find_tensor(self, name: str, scope: ChainMap[str, int]) -> int:
        """A tensor that nothing writes is listed too, with nothing known of it."""
        try:
            return scope[name]
        except KeyError:
            scope[name] = self._add_tensor(ListedTensor(name))
            return scope[name]

    def _add_tensor(self, tensor: ListedTensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1


def _in_run_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """The nodes in their own order, but each after those that it reads from. Runtimes take any order."""
    nodes = list(nodes)
    producers = producer_indices(nodes)
    ordered = []
    begun = set()
    placed = set()
    pending = list(reversed(range(len(nodes))))
    while pending:
        index = pending.pop()
        if index in placed:
            continue
        if index in begun:
            placed.add(index)
            ordered.append(nodes[index])
            continue
        begun.add(index)
        pending.append(index)
        for name in tensors_read_by(nodes[index]):
            if name in producers and producers[name] not in begun:
                pending.append(producers[name])
    return ordered
