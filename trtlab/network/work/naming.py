"""The names under which TensorRT, ONNX Runtime and trtlab's own conversions know a model's nodes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import onnx

from trtlab.network.graph import all_nodes, name_nodes, parser_name, with_functions_inlined

_Functions = Mapping[tuple[str, str], onnx.FunctionProto]


class Place(NamedTuple):
    """Where a node stood in the model before its local functions were inlined."""

    node: onnx.NodeProto
    #: The calls of local functions that lead to it, outermost first.
    calls: tuple[onnx.NodeProto, ...] = ()
    #: What TensorRT's parser writes after its name in a layer's metadata, such as " | call (Function)".
    suffix: str = ""

    def names(self) -> list[str]:
        """All that a layer may call the node. On the CPU a function's nodes go by the call's name."""
        own_name = parser_name(self.node)
        names = [own_name, own_name + self.suffix]
        names += [parser_name(call) for call in self.calls]
        for attribute in self.node.attribute:
            # The layers that feed an If's branches.
            if self.node.op_type == "If" and attribute.type == onnx.AttributeProto.GRAPH:
                names.append(own_name + _branch_suffix(self.node, attribute) + self.suffix)
        return list(dict.fromkeys(names))


def with_unique_names(model: onnx.ModelProto) -> tuple[onnx.ModelProto, dict[str, Place]]:
    """The model inlined and named as precision conversion leaves it, and by those names each node's place."""
    inlined = with_functions_inlined(model)
    functions = {(function.domain, function.name): function for function in model.functions}
    for kept in inlined.functions:
        functions.pop((kept.domain, kept.name), None)

    names = [node.name for node in all_nodes(inlined.graph)]
    if not all(names) or len(set(names)) < len(names):
        if inlined is model:  # The caller's model stays as it is.
            inlined = onnx.ModelProto()
            inlined.CopyFrom(model)
        name_nodes(inlined.graph)

    # Inlining keeps the order of the nodes.
    before = list(_places(model.graph.node, functions))
    after = list(_places(inlined.graph.node, {}))
    if len(before) != len(after):
        before = after
    return inlined, {new.node.name: old for new, old in zip(after, before, strict=True)}


def _places(
    nodes: Iterable[onnx.NodeProto],
    functions: _Functions,
    calls: tuple[onnx.NodeProto, ...] = (),
    suffix: str = "",
) -> Iterator[Place]:
    """Each node's place, with the nodes of `functions` instead of their calls."""
    for node in nodes:
        function = functions.get((node.domain, node.op_type))
        if function is not None:
            call_suffix = f" | {parser_name(node)} ({node.op_type}){suffix}"
            yield from _places(function.node, functions, (*calls, node), call_suffix)
            continue
        yield Place(node, calls, suffix)
        for attribute in node.attribute:
            if attribute.type != onnx.AttributeProto.GRAPH:
                continue
            body_suffix = suffix
            if node.op_type == "If":
                body_suffix = _branch_suffix(node, attribute) + suffix
            yield from _places(attribute.g.node, functions, calls, body_suffix)


def _branch_suffix(node: onnx.NodeProto, branch: onnx.AttributeProto) -> str:
    return f" | {branch.g.name} ({branch.name}) | {parser_name(node)} (If)"
