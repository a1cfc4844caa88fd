"""Small models whose types decide how they are built or fed."""

import onnx
import onnxruntime
import pytest
from packaging.version import Version

from tests import models

OPSETS = '"" : 23, "local" : 1'
#: Earlier releases know neither these models' opset and types nor node names in the text syntax.
IS_ONNX_RECENT = Version(onnx.__version__) >= Version("1.18") and Version(onnxruntime.__version__) >= Version(
    "1.23"
)
TOO_OLD = "needs onnx 1.18 and onnxruntime 1.23"
needs_recent_onnx = pytest.mark.skipif(not IS_ONNX_RECENT, reason=TOO_OLD)


def parse(text):
    model = models.parse(text, OPSETS)
    model.ir_version = 11
    return model


def function(text):
    """A local function, to follow a graph's text."""
    return f'\n<domain: "local", opset_import: [{OPSETS}]> {text}'


def product(dtype):
    return parse(f"g ({dtype}[4, 16] x, {dtype}[16, 16] w) => ({dtype}[4, 16] y) {{ y = MatMul(x, w) }}")


def quantized(dtype):
    """INT8 Q/DQ whose data and scale have this type."""
    model = parse(
        f"""g ({dtype}[4, 16] x, {dtype}[16, 16] w) => ({dtype}[4, 16] y) <int8 zero = {{0}}> {{
            q = QuantizeLinear(x, scale, zero)
            d = DequantizeLinear(q, scale, zero)
            y = MatMul(d, w)
        }}"""
    )
    code = onnx.TensorProto.DataType.Value(dtype.upper())
    model.graph.initializer.append(onnx.helper.make_tensor("scale", code, [], [0.5]))
    return model


def attention():
    return parse("g (float[1, 2, 8, 16] q) => (float[1, 2, 8, 16] y) { y = Attention(q, q, q) }")


def int8_and_fp8():
    return parse(
        """g (float[4, 16] x) => (float[4, 16] y) <float scale = {1}, int8 zero = {0}> {
            q = QuantizeLinear(x, scale, zero)
            d = DequantizeLinear(q, scale, zero)
            q8 = QuantizeLinear<output_dtype = 17>(d, scale)
            y = DequantizeLinear(q8, scale)
        }"""
    )


def repeated_names():
    model = models.parse(
        """g (float[2, 4] x) => (float[2, 4] y) <float[4, 4] w = {1,2,3,4,5,6,7,8,1,2,3,4,5,6,7,8}> {
            a = MatMul(x, w)
            b = Sin(a)
            c = Abs(b)
            y = Neg(c)
        }"""
    )
    for node, name in zip(model.graph.node, ["twin", "twin", "", ""], strict=True):
        node.name = name
    return model
