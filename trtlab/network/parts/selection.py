"""Which nodes the name of a part stands for, and the tensors that cross into it and out of it."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from typing import NamedTuple

import onnx

from trtlab.core.errors import InputError, quoted
from trtlab.core.module_paths import common_module, module_path
from trtlab.network.conversion.kept_nodes import NodeIndex
from trtlab.network.parts.flow import Flow

#: A model with no module names is cut at a node: "before:NODE" or "after:NODE".
SIDES = ("before", "after")
#: What ends the path of a module within a longer one: a child's name, or an index into a list.
_BOUNDARY = re.compile(r"/|\.(?=\d+(/|$))")
_LAST_INDEX = re.compile(r"\.\d+$")
_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")


class Selection(NamedTuple):
    """A part of a model. The numbers are those of its `Flow`."""

    #: As `part=` takes it.
    name: str
    #: The module's own nodes.
    members: frozenset[int]
    #: All that its outputs need, in order: with the constants and Q/DQ nodes that it shares with others.
    nodes: tuple[int, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class ModelParts:
    """The parts that one model can be cut into."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.index = NodeIndex(model)
        self.flow = Flow(model, self.index.listing)
        #: By every name of every node, the nodes of the main graph that are it or that hold it.
        self.holders: dict[str, set[int]] = defaultdict(set)
        #: The module of each node of the main graph. "" is the model itself, and None is unknown.
        self.modules: list[str | None] = []
        #: For each module that runs inside another module's loop or branch, that node.
        self._enclosed: dict[str, onnx.NodeProto] = {}
        self._place_nodes()

    def select(self, name: str) -> Selection:
        """The part of this name. An InputError says why there is none, and offers near names."""
        side, colon, node = name.partition(":")
        if colon and side in SIDES:
            return self._bounded(name, self._beside(side, node))
        return self._select_modules(name)

    def of_module(self, path: str) -> Selection:
        """The part with exactly this path. Its name is the path, after a slash."""
        return self._bounded(f"/{path}", self.members(path))

    def members(self, *paths: str) -> set[int]:
        """The modules' nodes. Those with no module name are among them if they lie between two that are."""
        flow = self.flow
        named: set[int] = set()
        for path in paths:
            named.update(index for index, module in enumerate(self.modules) if _is_within(module, path))

        def is_nameless(index: int) -> bool:
            return self.modules[index] is None

        written = [name for index in named for name in flow.outputs_of(index) if name not in flow.constants]
        read = [name for index in named for name in flow.reads[index]]
        return named | (flow.downstream(written, is_nameless) & flow.upstream(read, is_nameless))

    def children(self, path: str) -> list[str]:
        """The modules directly inside this one, or inside the model for "". A list of modules is one."""
        inside = [module for module in self.modules if module and module != path and _is_within(module, path)]
        children = []
        for module in inside:
            boundary = _BOUNDARY.search(module, len(path) + 1)
            children.append(module[: boundary.start()] if boundary else module)
        return list(dict.fromkeys(children))

    def is_list(self, path: str) -> bool:
        """Whether the path is that of a Sequential or a ModuleList, such as "layer" for "layer.0"."""
        return all(child.startswith(f"{path}.") for child in self.children(path) or [""])

    def feeds_itself(self, selection: Selection) -> list[str]:
        """The part's inputs that the rest of the model computes from the part's own outputs."""
        later = self.flow.downstream(selection.outputs)
        return [name for name in selection.inputs if self.flow.producers.get(name) in later]

    def enclosed_calls(self, selection: Selection) -> list[str]:
        """The loops and branches of other modules in which the part runs too."""
        path = selection.name.strip("/")
        nodes = [node.name for module, node in self._enclosed.items() if _is_within(module, path)]
        own_nodes = {self.flow.nodes[index].name for index in selection.members}
        return [name for name in dict.fromkeys(nodes) if name not in own_nodes]

    def _place_nodes(self) -> None:
        inner_modules: list[str] = []
        # The nodes of a body come just before the node that holds it.
        for node, module in zip(self.index.nodes, self.index.modules, strict=True):
            for name in (node.proto.name, *node.place.names()):
                self.holders[name].add(len(self.modules))
            if node.inside is not None:
                if module:
                    inner_modules.append(module)
                continue
            if module is None and inner_modules:
                module = common_module(inner_modules)
            self.modules.append(module)
            self._enclosed.update(dict.fromkeys(inner_modules, node.proto))
            inner_modules = []

    def _select_modules(self, name: str) -> Selection:
        """One module, a list of modules such as a Sequential, or some of a list's, as in "layer.{0-3}"."""
        if name.startswith("/") and name != "/" and self._runs_in_main_graph(name[1:]):
            return self.of_module(name[1:])  # The name that a part is given always finds it again.
        as_list = module_path(name.strip("/").split(".")) + ".*"
        paths = self.index.module_paths(name) or self.index.module_paths(as_list)
        if not paths:
            raise InputError(f'part "{name}" is no module of the model. {self._other_names(name)}')
        lists = {_LAST_INDEX.sub("", path) for path in paths}
        if len(lists) > 1:
            raise InputError(
                f'part "{name}" stands for {len(paths)} modules: {quoted(paths, 4)}. '
                "Name one of them, or the module that holds them all."
            )
        for path in paths:
            if not self._runs_in_main_graph(path):
                holder = next(node for module, node in self._enclosed.items() if _is_within(module, path))
                raise InputError(
                    f'part "{name}" runs only inside the {holder.op_type} node "{holder.name}", which cannot '
                    "be cut open. Name a module that holds that node, or export this one by itself."
                )
        (whole_list,) = lists
        if set(paths) == set(self.children(whole_list)):
            return self.of_module(whole_list)
        if len(paths) == 1:
            return self.of_module(paths[0])
        numbers = ",".join(path.rpartition(".")[2] for path in paths)
        return self._bounded(f"/{whole_list}.{{{numbers}}}", self.members(*paths))

    def _runs_in_main_graph(self, path: str) -> bool:
        return any(_is_within(module, path) for module in self.modules)

    def _other_names(self, name: str) -> str:
        if not any(self.index.modules):
            return (
                "Its nodes' names tell of no modules, so cut it at a node: "
                '"before:NODE" is all that the node needs, and "after:NODE" is all that needs it.'
            )
        near = self.index.near_modules(name)
        if near:
            return f"The nearest names are {quoted(near)}."
        outermost = self.children(common_module(filter(None, self.modules)) or "") or self.children("")
        return f"It has {quoted(outermost)}, and `study.breakdown()` lists those inside them."

    def _beside(self, side: str, name: str) -> set[int]:
        if name not in self.holders:
            near = difflib.get_close_matches(name, list(self.holders), n=3)
            advice = f" The nearest names are {quoted(near)}." if near else ""
            raise InputError(f'part "{side}:{name}" names no node of the model.{advice}')
        flow = self.flow
        if side == "before":
            return flow.upstream(flow.reads[min(self.holders[name])])
        return flow.downstream(flow.outputs_of(max(self.holders[name])))

    def _bounded(self, name: str, members: set[int]) -> Selection:
        flow = self.flow
        model_outputs = {value.name for value in flow.model.graph.output}
        outputs = []
        for index in sorted(members):
            for tensor in flow.outputs_of(index):
                is_read_outside = not members.issuperset(flow.readers.get(tensor, ()))
                # An exporter computes a size once, in whichever module needs it first. That is no result.
                if tensor in model_outputs or (is_read_outside and tensor not in flow.from_dims):
                    outputs.append(tensor)

        def is_needed(index: int) -> bool:
            is_constant = flow.constants.issuperset(flow.outputs_of(index))
            return index in members or is_constant or flow.nodes[index].op_type in _QUANTIZERS

        nodes = sorted(flow.upstream(outputs, is_needed))
        at_hand = flow.constants.union(*(flow.outputs_of(index) for index in nodes))
        inputs = [tensor for index in nodes for tensor in flow.reads[index] if tensor not in at_hand]
        if not inputs:
            raise InputError(
                f'part "{name}" computes nothing but constants and sizes, which leaves nothing to build. '
                "Name a larger part."
            )
        return Selection(name, frozenset(members), tuple(nodes), tuple(dict.fromkeys(inputs)), tuple(outputs))


def _is_within(module: str | None, path: str) -> bool:
    if module is None:
        return False
    return not path or module == path or module.startswith((f"{path}/", f"{path}."))
