"""Which nodes of a model each node of its optimised graph came from."""

from __future__ import annotations

from collections.abc import Mapping

import onnx

from trtlab.network.graph import producer_indices


def source_nodes(original: onnx.GraphProto, optimised: onnx.GraphProto) -> list[tuple[str, ...]]:
    """For each optimised node, the names of the original nodes whose work it does.

    Fusions keep the names of the tensors at their edges, so the sources of a fused node are the nodes
    between its output and the tensors that still exist. A node whose output is new is part of a
    replacement of several nodes, and shares the sources of the node that reads it.
    """
    producers = producer_indices(original.node)
    surviving_tensors: set[str] = set()
    for node in optimised.node:
        surviving_tensors.update(node.input, node.output)

    # The walk goes backwards, so that the readers of a new tensor come before the node that writes it.
    sources_of_readers: dict[str, set[int]] = {}
    names_by_node = []
    for node in reversed(optimised.node):
        writers = [producers[name] for name in node.output if name in producers]
        sources = {index for index in writers if _is_same_node(original.node[index], node)}
        if not sources:
            sources = _fused_nodes(original, writers, producers, surviving_tensors)
        if not sources:
            for name in node.output:
                sources.update(sources_of_readers.get(name, ()))
        for name in node.input:
            if name not in producers:
                sources_of_readers.setdefault(name, set()).update(sources)
        names = [original.node[index].name for index in sorted(sources)]
        names_by_node.append(tuple(name for name in names if name))
    names_by_node.reverse()
    return names_by_node


def _is_same_node(first: onnx.NodeProto, second: onnx.NodeProto) -> bool:
    return first.op_type == second.op_type and first.name == second.name


def _fused_nodes(
    original: onnx.GraphProto, writers: list[int], producers: Mapping[str, int], surviving_tensors: set[str]
) -> set[int]:
    """The indices of the writers and of the nodes upstream of them, as far as the surviving tensors."""
    fused: set[int] = set()
    pending = list(writers)
    while pending:
        index = pending.pop()
        node = original.node[index]
        if index in fused or node.op_type == "Constant":
            continue
        fused.add(index)
        for name in node.input:
            if name in producers and name not in surviving_tensors:
                pending.append(producers[name])
    return fused
