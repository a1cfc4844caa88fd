"""Lining up two engines' layers, however differently they are fused. docs/compare.md gives the rules."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from trtlab.core.layers import Layer
from trtlab.core.suffixes import without_suffixes

_REFORMAT = re.compile(r"Reformatting CopyNode for (?:In|Out)put Tensor \d+ to (.+)", re.S)
_JOINS = re.compile(r"\s*\+\s*| \|\| |, |PWN\(")
#: Names that a builder numbers by itself. The same one may stand for other work in another build.
_GENERATED = re.compile(r"__my|_gemm_|_mha|Reformatting |.*Unnamed Layer|.*_token_\d+$|Reorder(In|Out)put")
#: A generated kernel that only adds a bias, applies an activation, or changes a type or a layout.
_EPILOGUE = re.compile(r"__myl_(?:Add|Mul|Relu|Cast|Tran|Resh|Move)+(?:_|$)")
#: The casts that the conversion to FP16 adds at the model's inputs and outputs.
_CONVERTED = re.compile(r"graph_(in|out)put_cast")


class Group(NamedTuple):
    """Layers that do the same work, by their index on each side. An unmatched layer stands alone."""

    baseline: tuple[int, ...]
    candidate: tuple[int, ...]
    #: The weakest evidence that it rests on: "onnx", "name" or "neighbours". None if it is unmatched.
    matched_by: str | None


def line_up(baseline: Sequence[Layer], candidate: Sequence[Layer]) -> list[Group]:
    """Every layer of both sides, in exactly one group."""
    if [_identity(layer) for layer in baseline] == [_identity(layer) for layer in candidate]:
        return [
            Group((at,), (at,), "onnx" if layer.onnx_nodes else "name") for at, layer in enumerate(baseline)
        ]
    matching = _Matching(baseline, candidate)
    matching.join_by_nodes()
    matching.join_reformats()
    matching.join_gaps()
    matching.join_missing_work()
    matching.join_epilogues()
    matching.join_gaps()
    return matching.groups()


def nodes_of(layer: Layer) -> tuple[str, ...]:
    """A layer's ONNX nodes, or where the inspector tells none, those that its name is made of."""
    if layer.onnx_nodes:
        return layer.onnx_nodes
    name = without_suffixes(layer.name)
    if name.startswith("{ForeignNode["):
        return (name,)
    if name.startswith("Reformatting "):
        return ()
    parts = (part.rstrip(")") if "(" not in part else part for part in _JOINS.split(name))
    return tuple(part for part in parts if part and not _GENERATED.match(part))


def _identity(layer: Layer) -> tuple[str, tuple[str, ...]]:
    return layer.name, layer.onnx_nodes


