"""The kind of work that a part of a run does: by its nodes, or else by its type and its kernels' names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from trtlab.analysis.breakdown.nodes import operators
from trtlab.analysis.breakdown.nodes.dataflow import Dataflow
from trtlab.analysis.breakdown.nodes.node_names import ADDED_REFORMAT
from trtlab.analysis.breakdown.nodes.operators import described_kind, operator_kind
from trtlab.analysis.breakdown.parts import Part, is_myelin
from trtlab.core.layers import Layer
from trtlab.core.suffixes import without_suffixes

#: The starts of the names that TensorRT makes up. Any other name is a node's, and could hold any word.
_GENERATED_NAMES = ("__myl_", "_gemm_", "_mha")
#: These say less about a kernel than anything else that it does.
_VAGUE_KINDS = (operators.MOVEMENT, operators.CONTROL, operators.ELEMENTWISE, operators.OTHER)


def own_kind(part: Part, layer: Layer, is_cpu: bool) -> str | None:
    """What a part's type and its kernels' names say that it does, whichever nodes it names."""
    if part.is_piece:
        return _kind_of_kernels(part)
    if is_myelin(layer):
        return operators.MYELIN
    if "plugin" in (layer.type or "").lower():
        return operators.PLUGIN
    if ADDED_REFORMAT.match(layer.name):
        return operators.MOVEMENT
    if is_cpu:
        return operator_kind(layer.type or "")
    if layer.name.startswith(_GENERATED_NAMES):
        by_name = described_kind(without_suffixes(layer.name))
        by_type = described_kind(layer.type or "")
        if by_name == operators.ATTENTION or by_type is None:
            return by_name
        return by_type
    return described_kind(layer.type or "")


def _kind_of_kernels(part: Part) -> str | None:
    """A product's kernel often comes with a memset, so the most telling kernel counts."""
    kinds = [described_kind(name) for name in part.kernel_names]
    for kind in kinds:
        if kind in operators.PRODUCT_KINDS:
            return kind
    if part.name.startswith("fc_") or part.name.endswith("_matrix_multiply"):
        return operators.MATMUL
    for kind in kinds:
        if kind != operators.MOVEMENT:
            return kind
    return operators.MOVEMENT


def part_kind(flow: Dataflow, nodes: Sequence[int], weights: Sequence[float], own: str | None) -> str:
    """The kind of a part that does the work of `nodes`, and that describes itself as `own`."""
    if own in (operators.MYELIN, operators.PLUGIN, operators.ATTENTION, operators.MOVEMENT):
        return own
    weight_by_kind: dict[str, float] = defaultdict(float)
    for node in nodes:
        weight_by_kind[flow.kinds[node]] += weights[node]
    if operators.MATMUL in weight_by_kind and operators.SOFTMAX in weight_by_kind:
        if own in operators.PRODUCT_KINDS:
            return operators.ATTENTION
        return operators.SOFTMAX

    telling = [kind for kind in weight_by_kind if kind not in _VAGUE_KINDS]
    if telling:
        by_nodes = max(telling, key=weight_by_kind.__getitem__)
        is_step_of_pattern = by_nodes == operators.REDUCTION and own == operators.NORMALISATION
        if is_step_of_pattern or (own in operators.PRODUCT_KINDS and by_nodes not in operators.PRODUCT_KINDS):
            return own or by_nodes
        return by_nodes
    if own is not None and own != operators.OTHER:
        return own
    return max(weight_by_kind, key=weight_by_kind.__getitem__, default=operators.OTHER)


def with_unfused_attention(kinds: Sequence[str]) -> list[str]:
    """The kinds, with each matmul, softmax and matmul that run in a row counted as attention.

    This is for a study with no graph, in which the order of the parts is all that tells.
    """
    marked = list(kinds)
    telling = [part for part, kind in enumerate(kinds) if kind not in _VAGUE_KINDS]
    for first, middle, last in zip(telling, telling[1:], telling[2:], strict=False):
        is_between_matmuls = kinds[first] == kinds[last] == operators.MATMUL
        if is_between_matmuls and kinds[middle] == operators.SOFTMAX:
            for part in (first, middle, last):
                marked[part] = operators.ATTENTION
    return marked
