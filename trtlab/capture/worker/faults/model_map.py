"""Which node reads and writes each tensor, which module holds it, and what keeping it in FP32 costs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from trtlab.core.dims.shapes import Dims
from trtlab.network.conversion.kept_nodes import find_kept_nodes
from trtlab.network.feeds import Feeds
from trtlab.network.model_file import read_model
from trtlab.network.rounding.program import Program, Step
from trtlab.network.rounding.stepping import COPYING_OPERATORS
from trtlab.network.signature import model_inputs
from trtlab.network.work.counter import WorkCounter

#: Writing one more element in FP32 takes a GPU about as long as this many FLOPs in FP32, fusion allowed for.
_FLOPS_PER_ELEMENT = 50
#: They read a tensor's dims and not its values.
_READ_ONLY_DIMS = ("Shape", "Size", "RandomNormalLike", "RandomUniformLike")
_PASSING_ON = COPYING_OPERATORS | {"Cast", "Identity"}
_FLOAT_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)


class MappedNode(NamedTuple):
    name: str
    op: str
    module: str | None
    #: Its place in the order of running.
    position: int
    #: The tensors whose values it reads.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    #: It multiplies matrices, as MatMul, Conv and LSTM do.
    is_product: bool
    #: It is an If, Loop or Scan.
    has_bodies: bool
    #: Its results are among the values of computed tensors, as a Transpose's are. It adds no error itself.
    passes_on: bool


class ModelMap:
    """Constant nodes are left out: their values are weights."""

    def __init__(self, program: Program, path: Path) -> None:
        self._outline = read_model(path, weights=False)
        self._counter = WorkCounter(self._outline)
        modules = {node.name: node.module for node in self._counter.graph.nodes}
        self._weights = program.weights
        self.inputs = program.main.inputs
        self._floats = {name for name, code in program.types.items() if code in _FLOAT_TYPES}
        #: In the order of running.
        self.nodes: dict[str, MappedNode] = {}
        #: By the tensor's name. An If, Loop or Scan only passes values on, so it is in `sources` instead.
        self.writer: dict[str, MappedNode] = {}
        self.readers: dict[str, list[MappedNode]] = defaultdict(list)
        #: For a tensor that enters or leaves a body, those whose values it takes.
        self.sources: dict[str, list[str]] = defaultdict(list)
        self._bodies: dict[str, list[str]] = {}
        self._costs: dict[str, float] = {}
        for position, step in enumerate(program.steps):
            self._add(step, position, modules.get(step.name))

    def count_work(self, feeds: Feeds, observed: Mapping[str, Dims]) -> None:
        """Work out each node's cost for this sample. `observed` has the dims that a run on it gave."""
        shape = {}
        for spec in model_inputs(self._outline):
            shape[spec.name] = feeds[spec.name].shape
            if spec.is_shape_tensor:
                shape[spec.name] = tuple(np.ravel(feeds[spec.name]).tolist())
        work = self._counter.work_at(shape, observed)
        graph = self._counter.graph
        for node, flops in zip(graph.nodes, work.flops, strict=True):
            if node.name not in self.nodes:
                continue
            moved = list(node.outputs)
            if self.nodes[node.name].is_product:
                moved += [index for index in node.inputs if graph.tensors[index].is_constant]
            elements = sum(work.elements[index] or 0 for index in moved)
            self._costs[node.name] = 1.0
            if flops != 0:  # What only moves data is mostly fused away.
                self._costs[node.name] += (flops or 0) + _FLOPS_PER_ELEMENT * elements

    def cost(self, names: Iterable[str]) -> float:
        """In FLOPs, with memory traffic counted as so many more. It is for ranking, and is no time."""
        return sum(self._costs.get(name, 1.0) for name in names)

    def share(self, names: Iterable[str]) -> float:
        return self.cost(self.with_bodies(names)) / max(self.cost(self.nodes), 1.0)

    def in_order(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(set(names), key=lambda name: self.nodes[name].position))

    def with_bodies(self, names: Iterable[str]) -> frozenset[str]:
        """Keeping an If, Loop or Scan keeps all that is in it."""
        names = frozenset(names)
        return names.union(*[self._bodies[name] for name in names & self._bodies.keys()])

    def bridged(self, names: Iterable[str], in_fp32: Collection[str]) -> frozenset[str]:
        """These nodes, and those that only pass values on between two of them, and would round them.

        One of the two may instead be a node that is `in_fp32` anyway, an input, or the edge of a body.
        """
        kept = set(names)
        # For each node that passes on what was computed in FP32, whether a kept node computed it.
        follows_kept: dict[str, bool] = {}
        for node in self.nodes.values():
            if not node.passes_on or node.name in kept or node.name in in_fp32:
                continue
            writers = [self.writer[name].name for name in node.inputs if name in self.writer]
            if any(name in kept or follows_kept.get(name) for name in writers):
                follows_kept[node.name] = True
            elif not writers or any(name in in_fp32 or name in follows_kept for name in writers):
                follows_kept[node.name] = False

        at_edges = {source for sources in self.sources.values() for source in sources}
        for name in reversed(follows_kept):
            outputs = self.nodes[name].outputs
            readers = [reader.name for output in outputs for reader in self.readers.get(output, ())]
            ends_in_fp32 = any(reader in in_fp32 for reader in readers) or not at_edges.isdisjoint(outputs)
            if not kept.isdisjoint(readers) or (follows_kept[name] and ends_in_fp32):
                kept.add(name)
        return frozenset(kept)

    def as_patterns(self, names: Collection[str]) -> frozenset[str]:
        """All that `keep_fp32` keeps for these names. A name can be that of an op type or a module too."""
        return frozenset(find_kept_nodes(self._outline, sorted(names))).intersection(self.nodes)

    def upstream(self, names: Iterable[str], depth: int | None = None) -> set[str]:
        """The nodes that these read from, directly or through up to `depth` nodes."""
        found: set[str] = set()
        seen: set[str] = set()
        tensors = [tensor for name in names for tensor in self.nodes[name].inputs]
        level = 0
        while tensors and level != depth:
            level += 1
            earlier: list[str] = []
            for tensor in set(tensors) - seen:
                earlier += self.sources.get(tensor, ())
                if tensor in self.writer:
                    found.add(self.writer[tensor].name)
                    earlier += self.writer[tensor].inputs
            seen.update(tensors)
            tensors = earlier
        return found

    def _add(self, step: Step, position: int, module: str | None) -> None:
        inputs = tuple(name for name in step.inputs if name and step.op not in _READ_ONLY_DIMS)
        outputs = tuple(name for name in step.outputs if name)
        is_product = step.kernel is not None and step.kernel.is_product
        reads_weights = bool(inputs) and inputs[0] in self._weights
        passes_on = step.op in _PASSING_ON and {inputs[0], outputs[0]} <= self._floats and not reads_weights
        node = MappedNode(
            step.name, step.op, module, position, inputs, outputs, is_product, bool(step.bodies), passes_on
        )
        self.nodes[step.name] = node
        if step.bodies:
            self._add_bodies(step)
            return
        self.writer.update(dict.fromkeys(outputs, node))
        for name in dict.fromkeys(inputs):
            self.readers[name].append(node)

    def _add_bodies(self, step: Step) -> None:
        inner = [each.name for body in step.bodies.values() for each in body.steps]
        self._bodies[step.name] = list(self.with_bodies(inner))
        for body in step.bodies.values():
            results = body.outputs
            carried = body.inputs
            if step.op == "Loop":  # Before the states come the trip's number and the condition.
                results = results[1:]
                carried = carried[2:]
            pairs = [
                *zip(body.inputs, step.inputs, strict=False),
                *zip(carried, results, strict=False),
                *zip(step.outputs, results, strict=False),
            ]
            for name, source in pairs:
                if name and source:
                    self.sources[name].append(source)
