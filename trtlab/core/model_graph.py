"""The ONNX model's graph without its weights, and the work that its nodes do at one shape."""

from __future__ import annotations

from msgspec import Struct


class GraphTensor(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    dtype: str | None = None
    #: It does not depend on any input, as a weight does not.
    is_constant: bool = False


class Node(Struct, frozen=True, omit_defaults=True, gc=False):
    """One ONNX node."""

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


class ModelGraph(Struct, frozen=True, omit_defaults=True):
    #: Each node comes after those that it reads from.
    nodes: tuple[Node, ...] = ()
    tensors: tuple[GraphTensor, ...] = ()
    #: By a module's path, the name of its class, where the exporter gives one.
    module_classes: dict[str, str] = {}


class Work(Struct, frozen=True, omit_defaults=True):
    """What the graph does at one shape. What could not be counted is None."""

    #: For each of the graph's nodes. A multiply and an add count as two.
    flops: tuple[int | None, ...] = ()
    #: For each of the graph's tensors.
    elements: tuple[int | None, ...] = ()
