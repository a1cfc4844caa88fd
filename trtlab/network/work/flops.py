"""The FLOPs of one node. Any arithmetic, comparison or function such as `exp` counts as one."""

from __future__ import annotations

import math
from collections.abc import Callable

from trtlab.network.work.products import PRODUCT_RULES, SOFTMAX_FLOPS
from trtlab.network.work.tensors import RULE_ERRORS, Call, UnknownError, operator_name


def _each(flops: int, operators: str, domain: str = "") -> dict[str, int]:
    return {f"{domain}{operator}": flops for operator in operators.split()}


_MICROSOFT = "com.microsoft::"
#: The mean, a subtraction, a square, its mean, a division, the scale and the bias.
_NORM = 7
#: A square, its mean, a division and the scale.
_RMS_NORM = 4
#: As many as the nodes that exporters write in its place.
_GELU = 5

#: FLOPs for each element of the first output. Data movement has none, whatever its size.
_PER_OUTPUT = {
    **_each(0, "BitCast Cast CastLike CenterCropPad Compress Concat ConcatFromSequence Constant"),
    **_each(0, "ConstantOfShape DepthToSpace Dropout Expand EyeLike Flatten Gather GatherElements GatherND"),
    **_each(0, "Identity MaxUnpool OneHot Optional OptionalGetElement OptionalHasElement Pad Range Reshape"),
    **_each(0, "ReverseSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert"),
    **_each(0, "SequenceLength Shape Size Slice SpaceToDepth Split SplitToSequence Squeeze TensorScatter"),
    **_each(0, "Tile Transpose Trilu Unsqueeze"),
    **_each(1, "Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr"),
    **_each(1, "BitwiseXor Ceil Cos Cosh CumSum Div Equal Erf Exp Floor Greater GreaterOrEqual IsInf IsNaN"),
    **_each(1, "Less LessOrEqual Log Mod Mul Neg Not Or Pow Reciprocal Relu Round Sigmoid Sign Sin Sinh"),
    **_each(1, "CumProd Expm1 Log1p Sqrt Sub Tan Tanh ThresholdedRelu Where Xor"),
    **_each(1, "Bernoulli RandomNormal RandomNormalLike RandomUniform RandomUniformLike"),
    **_each(2, "BatchNormalization Clip DequantizeLinear LeakyRelu PRelu QuantizeLinear Swish"),
    **_each(3, "LpNormalization RotaryEmbedding Shrink Softplus Softsign"),
    **_each(4, "Celu DynamicQuantizeLinear Elu HardSigmoid"),
    **_each(5, "HardSwish MeanVarianceNormalization Mish Selu"),
    **_each(_GELU, "Gelu"),
    **_each(SOFTMAX_FLOPS, "LogSoftmax Softmax"),
    **_each(_NORM, "GroupNormalization InstanceNormalization LayerNormalization"),
    **_each(_RMS_NORM, "RMSNormalization SimplifiedLayerNormalization"),
    **_each(1, "QLinearAdd QLinearMul QLinearSigmoid", _MICROSOFT),
    **_each(2, "BiasAdd DequantizeLinear QLinearLeakyRelu QuantizeLinear", _MICROSOFT),
    **_each(3, "QuickGelu RotaryEmbedding", _MICROSOFT),
    **_each(_GELU, "FastGelu Gelu", _MICROSOFT),
    **_each(_GELU + 1, "BiasGelu", _MICROSOFT),
    **_each(_GELU + 3, "BiasSplitGelu", _MICROSOFT),
    **_each(SOFTMAX_FLOPS, "QLinearSoftmax", _MICROSOFT),
    **_each(SOFTMAX_FLOPS + 1, "BiasSoftmax", _MICROSOFT),
    **_each(_NORM, "GroupNorm", _MICROSOFT),
    **_each(_NORM + 1, "SkipLayerNormalization", _MICROSOFT),
    **_each(_NORM + 2, "EmbedLayerNormalization", _MICROSOFT),
    **_each(_RMS_NORM + 1, "SkipSimplifiedLayerNormalization", _MICROSOFT),
    **_each(2, "TRT_FP8DequantizeLinear TRT_FP8QuantizeLinear", "trt::"),
}
#: FLOPs for each element of the first input.
_PER_INPUT = {
    **_each(1, "ArgMax ArgMin Col2Im GlobalAveragePool GlobalMaxPool Hardmax NonZero"),
    **_each(1, "ReduceLogSum ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"),
    **_each(2, "GlobalLpPool ReduceL1 ReduceL2 ReduceLogSumExp ReduceSumSquare"),
}
#: By the mode of an interpolation, how many neighbours it weighs along each axis.
_NEIGHBOURS = {b"linear": 2, b"bilinear": 2, b"cubic": 4, b"bicubic": 4}


def count_flops(call: Call) -> int | None:
    """The node's FLOPs, or None if we have no rule for its operator or do not know the dims."""
    operator = operator_name(call.node)
    if _PER_OUTPUT.get(operator) == 0:
        return 0
    try:
        if operator in _PER_OUTPUT:
            return _PER_OUTPUT[operator] * call.output_size()
        if operator in _PER_INPUT:
            return _PER_INPUT[operator] * call.input(0).size()
        if operator in _RULES:
            return _RULES[operator](call)
    except RULE_ERRORS:
        return None
    return None


def _of_all_inputs(call: Call) -> int:
    return (len(call.inputs) - 1) * call.output_size()


def _pool(call: Call) -> int:
    window: int = math.prod(call.attribute("kernel_shape"))
    return call.output_size() * window


def _interpolate(call: Call, default_mode: bytes, axes: int) -> int:
    mode = call.attribute("mode", default_mode)
    if mode == b"nearest" or axes == 0:
        return 0
    neighbours: int = _NEIGHBOURS[mode] ** axes
    return 2 * neighbours * call.output_size()


def _resize(call: Call) -> int:
    if call.attribute("mode", b"nearest") == b"nearest":
        return 0
    if call.attribute("antialias"):
        raise UnknownError
    pairs = zip(call.dims(0), call.outputs[0].all_dims(), strict=True)
    resized_axes = sum(before != after for before, after in pairs)
    return _interpolate(call, b"nearest", resized_axes)


def _scatter(call: Call) -> int:
    if call.attribute("reduction", b"none") == b"none":
        return 0
    return call.input(2).size()


_RULES: dict[str, Callable[[Call], int]] = {
    **PRODUCT_RULES,
    "AveragePool": _pool,
    "GridSample": lambda call: _interpolate(call, b"linear", len(call.dims(0)) - 2),
    "LRN": lambda call: (call.attribute("size") + 5) * call.output_size(),
    "LpPool": lambda call: 2 * _pool(call),
    "Max": _of_all_inputs,
    "MaxPool": _pool,
    "Mean": lambda call: len(call.inputs) * call.output_size(),
    "Min": _of_all_inputs,
    "Resize": _resize,
    "Scatter": _scatter,
    "ScatterElements": _scatter,
    "ScatterND": _scatter,
    "Sum": _of_all_inputs,
    "Upsample": _resize,
}
