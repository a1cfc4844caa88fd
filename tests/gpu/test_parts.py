"""One module of a model on a real engine, with shapes and data that follow from the whole model's."""

import pytest

import trtlab
from tests.part_models import stack, stack_samples

pytestmark = pytest.mark.gpu


def test_a_part_is_built_measured_and_checked(backend, level):
    study = trtlab.explore(
        stack(),
        part="dec",
        precision="fp16",
        inputs=stack_samples(lengths=(4, 6, 6, 16)),
        accuracy=True,
        backend=backend,
        optimization_level=level,
        iterations=5,
        kernel_trace=False,
        progress=False,
    )
    seen = str(study)
    assert study.name == "part dec of voice", seen
    assert list(study.latency["shape"]) == ["hidden:2x8x32", "hidden:2x12x32", "hidden:2x32x32"], seen
    assert set(study.latency.input_data) == {"as given"}, seen
    assert list(study.accuracy.samples) == [1, 2, 1], study.accuracy.to_string()
    assert study.accuracy.rel_error.max() < 0.01, study.accuracy.to_string()
    assert "only part /dec" in seen, seen
    assert "--part=/dec" in study.trtexec and "--minShapes=hidden:2x8x32" in study.trtexec, study.trtexec
