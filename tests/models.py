"""Small ONNX models, and checks that the CPU and GPU tests share."""

import numpy as np
import onnx
import onnx.parser

from trtlab.capture.runner import Runner
from trtlab.core.options.settings import BuildSettings

SHAPE_TENSOR_PROFILE = {"input": ((1, 32), (18, 32), (18, 32)), "shape": ((1, 8, 4), (18, 8, 4), (18, 8, 4))}


def parse(text, opsets='"" : 17'):
    """A model from ONNX's text syntax, with its nodes named after their outputs."""
    model = onnx.parser.parse_model(f"<ir_version: 8, opset_import: [{opsets}]> {text}")
    for node in model.graph.node:
        node.name = f"{node.output[0]}_node"
    return model


def relu():
    return parse("relu (float[batch, 8] x) => (float[batch, 8] y) { y = Relu(x) }")


def shape_tensor():
    return parse(
        "reshape (float[rows, 32] input, int64[3] shape) => (float[a, b, c] y) { y = Reshape(input, shape) }"
    )


def unsupported():
    return parse(
        "odd (float[batch, 8] x) => (float[batch, 8] y) { r = Relu(x)\n y = acme.Frobnicate(r) }",
        '"" : 17, "acme" : 1',
    )


def even_only():
    """Runs only where `n` is even."""
    return parse(
        "pairs (float[n] x) => (float[m, 2] y) <int64[2] to = {-1, 2}> { r = Relu(x)\n y = Reshape(r, to) }"
    )


def non_zero():
    return parse("find (float[n] x) => (int64[1, m] y) { r = Relu(x)\n y = NonZero(r) }")


def branch():
    return parse(
        """branch (float[batch, 8] x, bool flag) => (float[batch, 8] y) {
            y = If(flag) <then_branch = yes () => (float[batch, 8] a) { a = Relu(x) },
                          else_branch = no () => (float[batch, 8] b) { b = Neg(x) }>
        }"""
    )


def loop():
    """`before` is made once and read at each turn, and `late` is made after its last read in a turn."""
    return parse(
        """loop (float[batch, 64] x, float[64, 64] w) => (float[batch, 64] y)
        <int64 turns = {3}, bool yes = {1}> {
            before = MatMul(x, w)
            start = MatMul(before, w)
            last = Loop(turns, yes, start) <body = turn (int64 i, bool go, float[batch, 64] state)
                => (bool again, float[batch, 64] next) {
                again = Identity(go)
                mixed = Add(state, before)
                late = MatMul(mixed, w)
                later = MatMul(late, w)
                next = MatMul(later, w)
            }>
            y = MatMul(last, w)
        }"""
    )


def fp8_product():
    """x times a matrix of halves, both through FP8 Q/DQ."""
    model = parse(
        """fp8 (float[16, 32] x) => (float[16, 32] y) <float one = {1}> {
            qx = QuantizeLinear(x, one, zero)
            dx = DequantizeLinear(qx, one, zero)
            qw = QuantizeLinear(w, one, zero)
            dw = DequantizeLinear(qw, one, zero)
            y = MatMul(dx, dw)
        }""",
        '"" : 19',
    )
    model.ir_version = 9
    model.graph.initializer.add(name="zero", data_type=onnx.TensorProto.FLOAT8E4M3FN, raw_data=b"\0")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((32, 32), 0.5, np.float32), "w"))
    return model


def cosine(first, second):
    first, second = (np.asarray(array, np.float64).ravel() for array in (first, second))
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def check_shape_tensor_reference(backend):
    """The known answer of PaddlePaddle's TensorRT engine test for shape tensors."""
    settings = BuildSettings(workspace_bytes=1024)
    with Runner(shape_tensor(), SHAPE_TENSOR_PROFILE, settings, backend=backend) as runner:
        data = runner.open()
        values = np.arange(8 * 32, dtype=np.float32).reshape(8, 32)
        y = runner.infer({"input": (8, 32), "shape": (8, 8, 4)}, inputs={"input": values})["y"]
    assert len(data.inputs) + len(data.outputs) == 3
    assert y.shape == (8, 8, 4)
    assert (y.flat[0], y.flat[1]) == (0, 1)
    np.testing.assert_array_equal(y, values.reshape(8, 8, 4))
