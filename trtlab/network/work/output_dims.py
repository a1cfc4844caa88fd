"""The types and dims of one node's outputs: by ONNX's inference, or by our rules where it has none."""

from __future__ import annotations

from collections.abc import Callable

import onnx
import onnx.defs
import onnx.shape_inference
from onnx import TensorProto, numpy_helper

from trtlab.network.work.tensors import RULE_ERRORS, Call, Known, from_type, operator_name

_INFERENCE_ERRORS = (
    *RULE_ERRORS,
    RuntimeError,
    onnx.defs.SchemaError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
)
#: ONNX Runtime's operators that infer as one of ONNX's does, with that one's name and the inputs it takes.
_LIKE_STANDARD = {
    "com.microsoft::FusedConv": ("Conv", (0, 1)),
    "com.microsoft::FusedGemm": ("Gemm", (0, 1)),
    "com.microsoft::QGemm": ("Gemm", (0, 3)),
    "com.microsoft::DynamicQuantizeMatMul": ("MatMul", (0, 1)),
    "com.microsoft::MatMulIntegerToFloat": ("MatMul", (0, 1)),
    "com.microsoft::QLinearAdd": ("Add", (0, 3)),
    "com.microsoft::QLinearMul": ("Mul", (0, 3)),
}
#: The first output has the type and dims of the first input.
_LIKE_INPUT = frozenset(
    {
        "GroupNormalization",
        "MeanVarianceNormalization",
        "SimplifiedLayerNormalization",
        "LayerNormalization",  # ONNX Runtime has it in opsets before 17 too.
        "com.microsoft::BiasAdd",
        "com.microsoft::BiasGelu",
        "com.microsoft::BiasSoftmax",
        "com.microsoft::FastGelu",
        "com.microsoft::Gelu",
        "com.microsoft::GroupNorm",
        "com.microsoft::QLinearLeakyRelu",
        "com.microsoft::QLinearSigmoid",
        "com.microsoft::QLinearSoftmax",
        "com.microsoft::QuickGelu",
        "com.microsoft::RotaryEmbedding",
    }
)


def infer_outputs(call: Call, opsets: dict[str, int]) -> tuple[Known, ...]:
    """What follows for each of a node's outputs from its inputs. `opsets` has each domain's version."""
    operator = operator_name(call.node)
    try:
        if operator in _LIKE_INPUT:
            outputs = _like_input(call, opsets)
        elif operator in _LIKE_STANDARD:
            outputs = _like_standard(call)
        elif operator in _RULES:
            outputs = _RULES[operator](call)
        elif operator == "Resize":
            outputs = _by_onnx(_with_empty_scales(call), opsets)
        else:
            outputs = _by_onnx(call, opsets)
    except _INFERENCE_ERRORS:
        outputs = []
    wanted = len(call.node.output)
    outputs += [Known()] * wanted
    return tuple(outputs[:wanted])


def _by_onnx(call: Call, opsets: dict[str, int]) -> list[Known]:
    node = call.node
    domain = node.domain
    if domain == "ai.onnx":
        domain = ""
    schema = onnx.defs.get_schema(node.op_type, opsets[domain], domain)
    types = {}
    data = {}
    for name, known in zip(node.input, call.inputs, strict=True):
        if known is None:
            types[name] = onnx.TypeProto()  # Older releases of onnx look up the empty name too.
            continue
        types[name] = known.type_proto()
        if known.values is not None:
            data[name] = numpy_helper.from_array(known.array())
    imports = [onnx.helper.make_opsetid(name, version) for name, version in opsets.items()]
    inferred = onnx.shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=imports)
    return [from_type(inferred.get(name, onnx.TypeProto())) for name in node.output]


def _with_empty_scales(call: Call) -> Call:
    """A Resize whose scales are empty where they were left out, which onnx 1.16 takes for given."""
    if call.has_input(2) or not call.has_input(3):
        return call
    node = onnx.NodeProto()
    node.CopyFrom(call.node)
    node.input[:] = ["data", "", "scales", "sizes"]
    return Call(node, (call.input(0), None, Known(TensorProto.FLOAT, (0,), ()), call.input(3)))


def _compare(call: Call) -> list[Known]:
    """onnx 1.16 infers nothing for GreaterOrEqual and LessOrEqual, so they go as a Greater."""
    node = onnx.helper.make_node("Greater", ["first", "second"], ["result"])
    floats = tuple(Known(TensorProto.FLOAT, call.input(index).dims) for index in (0, 1))
    return _by_onnx(Call(node, floats), {"": 13})


def _like_input(call: Call, opsets: dict[str, int]) -> list[Known]:
    if call.node.op_type == "LayerNormalization" and opsets.get("", 0) >= 17:
        return _by_onnx(call, opsets)
    return [call.input(0).without_values()]


