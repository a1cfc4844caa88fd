"""The ONNX model's graph without its weights, and the work that its nodes do at one shape."""

from __future__ import annotations

from msgspec import Struct


class GraphTensor(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    #: Its type in the model, which the engine need not keep.
    dtype: str | None = None
    #: It does not depend on any input, as a weight does not.
    is_constant: bool = False


class Node(Struct, frozen=True, omit_defaults=True, gc=False):
    """One ONNX node."""

    #: No other node has it. A node with no name, or with an earlier one's, gets one such as "Relu_7".
    name: str
    op: str
    #: Indices into the graph's `tensors`.
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()
    #: The path of the module that made it, such as "encoder/layer.0/attention". "" is the model itself,
    #: and None means that the exporter did not say.
    module: str | None = None
    #: The line that made it, such as "model.py:212". It has no folder.
    source: str | None = None
    #: Other names that a runtime may know it by, such as TensorRT's "node_of_y" for an unnamed node.
    aliases: tuple[str, ...] = ()
    #: The name of the If, Loop or Scan whose body it is in.
    inside: str | None = None
    #: The share of its first input that it reads. A convolution or pool whose stride exceeds its kernel
    #: skips the rest.
    input_share: float = 1.0


class ModelGraph(Struct, frozen=True, omit_defaults=True):
    #: Each node comes after those that it reads from.
    nodes: tuple[Node, ...] = ()
    tensors: tuple[GraphTensor, ...] = ()
    #: By a module's path, the name of its class, where the exporter gives one.
    module_classes: dict[str, str] = {}


class Work(Struct, frozen=True, omit_defaults=True):
    """What the graph does at one shape. What could not be counted is None."""

    #: For each of the graph's nodes. A multiply and an add count as two. The nodes in a body count their
    #: own work, for all trips, so the If or Loop that holds them adds none.
    flops: tuple[int | None, ...] = ()
    #: For each of the graph's tensors.
    elements: tuple[int | None, ...] = ()


def nodes_by_name(graph: ModelGraph, with_bodies: bool = False) -> dict[str, list[int]]:
    """For each name that a layer may give, the indices of the nodes that it stands for.

    That is one node, but for the call of a local function, which stands for all of the function's nodes.
    `with_bodies` lets an If, Loop or Scan stand for its bodies too, as it does on the CPU.
    """
    found: dict[str, list[int]] = {}
    for index, node in enumerate(graph.nodes):
        for alias in node.aliases:
            found.setdefault(alias, []).append(index)
    for index, node in enumerate(graph.nodes):
        found[node.name] = [index]
    if not with_bodies:
        return found

    # A body comes before the node that holds it.
    bodies: dict[str, list[int]] = {}
    held: dict[int, list[int]] = {}
    for index, node in enumerate(graph.nodes):
        held[index] = bodies.pop(node.name, [])
        if node.inside is not None:
            bodies.setdefault(node.inside, []).extend([*held[index], index])
    for name, indices in found.items():
        with_held = set(indices)
        for index in indices:
            with_held.update(held[index])
        found[name] = sorted(with_held)
    return found
