"""Faults in how a graph's nodes are joined. No runtime takes such a graph, and few say where the fault is."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter

import onnx

from trtlab.core.errors import quoted
from trtlab.network.graph import (
    Scope,
    defined_tensors,
    describe_node,
    model_scopes,
    parser_name,
    producer_indices,
    tensors_read_by,
)


def graph_fault(model: onnx.ModelProto) -> str | None:
    """A sentence, with no full stop, on a tensor that is written twice, a cycle, or an unwritten output."""
    for scope in model_scopes(model):
        fault = _written_twice(scope) or _cycle(scope)
        if fault is not None:
            return fault
    defined = set(defined_tensors(model.graph))
    for value in model.graph.output:
        if value.name not in defined:
            return f'No node writes the output "{value.name}"'
    return None


def _written_twice(scope: Scope) -> str | None:
    writers: dict[str, onnx.NodeProto] = {}
    for node in scope.node:
        for name in filter(None, node.output):
            if name in writers:
                return f'Both {describe_node(writers[name])} and {describe_node(node)} write "{name}"'
            writers[name] = node
    return None


def _cycle(scope: Scope) -> str | None:
    producers = producer_indices(scope.node)
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for index, node in enumerate(scope.node):
        sorter.add(index, *[producers[name] for name in tensors_read_by(node) if name in producers])
    try:
        sorter.prepare()
    except CycleError as error:
        names = [parser_name(scope.node[index]) for index in error.args[1][:-1]]
        return f"These nodes form a cycle: {quoted(names, 6)}"
    return None
