"""Known answers from PaddlePaddle's TensorRT engine tests, as ONNX models of standard operators."""

import numpy as np
from onnx import numpy_helper

from tests.models import parse
from trtlab.capture.runner import Runner
from trtlab.core.options.declaration import check_settings
from trtlab.core.options.settings import BuildSettings


def with_weights(text, **arrays):
    model = parse(text)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model


def sparse_matmul():
    weights = np.tile(np.array([[1, 0, 0, 4], [0, 2, 3, 0]], np.float32), (8, 8))
    bias = np.array([0 if index % 2 == 0 else index // 2 + 1 for index in range(16)], np.float32)
    text = "sparse (float[16, 32] x) => (float[16, 16] y) { y = Gemm<transB = 1>(x, w, bias) }"
    return with_weights(text, w=weights, bias=bias)


def token_prune():
    return parse(
        """prune (float[4, 4] scores, float[4, 4, 1] x) => (float[4, 2, 1] kept, int32[4, 2] indices)
        <int64[1] two = {2}, int64[1] last = {2}> {
            top, best = TopK(scores, two)
            numbers = Cast<to = 1>(best)
            rising, unused = TopK<largest = 0>(numbers, two)
            indices = Cast<to = 6>(rising)
            rows = Unsqueeze(indices, last)
            kept = GatherElements<axis = 1>(x, rows)
        }"""
    )


GROUP_NORM_AFFINE = (np.arange(320) % 100 / 100).astype(np.float32).reshape(320, 1, 1)


def group_norm():
    text = """norm (float[2, 320, 14, 14] x) => (float[2, 320, 14, 14] y)
        <float one = {1}, float epsilon = {0.00001}, int64[3] groups = {2, 32, 1960},
         int64[4] whole = {2, 320, 14, 14}> {
            q = QuantizeLinear(x, one, zero)
            dq = DequantizeLinear(q, one, zero)
            grouped = Reshape(dq, groups)
            mean = ReduceMean<axes = [2]>(grouped)
            centred = Sub(grouped, mean)
            squared = Mul(centred, centred)
            variance = ReduceMean<axes = [2]>(squared)
            safe = Add(variance, epsilon)
            deviation = Sqrt(safe)
            normal = Div(centred, deviation)
            back = Reshape(normal, whole)
            scaled = Mul(back, affine)
            shifted = Add(scaled, affine)
            gate = Sigmoid(shifted)
            silu = Mul(shifted, gate)
            qy = QuantizeLinear(silu, one, zero)
            y = DequantizeLinear(qy, one, zero)
        }"""
    return with_weights(text, affine=GROUP_NORM_AFFINE, zero=np.array(0, np.int8))


def run(model, feeds, backend, **options):
    with Runner(model, None, check_settings(BuildSettings, options), backend=backend) as runner:
        runner.open()
        return runner.infer({}, inputs=feeds)


def check_sparse_matmul(backend):
    x = np.tile(np.array([1, 2, 3, 4], np.float32), (16, 8))
    y = run(sparse_matmul(), {"x": x}, backend, precision="fp16", sparsity=True)["y"].ravel()
    assert y[[0, 1, 32, 64, 96]].tolist() == [136, 105, 136, 136, 136]


def check_token_prune(backend, precision):
    scores = np.tile(np.arange(4, dtype=np.float32), (4, 1))
    got = run(token_prune(), {"scores": scores, "x": (4 - scores)[..., None]}, backend, precision=precision)
    assert got["kept"][..., 0].tolist() == [[2, 1]] * 4
    assert got["indices"].tolist() == [[2, 3]] * 4


def check_group_norm(backend):
    x = (np.arange(2 * 320 * 14 * 14) % 32 - 16).astype(np.float32).reshape(2, 320, 14, 14)
    grouped = x.reshape(2, 32, -1).astype(np.float64)
    normal = (grouped - grouped.mean(2, keepdims=True)) / np.sqrt(grouped.var(2, keepdims=True) + 1e-5)
    shifted = normal.reshape(x.shape) * GROUP_NORM_AFFINE + GROUP_NORM_AFFINE
    expected = np.round(shifted / (1 + np.exp(-shifted)))
    assert expected.max() >= 2
    got = run(group_norm(), {"x": x}, backend, precision="int8")["y"]
    np.testing.assert_allclose(got, expected, atol=6e-2)
