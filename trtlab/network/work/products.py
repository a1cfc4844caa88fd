"""The FLOPs of matrix products, convolutions, attention and recurrent layers.

A sum of K products counts as 2K, which covers a bias too.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from trtlab.network.work.tensors import Call, UnknownError

#: For each element: the greatest, a subtraction, an exponential, the sum and a division.
SOFTMAX_FLOPS = 5
#: For each kind of recurrent layer, the activations and gating for each hidden value of each step.
_GATING_FLOPS = {"RNN": 1, "GRU": 8, "LSTM": 9}


def _matmul(call: Call) -> int:
    return 2 * call.output_size() * call.dims(0)[-1]


def _gemm(call: Call) -> int:
    """The first operand may be transposed, as may that of a FusedMatMul."""
    dims = call.dims(0)
    if call.attribute("transA") and len(dims) > 1:
        return 2 * call.output_size() * dims[-2]
    return _matmul(call)


def _convolution(call: Call, weights_index: int = 1) -> int:
    """The weights are (output channels, input channels of a group, *kernel)."""
    return 2 * call.output_size() * math.prod(call.dims(weights_index)[1:])


def _transposed_convolution(call: Call) -> int:
    """Each input value is spread by weights of (input channels, output channels of a group, *kernel)."""
    return 2 * call.input(0).size() * math.prod(call.dims(1)[1:])


def _einsum(call: Call) -> int:
    if len(call.inputs) > 2:
        raise UnknownError  # The work depends on the order of the products, which the runtime picks.
    equation = call.attribute("equation").decode().replace(" ", "")
    terms, arrow, result = equation.partition("->")
    operands = [_label_sizes(term, call.dims(index)) for index, term in enumerate(terms.split(","))]
    if len(operands) == 1:
        if math.prod(operands[0].values()) == call.output_size():
            return 0  # A transpose or a diagonal.
        return math.prod(operands[0].values())

    first, second = operands
    shared = [label for label in first if label in second and label.isalpha()]
    if arrow:
        shared = [label for label in shared if label not in result]
    if not shared:
        return call.output_size()
    summed = math.prod(max(first[label], second[label]) for label in shared)
    return 2 * call.output_size() * summed


def _label_sizes(term: str, dims: tuple[int, ...]) -> dict[str, int]:
    """The size of each of an operand's labels. The dims of an ellipsis are taken as one."""
    before, ellipsis, after = term.partition("...")
    after_start = len(dims) - len(after)
    sizes = dict(zip(before, dims, strict=False))
    sizes.update(zip(after, dims[after_start:], strict=True))
    if ellipsis:
        sizes[ellipsis] = math.prod(dims[len(before) : after_start])
    return sizes


def _recurrent(call: Call) -> int:
    """The weights are (directions, gates x hidden size, input size) and the same for the hidden state."""
    steps = math.prod(call.dims(0)[:2])
    directions, _, hidden_size = call.dims(2)
    products = 2 * (call.input(1).size() + call.input(2).size())
    gating = _GATING_FLOPS[call.node.op_type] * directions * hidden_size
    return steps * (products + gating)


def _attend(queries: int, keys: int, heads: int, query_width: int, value_width: int) -> int:
    """Both products and the softmax, for every pair of a query and a key. The widths are of all heads."""
    return queries * keys * (2 * query_width + 2 * value_width + SOFTMAX_FLOPS * heads)


def _attention(call: Call) -> int:
    query = call.dims(0)
    if len(query) == 4:
        batch, heads, length, _ = query
    else:
        batch, length, _ = query
        heads = call.attribute("q_num_heads")
    keys = call.dims(1)[-2]
    if call.has_input(4):
        keys += call.dims(4)[-2]
    queries = batch * length
    return _attend(queries, keys, heads, math.prod(query) // queries, call.output_size() // queries)


def _packed_attention(call: Call) -> int:
    """ONNX Runtime's Attention, which also projects its input to Q, K and V."""
    batch, length, _ = call.dims(0)
    widths = call.attribute("qkv_hidden_sizes") or [call.dims(1)[1] // 3] * 3
    keys = length
    if call.has_input(4):
        keys += call.dims(4)[-2]
    projection = 2 * batch * length * call.input(1).size()
    return projection + _attend(batch * length, keys, call.attribute("num_heads"), widths[0], widths[2])


def _multi_head_attention(call: Call) -> int:
    batch, length, *widths = call.dims(0)
    value_width = call.outputs[0].all_dims()[-1]
    query_width = value_width
    if len(widths) == 1:
        query_width = widths[0]
    keys = length
    if call.has_input(1) and len(call.dims(1)) == 4:
        keys = call.dims(1)[2]
    elif call.has_input(1):
        keys = call.dims(1)[1]
    if call.has_input(6):
        keys += call.dims(6)[-2]
    return _attend(batch * length, keys, call.attribute("num_heads"), query_width, value_width)


def _group_query_attention(call: Call) -> int:
    """The number of keys is the value of an input, since the cache may be longer than what it holds."""
    batch, length, width = call.outputs[0].all_dims()
    keys = int(call.input(6).array().item())
    return _attend(batch * length, keys, call.attribute("num_heads"), width, width)


PRODUCT_RULES: dict[str, Callable[[Call], int]] = {
    "Attention": _attention,
    "Conv": _convolution,
    "ConvInteger": _convolution,
    "ConvTranspose": _transposed_convolution,
    "DeformConv": _convolution,
    "Einsum": _einsum,
    "GRU": _recurrent,
    "Gemm": _gemm,
    "LSTM": _recurrent,
    "MatMul": _matmul,
    "MatMulInteger": _matmul,
    "QLinearConv": lambda call: _convolution(call, weights_index=3),
    "QLinearMatMul": _matmul,
    "RNN": _recurrent,
    "com.microsoft::Attention": _packed_attention,
    "com.microsoft::DynamicQuantizeMatMul": _matmul,
    "com.microsoft::FusedConv": _convolution,
    "com.microsoft::FusedGemm": _gemm,
    "com.microsoft::FusedMatMul": _gemm,
    "com.microsoft::GroupQueryAttention": _group_query_attention,
    "com.microsoft::MatMulIntegerToFloat": _matmul,
    "com.microsoft::MatMulNBits": _matmul,
    "com.microsoft::MultiHeadAttention": _multi_head_attention,
    "com.microsoft::QGemm": _gemm,
}
