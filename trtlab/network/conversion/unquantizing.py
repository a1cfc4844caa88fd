"""Leaving some nodes of a model with Q/DQ pairs out of its quantization."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import onnx

from trtlab.network.graph import all_graphs, all_nodes
from trtlab.network.model_file import load_external_data, read_model, write_model
from trtlab.network.tidying import tidy_model

_QUANTIZE = "QuantizeLinear"
_DEQUANTIZE = "DequantizeLinear"


def leave_unquantized(source: Path, target: Path, kept: Collection[str]) -> None:
    """Write a copy in which each kept node reads what goes into a Q/DQ pair, in place of what comes out.

    A pair that is itself kept is bypassed for all of its readers. Weights that are stored quantized stay so.
    """
    model = tidy_model(read_model(source))
    _bypass_pairs(model.graph, set(kept))
    load_external_data(model, source)
    write_model(model, target)


def _bypass_pairs(graph: onnx.GraphProto, kept: set[str]) -> None:
    producers = {name: node for node in all_nodes(graph) for name in node.output}
    bypassed = set()
    for node in all_nodes(graph):
        for index, name in enumerate(node.input):
            dequantize = producers.get(name)
            if dequantize is None or not dequantize.op_type.endswith(_DEQUANTIZE):
                continue
            quantize = producers.get(dequantize.input[0])
            if quantize is None or not quantize.op_type.endswith(_QUANTIZE):
                continue
            if node.name in kept or kept.issuperset([quantize.name, dequantize.name]):
                node.input[index] = quantize.input[0]
                bypassed.update([quantize.name, dequantize.name])
    _remove_unread(graph, bypassed, _DEQUANTIZE)
    _remove_unread(graph, bypassed, _QUANTIZE)


def _remove_unread(graph: onnx.GraphProto, node_names: set[str], operator: str) -> None:
    reads = Counter(name for node in all_nodes(graph) for name in node.input)
    scopes = list(all_graphs(graph))
    for scope in scopes:
        reads.update(value.name for value in scope.output)
    for scope in reversed(scopes):
        for index in reversed(range(len(scope.node))):
            node = scope.node[index]
            if node.name in node_names and node.op_type.endswith(operator) and not reads[node.output[0]]:
                del scope.node[index]
