"""Saying why the ONNX parser refused a model, and at which nodes.

TensorRT 8's parser stops at its first error, and names only the node of the main graph. Later ones import
nodes up to the first error, and after it only check each node's operator and attributes. Of the errors in a
body they may report just the last. So no one parse lists every blocker: see capture/blockers.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from trtlab.capture.shared.protocol import ParsedFile, Refusal
from trtlab.capture.shared.ways_out import UNSUPPORTED, input_blocker, parser_way_out
from trtlab.capture.worker.tensorrt.building.options import prepare_parser
from trtlab.capture.worker.tensorrt.callbacks import SOURCE_LOCATION, Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.diagnosis.blockers import Blocker, BuildFailure
from trtlab.core.errors import InputError
from trtlab.core.options.settings import BuildSettings
from trtlab.formats.messages.causes import quote
from trtlab.network.graph import Scope, all_nodes, describe_node, first_output, parser_name, subgraphs
from trtlab.network.graph_faults import graph_fault
from trtlab.network.model_file import read_model

_MAX_ERRORS_LISTED = 5
#: With no GPU, TensorRT-RTX adds this line to errors that have nothing to do with it.
_NO_DRIVER = re.compile(r"\n.*catchCudaError.*driver version is insufficient.*")
#: An assertion's C++ condition, before the words that explain it.
_CONDITION = re.compile(r'^(?:Assertion failed: )?.*&& "(?P<words>[^"]+)"[ )]*$', re.S)
_NODE_HEADING = re.compile(r"^(?:Invalid Node|Exception occurred in) - .*\n(?=.)")
_NOT_SORTED = "sort the model topologically"


class _PlacedNode(NamedTuple):
    node: onnx.NodeProto
    #: Its index in its own graph or function, then that of each node around it.
    indices: tuple[int, ...]
    #: Such as ` in the function "Block"`. It is empty in the main graph.
    where: str
    #: If so, the index of the node that calls the function is not among `indices`.
    is_in_function: bool


class _Complaint(NamedTuple):
    #: How a message points at the node, the input or the model.
    subject: str
    refusal: Refusal
    placed: _PlacedNode | None = None


def parse_error(api: Api, parser: Any, log: Log, path: Path) -> InputError:
    """The error for a model that the ONNX parser refused. It names the nodes at fault."""
    model = read_model(path, weights=False)
    complaints = _complaints(api, parser, log, model)
    faults = [f"{complaint.subject}: {complaint.refusal.reason}" for complaint in complaints]
    listed = "; ".join(faults[:_MAX_ERRORS_LISTED])
    if len(faults) > _MAX_ERRORS_LISTED:
        listed += f"; and {len(faults) - _MAX_ERRORS_LISTED} more"

    blockers = tuple(_as_blocker(complaint, model) for complaint in complaints)
    first_reason = complaints[0].refusal.reason
    ways_out = [blocker.advice for blocker in blockers[:_MAX_ERRORS_LISTED]]
    failure = BuildFailure("parser", "nodes", first_reason, " ".join(dict.fromkeys(ways_out)), blockers)
    fault = None
    if complaints[0].placed is None or _NOT_SORTED in listed:
        fault = graph_fault(model)
    if fault is not None:
        listed += f". {fault}"
        advice = "That is not valid ONNX. Export the model again, or mend the script that edited it."
        failure = BuildFailure("parser", "graph", f"{first_reason}. {fault}", advice)
    refused = InputError(f"TensorRT cannot import {listed}. {failure.advice}")
    refused._build_failure = failure
    return refused


def parse_only(
    api: Api, log: Log, builder: Any, file: ParsedFile, settings: BuildSettings
) -> tuple[Refusal, ...]:
    """See `WorkerCalls.parse`."""
    log.clear()
    network = builder.create_network(api.network_flags(file.strongly_typed))
    parser = api.trt.OnnxParser(network, log.logger)
    prepare_parser(api, parser, settings)
    if parser.parse_from_file(str(file.path)):
        return ()
    complaints = _complaints(api, parser, log, read_model(file.path, weights=False))
    return tuple(complaint.refusal for complaint in complaints)


def _complaints(api: Api, parser: Any, log: Log, model: onnx.ModelProto) -> list[_Complaint]:
    """The parser's first complaint about each node or input. There is always one."""
    namesakes = _nodes_by_operator_and_name(model)
    complaints: dict[str, _Complaint] = {}
    for index in range(parser.num_errors):
        error = parser.get_error(index)
        reason = _plain_reason(error.desc())
        subject = "the model"
        placed = None
        refusal = Refusal(reason)
        if api.has_parser_node_names and error.node_operator():
            placed = _named_node(error, namesakes)
            subject = _describe_unknown_node(error)
        elif 0 <= error.node() < len(model.graph.node):
            placed = _innermost_open_node(model, error.node(), log.open_nodes)
        elif error.func() == "importInput":  # It gives the input's name in place of a file's.
            subject = f'the input "{error.file()}"'
            refusal = Refusal(reason, input=error.file())
        if placed is not None:
            subject = describe_node(placed.node) + placed.where
            is_static = error.func().startswith(("check", "parseNodeStaticCheck"))
            refusal = Refusal(reason, node=parser_name(placed.node), is_static=is_static)
        complaints.setdefault(subject, _Complaint(subject, refusal, placed))
    return list(complaints.values()) or [_Complaint("the model", Refusal(log.cause()))]


