"""The kind of work that a part of a run does: by its nodes, or else by its type and its kernels' names."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from trtlab.analysis.breakdown.nodes import operators
from trtlab.analysis.breakdown.nodes.dataflow import Dataflow
from trtlab.analysis.breakdown.nodes.node_names import guessed_nodes
from trtlab.analysis.breakdown.nodes.operators import described_kind, operator_kind
from trtlab.analysis.breakdown.parts import Part, is_myelin
from trtlab.core.study.layers import Layer
from trtlab.core.suffixes import without_suffixes

#: The starts of the names that TensorRT makes up. Any other name is a node's, and could hold any word.
_GENERATED_NAMES = ("__myl_", "_gemm_", "_mha")
#: The names of the copies that the builder adds, and of a Q or DQ node that runs alone.
_COPY_NAME = re.compile(
    r"_copy_(?:in|out)put$|quantize_scale_node|(?:Q|Deq)uantizeLinear[_\d]*(?:_clone_\d+)*$"
)
#: The ONNX parser's name for a layer that it adds, with the layer's type.
_UNNAMED_LAYER = re.compile(r"\(Unnamed Layer\* \d+\) \[([\w ]+)\]")
#: The name of a layer of the type shape_call.
_SHAPE_CALL = re.compile(r"__mye\d+_\d+_myl")
#: The steps into which Myelin divides a Softmax, whose name it drops.
_MYELIN_SOFTMAX = "maxred+sub+exp"
#: These say less about a kernel than anything else that it does.
VAGUE_KINDS = (operators.MOVEMENT, operators.CONTROL, operators.ELEMENTWISE, operators.OTHER)


def own_kind(part: Part, layer: Layer, is_cpu: bool) -> str | None:
    """What a part's type and its kernels' names say that it does, whichever nodes it names."""
    if part.is_piece:
        return _kind_of_kernels(part)
    if is_myelin(layer):
        return operators.MYELIN
    if "plugin" in (layer.type or "").lower():
        return operators.PLUGIN
    if is_cpu:
        return operator_kind(layer.type or "")
    if layer.name.startswith("Reformatting CopyNode"):
        return operators.MOVEMENT
    if layer.type in (None, "Scale") and "+" not in layer.name and _COPY_NAME.search(layer.name):
        return operators.MOVEMENT
    if layer.type is None and _SHAPE_CALL.match(layer.name):
        return operators.CONTROL
    if layer.name.startswith(_GENERATED_NAMES):
        by_name = described_kind(without_suffixes(layer.name))
        by_type = described_kind(layer.type or "")
        if by_name == operators.ATTENTION or by_type is None:
            return by_name
        return by_type
    unnamed_types = _UNNAMED_LAYER.findall(layer.name)
    if layer.type is None and unnamed_types and not guessed_nodes(layer.name):
        return _most_telling([described_kind(text) for text in unnamed_types])
    return described_kind(layer.type or "")


def _kind_of_kernels(part: Part) -> str | None:
    """The kind of a piece of a Myelin layer."""
    kind = _most_telling([described_kind(name) for name in part.kernel_names])
    if kind in operators.PRODUCT_KINDS:
        return kind
    if part.name.startswith("fc_") or part.name.endswith("_matrix_multiply"):
        return operators.MATMUL
    if _MYELIN_SOFTMAX in part.name:
        return operators.SOFTMAX
    return kind


def _most_telling(kinds: Sequence[str | None]) -> str | None:
    """A product often comes with a memset or a copy, which say less about the whole."""
    for kind in kinds:
        if kind in operators.PRODUCT_KINDS:
            return kind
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

    telling = [kind for kind in weight_by_kind if kind not in VAGUE_KINDS]
    if telling:
        by_nodes = max(telling, key=weight_by_kind.__getitem__)
        is_step_of_pattern = by_nodes == operators.REDUCTION and own == operators.NORMALISATION
        if is_step_of_pattern or (own in operators.PRODUCT_KINDS and by_nodes not in operators.PRODUCT_KINDS):
            return own or by_nodes
        return by_nodes
    if own == operators.ELEMENTWISE and any(flow.extends_cache(node) for node in nodes):
        return operators.MOVEMENT  # It copies the whole cache, beside which a bias or a scale is nothing.
    if own is not None and own != operators.OTHER:
        return own
    return max(weight_by_kind, key=weight_by_kind.__getitem__, default=operators.OTHER)


def with_unfused_attention(kinds: Sequence[str]) -> list[str]:
    """The kinds, with each matmul, softmax and matmul that run in a row counted as attention.

    This is for a study with no graph, in which the order of the parts is all that tells.
    """
    marked = list(kinds)
    telling = [part for part, kind in enumerate(kinds) if kind not in VAGUE_KINDS]
    for first, middle, last in zip(telling, telling[1:], telling[2:], strict=False):
        is_between_matmuls = kinds[first] == kinds[last] == operators.MATMUL
        if is_between_matmuls and kinds[middle] == operators.SOFTMAX:
            for part in (first, middle, last):
                marked[part] = operators.ATTENTION
    return marked
