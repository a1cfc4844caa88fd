"""Models whose own types decide the build, or how the accuracy check feeds them."""

import pytest

import trtlab
from tests import models, typed_models

pytestmark = pytest.mark.gpu


def test_an_fp16_model_keeps_its_type_or_the_user_is_told(backend, level):
    model = models.parse("g (float16[4, 16] x, float16[16, 16] w) => (float16[4, 16] y) { y = MatMul(x, w) }")
    study = trtlab.explore(model, backend=backend, optimization_level=level, iterations=5)
    is_told = any("has no strong typing" in notice for notice in study.notices)
    assert is_told == ("TensorRT 8." in str(study))


def test_accuracy_with_repeated_node_names(backend, level):
    model = typed_models.repeated_names()
    options = {"backend": backend, "optimization_level": level, "iterations": 5}
    study = trtlab.explore(model, accuracy=True, tf32=False, **options)
    assert study.accuracy.max_abs_error[0] < 0.05


def test_accuracy_with_a_bf16_input_and_output(backend):
    if backend != "rtx":
        pytest.skip("TensorRT 8 has no BF16")
    model = models.parse(
        "g (bfloat16[4, 16] x) => (bfloat16[4, 16] y)"
        "{ a = Cast<to = 1>(x)\n b = Relu(a)\n y = Cast<to = 16>(b) }"
    )
    study = trtlab.explore(model, backend=backend, accuracy=True, iterations=5)
    assert study.accuracy.max_abs_error[0] == 0
