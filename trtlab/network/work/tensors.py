"""What is known of a tensor at one shape, with no run of the model."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

#: The values of a tensor up to this size are followed, since they may decide another tensor's dims.
MAX_VALUES = 128

_TYPES_WITH_VALUES = frozenset(
    {
        TensorProto.BOOL,
        TensorProto.INT8,
        TensorProto.UINT8,
        TensorProto.INT16,
        TensorProto.INT32,
        TensorProto.INT64,
        TensorProto.FLOAT16,
        TensorProto.FLOAT,
        TensorProto.DOUBLE,
    }
)


class UnknownError(Exception):
    """A rule needs a dim, a value or an attribute that is not known."""


#: What a rule raises for a node that it cannot handle, such as one with too few inputs or a wrong rank.
RULE_ERRORS = (UnknownError, ArithmeticError, LookupError, TypeError, ValueError)


class Known(NamedTuple):
    """A tensor's type, dims and values, each as far as it is known."""

    #: One of ONNX's element types.
    element_type: int = TensorProto.UNDEFINED
    #: None if even the rank is unknown.
    dims: tuple[int | None, ...] | None = None
    #: Flattened.
    values: tuple[Any, ...] | None = None
    #: The serialized TypeProto of what is no tensor, such as a sequence.
    other_type: bytes | None = None

    @property
    def elements(self) -> int | None:
        if self.dims is None:
            return None
        count = 1
        for dim in self.dims:
            if dim is None:
                return None
            count *= dim
        return count

    def all_dims(self) -> tuple[int, ...]:
        """The dims, which must all be known."""
        if self.dims is None or None in self.dims:
            raise UnknownError
        return tuple(dim for dim in self.dims if dim is not None)

    def size(self) -> int:
        """The number of elements, which must be known."""
        return math.prod(self.all_dims())

    def array(self) -> np.ndarray:
        """The values, which must be known."""
        if self.values is None:
            raise UnknownError
        dtype = helper.tensor_dtype_to_np_dtype(self.element_type)
        return np.array(self.values, dtype).reshape(self.all_dims())

    def may_hold_values(self) -> bool:
        """Whether it is small and plain enough for its values to be followed."""
        elements = self.elements
        return elements is not None and elements <= MAX_VALUES and self.element_type in _TYPES_WITH_VALUES

    def without_values(self) -> Known:
        return self._replace(values=None)

    def type_proto(self) -> onnx.TypeProto:
        if self.other_type is not None:
            return onnx.TypeProto.FromString(self.other_type)
        return helper.make_tensor_type_proto(self.element_type, self.dims)


class Call(NamedTuple):
    """One node with what is known of its tensors, which is what each rule is given."""

    node: onnx.NodeProto
    #: None stands for an optional input that is left out.
    inputs: tuple[Known | None, ...]
    outputs: tuple[Known, ...] = ()

    def has_input(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def input(self, index: int) -> Known:
        known = self.inputs[index]
        if known is None:
            raise UnknownError
        return known

    def dims(self, index: int) -> tuple[int, ...]:
        """All dims of an input."""
        return self.input(index).all_dims()

    def output_size(self) -> int:
        return self.outputs[0].size()

    def attribute(self, name: str, default: Any = None) -> Any:
        for attribute in self.node.attribute:
            if attribute.name == name:
                return helper.get_attribute_value(attribute)
        return default


def operator_name(node: onnx.NodeProto) -> str:
    """Such as "Conv" for one of ONNX's own operators, and "com.microsoft::Attention" for another's."""
    if node.domain in ("", "ai.onnx"):
        return node.op_type
    return f"{node.domain}::{node.op_type}"


def from_type(type_proto: onnx.TypeProto, named_dims: dict[str, int] | None = None) -> Known:
    """What a declared or inferred type tells. `named_dims` has the sizes of symbolic dims."""
    if not type_proto.HasField("tensor_type"):
        return Known(other_type=type_proto.SerializeToString() or None)
    tensor_type = type_proto.tensor_type
    if not tensor_type.HasField("shape"):
        return Known(tensor_type.elem_type)
    dims: list[int | None] = []
    for dim in tensor_type.shape.dim:
        if dim.HasField("dim_value") and dim.dim_value >= 0:
            dims.append(dim.dim_value)
        elif named_dims:
            dims.append(named_dims.get(dim.dim_param))
        else:
            dims.append(None)
    return Known(tensor_type.elem_type, tuple(dims))


def from_stored(tensor: onnx.TensorProto) -> Known:
    """A weight's type and dims. Its values are read only if it is small, and is in the model's own file."""
    known = Known(tensor.data_type, tuple(tensor.dims))
    if not known.may_hold_values() or tensor.data_location == TensorProto.EXTERNAL:
        return known
    try:
        return known._replace(values=tuple(numpy_helper.to_array(tensor).ravel().tolist()))
    except ValueError:  # Its data was taken out.
        return known


def from_constant_node(node: onnx.NodeProto) -> Known:
    """The output of a Constant."""
    for attribute in node.attribute:
        if attribute.name == "value":
            return from_stored(attribute.t)
        if attribute.name == "sparse_value":
            return Known(attribute.sparse_tensor.values.data_type, tuple(attribute.sparse_tensor.dims))
        if attribute.name in ("value_int", "value_ints"):
            array = np.array(helper.get_attribute_value(attribute), np.int64)
            return from_stored(numpy_helper.from_array(array))
        if attribute.name in ("value_float", "value_floats"):
            array = np.array(helper.get_attribute_value(attribute), np.float32)
            return from_stored(numpy_helper.from_array(array))
    return Known()


def in_common(first: Known, second: Known) -> Known:
    """What holds for a tensor that may be either of two."""
    if first == second:
        return first
    element_type = first.element_type or second.element_type
    if first.dims is None or second.dims is None or len(first.dims) != len(second.dims):
        return Known(element_type)
    dims: list[int | None] = []
    for one, other in zip(first.dims, second.dims, strict=True):
        if one == other:
            dims.append(one)
        else:
            dims.append(None)
    return Known(element_type, tuple(dims))


def agree(first: Known, second: Known) -> bool:
    """Whether both could describe the same tensor's dims."""
    if first.dims is None or second.dims is None:
        return True
    if len(first.dims) != len(second.dims):
        return False
    pairs = zip(first.dims, second.dims, strict=True)
    return all(one is None or other is None or one == other for one, other in pairs)


def completed(known: Known, other: Known) -> Known:
    """`known` with its gaps filled from another description, unless the two disagree."""
    if known.other_type is not None or not agree(known, other):
        return known
    element_type = known.element_type or other.element_type
    if known.dims is None or other.dims is None:
        if known.dims is None:
            return Known(element_type, other.dims)
        return known._replace(element_type=element_type)
    dims = list(known.dims)
    for index, dim in enumerate(other.dims):
        if dims[index] is None:
            dims[index] = dim
    return Known(element_type, tuple(dims), known.values)
