"""What in a model calls for a strongly typed network."""

import pytest

from tests import models, typed_models
from tests.typed_models import function, needs_recent_onnx, parse
from trtlab.network.strong_typing import model_types

HALF_QDQ = "q = QuantizeLinear(x, scale)\n y = DequantizeLinear(q, scale)"


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (models.relu(), ((), (), ())),
        (models.fp8_product(), (("FP8",), (), ())),
        (typed_models.product("float16"), ((), ("FP16",), ())),
        (typed_models.product("bfloat16"), ((), ("BF16",), ())),
        (typed_models.quantized("float"), (("INT8",), (), ())),
        (typed_models.quantized("float16"), (("INT8",), ("FP16",), ("Q/DQ with FP16 scales",))),
        (typed_models.quantized("bfloat16"), (("INT8",), ("BF16",), ("Q/DQ with BF16 scales",))),
        (typed_models.attention(), ((), (), ("Attention nodes",))),
        (typed_models.int8_and_fp8(), (("FP8", "INT8"), (), ("mix of INT8 and FP8",))),
    ],
)
def test_each_kind_of_model(model, expected):
    assert model_types(model) == expected


@pytest.mark.parametrize(
    "scale", ["scale = Cast<to = 10>(one)", "half = Cast<to = 10>(one)\n scale = Abs(half)"]
)
def test_a_half_scale_that_is_not_stored(scale):
    model = parse(f"g (float16[4] x) => (float16[4] y) <float one = {{1}}> {{ {scale}\n {HALF_QDQ} }}")
    assert model_types(model).strong_typing_needs == ("Q/DQ with FP16 scales",)


def test_fp32_scales_beside_half_tensors_need_nothing():
    model = parse(
        f"g (float16[4] h) => (float[4] y) <float scale = {{1}}> {{ x = Cast<to = 1>(h)\n {HALF_QDQ} }}"
    )
    assert model_types(model) == (("INT8",), ("FP16",), ())


def test_types_are_followed_into_functions_and_their_branches():
    model = parse(
        "g (float16[4] x, float16 s, bool flag) => (float16[4] y) { y = local.Block(x, s, flag) }"
        + function(
            f"""Block (x, scale, flag) => (out) {{
                out = If(flag) <then_branch = yes () => (y) {{ {HALF_QDQ} }},
                                else_branch = no () => (b) {{ b = RotaryEmbedding(x, x, x) }}>
            }}"""
        )
    )
    assert model_types(model).strong_typing_needs == ("Q/DQ with FP16 scales", "RotaryEmbedding nodes")


def test_a_function_that_is_called_attention_is_not_the_operator():
    model = parse(
        "g (float[4] x) => (float[4] y) { y = local.Attention(x) }"
        + function("Attention (x) => (y) { y = Relu(x) }")
    )
    assert model_types(model).strong_typing_needs == ()


def test_a_function_that_calls_itself_is_left_to_the_runtime():
    model = parse(
        "g (float[4] x) => (float[4] y) { y = local.Again(x) }"
        + function("Again (x) => (y) { y = local.Again(x) }")
    )
    assert model_types(model) == ((), (), ())


@pytest.mark.parametrize(
    ("code", "name", "needs"),
    [
        (17, "FP8", ()),
        (22, "INT4", ("INT4 quantization",)),
        pytest.param(23, "FP4", ("FP4 quantization",), marks=needs_recent_onnx),
    ],
)
def test_a_dequantize_with_no_zero_point_is_not_taken_for_int8(code, name, needs):
    model = parse(
        f"""g (float[4] x) => (float[4] y) <float scale = {{1}}> {{
            q = QuantizeLinear<output_dtype = {code}>(x, scale)
            y = DequantizeLinear(q, scale)
        }}"""
    )
    assert model_types(model) == ((name,), (), needs)
