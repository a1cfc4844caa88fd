"""Some of a model's nodes as a model of their own. New inputs stand in for what the other nodes gave them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from trtlab.capture.blockers.searched_model import QDQ, SearchedModel
from trtlab.capture.blockers.tensor_facts import OPT
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.network.graph import all_graphs, all_nodes, subgraphs, tensors_read_by
from trtlab.network.signature import model_inputs
from trtlab.network.work.tensors import Known

#: After the name of a body's tensor, for the input of the model that stands in for it.
_STAND_IN = "/stand_in"
#: A larger constant that a missing node would have computed becomes an input.
_MAX_MADE_UP_ELEMENTS = 2**16
#: Before this version of the format, every initializer had to be an input too.
_IR_WITH_PLAIN_WEIGHTS = 4


class Cut(NamedTuple):
    model: onnx.ModelProto
    #: Whether every new input has the true type and dims of its tensor. If not, some are guesses.
    is_exact: bool


def cut_for_parser(whole: SearchedModel, names: Iterable[str], left_out: Collection[str]) -> Cut:
    """The parser imports a node even if nothing reads it, so this adds no outputs."""
    cutter = _Cutter(whole, _with_helpers(whole, names, left_out), left_out)
    for value in whole.proto.graph.output:
        if value.name in cutter.written:
            cutter.graph.output.append(value)
    return Cut(cutter.model, cutter.is_exact)


def cut_for_builder(whole: SearchedModel, names: Collection[str], left_out: Collection[str]) -> Cut:
    """Every result that leaves the cut is an output, or the builder would drop its node."""
    with_quantizers = _with_quantizers_after(whole, names, left_out)
    chosen = _with_helpers(whole, with_quantizers, left_out)
    cutter = _Cutter(whole, chosen, left_out)
    read_inside = {tensor for node in cutter.graph.node for tensor in tensors_read_by(node)}
    model_outputs = {value.name for value in whole.proto.graph.output}
    is_exact = cutter.is_exact
    for name in whole.in_order(with_quantizers):
        for tensor in filter(None, whole.nodes[name].proto.output):
            if tensor in read_inside and tensor not in model_outputs:
                continue
            known = whole.facts.at_all_shapes(tensor)
            is_exact = is_exact and bool(known.element_type)
            rank = None if known.dims is None else [None] * len(known.dims)
            cutter.graph.output.append(helper.make_tensor_value_info(tensor, known.element_type, rank))
    return Cut(cutter.model, is_exact)


def has_true_stand_in(whole: SearchedModel, tensor: str) -> bool:
    """Whether what stands in for a tensor looks to the parser as the tensor itself would."""
    if not whole.facts.is_exact(tensor):
        return False
    elements = whole.facts.at_all_shapes(tensor).elements or 0
    return not whole.is_constant(tensor) or elements <= _MAX_MADE_UP_ELEMENTS


def profiles_of_cut(whole: SearchedModel, cut: Cut) -> tuple[Profile, ...] | None:
    """The whole model's profiles, as the cut's inputs see them. None if even its opt shape is unknown.

    Sizes that data decides need not grow from min to max. The cut then has its opt shape alone.
    """
    inputs = model_inputs(cut.model)
    shapes = [_shape_at(whole, inputs, index) for index in range(len(whole.facts.shapes))]
    opt = shapes[OPT]
    if opt is None:
        return None
    profiles = []
    for low, middle, high in zip(shapes[::3], shapes[1::3], shapes[2::3], strict=True):
        if low is None or middle is None or high is None:
            return (Profile(opt, opt, opt),)
        profile = Profile(low, middle, high)
        if any(not len(low[name]) == len(dims) == len(high[name]) for name, dims in middle.items()):
            return (Profile(opt, opt, opt),)
        if middle not in profile:
            return (Profile(opt, opt, opt),)
        profiles.append(profile)
    return tuple(profiles)


def _shape_at(whole: SearchedModel, inputs: Iterable[TensorSpec], index: int) -> Shape | None:
    shape: Shape = {}
    for spec in inputs:
        known = whole.facts.at_each_shape(spec.name.removesuffix(_STAND_IN))[index]
        if known.elements is None:
            return None
        shape[spec.name] = known.all_dims()
        if spec.is_shape_tensor:
            if known.values is None:
                return None
            shape[spec.name] = known.values
    return shape


def _with_helpers(whole: SearchedModel, names: Iterable[str], left_out: Collection[str]) -> list[str]:
    """TensorRT treats a constant, a shape and a dequantized tensor unlike an input, so their nodes stay."""
    chosen = set(names)
    pending = list(chosen)
    while pending:
        for before in whole.neighbours_before(pending.pop()):
            if before not in chosen and before not in left_out and whole.is_helper(before):
                chosen.add(before)
                pending.append(before)
    return whole.in_order(chosen)


def _with_quantizers_after(whole: SearchedModel, names: Iterable[str], left_out: Collection[str]) -> set[str]:
    """TensorRT fuses the Q node that follows a layer into it."""
    chosen = set(names)
    pending = list(chosen)
    while pending:
        name = pending.pop()
        for after in whole.neighbours_after(name):
            listed = whole.nodes[after]
            is_beside = listed.inside == whole.nodes[name].inside
            if listed.proto.op_type in QDQ and is_beside and after not in chosen and after not in left_out:
                chosen.add(after)
                pending.append(after)
    return chosen


class _Cutter:
    """Makes a model of the nodes, with all that they read and with no outputs."""

    def __init__(self, whole: SearchedModel, names: list[str], left_out: Collection[str]) -> None:
        self._whole = whole
        self._dim_names: dict[tuple[int | None, ...], str] = {}
        self.is_exact = True
        self.model = onnx.ModelProto(ir_version=max(whole.proto.ir_version, _IR_WITH_PLAIN_WEIGHTS))
        self.model.opset_import.extend(whole.proto.opset_import)
        self.model.functions.extend(whole.proto.functions)
        self.graph = self.model.graph
        self.graph.name = "subgraph"
        self.graph.node.extend(whole.nodes[name].proto for name in names)
        for node in self.graph.node:
            for body in subgraphs(node):
                _leave_out_of_body(body, left_out)

        self.written = {tensor for node in self.graph.node for tensor in node.output}
        read = dict.fromkeys(tensor for node in self.graph.node for tensor in tensors_read_by(node))
        own_inputs = {value.name: value for value in whole.proto.graph.input}
        body_inputs = {value.name for graph in all_graphs(whole.proto.graph) for value in graph.input}
        sparse_weights = {sparse.values.name: sparse for sparse in whole.proto.graph.sparse_initializer}
        for tensor in read:
            if not tensor or tensor in self.written:
                continue
            if tensor in whole.weights:
                self.graph.initializer.append(whole.weights[tensor])
            elif tensor in sparse_weights:
                self.graph.sparse_initializer.append(sparse_weights[tensor])
            elif tensor in own_inputs:
                self.graph.input.append(own_inputs[tensor])
            elif tensor in body_inputs or tensor.removesuffix(_STAND_IN) in whole.producers:
                self._add_stand_in(tensor)
            # Otherwise nothing writes it in the whole model either, and the parser should say so.

    def _add_stand_in(self, name: str) -> None:
        tensor = name.removesuffix(_STAND_IN)
        facts = self._whole.facts
        known = facts.at_all_shapes(tensor)
        if not facts.is_exact(tensor):
            self.is_exact = False
            guess = self._guess(tensor)
            self.graph.input.append(helper.make_tensor_value_info(name, guess.element_type, guess.dims))
        elif self._whole.is_constant(tensor) and (known.elements or 0) <= _MAX_MADE_UP_ELEMENTS:
            self.graph.initializer.append(_constant(name, facts.at_each_shape(tensor)[OPT]))
        else:
            self.is_exact = self.is_exact and has_true_stand_in(self._whole, tensor)
            self.graph.input.append(
                helper.make_tensor_value_info(name, known.element_type, self._dims(tensor))
            )

    def _dims(self, tensor: str) -> list[int | str]:
        """Dims that have the same size at every shape get the same name, as the builder would find out."""
        facts = self._whole.facts.at_each_shape(tensor)
        rank = len(facts[OPT].all_dims())
        ranked = [known.dims for known in facts if known.dims is not None and len(known.dims) == rank]
        dims: list[int | str] = []
        for sizes in zip(*ranked, strict=True):
            if len(set(sizes)) == 1:
                dims.append(sizes[0])
            else:
                dims.append(self._dim_names.setdefault(sizes, f"dynamic_{len(self._dim_names)}"))
        return dims

    def _guess(self, tensor: str) -> Known:
        """What is unknown of a tensor is taken to be as in its node's first input, as is most often so."""
        whole = self._whole
        known = whole.facts.at_all_shapes(tensor)
        element_type, dims = known.element_type, known.dims
        seen = set()
        while (not element_type or dims is None) and tensor in whole.producers and tensor not in seen:
            seen.add(tensor)
            tensor = next(iter(whole.reads[whole.producers[tensor]]), tensor)
            earlier = whole.facts.at_all_shapes(tensor)
            if not element_type and earlier.element_type != TensorProto.STRING:
                element_type = earlier.element_type
            if dims is None:
                dims = earlier.dims
        return Known(element_type or TensorProto.FLOAT, dims or ())


def _leave_out_of_body(body: onnx.GraphProto, left_out: Collection[str]) -> None:
    """A body's output must be written in the body, so an Identity brings each stand-in there."""
    used = {value.name for graph in all_graphs(body) for value in graph.output}
    used.update(tensor for node in all_nodes(body) if node.name not in left_out for tensor in node.input)
    for graph in all_graphs(body):
        for index in reversed(range(len(graph.node))):
            if graph.node[index].name not in left_out:
                continue
            outputs = [tensor for tensor in graph.node[index].output if tensor and tensor in used]
            del graph.node[index]
            for tensor in outputs:
                stand_in = tensor + _STAND_IN
                graph.node.insert(index, helper.make_node("Identity", [stand_in], [tensor], name=stand_in))


def _constant(name: str, known: Known) -> TensorProto:
    if known.values is not None:
        return numpy_helper.from_array(known.array(), name)
    ones = np.ones(known.all_dims(), helper.tensor_dtype_to_np_dtype(known.element_type))
    return numpy_helper.from_array(ones, name)
