"""Converting a model's precision, for runtimes that take their types from the model."""

from __future__ import annotations

from pathlib import Path

import onnx

from trtlab.network.graph import all_graphs, all_nodes, name_nodes, subgraphs, with_inferred_types
from trtlab.network.model_file import load_external_data, read_model, write_model


def convert_to_fp16(source: Path, target: Path) -> None:
    """Write an FP16 copy of a model of any size. Its inputs and outputs keep their types."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    model = read_model(source)
    name_nodes(model.graph)
    model = with_inferred_types(model)
    load_external_data(model, source)
    model = convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=True)
    for graph in all_graphs(model.graph):
        _sort_nodes(graph)
    write_model(model, target)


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
            needs = [producer[name] for name in _reads(nodes[index]) if name in producer]
            stack.extend(need for need in needs if need not in rank and need not in entered)
    by_name = {nodes[index].output[0]: place for index, place in rank.items() if nodes[index].output}
    graph.node.sort(key=lambda node: by_name.get(next(iter(node.output), ""), len(nodes)))


def _reads(node: onnx.NodeProto) -> list[str]:
    """A node's inputs, and what its bodies take from the enclosing graph."""
    inner = [name for body in subgraphs(node) for each in all_nodes(body) for name in each.input]
    return [*node.input, *inner]
