"""TensorRT's warnings reach the study from a real build, and from the engine cache."""

import pytest

import trtlab

pytestmark = pytest.mark.gpu


def test_a_healthy_build_keeps_its_warnings_and_a_cached_one_the_same(backend, level):
    options = {"backend": backend, "optimization_level": level, "iterations": 10, "layer_timing": False}
    model = trtlab.sample_model("encoder")
    shape = {"batch": 1, "sequence": 16}
    first = trtlab.explore(model, shape, **options)
    second = trtlab.explore(model, shape, **options)
    assert "from the engine cache" in " ".join(repr(second).split())
    # Every release's ONNX parser warns of the model's INT64 inputs or weights.
    assert "cast_weights" in set(first.messages.topic.dropna())
    assert "cast_weights" in set(second.messages.topic.dropna())
    assert "precision_warning" not in set(first.findings.kind)
