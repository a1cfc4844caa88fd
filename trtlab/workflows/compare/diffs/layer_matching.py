"""Matching two engines' layers, however differently they are fused. docs/compare.md gives the evidence.

A kernel that names no node is placed by its neighbours. In this order, it:

1. joins the group that encloses it;
2. pairs with the other side's unmatched layers between the same groups;
3. joins the one adjacent group where only the other side names some nodes; or
4. joins the group that it reads from, if it is a bias, activation, cast or transpose.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from trtlab.core.study.layers import Layer
from trtlab.core.suffixes import without_suffixes

_REFORMAT = re.compile(r"Reformatting CopyNode for (?:In|Out)put Tensor \d+ to (.+)", re.S)
#: What TensorRT puts between the nodes' names in a fused layer's name.
_FUSION_SEPARATOR = re.compile(r"\s*\+\s*| \|\| |, |PWN\(")
#: Names that a builder numbers by itself. The same one may stand for other work in another build.
_GENERATED = re.compile(r"__my|_gemm_|_mha|Reformatting |.*Unnamed Layer|.*_token_\d+$|Reorder(In|Out)put")
#: A generated kernel that only adds a bias, applies an activation, or changes a type or a layout.
_EPILOGUE = re.compile(r"__myl_(?:Add|Mul|Relu|Cast|Tran|Resh|Move)+(?:_|$)")
#: The casts that the conversion to FP16 adds at the model's inputs and outputs.
_IO_CAST = re.compile(r"graph_(in|out)put_cast")


class LayerGroup(NamedTuple):
    """Layers that do the same work, by their index on each side. An unmatched layer stands alone."""

    baseline: tuple[int, ...]
    candidate: tuple[int, ...]
    #: The weakest evidence that the match rests on: "onnx", "name" or "neighbours". None if it is unmatched.
    matched_by: str | None


def group_layers(baseline: Sequence[Layer], candidate: Sequence[Layer]) -> list[LayerGroup]:
    """Put every layer of both engines in exactly one group."""
    if _names_and_nodes(baseline) == _names_and_nodes(candidate):
        return [LayerGroup((index,), (index,), _evidence([layer])) for index, layer in enumerate(baseline)]
    matcher = _LayerMatcher(baseline, candidate)
    matcher.join_by_nodes()
    matcher.join_reformats()
    matcher.join_gaps()
    matcher.join_missing_work()
    matcher.join_epilogues()
    matcher.join_gaps()
    return matcher.groups()


def nodes_of(layer: Layer) -> tuple[str, ...]:
    """A layer's ONNX nodes. Where the inspector gives none, they are read from the layer's name."""
    if layer.onnx_nodes:
        return layer.onnx_nodes
    name = without_suffixes(layer.name)
    if name.startswith("{ForeignNode["):
        return (name,)
    if name.startswith("Reformatting "):
        return ()
    nodes = []
    for part in _FUSION_SEPARATOR.split(name):
        if "(" not in part:
            part = part.rstrip(")")  # It closes a "PWN(".
        if part and not _GENERATED.match(part):
            nodes.append(part)
    return tuple(nodes)


def _names_and_nodes(layers: Sequence[Layer]) -> list[tuple[str, tuple[str, ...]]]:
    return [(layer.name, layer.onnx_nodes) for layer in layers]


def _evidence(layers: Iterable[Layer]) -> str:
    """Whether the inspector gave these layers' nodes, or some had to be read from a name."""
    if all(layer.onnx_nodes for layer in layers):
        return "onnx"
    return "name"


