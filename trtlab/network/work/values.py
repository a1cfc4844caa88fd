"""The values of small tensors, such as the chains of Shape, Gather and Concat that feed a Reshape.

ONNX's own data propagation stops at Where, Equal, Div and others that PyTorch's exports are full of, and its
reference evaluator takes longer to import than all of this takes to run.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from trtlab.network.work.tensors import RULE_ERRORS, Call, Known, UnknownError, operator_name

_UNARY: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Ceil": np.ceil,
    "Floor": np.floor,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Reciprocal": np.reciprocal,
    "Round": np.rint,
    "Sign": np.sign,
    "Sqrt": np.sqrt,
}
_OF_ALL_INPUTS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "And": np.logical_and,
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mul": np.multiply,
    "Or": np.logical_or,
    "Pow": np.power,
    "Sub": np.subtract,
    "Sum": np.add,
    "Xor": np.logical_xor,
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
}
#: The result has the first input's values in the same order. Its type and dims are known already.
_SAME_VALUES = frozenset({"Cast", "CastLike", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})


def with_values(call: Call) -> tuple[Known, ...]:
    """The call's outputs, with their values if they are small and follow from what is known."""
    if not all(output.may_hold_values() for output in call.outputs):
        return call.outputs
    try:
        with np.errstate(all="ignore"):
            arrays = _evaluate(call)
            pairs = zip(call.outputs, arrays, strict=True)
            return tuple(_holding(output, array) for output, array in pairs)
    except RULE_ERRORS:
        return call.outputs


def _holding(output: Known, array: Any) -> Known:
    dtype = helper.tensor_dtype_to_np_dtype(output.element_type)
    flat = np.asarray(array).astype(dtype).reshape(output.size())
    return output._replace(values=tuple(flat.tolist()))


def _evaluate(call: Call) -> list[Any]:
    operator = operator_name(call.node)
    if operator == "Shape":
        return [_shape(call)]
    if operator == "Size":
        return [call.input(0).size()]

    first = call.input(0).array()
    if operator in _SAME_VALUES:
        return [first]
    if operator in _UNARY:
        return [_UNARY[operator](first)]
    if operator in _OF_ALL_INPUTS:
        return [functools.reduce(_OF_ALL_INPUTS[operator], _arrays(call))]
    if operator in _REDUCTIONS:
        return [_reduce(call, _REDUCTIONS[operator])]
    if operator == "Split":
        axis = call.attribute("axis", 0)
        ends = np.cumsum([output.all_dims()[axis] for output in call.outputs])
        return list(np.split(first, ends[:-1], axis))
    return [_RULES[operator](call)]


def _arrays(call: Call) -> list[np.ndarray]:
    return [call.input(index).array() for index in range(len(call.inputs))]


def _operand(call: Call, index: int, attribute: str) -> Any:
    """What newer opsets give as an input and older ones as an attribute, or None if it is left out."""
    if call.has_input(index):
        return call.input(index).array().tolist()
    return call.attribute(attribute)


def _shape(call: Call) -> tuple[int, ...]:
    dims = call.input(0).dims
    if dims is None:
        raise UnknownError
    return Known(dims=dims[call.attribute("start", 0) : call.attribute("end")]).all_dims()


def _reduce(call: Call, reduction: Callable[..., Any]) -> Any:
    array = call.input(0).array()
    axes = _operand(call, 1, "axes")
    if axes:
        return reduction(array, tuple(axes))
    if call.attribute("noop_with_empty_axes"):
        return array
    return reduction(array)


def _divide(call: Call) -> Any:
    dividend, divisor = _arrays(call)
    if dividend.dtype.kind == "f":
        return dividend / divisor
    if not divisor.all():
        raise UnknownError
    # ONNX rounds toward zero, and NumPy down.
    return (dividend - np.fmod(dividend, divisor)) // divisor


def _modulo(call: Call) -> Any:
    if call.attribute("fmod"):
        return np.fmod(*_arrays(call))
    return np.mod(*_arrays(call))


def _slice(call: Call) -> np.ndarray:
    array = call.input(0).array()
    starts = _operand(call, 1, "starts")
    ends = _operand(call, 2, "ends")
    axes = _operand(call, 3, "axes") or range(len(starts))
    steps = _operand(call, 4, "steps") or [1] * len(starts)
    slices = [slice(None)] * array.ndim
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        slices[axis] = slice(start, end, step)
    return array[tuple(slices)]


def _clip(call: Call) -> Any:
    array = call.input(0).array()
    least = _operand(call, 1, "min")
    greatest = _operand(call, 2, "max")
    if least is not None:
        array = np.maximum(array, least)
    if greatest is not None:
        array = np.minimum(array, greatest)
    return array


def _constant_of_shape(call: Call) -> np.ndarray:
    value = call.attribute("value")
    if value is None:
        return np.zeros(call.output_size())
    return np.full(call.output_size(), numpy_helper.to_array(value).item())


def _range(call: Call) -> Any:
    start, _, step = _arrays(call)
    return start + step * np.arange(call.output_size())


def _scatter_nd(call: Call) -> np.ndarray:
    if call.attribute("reduction", b"none") != b"none":
        raise UnknownError
    array, indices, updates = _arrays(call)
    array[tuple(np.moveaxis(indices, -1, 0))] = updates
    return array


def _gather(call: Call) -> Any:
    array, indices = _arrays(call)
    return np.take(array, indices, call.attribute("axis", 0))


_RULES: dict[str, Callable[[Call], Any]] = {
    "Clip": _clip,
    "Concat": lambda call: np.concatenate(_arrays(call), call.attribute("axis", 0)),
    "ConstantOfShape": _constant_of_shape,
    "Div": _divide,
    "Expand": lambda call: np.broadcast_to(call.input(0).array(), call.outputs[0].all_dims()),
    "Gather": _gather,
    "Mod": _modulo,
    "Range": _range,
    "ScatterND": _scatter_nd,
    "Slice": _slice,
    "Tile": lambda call: np.tile(*_arrays(call)),
    "Transpose": lambda call: np.transpose(call.input(0).array(), call.attribute("perm")),
    "Where": lambda call: np.where(*_arrays(call)),
}
