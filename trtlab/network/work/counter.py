"""The graph that a study stores for a model, and its work at any shape. No weights are needed."""

from __future__ import annotations

from collections.abc import Mapping

import onnx

from trtlab.core.dims.shapes import Dims
from trtlab.core.study.model_graph import GraphTensor, ModelGraph, Node, Work
from trtlab.network.signature import element_type, model_inputs
from trtlab.network.work.listing import ListedNode, Listing
from trtlab.network.work.origins import node_modules, node_source, scoped_node
from trtlab.network.work.tensors import Call, Known, from_type
from trtlab.network.work.walk import Walk

#: The operators that slide a window over their first input, with the input that holds a kernel, if any.
_WINDOWED = {
    "AveragePool": None,
    "Conv": 1,
    "ConvInteger": 1,
    "LpPool": None,
    "MaxPool": None,
    "QLinearConv": 3,
    "com.microsoft::FusedConv": 1,
}


class WorkCounter:
    """Reads a model once. `graph` is for the study, and `work_at` gives the figures that go with it."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._listing = Listing(model)
        self._specs = {spec.name: spec for spec in model_inputs(model)}
        self.graph = _stored_graph(self._listing, self._walk({}, {}))

    def work_at(self, shape: Mapping[str, Dims], observed: Mapping[str, Dims] | None = None) -> Work:
        """`observed` has the dims that a run gave some tensors, for use where data decides a size."""
        walk = self._walk(shape, observed or {})
        flops = tuple(_storable(count) for count in walk.flops)
        elements = tuple(_storable(known.elements) for known in walk.known)
        return Work(flops, elements)

    def _walk(self, shape: Mapping[str, Dims], observed: Mapping[str, Dims]) -> Walk:
        inputs = []
        for index in self._listing.main.inputs:
            tensor = self._listing.tensors[index]
            assert tensor.declared is not None, "an input is a declaration"
            known = from_type(tensor.declared)
            if tensor.name in shape:
                spec = self._specs[tensor.name]
                known = Known(known.element_type, tuple(spec.dims_at(shape)))
                if spec.is_shape_tensor:
                    known = known._replace(values=tuple(shape[tensor.name]))
            inputs.append(known)
        return Walk(self._listing, inputs, observed)


def _storable(count: int | None) -> int | None:
    """A count beyond 64 bits is of nothing that runs, such as a loop whose limit means "no limit"."""
    if count is None or not 0 <= count < 2**63:
        return None
    return count


def _stored_graph(listing: Listing, walk: Walk) -> ModelGraph:
    """`walk` is at no particular shape, and gives the tensors' types."""
    scoped = [scoped_node(listed.place) for listed in listing.nodes]
    modules, classes = node_modules(scoped)
    nodes = []
    for listed, origin, module in zip(listing.nodes, scoped, modules, strict=True):
        node = Node(
            name=listed.proto.name,
            op=listed.proto.op_type,
            inputs=tuple(index for index in listed.inputs if index is not None),
            outputs=tuple(index for index in listed.outputs if index is not None),
            module=module,
            source=node_source(origin),
            aliases=tuple(name for name in listed.place.names() if name != listed.proto.name),
            inside=listed.inside,
            input_share=_input_share(listed, walk),
        )
        nodes.append(node)
    codes = {known.element_type for known in walk.known}
    dtypes = {code: element_type(code) for code in codes}
    tensors = []
    for tensor, known in zip(listing.tensors, walk.known, strict=True):
        tensors.append(GraphTensor(tensor.name, dtypes[known.element_type], tensor.is_constant))
    return ModelGraph(tuple(nodes), tuple(tensors), classes)


def _input_share(node: ListedNode, walk: Walk) -> float:
    """The share of its first input that a node's windows cover."""
    if node.operator not in _WINDOWED:
        return 1.0
    call = Call(node.proto, ())
    kernel = call.attribute("kernel_shape", ())
    position = _WINDOWED[node.operator]
    if not kernel and position is not None and position < len(node.inputs):
        weights = node.inputs[position]
        if weights is not None:
            kernel = (walk.known[weights].dims or ())[2:]
    share = 1.0
    for size, stride in zip(kernel, call.attribute("strides", ()), strict=False):
        if size is not None and 0 < size < stride:
            share *= size / stride
    return share
