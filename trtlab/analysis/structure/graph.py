"""How data flows between layers. The inspector tells it only through the tensor names that they share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trtlab.core.layers import Layer


class Edge(NamedTuple):
    """The layers are given by their order. The writer comes after the reader only in a loop."""

    writer: int
    reader: int
    tensor: str


def edges(layers: Sequence[Layer]) -> list[Edge]:
    """The edges among one profile's layers, sorted, with one for each tensor that two layers share.

    A layer reads from every earlier writer, since the parts of a concatenation and the arms of a conditional
    write one name. A layer that updates a tensor in place stands for the writers before it.
    """
    found: list[Edge] = []
    writers: dict[str, list[int]] = defaultdict(list)
    readers: dict[str, list[int]] = defaultdict(list)
    unfed: dict[str, list[int]] = defaultdict(list)
    for order, layer in enumerate(layers):
        read = {tensor.name for tensor in layer.inputs} - {""}
        for name in read:
            readers[name].append(order)
            found += [Edge(writer, order, name) for writer in writers[name]]
            if not writers[name]:
                unfed[name].append(order)
        for name in {tensor.name for tensor in layer.outputs}:
            if name in read:
                writers[name].clear()
            writers[name].append(order)

    # A loop shows as a read before any write, or as a write that only a jump back can bring to a reader.
    last_jump = max((order for order, layer in enumerate(layers) if layer.is_jump), default=-1)
    for name, orders in readers.items():
        for writer in writers[name]:
            fed = orders if orders[-1] <= writer < last_jump else unfed[name]
            found += [Edge(writer, reader, name) for reader in fed if reader < writer]
    return sorted(found)
