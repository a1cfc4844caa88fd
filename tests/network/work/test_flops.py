"""Each figure is worked out from the operator's definition. ONNX Runtime checks the dims where it can."""

import math

import onnx
import pytest

from tests import models
from tests.work import counted, real_dims
from trtlab.network import samples

OPSETS = '"" : 17, "com.microsoft" : 1'
#: Two sequences of 5 queries and 7 keys, with 2 heads of 4.
ATTENTION = 2 * 2 * 5 * 7 * (2 * 4 + 2 * 4 + 5)
SELF_ATTENTION = ATTENTION // 7 * 5


def one_node(inputs, call, opsets=OPSETS, constants=""):
    return models.parse(f"g ({inputs}) => (float y) {constants} {{ y = {call} }}", opsets)


@pytest.mark.parametrize(
    ("inputs", "call", "expected"),
    [
        ("float[2,1,3,4] a, float[5,4,6] b", "MatMul(a, b)", 2 * 10 * 3 * 4 * 6),
        ("float[4] a, float[4,6] b", "MatMul(a, b)", 2 * 4 * 6),
        ("float[4,3] a, float[6,4] b, float[6] c", "Gemm<transA=1, transB=1>(a, b, c)", 2 * 3 * 4 * 6),
        ("float[2,8,9,9] x, float[6,4,3,3] w", "Conv<group=2, strides=[2,2]>(x, w)", 2 * (2 * 6 * 16) * 36),
        ("float[1,8,5,5] x, float[8,3,2,2] w", "ConvTranspose<strides=[2,2]>(x, w)", 2 * 200 * 12),
        ("float[2,3,4] a, float[2,5,4] b", 'Einsum<equation="bqd,bkd->bqk">(a, b)', 2 * 30 * 4),
        ("float[2,3,4] a, float[2,4,5] b", 'Einsum<equation="...ij, ...jk -> ...ik">(a, b)', 2 * 30 * 4),
        ("float[3,4] a, float[4,5] b", 'Einsum<equation="ij,jk">(a, b)', 2 * 15 * 4),
        ("float[3] a, float[5] b", 'Einsum<equation="i,j->ij">(a, b)', 15),
        ("float[3,4] a", 'Einsum<equation="ij->ji">(a)', 0),
        ("float[3,4] a", 'Einsum<equation="ij->i">(a)', 12),
        ("float[3,3] a", 'Einsum<equation="ij,jk,kl->il">(a, a, a)', None),
        ("float[7,2,3] x, float[1,16,3] w, float[1,16,4] r", "LSTM<hidden_size=4>(x, w, r)", 14 * (224 + 36)),
        (
            "float[7,2,3] x, float[2,12,3] w, float[2,12,4] r",
            'GRU<hidden_size=4, direction="bidirectional">(x, w, r)',
            14 * 2 * (168 + 32),
        ),
        ("uint8[3,4] a, uint8[4,6] b", "MatMulInteger(a, b)", 2 * 3 * 4 * 6),
        (
            "uint8[1,2,4,4] x, float s, uint8 z, uint8[3,2,3,3] w",
            "QLinearConv(x, s, z, w, s, z, s, z)",
            2 * 12 * 18,
        ),
        ("float[3,8] x", "Softmax(x)", 5 * 24),
        ("float[3,8] x, float[8] s", "LayerNormalization(x, s)", 7 * 24),
        ("float[1,2,8,8] x", "MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)", 32 * 4),
        ("float[1,2,8,8] x", "GlobalAveragePool(x)", 128),
        ("float[3,8] x", "ReduceMean<axes=[1]>(x)", 24),
        ("float[3,1] a, float[8] b", "Add(a, b)", 24),
        ("float[3,8] a", "Sum(a, a, a)", 48),
        ("float[3,8] x", "Transpose(x)", 0),
        ("float[3,8] x", "Cast<to=10>(x)", 0),
        ("float[3,3] x", "Det(x)", None),
        ("float[3,8] x", "RandomNormalLike(x)", 24),
        ("float[4,3] a, float[6,4] b", "com.microsoft.FusedMatMul<transA=1, transB=1>(a, b)", 2 * 3 * 4 * 6),
        ("float[3,4] a, float[4,6] b", 'com.microsoft.FusedGemm<activation="Relu">(a, b)', 2 * 3 * 4 * 6),
        (
            "float[1,2,4,4] x, float[3,2,3,3] w",
            'com.microsoft.FusedConv<activation="Relu">(x, w)',
            2 * 12 * 18,
        ),
        (
            "float[3,32] a, uint8[6,1,16] b, float[6,1] s",
            "com.microsoft.MatMulNBits<K=32, N=6, bits=4, block_size=32>(a, b, s)",
            2 * 3 * 32 * 6,
        ),
        (
            "float[3,4] a, uint8[4,6] b, float s",
            "com.microsoft.DynamicQuantizeMatMul(a, b, s)",
            2 * 3 * 4 * 6,
        ),
        (
            "float[2,5,8] q, float[2,7,8] k",
            "com.microsoft.MultiHeadAttention<num_heads=2>(q, k, k)",
            ATTENTION,
        ),
        (
            "float[2,5,8] x, float[8,24] w, float[24] b",
            "com.microsoft.Attention<num_heads=2>(x, w, b)",
            2 * 10 * 8 * 24 + SELF_ATTENTION,
        ),
        ("float[2,5,8] x, float[8] s", "com.microsoft.SkipLayerNormalization(x, x, s)", 8 * 80),
        ("float[2,5,8] x, float[8] b", "com.microsoft.BiasGelu(x, b)", 6 * 80),
    ],
)
def test_one_node(inputs, call, expected):
    if call.startswith("Einsum"):
        pytest.importorskip("onnx", "1.17", reason="before 1.17, onnx infers only the rank of an Einsum")
    model = one_node(inputs, call)
    flops, elements = counted(model)
    assert flops["y"] == expected

    shape = {}
    for value in model.graph.input:
        shape[value.name] = tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
    assert elements["y"] == math.prod(real_dims(model, shape)["y"])


