"""Finding the nodes that the patterns of `keep_fp32` stand for."""

from __future__ import annotations

import difflib
import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import onnx

from trtlab.core.errors import InputError, quoted
from trtlab.core.module_paths import common_module, module_of_name, module_path
from trtlab.network.work.listing import Listing
from trtlab.network.work.origins import node_modules, scoped_node

#: What a row of the breakdown has after a module's name: "(own nodes)", or the kind of a numbered module.
_ROW_REMARK = re.compile(r" \((?P<remark>[a-z ]+)\)$")
#: The ways in which the breakdown folds repeated modules: ".*", "{1-11}", "{0,3,6}" and "{0,2,…,22}".
_FOLDED_NUMBERS = re.compile(r"((?<=\.)\*(?=/|$)|\{[\d,…-]+\})")
_NUMBER_RANGE = re.compile(r"\{(\d{1,4})-(\d{1,4})\}")
_NUMBER_SERIES = re.compile(r"\{(\d{1,4}),(\d{1,4}),…,(\d{1,4})\}")
_MAX_PATTERNS_LISTED = 3


def find_kept_nodes(model: onnx.ModelProto, patterns: Sequence[str]) -> tuple[str, ...]:
    """The nodes that the patterns match, by the unique names that `tidy_model` and the study give them.

    A loop, a branch or a function's call stands for all the nodes in it. The model needs no weights.
    """
    index = NodeIndex(model)
    kept: set[str] = set()
    unmatched = []
    for pattern in patterns:
        names = index.find(pattern)
        if not names:
            unmatched.append(pattern)
        kept.update(names)
    if unmatched:
        raise _unmatched_error(unmatched, index)

    for node in reversed(index.nodes):  # A body's nodes come before the node that holds it.
        if node.inside in kept:
            kept.add(node.proto.name)
    return tuple(node.proto.name for node in index.nodes if node.proto.name in kept)


