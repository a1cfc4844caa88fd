"""Finding ONNX nodes in the names that TensorRT gives to layers and to the ranges in a Myelin layer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from trtlab.analysis.breakdown.nodes.operators import operator_in_name
from trtlab.core.module_paths import module_path, modules_of_names
from trtlab.core.study.model_graph import ModelGraph, Node, nodes_by_name
from trtlab.core.suffixes import without_suffixes

#: A reformat that the builder added, and the layer that it serves.
ADDED_REFORMAT = re.compile(r"Reformatting CopyNode for (?P<side>In|Out)put Tensor \d+ to (?P<layer>.*)")
#: The first and the last node of a Myelin layer.
FOREIGN_NODE = re.compile(r"\{ForeignNode\[(?P<first>.*?)(?:\.\.\.(?P<last>.*))?\]\}")

_SEPARATOR = re.compile(r" ?\+ ?| \|\| | _ |, |PWN\(")
#: What the ONNX parser and Myelin put before a node's name, for a step that they add beside it.
_PREFIX = re.compile(
    r"(?:copied_)?(?:(?:reshape|transpose|squeeze|unsqueeze_node)_(?:before|after)|shuffle_(?:in|out)put)_"
)
#: What Myelin puts after a node's name.
_SUFFIX = re.compile(
    r"(?:_(?:matrix_multiply|reshape|final_copy|(?:first|second)_transpose|slice|decomptile|iota\d\w*|clone_\d+))+$"
)
#: Torch-TensorRT's `[CONVOLUTION]-[aten_ops.convolution.default]-[/features/0/convolution]`.
_TORCH_TENSORRT = re.compile(r"\[[A-Z_]+\][-_]\[[^\]]*\][-_]\[(?P<node>[^\]]*)\]")
#: A copy into a Concat is named after both the node and its input, as in `/a/Concat_/b/Relu_output_0`.
_NODE_AND_TENSOR = re.compile(r"(?P<node>.*?/[A-Z]\w{0,40})_/")
_WEIGHT = re.compile(r"(?P<module>\w+(?:\.\w+)*)\.weight")
_NOT_IN_MYELIN_NAMES = re.compile(r"[^\w/]")
#: A node's name is looked for with at most this many words cut from its end.
_MAX_SUFFIX_WORDS = 6


def fused_names(name: str) -> list[str]:
    """The names that TensorRT joined into one, as in `a + PWN(b, c) || d`, less what it put before them."""
    names = []
    for text in _SEPARATOR.split(without_suffixes(name)):
        unopened = max(text.count(")") - text.count("("), 0)
        text = text[: len(text) - unopened].strip()
        torch_layer = _TORCH_TENSORRT.match(text)
        if torch_layer:
            text = torch_layer["node"]
        prefix = _PREFIX.match(text)
        if prefix:
            text = text[prefix.end() :]
        if text:
            names.append(text)
    return names


class NodeFinder:
    """Looks names up in a model's graph."""

    def __init__(self, graph: ModelGraph, with_bodies: bool) -> None:
        self._by_name = nodes_by_name(graph, with_bodies)

    def listed(self, names: Iterable[str]) -> list[int]:
        """The nodes that the inspector lists for a layer. Those that the graph lacks are left out."""
        found: list[int] = []
        for name in names:
            found += self._by_name.get(name, ())
        return list(dict.fromkeys(found))

    def in_name(self, name: str) -> list[int]:
        """The nodes that a layer's name or an inner range names."""
        whole = self._by_name.get(without_suffixes(name))
        if whole:
            return list(whole)
        found = []
        for text in fused_names(name):
            found += self._by_name.get(text) or self._by_myelin_name(text)
        return list(dict.fromkeys(found))

    def _by_myelin_name(self, text: str) -> list[int]:
        """Myelin turns punctuation into `_` and adds words at the end. The longest name that fits counts."""
        for candidate in _with_fewer_words(_NOT_IN_MYELIN_NAMES.sub("_", text)):
            if candidate in self._myelin_names:
                return self._myelin_names[candidate]
        return []

    @cached_property
    def _myelin_names(self) -> dict[str, list[int]]:
        """The nodes by their names as Myelin spells them. A spelling that two nodes share finds neither."""
        spelled: dict[str, list[int]] = {}
        for name, indices in self._by_name.items():
            spelling = _NOT_IN_MYELIN_NAMES.sub("_", name)
            if spelled.setdefault(spelling, indices) != indices:
                spelled[spelling] = []
        return spelled


def _with_fewer_words(text: str) -> Iterator[str]:
    yield text
    if "__mye" in text:  # Myelin made this name up, and its first word is no node.
        return
    for _ in range(_MAX_SUFFIX_WORDS):
        text, _, last_word = text.rpartition("_")
        if not text or "/" in last_word:
            return
        yield text


def guessed_nodes(name: str) -> list[str]:
    """The parts of a layer's name or an inner range that look like the names of nodes."""
    nodes = []
    for text in fused_names(name):
        text = _SUFFIX.sub("", text)
        joined = _NODE_AND_TENSOR.match(text)
        if joined and operator_in_name(joined["node"]):
            text = joined["node"]
        if text.startswith("/") or (operator_in_name(text) and not _is_myelin_word(text)):
            nodes.append(text)
    return nodes


def _is_myelin_word(text: str) -> bool:
    """Myelin calls the steps of an operator `sub` or `sum`."""
    return text.isalpha() and text.islower()


def graph_of_names(names: Iterable[str]) -> ModelGraph:
    """A graph with no tensors, for a study that has only the names of its nodes."""
    modules = modules_of_names(dict.fromkeys(names))
    nodes = [Node(name, operator_in_name(name), module=module) for name, module in modules.items()]
    return ModelGraph(tuple(nodes))


def module_of_weight(name: str) -> str | None:
    """The module of the PyTorch parameter in a name such as `layer2.0.conv1.weight + Conv_84`."""
    if ".weight" not in name:
        return None
    for text in fused_names(name):
        weight = _WEIGHT.fullmatch(text)
        if weight:
            return module_path(weight["module"].split("."))
    return None