class _LayerMatcher:
    """Disjoint sets (union-find) over the layers of both engines, numbered with the baseline's first.

    A set is known by its root. It is *matched* once it holds layers of both engines. A *region* is a
    connected run of one engine's unmatched layers.
    """

    def __init__(self, baseline: Sequence[Layer], candidate: Sequence[Layer]) -> None:
        self._layers = [*baseline, *candidate]
        self._baseline_count = len(baseline)
        self._indices = range(len(self._layers))
        self._parent = list(self._indices)
        self._nodes = [nodes_of(layer) for layer in self._layers]
        #: The layers that were placed by their neighbours, and not by a name.
        self._inferred: set[int] = set()
        #: For each layer, those that write its inputs and those that read its outputs.
        self._producers: list[set[int]] = [set() for _ in self._indices]
        self._consumers: list[set[int]] = [set() for _ in self._indices]
        self._link_by_tensors(self._indices[: self._baseline_count])
        self._link_by_tensors(self._indices[self._baseline_count :])

    def _link_by_tensors(self, engine: range) -> None:
        last_writer: dict[str, int] = {}
        for index in engine:
            layer = self._layers[index]
            for tensor in layer.inputs:
                producer = last_writer.get(tensor.name)
                if producer is not None:
                    self._producers[index].add(producer)
                    self._consumers[producer].add(index)
            for tensor in layer.outputs:
                last_writer[tensor.name] = index

    def join_by_nodes(self) -> None:
        """Join layers that share an ONNX node."""
        first_layer_of: dict[str, int] = {}
        for index, nodes in enumerate(self._nodes):
            for node in nodes:
                first_layer = first_layer_of.setdefault(node, index)
                self._join([index, first_layer])

    def join_reformats(self) -> None:
        """Join each reformat to the layer that it serves, which its name gives."""
        index_of = {}
        for index, layer in enumerate(self._layers):
            index_of[self._is_candidate(index), without_suffixes(layer.name)] = index
        for (side, name), index in index_of.items():
            reformat = _REFORMAT.fullmatch(name)
            if reformat and (side, reformat[1]) in index_of:
                self._join([index, index_of[side, reformat[1]]])

    def join_gaps(self) -> None:
        """Place regions with a nameless kernel by the matched sets before and after them.

        A region inside one set joins that set. Regions of both engines between the same sets join each other.
        """
        matched = self._matched_layers()
        enclosed = []
        layers_between: dict[Hashable, list[int]] = defaultdict(list)
        for region in self._regions(matched):
            before = self._linked_roots(region, self._producers, matched)
            after = self._linked_roots(region, self._consumers, matched)
            if len(before) == 1 and before == after and not self._names_a_node(region):
                enclosed.append((region, before))
            elif before or after:
                layers_between[before, after] += region

        for region, roots in enclosed:
            self._infer(region, roots)
        for layers in layers_between.values():
            sides = {self._is_candidate(index) for index in layers}
            if len(sides) == 2 and any(self._is_nameless(index) for index in layers):
                self._infer(layers, [])

    def join_missing_work(self) -> None:
        """Join a nameless region to the one set beside it in which only the other engine names some nodes."""
        matched = self._matched_layers()
        nodes_in: dict[tuple[bool, int], set[str]] = defaultdict(set)
        for index in matched:
            nodes = [node for node in self._layers[index].onnx_nodes if not _IO_CAST.match(node)]
            nodes_in[self._is_candidate(index), self._root(index)].update(nodes)

        joins = []
        for region in self._regions(matched):
            side = self._is_candidate(region[0])
            other_side = not side
            before = self._linked_roots(region, self._producers, matched)
            after = self._linked_roots(region, self._consumers, matched)
            lacking = [root for root in before | after if nodes_in[other_side, root] - nodes_in[side, root]]
            if len(lacking) == 1 and not self._names_a_node(region):
                joins.append((region, lacking))
        for region, roots in joins:
            self._infer(region, roots)

    def join_epilogues(self) -> None:
        """Join a light kernel to the one set whose result it finishes.

        It stays unmatched if, in the other engine, an unmatched named layer follows that set.
        """
        matched = self._matched_layers()
        unmatched = [index for index in self._indices if index not in matched]
        followed_by_named_layer = set()
        for index in unmatched:
            if self._nodes[index]:
                for producer in self._producers[index]:
                    followed_by_named_layer.add((self._is_candidate(index), self._root(producer)))

        # A join changes a set's root, so none is made until every kernel has been judged.
        epilogues = []
        for index in unmatched:
            if self._nodes[index] or not _EPILOGUE.match(self._layers[index].name):
                continue
            producers = self._producers[index]
            roots = {self._root(producer) for producer in producers}
            if len(roots) != 1 or not producers <= matched:
                continue
            other_side = not self._is_candidate(index)
            if (other_side, roots.pop()) not in followed_by_named_layer:
                epilogues.append(index)
        for index in epilogues:
            self._infer([index], self._producers[index])

    def groups(self) -> list[LayerGroup]:
        """A group for each matched set, and one for each other layer."""
        matched = self._matched_layers()
        members: dict[int, list[int]] = defaultdict(list)
        for index in self._indices:
            if index in matched:
                members[self._root(index)].append(index)
            else:
                members[index].append(index)
        return [self._as_group(layers) for layers in members.values()]

    def _as_group(self, layers: Sequence[int]) -> LayerGroup:
        baseline = tuple(index for index in layers if not self._is_candidate(index))
        candidate = tuple(index - self._baseline_count for index in layers if self._is_candidate(index))
        if not baseline or not candidate:
            return LayerGroup(baseline, candidate, None)
        if self._inferred.intersection(layers):
            return LayerGroup(baseline, candidate, "neighbours")
        return LayerGroup(baseline, candidate, _evidence(self._layers[index] for index in layers))

    def _regions(self, matched: set[int]) -> list[list[int]]:
        """The unmatched layers, in runs that tensors or shared nodes connect."""
        members: dict[int, set[int]] = defaultdict(set)
        for index in self._indices:
            members[self._root(index)].add(index)

        seen = set(matched)
        regions = []
        for start in self._indices:
            if start in seen:
                continue
            seen.add(start)
            region = [start]
            # A breadth-first search: the list grows while it is walked. Each set is added only once.
            for index in region:
                same_set = members.pop(self._root(index), set())
                neighbours = (self._producers[index] | self._consumers[index] | same_set) - seen
                seen |= neighbours
                region += neighbours
            regions.append(region)
        return regions

    def _linked_roots(
        self, region: Sequence[int], links: Sequence[set[int]], matched: set[int]
    ) -> frozenset[int]:
        """The matched sets among a region's producers or consumers, whichever `links` holds."""
        roots = set()
        for index in region:
            for neighbour in links[index] & matched:
                roots.add(self._root(neighbour))
        return frozenset(roots)

    def _matched_layers(self) -> set[int]:
        roots = [self._root(index) for index in self._indices]
        shared_roots = set(roots[: self._baseline_count]) & set(roots[self._baseline_count :])
        return {index for index, root in enumerate(roots) if root in shared_roots}

    def _names_a_node(self, region: Sequence[int]) -> bool:
        return any(self._nodes[index] for index in region)

    def _is_nameless(self, index: int) -> bool:
        """Whether the layer is a kernel, and no reformat, for which the inspector gives no ONNX node."""
        layer = self._layers[index]
        return not layer.onnx_nodes and not layer.name.startswith("Reformatting ")

    def _is_candidate(self, index: int) -> bool:
        return index >= self._baseline_count

    def _infer(self, layers: Sequence[int], others: Iterable[int]) -> None:
        """Join layers to each other and to `others`, on the evidence of their neighbours alone."""
        self._inferred.update(layers)
        self._join([*layers, *others])

    def _join(self, layers: Sequence[int]) -> None:
        for index in layers[1:]:
            self._parent[self._root(index)] = self._root(layers[0])

    def _root(self, index: int) -> int:
        while self._parent[index] != index:
            self._parent[index] = self._parent[self._parent[index]]
            index = self._parent[index]
        return index
