"""Models whose sizes depend on their data, or on random numbers."""

import numpy as np
import pytest

import trtlab
from tests import models
from trtlab.capture.worker.cpu.reference import reference_outputs


def test_sizes_that_change_from_run_to_run_are_told_and_all_come_from_one_run():
    model = models.parse(
        """g (float[n] x) => (int64[1, found] y) {
            noise = RandomNormalLike(x)
            above = Greater(noise, x)
            y = NonZero(above)
        }"""
    )
    study = trtlab.explore(model, {"n": (10_000, 20_000, 40_000)}, backend="cpu", iterations=2)
    assert any('The data in "x" decides' in text for text in study.notices)
    assert any("change from run to run" in text for text in study.notices)
    for row in study.memory.itertuples():
        assert row.output_bytes == study.tensors_at(row.shape).set_index("name").size_bytes["y"]


def test_a_model_with_noise_is_a_reference_only_with_the_noise_off(tmp_path):
    model = models.parse(
        """g (float[n] x, float[1] scale) => (float[n] y) {
            noise = RandomNormalLike(x)
            scaled = Mul(noise, scale)
            y = Add(x, scaled)
        }"""
    )
    (path := tmp_path / "noisy.onnx").write_bytes(model.SerializeToString())
    x = np.arange(9, dtype=np.float32)
    sessions = {}
    with pytest.raises(trtlab.InputError, match="draws random numbers"):
        reference_outputs(path, {"x": x, "scale": np.ones(1, np.float32)}, sessions)
    quiet = reference_outputs(path, {"x": x, "scale": np.zeros(1, np.float32)}, sessions)
    assert quiet["y"].tolist() == x.tolist()
