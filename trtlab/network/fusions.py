"""Which nodes of a model each node of its optimised graph came from."""

from __future__ import annotations

import onnx


def source_nodes(original: onnx.GraphProto, optimised: onnx.GraphProto) -> list[tuple[str, ...]]:
    """For each optimised node, the names of the original nodes whose work it does.

    Fusions keep the names of the tensors at their edges, so the sources of a fused node are the nodes
    between its output and the tensors that still exist. A node whose output is new is part of a
    replacement of several nodes, and shares the sources of the node that reads it.
    """
    producer = {name: index for index, node in enumerate(original.node) for name in node.output if name}
    surviving = {name for node in optimised.node for name in (*node.input, *node.output)}
    inherited: dict[str, set[int]] = {}
    sources = []
    for node in reversed(optimised.node):
        found: set[int] = set()
        pending = [producer[name] for name in node.output if name in producer]
        unchanged = {
            index
            for index in pending
            if (original.node[index].op_type, original.node[index].name) == (node.op_type, node.name)
        }
        while pending and not unchanged:
            index = pending.pop()
            if index not in found and original.node[index].op_type != "Constant":
                found.add(index)
                inputs = original.node[index].input
                pending.extend(
                    producer[name] for name in inputs if name in producer and name not in surviving
                )
        found = unchanged or found or set().union(*(inherited.get(name, ()) for name in node.output))
        for name in node.input:
            if name not in producer:
                inherited.setdefault(name, set()).update(found)
        sources.append(tuple(filter(None, (original.node[index].name for index in sorted(found)))))
    return sources[::-1]
