import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

import trtlab
from tests import models, reference_cases
from trtlab.capture.shared.output_error import output_error
from trtlab.capture.worker.cpu.reference import reference_outputs
from trtlab.core.dims.shapes import TensorSpec
from trtlab.network.model_file import read_whole_model
from trtlab.network.precision import convert_to_half
from trtlab.network.quantization import calibration_batches, quantize_to_int8
from trtlab.network.sparsity import prune_2_4
from trtlab.network.strong_typing import model_types


def weights(path):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in read_whole_model(path).graph.initializer}


@pytest.mark.slow
def test_the_reference_cases_on_the_cpu():
    reference_cases.check_sparse_matmul("cpu")
    reference_cases.check_token_prune("cpu", "fp32")
    reference_cases.check_group_norm("cpu")


def test_token_prune_converted_to_fp16_on_the_cpu(tmp_path):
    onnx.save(reference_cases.token_prune(), tmp_path / "full.onnx")
    convert_to_half(tmp_path / "full.onnx", tmp_path / "half.onnx")
    scores = np.tile(np.arange(4, dtype=np.float32), (4, 1))
    got = reference_outputs(tmp_path / "half.onnx", {"scores": scores, "x": (4 - scores)[..., None]}, {})
    assert (got["kept"].ravel().tolist(), got["indices"].tolist()) == ([2, 1] * 4, [[2, 3]] * 4)


def test_a_tensor_that_two_fp32_nodes_read_is_cast_once(tmp_path):
    model = models.parse(
        """g (float[2, 3] x) => (float[2, 3] y) <int64 down = {0}, int64 across = {1}> {
            shared = Relu(x)
            rows = CumSum(shared, down)
            columns = CumSum(shared, across)
            y = Add(rows, columns)
        }"""
    )
    onnx.save(model, tmp_path / "full.onnx")
    convert_to_half(tmp_path / "full.onnx", tmp_path / "half.onnx")
    onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
    got = reference_outputs(tmp_path / "half.onnx", {"x": np.ones((2, 3), np.float32)}, {})
    assert got["y"].tolist() == [[2, 3, 4], [3, 4, 5]]


def test_bf16_keeps_the_range_that_fp16_loses(tmp_path):
    values = np.array([1e-20, 3e10, np.finfo(np.float32).min, 1.5], np.float32)
    model = reference_cases.with_weights("g (float[4] x) => (float[4] y) { y = Mul(x, w) }", w=values)
    onnx.save(model, tmp_path / "full.onnx")
    convert_to_half(tmp_path / "full.onnx", tmp_path / "half.onnx", "bf16")
    onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
    (tensor,) = read_whole_model(tmp_path / "half.onnx").graph.initializer
    assert tensor.data_type == TensorProto.BFLOAT16
    got = np.frombuffer(tensor.raw_data, ml_dtypes.bfloat16).astype(np.float32)
    np.testing.assert_allclose(got, values, rtol=2**-8)
    convert_to_half(tmp_path / "full.onnx", tmp_path / "fp16.onnx")
    with pytest.raises(trtlab.InputError, match="already in FP16"):
        convert_to_half(tmp_path / "fp16.onnx", tmp_path / "x.onnx", "bf16")


def test_int8_takes_its_scales_from_the_calibration_data_and_stays_close(resnet_path, tmp_path):
    image = np.random.default_rng(0).uniform(-5, 5, (4, 3, 64, 64)).astype(np.float32)
    quantize_to_int8(resnet_path, tmp_path / "int8.onnx", [{"image": image / 2}, {"image": image}])
    assert [path.name for path in resnet_path.parent.glob("resnet*")] == ["resnet.onnx"]
    stored = weights(tmp_path / "int8.onnx")
    assert stored["image_scale"] == pytest.approx(5 / 127, rel=0.01)
    assert not any(array.any() for name, array in stored.items() if name.endswith("zero_point"))
    stem = next(
        node for node in read_whole_model(tmp_path / "int8.onnx").graph.node if node.op_type == "Conv"
    )
    assert onnx.helper.get_node_attr_value(stem, "kernel_shape") == [7, 7]
    assert model_types(read_whole_model(tmp_path / "int8.onnx")).quantized == ("INT8",)
    got, expected = (
        reference_outputs(path, {"image": image}, {}) for path in (tmp_path / "int8.onnx", resnet_path)
    )
    assert 0.999 < models.cosine(got["logits"], expected["logits"]) < 1


def test_calibration_arrays_are_split_into_batches_that_the_model_takes():
    def sizes(first, given):
        inputs = [TensorSpec("x", "FP32", (first, "n")), TensorSpec("mask", "BOOL", (first, "n"))]
        batches = calibration_batches(inputs, {"x": (2, 5), "mask": (2, 5)}, given)
        return [batch["mask"].shape for batch in batches]

    assert sizes("batch", {"x": np.ones((20, 3))}) == [(8, 3), (8, 3), (4, 3)]
    assert sizes(2, {"x": np.ones((5, 3))}) == [(2, 3), (2, 3)]
    assert sizes("batch", iter([{"x": np.ones((1, 7))}])) == [(1, 7)]
    assert sizes("batch", None) == [(2, 5)]
    with pytest.raises(trtlab.InputError, match="is empty"):
        sizes("batch", [])


