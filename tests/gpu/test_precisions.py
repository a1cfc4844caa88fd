"""Precisions, sparsity, plugins and the accuracy check."""

import math

import numpy as np
import pytest

import trtlab
from tests import models, reference_cases
from trtlab.capture.exploration import run_exploration
from trtlab.capture.runner import Runner
from trtlab.network import samples

pytestmark = pytest.mark.gpu


def test_sparse_matmul_reference_case(backend):
    reference_cases.check_sparse_matmul(backend)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_token_prune_reference_case(backend, precision):
    reference_cases.check_token_prune(backend, precision)


def test_group_norm_reference_case(backend):
    reference_cases.check_group_norm(backend)


def test_an_int8_resnet_calibrated_on_given_data(backend, level, keep):
    if backend == "rtx":
        pytest.skip("TensorRT-RTX 1.6 cannot build an INT8 convolution")
    data = {"image": np.random.default_rng(0).uniform(0, 1, (16, 3, 64, 64)).astype(np.float32)}
    options = {"backend": backend, "optimization_level": level, "shapes": [{"batch": 8}], "accuracy": True}
    study = trtlab.explore(
        samples.resnet(width=32), precision="int8", calibration=data, inputs=data, **options
    )
    keep(study, "int8-resnet")
    assert (study.layers.precision == "INT8").sum() >= 10
    assert 0.99 < study.accuracy.cosine[0] < 1
    assert not any("generated" in notice for notice in study.notices)


@pytest.mark.parametrize(("precision", "kind"), [("bf16", "BF16"), ("int8", "INT8")])
def test_the_encoder_in_a_lower_precision(backend, keep, precision, kind):
    if backend != "rtx":
        pytest.skip("TensorRT 8 has no BF16, and shows no layer of a transformer")
    options = {"backend": backend, "shapes": ["ids:2x16", "ids:4x64"], "accuracy": True}
    study = trtlab.explore(samples.encoder(), precision=precision, **options)
    keep(study, f"{kind.lower()}-encoder")
    assert kind in {*study.layers.precision.dropna(), *study.tensors.dtype.dropna()}
    accuracy = study.accuracy
    assert list(accuracy.output) == ["hidden"] * 2
    assert accuracy.cosine.between(0.99, 1).all()
    assert (accuracy.max_abs_error > 1e-3).all()
    assert not accuracy[["nan_count", "inf_count"]].any(axis=None)


def test_an_fp8_model_is_built_as_it_is(backend):
    if backend != "rtx":
        pytest.skip("TensorRT 8 has no FP8")
    x = np.ones((16, 32), np.float32)
    assert (
        reference_cases.run(models.fp8_product(), {"x": x}, backend, precision="fp8")["y"].tolist()
        == [[16] * 32] * 16
    )


def test_a_weight_past_the_range_of_fp16_is_found_from_the_engine_and_its_model(backend, tmp_path):
    if backend != "rtx":
        pytest.skip("with a builder flag, TensorRT may choose FP32 for so small a model")
    model = reference_cases.with_weights(
        "big (float[n, 8] x) => (float[n, 8] y) { y = MatMul(x, w) }", w=np.full((8, 8), 131008, np.float32)
    )
    engine = trtlab.build(model, tmp_path / "big.engine", {"n": 2}, precision="fp16", backend=backend)
    study = trtlab.explore(engine, accuracy=model, inputs={"x": [[2**-6] * 8] * 2}, iterations=10)
    assert study.accuracy.rel_error[0] == pytest.approx(0.5, abs=0.01)  # FP16 ends at half of that weight.


def test_a_built_in_plugin_runs_and_shows_in_the_table(backend, keep):
    if backend == "rtx":
        pytest.skip("TensorRT-RTX has no built-in plugins")
    model = models.parse(
        "g (float[n, 4, 8, 1, 1] x) => (float[n, 4, 8, 1, 1] y)"
        "{ y = CustomGeluPluginDynamic<type_id = 0>(x) }"
    )
    x = np.linspace(-3, 3, 64, dtype=np.float32).reshape(2, 4, 8, 1, 1)
    with Runner(model, {"n": (1, 2, 4)}, backend=backend) as runner:
        study = trtlab.Study(run_exploration(runner, [{"n": 2}], accuracy=True))
        y = runner.infer({"n": 2}, inputs={"x": x})["y"]
    keep(study, "plugin")
    np.testing.assert_allclose(y, x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2, atol=2e-3)
    assert list(study.layers.plugin.dropna()) == ["CustomGeluPluginDynamic v1"]
    assert any("ONNX Runtime cannot run the model" in notice for notice in study.notices)