@pytest.mark.parametrize(
    ("inputs", "call"),
    [
        ("float[2,2,5,4] q, float[2,1,7,4] k", "Attention(q, k, k)"),
        ("float[2,5,8] q, float[2,7,8] k", "Attention<q_num_heads=2, kv_num_heads=2>(q, k, k)"),
        ("float[2,2,5,4] q, float[2,2,2,4] past", "Attention(q, q, q, , past, past)"),
    ],
)
def test_onnxs_attention(inputs, call):

    if not onnx.defs.has("Attention"):
        pytest.skip("needs onnx 1.18")
    flops, _ = counted(one_node(inputs, call, '"" : 23'))
    assert flops["y"] == ATTENTION


@pytest.mark.parametrize(("mode", "expected"), [("nearest", 0), ("linear", 128 * 8), ("cubic", 128 * 32)])
def test_resize_weighs_neighbours_along_the_axes_that_change(mode, expected):
    model = one_node(
        "float[1,2,4,4] x", f'Resize<mode="{mode}">(x, , s)', constants="<float[4] s = {1,1,2,2}>"
    )
    assert counted(model)[0]["y"] == expected


def test_constants_and_arithmetic_on_dims_cost_nothing():
    model = models.parse(
        """g (float[n, 2] x) => (float[m] y) <int8[2, 2] q = {1, 2, 3, 4}, float s = {0.5}> {
            w = DequantizeLinear(q, s)
            square = MatMul(w, w)
            product = MatMul(x, square)
            dims = Shape(x)
            count = ReduceProd(dims)
            y = Reshape(product, count)
        }"""
    )
    flops, elements = counted(model, {"x": (30, 2)})
    assert flops == {"w": 0, "square": 0, "product": 240, "dims": 0, "count": 0, "y": 0}
    assert elements["y"] == 60


def test_another_domains_operator_is_not_taken_for_onnxs():
    flops, _ = counted(one_node("float[3] x", "acme.Relu(x)", '"" : 17, "acme" : 1'))
    assert flops == {"y": None}


def test_an_encoder_has_the_flops_of_its_formula():
    layers, width, batch, sequence = 3, 64, 4, 50
    flops, _ = counted(samples.encoder(layers, width), {"ids": (batch, sequence), "mask": (batch, sequence)})
    products = sum(count for name, count in flops.items() if "/MatMul" in name)
    assert products == layers * batch * sequence * (24 * width**2 + 4 * sequence * width)
    assert None not in flops.values()