def _plain_reason(description: str) -> str:
    """The parser's words on one line, less its C++ conditions and source locations."""
    text = _NO_DRIVER.sub("", description).strip()
    if text in ("false", "Assertion failed: false"):  # All that it says of an operator that it lacks.
        return UNSUPPORTED
    text = SOURCE_LOCATION.sub("", _NODE_HEADING.sub("", text))
    condition = _CONDITION.match(text)
    if condition is not None:
        text = condition["words"]
    elif text.startswith("Assertion failed: "):
        text = text.removeprefix("Assertion failed: ")
        text = text.partition(": ")[2] or f"Assertion failed: {text}"
    return quote(text).rstrip("!")


def _as_blocker(complaint: _Complaint, model: onnx.ModelProto) -> Blocker:
    reason = complaint.refusal.reason
    if complaint.refusal.input is not None:
        return input_blocker(complaint.refusal.input, reason)
    if complaint.placed is None:
        return Blocker("parser", None, None, None, reason, parser_way_out(reason))
    node = complaint.placed.node
    is_call = any((node.domain, node.op_type) == (own.domain, own.name) for own in model.functions)
    advice = parser_way_out(reason, node.op_type, node.domain, is_call=is_call)
    inside = complaint.placed.where.strip() or None
    return Blocker("parser", parser_name(node), node.op_type, None, reason, advice, inside)


def _innermost_open_node(model: onnx.ModelProto, index: int, open_nodes: Sequence[str]) -> _PlacedNode:
    """The node of the main graph at that index, or the one in its bodies that the parser was at."""
    outer = model.graph.node[index]
    inner_names = {parser_name(node) for body in subgraphs(outer) for node in all_nodes(body)}
    if open_nodes and open_nodes[-1] in inner_names:
        for placed in _walk(model.graph, (), "", is_in_function=False):
            if placed.where and placed.indices[-1] == index and parser_name(placed.node) == open_nodes[-1]:
                return placed
    return _PlacedNode(outer, (index,), "", is_in_function=False)


def _named_node(error: Any, namesakes: dict[tuple[str, str], list[_PlacedNode]]) -> _PlacedNode | None:
    """The node that has the error's operator and name. It guesses at none if several may be meant."""
    candidates = namesakes.get((error.node_operator(), error.node_name()), [])
    if len(candidates) > 1:
        candidates = _narrow_down(candidates, error)
    if len(candidates) == 1:
        return candidates[0]
    return None


def _describe_unknown_node(error: Any) -> str:
    if error.node_name():
        return f'node "{error.node_name()}" ({error.node_operator()})'
    return f"an unnamed {error.node_operator()} node"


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