class _Matching:
    """Disjoint sets over the layers of both sides, the baseline's first."""

    def __init__(self, baseline: Sequence[Layer], candidate: Sequence[Layer]) -> None:
        self._layers, self._split = [*baseline, *candidate], len(baseline)
        self._all = range(len(self._layers))
        self._parent = list(self._all)
        self._nodes = [nodes_of(layer) for layer in self._layers]
        self._inferred: set[int] = set()
        self._before: list[set[int]] = [set() for _ in self._all]
        self._after: list[set[int]] = [set() for _ in self._all]
        writers: dict[tuple[bool, str], int] = {}
        for at, layer in enumerate(self._layers):
            for tensor in layer.inputs:
                if (writer := writers.get((self._side(at), tensor.name))) is not None:
                    self._before[at].add(writer)
                    self._after[writer].add(at)
            writers.update(((self._side(at), tensor.name), at) for tensor in layer.outputs)

    def join_by_nodes(self) -> None:
        first: dict[str, int] = {}
        for at, nodes in enumerate(self._nodes):
            for node in nodes:
                self._join([at, first.setdefault(node, at)])

    def join_reformats(self) -> None:
        """A reformat's name says which layer it serves."""
        named = {(self._side(at), without_suffixes(layer.name)): at for at, layer in enumerate(self._layers)}
        for (side, name), at in named.items():
            if (found := _REFORMAT.fullmatch(name)) and (side, found[1]) in named:
                self._join([at, named[side, found[1]]])

    def join_gaps(self) -> None:
        """Unmatched stretches with a nameless kernel: within one group, or between the same groups."""
        matched = self._matched()
        gaps: dict[Hashable, list[list[int]]] = defaultdict(list)
        inside = []
        for stretch in self._stretches(matched):
            before, after = (
                frozenset(self._root(other) for at in stretch for other in links[at] if other in matched)
                for links in (self._before, self._after)
            )
            if len(before) == 1 and before == after and all(not self._nodes[at] for at in stretch):
                inside.append((stretch, [*before]))
            elif before or after:
                gaps[before, after].append(stretch)
        for stretch, group in inside:
            self._infer(stretch, group)
        for stretches in gaps.values():
            members = [at for stretch in stretches for at in stretch]
            if len(set(map(self._side, members))) == 2 and any(map(self._is_nameless, members)):
                self._infer(members, [])

    def join_missing_work(self) -> None:
        """A nameless stretch beside just one group where only the other side names some nodes."""
        matched = self._matched()
        named: dict[tuple[bool, int], set[str]] = defaultdict(set)
        for at in matched:
            nodes = (node for node in self._layers[at].onnx_nodes if not _CONVERTED.match(node))
            named[self._side(at), self._root(at)].update(nodes)
        joins = []
        for stretch in self._stretches(matched):
            side = self._side(stretch[0])
            near = {self._root(o) for at in stretch for o in (self._before[at] | self._after[at]) & matched}
            lacking = [root for root in near if named[not side, root] - named[side, root]]
            if len(lacking) == 1 and not any(self._nodes[at] for at in stretch):
                joins.append((stretch, lacking))
        for stretch, group in joins:
            self._infer(stretch, group)

    def join_epilogues(self) -> None:
        """A light kernel that finishes one group's result, unless the other side has a step left there."""
        matched = self._matched()
        followed = {
            (self._side(at), self._root(writer))
            for at in self._all
            if at not in matched and self._nodes[at]
            for writer in self._before[at]
        }
        for at in self._all:
            writers = self._before[at]
            if at in matched or self._nodes[at] or not _EPILOGUE.match(self._layers[at].name):
                continue
            roots = set(map(self._root, writers))
            if len(roots) == 1 and writers <= matched and (not self._side(at), *roots) not in followed:
                self._infer([at], writers)

    def groups(self) -> list[Group]:
        matched, found = self._matched(), []
        members: dict[int, list[int]] = defaultdict(list)
        for at in self._all:
            members[self._root(at) if at in matched else at].append(at)
        for group in members.values():
            how = "onnx" if all(self._layers[at].onnx_nodes for at in group) else "name"
            how = how if self._inferred.isdisjoint(group) else "neighbours"
            baseline = tuple(at for at in group if at < self._split)
            candidate = tuple(at - self._split for at in group if at >= self._split)
            found.append(Group(baseline, candidate, how if baseline and candidate else None))
        return found

    def _stretches(self, matched: set[int]) -> list[list[int]]:
        """The unmatched layers, in sets that tensors or nodes connect."""
        kin: dict[int, set[int]] = defaultdict(set)
        for at in self._all:
            kin[self._root(at)].add(at)
        seen, stretches = set(matched), []
        for start in self._all:
            if start not in seen:
                seen.add(start)
                stretch = [start]
                for at in stretch:
                    near = (self._before[at] | self._after[at] | kin.pop(self._root(at), set())) - seen
                    seen |= near
                    stretch += near
                stretches.append(stretch)
        return stretches

    def _matched(self) -> set[int]:
        roots = [self._root(at) for at in self._all]
        shared = set(roots[: self._split]) & set(roots[self._split :])
        return {at for at, root in enumerate(roots) if root in shared}

    def _is_nameless(self, at: int) -> bool:
        return not self._layers[at].onnx_nodes and not self._layers[at].name.startswith("Reformatting ")

    def _side(self, at: int) -> bool:
        return at >= self._split

    def _infer(self, layers: Sequence[int], group: Iterable[int]) -> None:
        self._inferred.update(layers)
        self._join([*layers, *group])

    def _join(self, layers: Sequence[int]) -> None:
        for at in layers[1:]:
            self._parent[self._root(at)] = self._root(layers[0])

    def _root(self, at: int) -> int:
        while self._parent[at] != at:
            self._parent[at] = self._parent[self._parent[at]]
            at = self._parent[at]
        return at
