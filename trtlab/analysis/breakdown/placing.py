"""Choosing the module and the source line of each part of a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from trtlab.analysis.breakdown.folding import levels
from trtlab.analysis.breakdown.nodes import operators
from trtlab.analysis.breakdown.nodes.dataflow import Dataflow
from trtlab.core.layers import Layer

#: How much work a node does beside an elementwise one. A product weighs its FLOPs more than this.
_PRODUCT_WEIGHT = 1000.0
_SEVERAL_PASSES_WEIGHT = 4.0
_VIEW_WEIGHT = 0.01
_SEVERAL_PASSES_KINDS = frozenset({operators.NORMALISATION, operators.SOFTMAX, operators.POOLING})


def node_weights(flow: Dataflow, flops: Sequence[int | None]) -> list[float]:
    """About how much work each node does. `flops` are those of one typical shape, or empty."""
    weights = []
    for index, node in enumerate(flow.nodes):
        if flow.is_product[index]:
            weight = _PRODUCT_WEIGHT
            if flops:
                weight += flops[index] or 0
        elif node.op == "Gather" or operators.operator_kind(node.op) in _SEVERAL_PASSES_KINDS:
            weight = _SEVERAL_PASSES_WEIGHT
        elif flow.is_movement[index]:
            weight = _VIEW_WEIGHT
        else:
            weight = 1.0
        weights.append(weight)
    return weights


def main_module(flow: Dataflow, nodes: Sequence[int], weights: Sequence[float]) -> str | None:
    """The module that holds most of these nodes' work. Q, K and V in one kernel go to their parent."""
    weight_by_module: dict[str, float] = defaultdict(float)
    for node in nodes:
        module = flow.nodes[node].module
        if module is not None:
            weight_by_module[module] += weights[node]
    if len(weight_by_module) <= 1:
        return next(iter(weight_by_module), None)

    inside = [(levels(module), weight) for module, weight in weight_by_module.items()]
    path: list[str] = []
    while True:
        depth = len(path)
        by_child: dict[str, float] = defaultdict(float)
        for names, weight in inside:
            if len(names) > depth:
                by_child[names[depth]] += weight
        if not by_child:
            break
        child = max(by_child, key=by_child.__getitem__)
        # The margin keeps a bias or a reshape from breaking a tie between two equal products.
        if by_child[child] <= 0.51 * sum(weight for _, weight in inside):
            break
        path.append(child)
        inside = [(names, weight) for names, weight in inside if names[depth : depth + 1] == [child]]
    if not path and by_child and "" not in weight_by_module:
        return max(weight_by_module, key=weight_by_module.__getitem__)
    return "/".join(path)


def main_source(flow: Dataflow, nodes: Sequence[int], weights: Sequence[float]) -> str | None:
    """The source line that made most of these nodes' work."""
    weight_by_line: dict[str, float] = defaultdict(float)
    for node in nodes:
        source = flow.nodes[node].source
        if source is not None:
            weight_by_line[source] += weights[node]
    return max(weight_by_line, key=weight_by_line.__getitem__, default=None)


def common_module(first: str | None, second: str | None) -> str | None:
    """The innermost module that holds both, or None if only the whole model does."""
    if first is None or second is None:
        return None
    shared = []
    for first_name, second_name in zip(levels(first), levels(second), strict=False):
        if first_name != second_name:
            break
        shared.append(first_name)
    return "/".join(shared) or None


def served_parts(layers: Sequence[Layer], is_placed: Sequence[bool]) -> dict[int, int]:
    """For each part with no module, the placed part that reads its output, or else that writes its input.

    `layers` has each part's layer. An opened Myelin layer reads in its first piece and writes in its last.
    """
    reader: dict[str, int] = {}
    served: dict[int, int] = {}
    for part in reversed(range(len(layers))):
        if not is_placed[part]:
            _follow(part, [tensor.name for tensor in layers[part].outputs], reader, served)
        if is_placed[part] or part in served:
            for tensor in layers[part].inputs:
                reader[tensor.name] = served.get(part, part)

    writer: dict[str, int] = {}
    for part in range(len(layers)):
        if not is_placed[part] and part not in served:
            _follow(part, [tensor.name for tensor in layers[part].inputs], writer, served)
        if is_placed[part] or part in served:
            for tensor in layers[part].outputs:
                writer[tensor.name] = served.get(part, part)
    return served


def _follow(part: int, tensors: Sequence[str], parts: Mapping[str, int], served: dict[int, int]) -> None:
    for tensor in tensors:
        if tensor in parts:
            served[part] = parts[tensor]
            return


def nearest_placed(is_placed: Sequence[bool]) -> tuple[list[int | None], list[int | None]]:
    """For each part, the nearest placed part before it, and the nearest after it."""
    before: list[int | None] = [None] * len(is_placed)
    after: list[int | None] = [None] * len(is_placed)
    for part in range(1, len(is_placed)):
        before[part] = before[part - 1]
        if is_placed[part - 1]:
            before[part] = part - 1
    for part in reversed(range(len(is_placed) - 1)):
        after[part] = after[part + 1]
        if is_placed[part + 1]:
            after[part] = part + 1
    return before, after