def wildcard_matches(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that a shell-style pattern matches. Brackets are first tried as a part of the name."""
    names = list(names)
    for candidate in dict.fromkeys([pattern.replace("[", "[[]"), pattern]):
        regex = re.compile(fnmatch.translate(candidate))
        matches = [name for name in names if regex.match(name)]
        if matches:
            return matches
    return []


class NodeIndex:
    """A model's nodes, by everything that a pattern may call them."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.listing = Listing(model)
        self.nodes = self.listing.nodes
        modules, _ = node_modules([scoped_node(node.place) for node in self.nodes])
        self.modules = modules
        self._by_name_or_op: dict[str, list[str]] = defaultdict(list)
        #: These two are by a module's path. The first has the nodes of its submodules too.
        self._within: dict[str, list[str]] = defaultdict(list)
        self._own: dict[str, list[str]] = defaultdict(list)
        for node, module in zip(self.nodes, modules, strict=True):
            name = node.proto.name
            functions = [call.op_type for call in node.place.calls]
            for key in {name, node.proto.op_type, *node.place.names(), *functions}:
                self._by_name_or_op[key].append(name)
            if module:
                self._own[module].append(name)
                for path in _ancestors(module):
                    self._within[path].append(name)
        #: The modules that only wrap the whole model, which the breakdown leaves out of its rows' names.
        self._wrappers = _ancestors(common_module(self._own) or "")

    def find(self, pattern: str) -> list[str]:
        """A pattern is a wildcard only if nothing has that very name, since names may hold `*` and `[`."""
        if pattern in self._by_name_or_op:
            return self._by_name_or_op[pattern] + self._within.get(pattern, [])
        return self._in_module(pattern) or self._by_wildcard(pattern)

    def near_names(self, pattern: str) -> list[str]:
        """The nodes, op types and modules whose names are most like the pattern."""
        return _nearest(pattern, [*self._by_name_or_op, *self._within, *self._paths_by_ending])

    def near_modules(self, pattern: str) -> list[str]:
        return _nearest(pattern, [*self._within, *self._paths_by_ending])

    def _in_module(self, pattern: str) -> list[str]:
        nodes_by_path = self._within
        remark = _ROW_REMARK.search(pattern)
        if remark:
            pattern = pattern[: remark.start()]
            if remark["remark"] == "own nodes":
                nodes_by_path = self._own
        return [name for path in self.module_paths(pattern) for name in nodes_by_path.get(path, ())]

    def module_paths(self, pattern: str) -> list[str]:
        """The module that the breakdown calls so, or has this whole path, or else all whose paths end so."""
        spellings = _module_spellings(pattern)
        for wrapper in [*reversed(self._wrappers), ""]:
            for spelling in spellings:
                paths = _unfolded(f"{wrapper}/{spelling}".lstrip("/"), self._within)
                if paths:
                    return paths
        for spelling in spellings:
            endings = _unfolded(spelling, self._paths_by_ending)
            if endings:
                return [path for ending in endings for path in self._paths_by_ending[ending]]
        return []

    def _by_wildcard(self, pattern: str) -> list[str]:
        if not re.search(r"[*?\[]", pattern):
            return []
        targets = self._wildcard_targets
        return [name for target in wildcard_matches(pattern, targets) for name in targets[target]]

    @cached_property
    def _paths_by_ending(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._within:
            levels = path.split("/")
            for start in range(1, len(levels)):
                paths["/".join(levels[start:])].append(path)
        return dict(paths)

    @cached_property
    def _wildcard_targets(self) -> dict[str, list[str]]:
        """The nodes by each text that a wildcard is tried on."""
        targets: dict[str, list[str]] = defaultdict(list)
        for key, names in self._by_name_or_op.items():
            targets[key] += names
        for path, names in self._within.items():
            for wrapper in ["", *self._wrappers]:
                if not wrapper or path.startswith(f"{wrapper}/"):
                    targets[path.removeprefix(wrapper).lstrip("/")] += names
        # As the TorchScript exporter would name each node, so that "*/norm/*" suits both exporters.
        for node, module in zip(self.nodes, self.modules, strict=True):
            if module:
                targets[f"/{module}/{node.proto.op_type}"].append(node.proto.name)
        return dict(targets)


def _nearest(pattern: str, choices: Sequence[str]) -> list[str]:
    spellings = {choice.lower(): choice for choice in reversed(choices)}
    core = pattern.strip("*/").lower()
    near = difflib.get_close_matches(core, spellings, n=3)
    if not near:
        near = sorted((choice for choice in spellings if core in choice), key=len)[:3]
    return [spellings[choice] for choice in near]


def _ancestors(path: str) -> list[str]:
    """Such as "a", "a/b" and "a/b/c" for "a/b/c"."""
    levels = [level for level in path.split("/") if level]
    return ["/".join(levels[:count]) for count in range(1, len(levels) + 1)]


def _module_spellings(pattern: str) -> list[str]:
    """The paths that a pattern may mean: our own, PyTorch's dotted name, or the start of nodes' names."""
    path = pattern.strip("/")
    spellings = [path, module_of_name(f"/{path}/Op"), module_path(path.split("."))]
    if _FOLDED_NUMBERS.search(path):
        spellings = [path]
    return [spelling for spelling in dict.fromkeys(spellings) if spelling]


def _unfolded(path: str, paths: dict[str, list[str]]) -> list[str]:
    """Those of `paths` that a path stands for. A folded one, such as "layer.*/output", has several."""
    if path in paths:
        return [path]
    parts = _FOLDED_NUMBERS.split(path)  # Every second one is a fold.
    if len(parts) == 1:
        return []
    expression = ""
    for position, part in enumerate(parts):
        if position % 2:
            expression += _numbers_expression(part)
        else:
            expression += re.escape(part)
    regex = re.compile(expression)
    return [candidate for candidate in paths if regex.fullmatch(candidate)]


def _numbers_expression(fold: str) -> str:
    """A regular expression for the numbers in a fold."""
    if fold == "*":
        return r"\d+"
    numbers = fold.strip("{}").split(",")
    span = _NUMBER_RANGE.fullmatch(fold)
    series = _NUMBER_SERIES.fullmatch(fold)
    if span:
        numbers = [str(number) for number in range(int(span[1]), int(span[2]) + 1)]
    elif series:
        first, second, last = map(int, series.groups())
        step = second - first
        if step <= 0 or (last - first) % step:
            return re.escape(fold)  # The numbers that it leaves out cannot be told.
        numbers = [str(number) for number in range(first, last + 1, step)]
    return f"(?:{'|'.join(numbers)})"


def _unmatched_error(patterns: Sequence[str], index: NodeIndex) -> InputError:
    sentences = []
    for pattern in patterns[:_MAX_PATTERNS_LISTED]:
        sentence = f'keep_fp32 "{pattern}" matches no node, module or op type of the model.'
        near = index.near_names(pattern)
        if near:
            sentence += f" The nearest names are {quoted(near)}."
        else:
            operators = sorted({node.proto.op_type for node in index.nodes})
            sentence += f" Its op types are {quoted(operators)}, and `study.breakdown()` lists its modules."
        sentences.append(sentence)
    if len(patterns) > _MAX_PATTERNS_LISTED:
        sentences.append(f"Nor is there a match for {quoted(patterns[_MAX_PATTERNS_LISTED:], 3)}.")
    return InputError(" ".join(sentences))
