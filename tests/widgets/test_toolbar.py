import sys
from pathlib import Path

import onnx
import pytest
from msgspec.structs import replace

import trtlab
from tests import models
from tests.widgets.panels import QUICK, find, shown_python, text


def save(lab, kind, name=None):
    find(lab, f"save-{kind}").click()
    if name is not None:
        find(lab, "target").value = name
    find(lab, "confirm").click()
    return text(lab, "saved")


def test_a_file_is_replaced_only_after_asking_about_that_very_file(lab):
    lab.open(trtlab.sample_study("resnet"))
    mine = Path("mine.trtlab")
    other = Path("other.trtlab")
    for path in (mine, other):
        path.write_text("precious")
    assert "exists" in save(lab, "study", "mine.trtlab")
    find(lab, "confirm").click()
    find(lab, "target").value = "other.trtlab"
    find(lab, "replace").click()
    assert mine.read_text() == other.read_text() == "precious"
    find(lab, "replace").click()
    assert trtlab.load(other) == lab.study and mine.read_text() == "precious"


def test_the_offered_name_stays_in_the_folder_and_a_bad_one_is_explained(lab, tmp_path):
    lab.open(trtlab.Study(replace(trtlab.sample_study("resnet")._data, name="../../<b>up.onnx")))
    assert save(lab, "study").startswith(f"Saved {tmp_path / 'b_up-fp16.trtlab'}")
    assert "is a folder" in save(lab, "report", "")
    assert find(lab, "save-engine").disabled
    with pytest.raises(trtlab.InputError, match="does not hold its engine"):
        lab.save_engine("a.engine")


def test_nothing_that_the_lab_has_read_is_replaced(lab):
    onnx.save(trtlab.sample_model("resnet"), "net.onnx", save_as_external_data=True, location="weights.bin")
    Path("run").mkdir()
    Path("run/layers.json").write_text('{"Layers": ["conv"]}')
    lab.open("run")
    lab.open("net.onnx")
    for name in ("net.onnx", "weights.bin", "run/layers.json"):
        assert "already uses that file" in save(lab, "report", name)
        with pytest.raises(trtlab.InputError, match="already uses that file"):
            lab.save_engine(name)
    assert save(lab, "report", "run/report.html").startswith("Saved")


def test_the_python_repeats_the_build_whatever_the_names(lab):
    model = models.relu()
    name = "x\"'\\\n); raise SystemExit #"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    path = 'it\'s "a" <model>.onnx'
    onnx.save(model, path)
    lab.open(path)
    lab.build([{name: (1, 2, 4)}, {name: 16}], precision="fp16", layer_timing=False, **QUICK)
    study = lab.measure({name: 3})
    again = shown_python(lab)
    assert again.latency["shape"].tolist() == study.latency["shape"].tolist()
    assert again.profiles.equals(study.profiles) and again.timings.empty
    assert "precision='fp16'" in text(lab, "python") and "<model>" not in find(lab, "about").value
    assert "already uses that file" in save(lab, "study", path)


def test_the_python_names_a_sample_or_the_notebook_s_variable(lab, monkeypatch):
    lab.open(trtlab.sample_model("resnet"))
    lab.build({"batch": 1}, **QUICK)
    assert shown_python(lab).name == lab.study.name == "resnet"
    model = models.relu()
    monkeypatch.setattr(sys.modules["__main__"], "my_model", model, raising=False)
    lab.open(model)
    lab.build({"batch": 1})
    assert shown_python(lab, my_model=model).name == "relu"
    lab.study.save("kept.trtlab")
    lab.open("kept.trtlab")
    assert shown_python(lab) == lab.study
