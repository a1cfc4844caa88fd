"""Saying why the ONNX parser refused a model, and at which nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.errors import InputError
from trtlab.network.graph import Scope, describe_node, first_output, subgraphs
from trtlab.network.model_file import read_model

_MAX_ERRORS_LISTED = 5


class _PlacedNode(NamedTuple):
    node: onnx.NodeProto
    #: Its index in its own graph or function, then that of each node around it.
    indices: tuple[int, ...]
    #: Such as ` in the function "Block"`. It is empty in the main graph.
    where: str
    #: If so, the index of the node that calls the function is not among `indices`.
    is_in_function: bool


def parse_error(api: Api, parser: Any, log: Log, model: Path) -> InputError:
    """The error for a model that the ONNX parser refused. It names the nodes at fault."""
    reasons = _parser_reasons(api, parser, read_model(model, weights=False))
    faults = [f"{place}: {reason}" for place, reason in reasons.items()]
    if not faults:
        faults = [f"the model: {log.cause()}"]
    listed = "; ".join(faults[:_MAX_ERRORS_LISTED])
    if len(faults) > _MAX_ERRORS_LISTED:
        listed += f"; and {len(faults) - _MAX_ERRORS_LISTED} more"
    return InputError(
        f"TensorRT cannot import {listed}. "
        "Give its plugin, export the model without it or with another opset, or use a newer TensorRT."
    )


def _parser_reasons(api: Api, parser: Any, model: onnx.ModelProto) -> dict[str, str]:
    """The parser's first complaint about each node, by the node's description."""
    namesakes = _nodes_by_operator_and_name(model)
    reasons: dict[str, str] = {}
    for index in range(parser.num_errors):
        error = parser.get_error(index)
        place = "the model"
        if api.has_parser_node_names and error.node_operator():
            place = _describe_named_node(error, namesakes)
        elif 0 <= error.node() < len(model.graph.node):  # TensorRT 8 always counts in the main graph.
            place = describe_node(model.graph.node[error.node()])
        reason = " ".join(error.desc().split())
        if "plugin" in reason.lower() and "found" in reason.lower():
            reason = "unsupported operator, and no plugin of that name is registered"
        reasons.setdefault(place, reason.rstrip("."))
    return reasons


def _describe_named_node(error: Any, namesakes: dict[tuple[str, str], list[_PlacedNode]]) -> str:
    """Describe the node that has the error's operator and name, and guess at none if several may be meant."""
    operator = error.node_operator()
    name = error.node_name()
    candidates = namesakes.get((operator, name), [])
    if len(candidates) > 1:
        candidates = _narrow_down(candidates, error)
    if len(candidates) == 1:
        return describe_node(candidates[0].node) + candidates[0].where
    if name:
        return f'node "{name}" ({operator})'
    return f"an unnamed {operator} node"


def _narrow_down(candidates: Sequence[_PlacedNode], error: Any) -> list[_PlacedNode]:
    """Those of several nodes with one name, or with none, that the error's text or index can mean.

    Early releases of TensorRT 10 count in the node's own graph, and later ones give the node around it.
    """
    words = set(error.desc().split())
    # This is what the parser calls a node that has no name.
    mentioned = [placed for placed in candidates if f"node_of_{first_output(placed.node)}" in words]
    if len(mentioned) == 1:
        return mentioned
    index = error.node()
    return [placed for placed in candidates if index in placed.indices or placed.is_in_function]


def _nodes_by_operator_and_name(model: onnx.ModelProto) -> dict[tuple[str, str], list[_PlacedNode]]:
    placed_nodes = list(_walk(model.graph, (), "", is_in_function=False))
    for function in model.functions:
        placed_nodes += _walk(function, (), f' in the function "{function.name}"', is_in_function=True)
    namesakes: dict[tuple[str, str], list[_PlacedNode]] = {}
    for placed in placed_nodes:
        namesakes.setdefault((placed.node.op_type, placed.node.name), []).append(placed)
    return namesakes


def _walk(scope: Scope, outer: tuple[int, ...], where: str, is_in_function: bool) -> Iterator[_PlacedNode]:
    for index, node in enumerate(scope.node):
        indices = (index, *outer)
        yield _PlacedNode(node, indices, where, is_in_function)
        for body in subgraphs(node):
            yield from _walk(body, indices, f" inside {describe_node(node)}{where}", is_in_function)
