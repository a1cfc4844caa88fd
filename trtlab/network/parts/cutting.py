"""Making ONNX models of some of a model's nodes: a part, and all that leads up to it."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trtlab.network.graph import all_nodes, defined_tensors, tensors_read_by, unused_name
from trtlab.network.parts.dims import PartInputs, Seen, Size
from trtlab.network.parts.flow import Flow
from trtlab.network.parts.selection import ModelParts, Selection
from trtlab.network.work.listing import RANDOM_OPERATORS
from trtlab.network.work.origins import NAME_SCOPES

#: From this version of the format on, a weight need not be listed as an input too.
_WEIGHTS_APART = 4


def model_up_to(flow: Flow, tensors: Sequence[str]) -> onnx.ModelProto:
    """The model with these tensors as its outputs, less the nodes that they do not need.

    Its random numbers are seeded, so that the same job finds the same shapes, and its engine in the cache.
    """
    nodes = [flow.nodes[index] for index in sorted(flow.upstream(tensors))]
    inputs = [value for value in flow.model.graph.input if value.name not in flow.constants]
    model = _model_of(flow, nodes, inputs, [onnx.ValueInfoProto(name=name) for name in tensors])
    for seed, node in enumerate(all_nodes(model.graph)):
        if node.op_type in RANDOM_OPERATORS and all(each.name != "seed" for each in node.attribute):
            node.attribute.append(helper.make_attribute("seed", float(seed)))
    return model


def part_model(parts: ModelParts, selection: Selection, inputs: PartInputs) -> onnx.ModelProto:
    """The part as a model. An output has a type only if the whole model declares one."""
    flow = parts.flow
    taken = set(defined_tensors(flow.model.graph)) | set(flow.producers)
    nodes = []
    for name, (seen, sources) in inputs.sizes.items():
        nodes += _size_nodes(name, seen, sources, taken)
    nodes += [flow.nodes[index] for index in selection.nodes]

    declared = {value.name: value for value in (*flow.model.graph.value_info, *flow.model.graph.output)}
    outputs = [declared.get(name, onnx.ValueInfoProto(name=name)) for name in selection.outputs]
    model = _model_of(flow, nodes, inputs.values, outputs)
    _keep_modules_of_calls(parts, model.graph)
    return model


def declare_outputs(model: onnx.ModelProto, seen: Mapping[str, Seen]) -> None:
    """Give the outputs that lack them the type and rank that they had in a run, or else FP32."""
    for value in model.graph.output:
        tensor_type = value.type.tensor_type
        if value.name in seen and not has_rank(value):
            dims = [None] * len(seen[value.name].dims)
            value.type.CopyFrom(helper.make_tensor_type_proto(seen[value.name].element_type, dims))
        elif not tensor_type.elem_type:
            tensor_type.elem_type = onnx.TensorProto.FLOAT


def has_rank(value: onnx.ValueInfoProto) -> bool:
    return bool(value.type.tensor_type.elem_type) and value.type.tensor_type.HasField("shape")


def _model_of(
    flow: Flow,
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
) -> onnx.ModelProto:
    """A model of copies of these nodes and of their weights. External data stays where it is."""
    whole = flow.model
    model = onnx.ModelProto(ir_version=max(whole.ir_version, _WEIGHTS_APART), producer_name="trtlab")
    model.opset_import.extend(helper.make_opsetid(domain, version) for domain, version in flow.opsets.items())
    graph = model.graph
    graph.name = whole.graph.name or "part"
    graph.node.extend(nodes)
    graph.input.extend(inputs)
    graph.output.extend(outputs)

    read = {name for node in nodes for name in tensors_read_by(node)}
    graph.initializer.extend(tensor for tensor in whole.graph.initializer if tensor.name in read)
    graph.sparse_initializer.extend(
        sparse for sparse in whole.graph.sparse_initializer if sparse.values.name in read
    )
    inner = {name for node in nodes for name in node.output} - {value.name for value in outputs}
    graph.value_info.extend(value for value in whole.graph.value_info if value.name in inner)
    called = {(node.domain, node.op_type) for node in all_nodes(graph)}
    if any((function.domain, function.name) in called for function in whole.functions):
        model.functions.extend(whole.functions)  # They could not be inlined.
    return model


def _size_nodes(name: str, seen: Seen, sources: Sequence[Size], taken: set[str]) -> list[onnx.NodeProto]:
    """Nodes that write the tensor `name`. Its values follow from the dims of the inputs."""
    nodes = []

    def add(operator: str, inputs: Sequence[str], **attributes: object) -> str:
        output = unused_name(f"size_{operator}", taken)
        nodes.append(helper.make_node(operator, inputs, [output], output, None, None, None, **attributes))
        return output

    def constant(values: Sequence[int]) -> str:
        return add("Constant", [], value=numpy_helper.from_array(np.array(values, np.int64)))

    pieces = []
    for source in sources:
        factors = []
        for place in source.dims:
            factors.append(add("Gather", [add("Shape", [place.input_name]), constant([place.dim_index])]))
        if source.factor != 1 or not factors:
            factors.append(constant([source.factor]))
        pieces.append(functools.reduce(lambda first, second: add("Mul", [first, second]), factors))
    joined = add("Concat", pieces, axis=0)
    add("Cast", [add("Reshape", [joined, constant(seen.dims)])], to=seen.element_type)
    nodes[-1].output[0] = name
    return nodes


def _keep_modules_of_calls(parts: ModelParts, graph: onnx.GraphProto) -> None:
    """A function's nodes have their module from its call, which is gone. They get it as their metadata."""
    inlined = {}
    for listed, module in zip(parts.index.nodes, parts.index.modules, strict=True):
        if listed.place.calls and module:
            inlined[listed.proto.name] = module
    for node in all_nodes(graph):
        if node.name in inlined:
            scopes = ["", inlined[node.name].replace("/", "."), node.op_type]
            node.metadata_props.add(key=NAME_SCOPES, value=repr(scopes))