def _like_standard(call: Call) -> list[Known]:
    operator, indices = _LIKE_STANDARD[operator_name(call.node)]
    node = onnx.helper.make_node(operator, ["first", "second"], ["result"])
    for attribute in call.node.attribute:
        if not attribute.name.startswith("activation"):
            node.attribute.append(attribute)
    floats = tuple(Known(TensorProto.FLOAT, call.input(index).dims) for index in indices)
    [result] = _by_onnx(Call(node, floats), {"": 13})

    element_type = call.input(0).element_type
    if call.node.op_type == "MatMulIntegerToFloat":
        element_type = call.input(2).element_type
    elif call.node.op_type == "QGemm" and not call.has_input(8):
        element_type = TensorProto.FLOAT
    return [Known(element_type, result.dims)]


def _with_dims(call: Call, *dims: int | None) -> Known:
    """A tensor of the first input's type."""
    return Known(call.input(0).element_type, dims)


def _fused_matmul(call: Call) -> list[Known]:
    if call.attribute("transBatchA") or call.attribute("transBatchB"):
        return []
    operands = []
    for index, flag in enumerate(("transA", "transB")):
        dims = call.dims(index)
        if call.attribute(flag) and len(dims) > 1:
            dims = (*dims[:-2], dims[-1], dims[-2])
        operands.append(_with_dims(call, *dims))
    node = onnx.helper.make_node("MatMul", ["first", "second"], ["result"])
    return _by_onnx(Call(node, tuple(operands)), {"": 13})


def _skip_norm(call: Call) -> list[Known]:
    """The fourth output is the sum before the normalisation."""
    like_input = call.input(0).without_values()
    return [like_input, Known(), Known(), like_input]


def _embed_norm(call: Call) -> list[Known]:
    batch, sequence = call.dims(0)
    hidden = Known(call.input(2).element_type, (batch, sequence, call.dims(2)[1]))
    return [hidden, Known(TensorProto.INT32, (batch,)), hidden]


def _packed_attention(call: Call) -> list[Known]:
    batch, sequence, _ = call.dims(0)
    widths = call.attribute("qkv_hidden_sizes") or [call.dims(1)[1] // 3] * 3
    return [_with_dims(call, batch, sequence, widths[2])]


def _multi_head_attention(call: Call) -> list[Known]:
    batch, sequence, *widths = call.dims(0)
    if len(widths) == 3:  # Q, K and V are packed as (heads, 3, head size).
        return [_with_dims(call, batch, sequence, widths[0] * widths[2])]
    if not call.has_input(2):
        return [_with_dims(call, batch, sequence, widths[0])]
    value = call.dims(2)
    if len(value) == 4:
        return [_with_dims(call, batch, sequence, value[1] * value[3])]
    return [_with_dims(call, batch, sequence, value[2])]


def _group_query_attention(call: Call) -> list[Known]:
    batch, sequence, width = call.dims(0)
    if not call.has_input(1):  # Q, K and V are packed.
        heads = call.attribute("num_heads")
        width = width * heads // (heads + 2 * call.attribute("kv_num_heads"))
    return [_with_dims(call, batch, sequence, width)]


def _quantize(call: Call) -> list[Known]:
    element_type: int = TensorProto.UINT8
    if call.has_input(2):
        element_type = call.input(2).element_type
    return [Known(element_type, call.input(0).dims)]


def _dequantize(call: Call) -> list[Known]:
    return [Known(call.input(1).element_type, call.input(0).dims)]


_RULES: dict[str, Callable[[Call], list[Known]]] = {
    "GreaterOrEqual": _compare,
    "LessOrEqual": _compare,
    "com.microsoft::Attention": _packed_attention,
    "com.microsoft::BiasSplitGelu": lambda call: [
        _with_dims(call, *call.dims(0)[:-1], call.dims(0)[-1] // 2)
    ],
    "com.microsoft::DequantizeLinear": _dequantize,
    "com.microsoft::EmbedLayerNormalization": _embed_norm,
    "com.microsoft::FusedMatMul": _fused_matmul,
    "com.microsoft::GroupQueryAttention": _group_query_attention,
    "com.microsoft::MatMulNBits": lambda call: [_with_dims(call, *call.dims(0)[:-1], call.attribute("N"))],
    "com.microsoft::MultiHeadAttention": _multi_head_attention,
    "com.microsoft::QuantizeLinear": _quantize,
    "com.microsoft::SkipLayerNormalization": _skip_norm,
    "com.microsoft::SkipSimplifiedLayerNormalization": _skip_norm,
    "trt::TRT_FP8DequantizeLinear": _dequantize,
    "trt::TRT_FP8QuantizeLinear": lambda call: [Known(TensorProto.FLOAT8E4M3FN, call.input(0).dims)],
}
