"""The user's own samples on a real engine, and on the same engine once it is saved."""

import numpy as np
import onnx
import pytest

import trtlab
from tests import sample_models
from trtlab.capture.runner import Runner

pytestmark = pytest.mark.gpu
QUICK = {"iterations": 5, "kernel_trace": False, "layer_timing": False, "progress": False}


def check_the_faults_are_named(study, clipped, negative):
    accuracy = study.accuracy.dropna(subset="samples").set_index("shape")
    seen = study.accuracy.to_string()
    assert accuracy.samples.to_dict() == {"x:1x4": 2, "x:1x6": 2, "x:1x9": 3, "x:1x40": 1}, seen
    assert (accuracy.worst_sample["x:1x6"], accuracy.worst_sample["x:1x9"]) == (clipped, negative), seen
    assert accuracy.nan_count["x:1x9"] == 1 and accuracy.rel_error["x:1x6"] > 0.8, seen
    assert accuracy.rel_error["x:1x40"] < 1e-3, seen
    assert f"The worst is sample {negative}," in " ".join(study.notices), study.notices
    assert list(study.findings.kind[:2]) == ["nonfinite_output", "low_accuracy"], study.findings.to_string()


def test_samples_choose_the_profile_and_are_all_checked(backend, level, tmp_path):
    reference = tmp_path / "safe.onnx"
    onnx.save(sample_models.safe_root(), reference)
    options = {"backend": backend, "accuracy": reference, **QUICK}
    samples = sample_models.root_samples()
    engine = tmp_path / "root.engine"
    study = trtlab.explore(
        sample_models.root(), inputs=iter(samples), optimization_level=level, save_engine=engine, **options
    )
    assert list(study.latency.length) == [4, 6, 9, 40], study.latency.to_string()
    assert set(study.latency.input_data) == {"as given"}
    check_the_faults_are_named(study, "3", "5")

    folder = tmp_path / "samples"
    folder.mkdir()
    for index, sample in enumerate([*samples, {"x": np.ones((1, 41), np.float32)}]):
        np.savez(folder / f"s{index}.npz", **sample)
    saved = trtlab.explore(engine, inputs=folder, shapes=["x:1x20"], **options)
    assert list(saved.latency.input_data) == ["cut"], saved.latency.to_string()
    assert "No profile holds 1 of the 9 samples, such as sample s8.npz" in " ".join(saved.notices), (
        saved.notices
    )
    check_the_faults_are_named(saved, "s3.npz", "s5.npz")


def test_masks_and_lengths_follow_the_data_in_a_saved_engine(backend, level, tmp_path):
    engine = tmp_path / "masked.engine"
    profile = {"batch": (1, 2, 4), "sequence": (2, 8, 16)}
    trtlab.build(
        sample_models.masked_sum(), engine, profile, backend=backend, optimization_level=level, progress=False
    )
    x = {"x": np.array([[1, 2, 3], [5, 100, 100]], np.float32)}
    mask = {"mask": np.array([[1, 1, 1], [1, 0, 0]], np.float32)}
    lengths = {"lengths": np.array([3, 1])}
    with Runner(engine, backend=backend) as runner:
        runner.open()
        for data in (x | mask | lengths, x | mask, x | lengths):
            for length, totals in ((3, [6, 5]), (12, [24, 60]), (2, [3, 10])):
                outputs = runner.infer({"x": (2, length), "mask": (2, length), "lengths": (2,)}, inputs=data)
                seen = (outputs["total"].tolist(), outputs["gap"].tolist())
                assert seen == (totals, [0, 0]), f"{list(data)} at {length}"
