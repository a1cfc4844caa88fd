"""Walking an ONNX graph, the bodies of its loops and branches included."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

import onnx


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.type == onnx.AttributeProto.GRAPH:
            yield attribute.g
        yield from attribute.graphs


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for body in subgraphs(node):
            yield from all_graphs(body)


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """The graph's own nodes first, then those of its bodies."""
    for each in all_graphs(graph):
        yield from each.node


def reads(node: onnx.NodeProto) -> list[str]:
    """A node's inputs, and what its bodies take from the graph around it."""
    bodies = [graph for body in subgraphs(node) for graph in all_graphs(body)]
    own = {value.name for graph in bodies for value in graph.input}
    own.update(tensor.name for graph in bodies for tensor in graph.initializer)
    own.update(name for graph in bodies for inner in graph.node for name in inner.output)
    taken = [name for graph in bodies for inner in graph.node for name in inner.input]
    taken += [value.name for graph in bodies for value in graph.output]
    return [*node.input, *dict.fromkeys(name for name in taken if name not in own and name not in node.input)]


def all_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    """Every stored tensor: initializers, and the values of nodes such as Constant."""
    for each in all_graphs(graph):
        yield from each.initializer
        for node in each.node:
            for attribute in node.attribute:
                if attribute.type == onnx.AttributeProto.TENSOR:
                    yield attribute.t
                yield from attribute.tensors


def name_nodes(graph: onnx.GraphProto) -> None:
    """Give each node a name of its own, keeping those that already are."""
    nodes = list(all_nodes(graph))
    taken, seen = {node.name for node in nodes}, {""}
    for index, node in enumerate(nodes):
        if node.name in seen:
            name = f"{node.name or node.op_type}_{index}"
            while name in taken:
                name += "_"
            node.name = name
            taken.add(name)
        seen.add(node.name)


def describe_node(node: onnx.NodeProto) -> str:
    """How a message points at a node, which need not have a name."""
    operator = f"{node.domain}::{node.op_type}" if node.domain else node.op_type
    if node.name:
        return f'node "{node.name}" ({operator})'
    return f'the unnamed {operator} node that writes "{next(iter(node.output), "")}"'


def with_inferred_types(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with its tensors' types and dims. It uses up `model`, whose large weights move over.

    They are set aside meanwhile, since ONNX's inference cannot take over 2 GB.
    """
    aside = {}
    for index, tensor in enumerate(model.graph.initializer):
        if math.prod(tensor.dims) > 1024 and tensor.HasField("raw_data"):
            aside[index] = tensor.raw_data
            tensor.ClearField("raw_data")
    with suppress(onnx.shape_inference.InferenceError):  # The runtime says what is wrong with the model.
        model = onnx.shape_inference.infer_shapes(model)
    while aside:
        index, content = aside.popitem()
        model.graph.initializer[index].raw_data = content
    return model
