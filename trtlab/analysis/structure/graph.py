"""How data flows between layers. The inspector lists no edges, so they come from shared tensor names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trtlab.core.study.layers import Layer

#: For each tensor's name, the orders of some layers, rising.
_LayersByTensor = dict[str, list[int]]


class Edge(NamedTuple):
    """A tensor that passes between two layers, given by their order. Only in a loop is the writer later."""

    writer: int
    reader: int
    tensor: str


def edges(layers: Sequence[Layer]) -> list[Edge]:
    """The edges among one profile's layers, sorted, with one for each tensor that two layers share.

    A layer reads from every earlier writer, since the parts of a concatenation and the arms of a conditional
    write one name. A layer that updates a tensor in place replaces the writers before it.
    """
    forward_edges: list[Edge] = []
    writers: _LayersByTensor = defaultdict(list)
    readers: _LayersByTensor = defaultdict(list)
    readers_before_any_write: _LayersByTensor = defaultdict(list)
    for order, layer in enumerate(layers):
        input_names = {tensor.name for tensor in layer.inputs if tensor.name}
        for name in input_names:
            readers[name].append(order)
            forward_edges += [Edge(writer, order, name) for writer in writers[name]]
            if not writers[name]:
                readers_before_any_write[name].append(order)
        for name in {tensor.name for tensor in layer.outputs}:
            if name in input_names:
                writers[name].clear()
            writers[name].append(order)
    return sorted(forward_edges + _loop_edges(layers, writers, readers, readers_before_any_write))


def _loop_edges(
    layers: Sequence[Layer],
    writers: _LayersByTensor,
    readers: _LayersByTensor,
    readers_before_any_write: _LayersByTensor,
) -> list[Edge]:
    """The edges that carry a tensor back to an earlier layer, for a loop's next iteration.

    A loop shows as a read before any write, or as a write that only a jump back can bring to a reader.
    """
    last_jump = max((order for order, layer in enumerate(layers) if layer.is_jump), default=-1)
    backward_edges = []
    for name, all_readers in readers.items():
        last_reader = all_readers[-1]
        for writer in writers[name]:
            fed_readers = readers_before_any_write[name]
            if last_reader <= writer < last_jump:
                fed_readers = all_readers
            backward_edges += [Edge(writer, reader, name) for reader in fed_readers if reader < writer]
    return backward_edges
