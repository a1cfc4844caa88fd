"""Deciding the type in which each node reads and writes each tensor. Nothing here changes the model.

Most nodes have one type. What only supplies a value, as a weight or a Cast does, is made in each type that
its readers need, so that a node in FP32 never reads a value that was rounded on the way for no reason.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import onnx
from onnx import TensorProto

from trtlab.core.errors import InputError
from trtlab.network.conversion.shape_arithmetic import EXACT_OPERANDS, shape_nodes
from trtlab.network.conversion.tensor_types import Parameter, Schemas, tensor_types
from trtlab.network.graph import all_initializers, int_attribute, nodes_in_order, subgraphs

FP32 = TensorProto.FLOAT
_HALF_TYPES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
#: Half precision would spoil their long sums, ties, coordinates or bits, or runtimes lack the kernels.
_FP32_OPERATORS = frozenset(
    {"CumSum", "TopK", "Range", "RoiAlign", "NonMaxSuppression", "Upsample", "RandomUniformLike", "BitCast"}
    | {"TreeEnsemble"}
)
#: The operands that stay FP32 although no schema says so.
_FP32_OPERANDS = EXACT_OPERANDS | {"GroupNorm": (1, 2), "SkipGroupNorm": (1, 2)}
#: TensorRT takes these in half precision at every opset, whatever their schemas say.
_QDQ = ("QuantizeLinear", "DequantizeLinear")
#: They compute nothing, so they can be in any type.
_SUPPLIERS = ("Constant", "ConstantOfShape", "Cast", "Identity")
#: They take any type, so their input needs no cast.
_TAKE_ANY_TYPE = ("Cast", "Shape", "Size")
#: A sequence cannot be cast, so all sequences have the narrow type, and these nodes cannot be kept.
_SEQUENCE_OPERATORS = (
    "SequenceAt",
    "SequenceConstruct",
    "SequenceInsert",
    "SplitToSequence",
    "ConcatFromSequence",
)
#: The plan follows types through the bodies of these alone.
_CONTROL_FLOW = ("If", "Loop", "Scan")
_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")


class NodeTypes(NamedTuple):
    """The type of each input and output of a node. None is a tensor whose type is not known."""

    inputs: list[int | None]
    outputs: list[int | None]


class TypePlan:
    """The types in a tidy, sorted model whose FP32 tensors become `narrow`, but for the `kept` nodes'.

    `io_types` has the inputs and outputs that are to differ from the model's own types.
    """

    def __init__(
        self, model: onnx.ModelProto, narrow: int, kept: Collection[str], io_types: Mapping[str, int]
    ) -> None:
        graph = model.graph
        self.narrow = narrow
        self.original = tensor_types(model)
        #: By the node's name. A supplier has an entry for each type that it is made in.
        self.nodes: dict[str, list[NodeTypes]] = {}
        #: By the tensor's name, the types that it is made in with no cast, and those that it is read in.
        self.written: dict[str, list[int]] = {}
        self.read: dict[str, set[int]] = defaultdict(set)
        #: By the name of a loop or branch, the type of each output of each of its bodies.
        self.body_outputs: dict[str, list[list[int | None]]] = {}
        #: The types of the model's inputs and outputs.
        self.io: dict[str, int] = {}

        self._schemas = Schemas(model)
        nodes = list(nodes_in_order(graph))
        if narrow != FP32:
            _check_convertible(nodes, self.original)
        on_sequences = {node.name for node in nodes if node.op_type in _SEQUENCE_OPERATORS}
        self._kept = set(kept) - on_sequences
        self._fp32_nodes = (self._kept | shape_nodes(graph)) - on_sequences
        self._copied_from: dict[str, str] = {}
        for value in (*graph.input, *graph.output):
            if value.name in self.original:
                self.io[value.name] = io_types.get(value.name, self.original[value.name])
        for value in graph.input:
            self._write(value.name, self.io.get(value.name))
        for value in graph.output:
            self._read(value.name, self.io.get(value.name))

        weights = [tensor.name for tensor in all_initializers(graph)]
        suppliers = self._find_suppliers(nodes, weights)
        self._supplied = {name for node in suppliers for name in node.output}
        self._supplied.update(name for name in weights if self.original[name] == FP32)
        for name in weights:
            if name not in self._supplied:
                self._write(name, self.original[name])
        self._plan_fixed_nodes(nodes, {node.name for node in suppliers})
        for node in reversed(suppliers):  # After all of its readers.
            self._plan_supplier(node)
        for name in weights:
            if name in self._supplied:
                self.written[name] = self._types_to_supply([name])

    def _find_suppliers(self, nodes: list[onnx.NodeProto], weights: list[str]) -> list[onnx.NodeProto]:
        """The nodes that write FP32 and either compute nothing or are folded as the engine is built."""
        constants = set(weights)
        suppliers = []
        for node in nodes:
            inputs = [name for name in node.input if name]
            is_constant = node.op_type == "Constant" or (bool(inputs) and constants.issuperset(inputs))
            if node.op_type.startswith(_RANDOM) or any(subgraphs(node)):
                is_constant = False
            if is_constant:
                constants.update(node.output)
            if node.op_type in ("Cast", "Identity"):
                self._copied_from[node.output[0]] = node.input[0]
            writes_fp32 = all(self.original.get(name) == FP32 for name in node.output)
            if writes_fp32 and not self._is_fixed(node) and (is_constant or node.op_type in _SUPPLIERS):
                suppliers.append(node)
        return suppliers

    def _plan_fixed_nodes(self, nodes: list[onnx.NodeProto], supplier_names: set[str]) -> None:
        fixed = [node for node in nodes if node.name not in supplier_names]
        plain = [node for node in fixed if not any(subgraphs(node))]
        outputs = {}
        for node in plain:
            outputs[node.name] = self._output_types(node, self._stays_fp32(node))
            for name, element_type in zip(node.output, outputs[node.name], strict=True):
                self._write(name, element_type)
        for node in reversed(fixed):  # Inner loops and branches come first.
            if node.name not in outputs:
                self._plan_control_flow(node)
        for node in plain:
            inputs = self._input_types(node, self._stays_fp32(node))
            self._add(node, NodeTypes(inputs, outputs[node.name]))

    def _plan_supplier(self, node: onnx.NodeProto) -> None:
        types = self._types_to_supply(node.output)
        if node.op_type == "Cast":
            types = sorted(self.read.get(node.output[0], types), reverse=True)
        for name in node.output:
            self.written[name] = types
        for element_type in types:
            inputs = self._input_types(node, in_fp32=element_type == FP32)
            self._add(node, NodeTypes(inputs, [element_type] * len(node.output)))

    def _types_to_supply(self, names: Collection[str]) -> list[int]:
        """The narrow type, FP32, or both. Any other type is cast from FP32."""
        wanted = {element_type for name in names for element_type in self.read.get(name, ())}
        types = []
        if not wanted or self.narrow in wanted:
            types.append(self.narrow)
        if wanted - {self.narrow} and FP32 not in types:
            types.append(FP32)
        return types

    def _plan_control_flow(self, node: onnx.NodeProto) -> None:
        """A value leaves a body, and goes round a loop, in FP32 if it was computed in FP32."""
        bodies = list(subgraphs(node))
        in_fp32 = self._stays_fp32(node)
        inputs = [self._type_in(node, name, in_fp32) for name in node.input]
        results = []
        for values in zip(*[body.output for body in bodies], strict=False):
            is_exact = in_fp32 or any(self._is_computed_in_fp32(value.name) for value in values)
            results.append(self._type_in(node, values[0].name, is_exact))
            for value in values:
                self._read(value.name, results[-1])
        self.body_outputs[node.name] = [results] * len(bodies)

        first_state = 0
        state_count = 0
        if node.op_type == "Loop":  # Its body's first output is the condition.
            results = results[1:]
            first_state = 2
            state_count = len(node.input) - first_state
        elif node.op_type == "Scan":
            state_count = len(node.input) - int_attribute(node, "num_scan_inputs")
        for index, element_type in enumerate(results[:state_count]):
            inputs[first_state + index] = element_type or inputs[first_state + index]

        for body in bodies:
            for value, element_type in zip(body.input, inputs, strict=False):
                if self.original.get(value.name) in (FP32, *_HALF_TYPES):
                    self._write(value.name, element_type)
        outputs = [self._type_in(node, name, in_fp32) for name in node.output]
        for index, element_type in enumerate(results[: len(outputs)]):
            outputs[index] = element_type or outputs[index]
        for name, element_type in zip(node.output, outputs, strict=True):
            self._write(name, element_type)
        self._add(node, NodeTypes(inputs, outputs))

    def _is_computed_in_fp32(self, name: str) -> bool:
        while name in self._supplied and name in self._copied_from:
            name = self._copied_from[name]
        return name not in self.io and self.written.get(name) == [FP32]

    def _stays_fp32(self, node: onnx.NodeProto) -> bool:
        return node.name in self._fp32_nodes or node.op_type in _FP32_OPERATORS

    def _is_fixed(self, node: onnx.NodeProto) -> bool:
        """Whether the node must have one type. A Constant is a weight, even in a module that is kept."""
        if node.op_type == "Constant":
            return any(attribute.name == "sparse_value" for attribute in node.attribute)
        return self._stays_fp32(node) or node.op_type in _SEQUENCE_OPERATORS

    def _input_types(self, node: onnx.NodeProto, in_fp32: bool) -> list[int | None]:
        parameters, _ = self._schemas.parameters(node)
        types = []
        for index, (name, parameter) in enumerate(zip(node.input, parameters, strict=True)):
            is_exact = in_fp32 or index in _FP32_OPERANDS.get(node.op_type, ())
            element_type = self._type_in(node, name, is_exact or _lacks_half(node, parameter))
            if node.op_type in _TAKE_ANY_TYPE and name in self.written and name not in self._supplied:
                element_type = self.written[name][0]
            types.append(element_type)
        return types

    def _output_types(self, node: onnx.NodeProto, in_fp32: bool) -> list[int | None]:
        if node.op_type == "Constant":  # One that is no supplier is left as it is.
            return [self.original.get(name) for name in node.output]
        _, parameters = self._schemas.parameters(node)
        types = []
        for name, parameter in zip(node.output, parameters, strict=True):
            types.append(self._type_in(node, name, in_fp32 or _lacks_half(node, parameter)))
        return types

    def _type_in(self, node: onnx.NodeProto, name: str, in_fp32: bool) -> int | None:
        """A tensor's type for one node. Only a kept node widens what the model itself has in 16 bits."""
        original = self.original.get(name)
        if original == FP32 and not in_fp32:
            return self.narrow
        if original in _HALF_TYPES and node.name in self._kept:
            return FP32
        return original

    def _add(self, node: onnx.NodeProto, types: NodeTypes) -> None:
        self.nodes.setdefault(node.name, []).append(types)
        for name, element_type in zip(node.input, types.inputs, strict=True):
            self._read(name, element_type)

    def _read(self, name: str, element_type: int | None) -> None:
        if name and element_type is not None:
            self.read[name].add(element_type)

    def _write(self, name: str, element_type: int | None) -> None:
        if name and element_type is not None:
            self.written[name] = [element_type]


def _check_convertible(nodes: list[onnx.NodeProto], types: Mapping[str, int]) -> None:
    """Refuse the operators whose types the plan cannot follow, and which would leave an invalid graph."""
    for node in nodes:
        has_unknown_bodies = node.op_type not in _CONTROL_FLOW and any(subgraphs(node))
        # An optional value is no tensor, and so has no entry in `types`.
        reads_optional = node.op_type == "OptionalGetElement" and node.input[0] not in types
        if has_unknown_bodies or reads_optional or node.op_type == "Optional":
            raise InputError(
                f'The model cannot be converted, because of its {node.op_type} node "{node.name}". '
                "Export it without that operator, or export it in the precision that you want."
            )


def _lacks_half(node: onnx.NodeProto, parameter: Parameter) -> bool:
    """BF16 goes wherever FP16 can, since TensorRT takes it in operators that ONNX allowed it only later."""
    if node.op_type in _QDQ or not parameter.allowed:
        return False
    return "tensor(float16)" not in parameter.allowed