def test_pruning_keeps_the_two_largest_of_each_four_along_the_inner_axis(resnet_path, tmp_path):
    prune_2_4(resnet_path, tmp_path / "pruned.onnx")
    before = weights(resnet_path)
    after = weights(tmp_path / "pruned.onnx")
    np.testing.assert_array_equal(after["stem.weight"], before["stem.weight"])  # It has 3 channels.
    for name, axis in (("stage2.0/spatial.weight", 1), ("head.weight", 0)):
        dense, pruned = (np.abs(np.moveaxis(each[name], axis, -1).reshape(-1, 4)) for each in (before, after))
        assert ((pruned == 0).sum(axis=1) == 2).all()
        np.testing.assert_array_equal(np.sort(pruned)[:, 2:], np.sort(dense)[:, 2:])


def test_an_outputs_error():
    error = output_error("y", np.array([3, 0, np.nan, np.inf, 1]), np.array([3, 4, 1, 1, -np.inf]))
    assert (error.max_abs_error, error.mean_abs_error, error.max_rel_error) == (4, 2, 1)
    assert (error.rel_error, error.cosine) == (pytest.approx(0.8), pytest.approx(0.6))
    assert (error.nan_count, error.inf_count, error.reference_nonfinite_count) == (1, 1, 1)
    assert output_error("y", np.ones(2), np.zeros(2)).cosine is None
    assert not output_error("y", np.ones((1, 2)), np.ones((1, 3))).same_dims


def test_fp8_needs_a_model_that_is_quantized_so():
    with pytest.raises(trtlab.InputError, match="FP8 Q/DQ nodes"):
        trtlab.explore(models.relu(), precision="fp8")


def converted(model, tmp_path, precision="fp16"):
    onnx.save(model, tmp_path / "full.onnx")
    convert_to_half(tmp_path / "full.onnx", tmp_path / "half.onnx", precision)
    onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
    return ReferenceEvaluator(read_whole_model(tmp_path / "half.onnx"))


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_arithmetic_on_dims_is_not_rounded(tmp_path, precision):
    model = models.parse(
        """g (float[n] x) => (float[m] doubled, float[k] third, float[n] scaled) <float[1] two = {2}> {
            dims = Shape(x)
            length = Cast<to = 1>(dims)
            twice = Mul(length, two)
            whole = Floor(twice)
            sizes = Cast<to = 7>(whole)
            doubled = Resize(x, , , sizes)
            part = Constant<value = float[1] {0.33333334}>()
            third = Resize(x, , part)
            less = Mul(x, part)
            scaled = Mul(less, two)
        }""",
        '"" : 19',
    )
    doubled, third, scaled = converted(model, tmp_path, precision).run(
        None, {"x": np.full(2055, 3, np.float32)}
    )
    assert (doubled.size, third.size) == (4110, 685)
    # The evaluator of an ONNX that has no NumPy type for BF16 cannot compute in it.
    if (
        precision == "fp16"
        or onnx.helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16) == ml_dtypes.bfloat16
    ):
        assert scaled[0] == pytest.approx(2, rel=0.01)


def test_local_functions_plain_constants_and_namesake_weights_convert(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 17, "mine" : 1]>
        g (float[n] x, bool flag) => (float[n] y) {
            h = mine.Halve(x)
            y = If(flag) <then_branch = a () => (float[n] p) <float w = {2}> { p = Add(h, w) },
                          else_branch = b () => (float[n] q) <float w = {5}> { q = Add(h, w) }>
        }
        <domain: "mine", opset_import: ["" : 17]>
        Halve (v) => (r) { half = Constant<value_float = 0.5>()  r = Mul(v, half) }"""
    )
    half = converted(model, tmp_path)
    results = [
        half.run(None, {"x": np.array([4], np.float32), "flag": np.array(flag)}) for flag in (True, False)
    ]
    assert [result[0].tolist() for result in results] == [[4], [7]]


def test_pruning_follows_a_transpose_and_says_when_there_is_nothing_to_prune(tmp_path):
    text = "g (float[2, 4] x) => (float[2, 3] y) { t = Transpose(w)\n y = MatMul(x, t) }"
    onnx.save(reference_cases.with_weights(text, w=np.float32([[1, 4, 3, 2]] * 3)), tmp_path / "x.onnx")
    prune_2_4(tmp_path / "x.onnx", tmp_path / "pruned.onnx")
    assert weights(tmp_path / "pruned.onnx")["w"].tolist() == [[0, 4, 3, 0]] * 3
    onnx.save(models.relu(), tmp_path / "x.onnx")
    with pytest.raises(trtlab.InputError, match="can be pruned"):
        prune_2_4(tmp_path / "x.onnx", tmp_path / "pruned.onnx")


def test_a_model_that_is_quantized_otherwise_is_not_called_int8():
    model = models.fp8_product()
    model.graph.initializer[1].data_type = TensorProto.INT4
    assert model_types(model).quantized == ("INT4",)
    with pytest.raises(trtlab.InputError, match="already quantized to INT4"):
        trtlab.explore(model, precision="int8")


def test_calibration_data_must_be_finite():
    with pytest.raises(trtlab.InputError, match='"x" holds NaN or infinity'):
        trtlab.explore(models.relu(), precision="int8", calibration={"x": np.full((1, 8), np.inf)})
