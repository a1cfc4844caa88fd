import sys
from pathlib import Path

import onnx
import pytest
from msgspec.structs import replace

import trtlab
from tests import models
from tests.widgets.panels import QUICK, find, shown_python, text, turn_to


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


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_python_names_a_sample_or_the_notebook_s_variable(lab, monkeypatch):
    lab.open(trtlab.sample_model("resnet"))
    lab.build({"batch": 1}, **QUICK)
    assert shown_python(lab).name == lab.study.name == "resnet"
    model = models.relu()
    monkeypatch.setattr(sys.modules["__main__"], "my_model", model, raising=False)
    lab.open(model)
    lab.build({"batch": 1})
    assert shown_python(lab, my_model=model).name == "relu"
    monkeypatch.setattr(sys.modules["__main__"], "my_model", models.branch())
    turn_to(lab, "layers")
    assert "my_model" not in text(lab, "python")
    lab.study.save("kept.trtlab")
    lab.open("kept.trtlab")
    assert shown_python(lab) == lab.study


@pytest.mark.slow
def test_the_python_takes_a_study_from_this_lab_whatever_its_name(lab, monkeypatch):
    notebook = sys.modules["__main__"]
    for name in ("resnet", "encoder"):
        lab.open(trtlab.sample_study(name))
    find(lab, "history").index = 0
    monkeypatch.setattr(notebook, "lab", "another lab", raising=False)
    assert shown_python(lab, your_lab=lab) is lab.studies[0]

    monkeypatch.setattr(notebook, "Out", {3: lab}, raising=False)
    turn_to(lab, "compare")
    assert text(lab, "compare-python") == "trtlab.compare(Out[3].studies[0], Out[3].studies[1])"
    monkeypatch.setattr(notebook, "second", lab, raising=False)
    turn_to(lab, "compare")
    assert text(lab, "python").endswith("study = second.studies[0]\n")
    assert text(lab, "compare-python") == "trtlab.compare(second.studies[0], second.studies[1])"


def test_a_second_click_on_save_leaves_the_saved_line(lab):
    lab.open(trtlab.sample_study("resnet"))
    saved = save(lab, "study")
    find(lab, "confirm").click()
    assert text(lab, "saved") == saved


def test_a_saved_line_goes_when_it_stops_being_true(lab):
    lab.open(trtlab.sample_study("resnet"))
    assert save(lab, "study", "a.trtlab").startswith("Saved")
    turn_to(lab, "layers")
    assert text(lab, "saved").startswith("Saved")
    Path("a.trtlab").unlink()
    turn_to(lab, "latency")
    assert text(lab, "saved") == ""

    save(lab, "study", "b.trtlab")
    lab.open(trtlab.sample_study("encoder"))
    assert text(lab, "saved") == ""
    save(lab, "study", "c.trtlab")
    find(lab, "history").index = 0
    assert text(lab, "saved") == ""


@pytest.mark.slow
def test_a_saved_line_goes_when_a_shape_is_added(lab):
    lab.open(models.relu())
    lab.build(shapes="x:1x8", **QUICK)
    assert save(lab, "study").startswith("Saved")
    lab.measure("x:3x8")
    assert text(lab, "saved") == ""


@pytest.mark.parametrize("name", ["~Desktop/a", "a" * 300, "a\0b"], ids=["home", "long", "null"])
def test_a_path_that_cannot_be_used_is_explained(lab, name):
    lab.open(trtlab.sample_study("resnet"))
    assert save(lab, "study", name) and "lab-mistake" in find(lab, "saved")._dom_classes
    with pytest.raises(trtlab.InputError):
        lab.open(name)
