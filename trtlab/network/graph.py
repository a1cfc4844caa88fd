"""Walking an ONNX graph, the bodies of its loops and branches included."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

import onnx

#: Shape inference may need the values of a tensor up to this size, but not of a larger one.
_MAX_ELEMENTS_FOR_INFERENCE = 1024


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    """A node's own bodies, such as the branches of an If."""
    for attribute in node.attribute:
        if attribute.type == onnx.AttributeProto.GRAPH:
            yield attribute.g
        yield from attribute.graphs


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph itself, then its bodies at every depth."""
    yield graph
    for node in graph.node:
        for body in subgraphs(node):
            yield from all_graphs(body)


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """The graph's own nodes first, then those of its bodies."""
    for scope in all_graphs(graph):
        yield from scope.node


def all_initializers(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    """The graph's own initializers first, then those of its bodies."""
    for scope in all_graphs(graph):
        yield from scope.initializer


def all_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    """Every stored tensor: initializers, and the values of nodes such as Constant."""
    for scope in all_graphs(graph):
        yield from scope.initializer
        for node in scope.node:
            for attribute in node.attribute:
                if attribute.type == onnx.AttributeProto.TENSOR:
                    yield attribute.t
                yield from attribute.tensors


def tensors_read_by(node: onnx.NodeProto) -> list[str]:
    """The names of a node's inputs, and of what its bodies take from the graph around it."""
    bodies: list[onnx.GraphProto] = []
    for body in subgraphs(node):
        bodies.extend(all_graphs(body))

    defined_inside: set[str] = set()
    used_inside: list[str] = []
    for body in bodies:
        defined_inside.update(value.name for value in body.input)
        defined_inside.update(tensor.name for tensor in body.initializer)
        for inner_node in body.node:
            defined_inside.update(inner_node.output)
            used_inside.extend(inner_node.input)
    for body in bodies:
        used_inside.extend(value.name for value in body.output)

    names = list(node.input)
    skipped = defined_inside.union(names)
    for name in used_inside:
        if name not in skipped:
            names.append(name)
            skipped.add(name)
    return names


def producer_indices(nodes: Iterable[onnx.NodeProto]) -> dict[str, int]:
    """For each tensor's name, the index of the node that writes it."""
    producers = {}
    for index, node in enumerate(nodes):
        for name in node.output:
            if name:  # An optional output that is left out has no name.
                producers[name] = index
    return producers


def int_attribute(node: onnx.NodeProto, name: str) -> int:
    """The value of an integer attribute, or 0 if the node lacks it."""
    for attribute in node.attribute:
        if attribute.name == name:
            return attribute.i
    return 0


def first_output(node: onnx.NodeProto) -> str:
    """The name of a node's first output, or "" if it has none."""
    return node.output[0] if node.output else ""


def name_nodes(graph: onnx.GraphProto) -> None:
    """Give every node a unique name. The first node with a name keeps it."""
    nodes = list(all_nodes(graph))
    taken = {node.name for node in nodes}
    seen = set()
    for index, node in enumerate(nodes):
        if not node.name or node.name in seen:
            name = f"{node.name or node.op_type}_{index}"
            while name in taken:
                name += "_"
            node.name = name
            taken.add(name)
        seen.add(node.name)


def describe_node(node: onnx.NodeProto) -> str:
    """How a message points at a node, which need not have a name."""
    operator = node.op_type
    if node.domain:
        operator = f"{node.domain}::{operator}"
    if node.name:
        return f'node "{node.name}" ({operator})'
    return f'the unnamed {operator} node that writes "{first_output(node)}"'


def with_inferred_types(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with its tensors' types and dims. Do not use `model` afterwards: its weights move over.

    ONNX's shape inference cannot take over 2 GB, so large weights are taken out while it runs.
    """
    weights = {}
    for index, tensor in enumerate(model.graph.initializer):
        if math.prod(tensor.dims) > _MAX_ELEMENTS_FOR_INFERENCE and tensor.HasField("raw_data"):
            weights[index] = tensor.raw_data
            tensor.ClearField("raw_data")
    with suppress(onnx.shape_inference.InferenceError):  # The runtime says what is wrong with the model.
        model = onnx.shape_inference.infer_shapes(model)
    while weights:  # One at a time, so that the weights are never all in memory twice.
        index, content = weights.popitem()
        model.graph.initializer[index].raw_data = content
    return model
