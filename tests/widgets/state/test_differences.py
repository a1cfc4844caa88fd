import os

import onnx
import pytest
from msgspec.structs import replace

import trtlab
from tests import models
from tests.widgets.panels import QUICK, find


def history(lab):
    return [label for label, _ in find(lab, "history").options]


def test_opened_studies_are_told_apart_by_their_builder_settings_and_gpu(lab):
    data = trtlab.sample_study("resnet")._data
    settings = replace(data.build.settings, tf32=False, workspace_bytes=2**31)
    lab.open(trtlab.Study(data))
    lab.open(trtlab.Study(data))
    [plain] = {label[3:] for label in history(lab)}
    assert "TF32" not in plain and data.environment.device not in plain

    lab.open(trtlab.Study(replace(data, build=replace(data.build, settings=settings))))
    assert "TF32 allowed" in history(lab)[0]
    assert "workspace 2.00 GiB · TF32 off" in history(lab)[2]
    lab.open(trtlab.Study(replace(data, environment=replace(data.environment, device="Orin"))))
    assert data.environment.device in history(lab)[0] and "Orin" in history(lab)[3]


@pytest.mark.slow
def test_builds_are_told_apart_by_settings_profiles_and_the_file(lab):
    onnx.save(models.relu(), "relu.onnx")
    lab.open("relu.onnx")
    lab.build({"batch": (1, 2, 4)}, shapes="x:1x8", **QUICK)
    lab.build(precision="fp16", iterations=3)
    assert history(lab) == [
        "1. relu.onnx · CPU · timed runs 2 · 1 shape",
        "2. relu.onnx · CPU · precision fp16 (ignored) · timed runs 3 · 1 shape",
    ]
    os.utime("relu.onnx", (1e9, 1e9))
    lab.build({"batch": (1, 2, 8)})
    assert "batch 1/2/4 · file of" in history(lab)[0]
    assert "batch 1/2/8 · file of" in history(lab)[2]


@pytest.mark.slow
def test_a_predicted_precision_is_marked_and_lasts_when_a_new_worker_measures_a_shape(lab):
    onnx.save(models.relu(), "relu.onnx")
    lab.open("relu.onnx")
    lab.build({"batch": (1, 2, 4)}, shapes="x:1x8", precision="bf16", accuracy=True, **QUICK)
    lab.build(precision="fp32")
    assert "precision bf16 (predicted, not timed)" in history(lab)[0]
    find(lab, "history").index = 0
    lab.measure("x:3x8")
    assert lab.study.accuracy.predicted_for.tolist() == ["BF16", "BF16"]
    assert "ignored" not in " ".join(lab.study.notices)
