import gzip
import html
from pathlib import Path

import onnx
import pytest

import trtlab
from tests import models
from tests.widgets.panels import QUICK, find, find_all, press_enter, shown_python, text


def sizes(lab):
    return [widget.value for widget in find_all(lab, "size") if hasattr(widget, "disabled")]


def notes(lab):
    return [html.unescape(row.children[-1].value) for row in find_all(lab, "axis")]


def open_path(lab, path):
    find(lab, "path").value = str(path)
    find(lab, "open").click()
    return text(lab, "open-note")


def test_the_editor_has_a_row_for_each_symbolic_dim_and_adds_and_removes_profiles(lab, encoder_path):
    lab.open(encoder_path)
    assert sizes(lab) == ["1", "8", "32", "16", "128", "256"]
    assert notes(lab) == ["ids[0], mask[0]", "ids[1], mask[1]"]
    find(lab, "add-profile").click()
    find_all(lab, "max")[2].value = "64"
    find(lab, "remove-profile").click()
    lab.open(encoder_path)
    assert sizes(lab) == ["1", "8", "64", "16", "128", "256"]
    assert find(lab, "remove-profile").layout.display == "none"


@pytest.mark.parametrize(
    ("end", "typed", "mistake"),
    [
        ("opt", "64", "opt 64 exceeds max 32."),
        ("min", "9", "min 9 exceeds opt 8."),
        ("max", " ", "Give max."),
        ("opt", "8.5", "opt must be a whole number"),
        ("min", "-1", "min must be a whole number from 0"),
        ("max", "9" * 5000, "max must be a whole number"),
    ],
    ids=lambda value: value[:12],
)
def test_a_mistake_stands_beside_its_field_and_stops_the_build(lab, end, typed, mistake):
    lab.open(models.relu())
    field = find(lab, end)
    good = find(lab, end).value
    field.value = typed
    assert notes(lab)[0].startswith(mistake) and "lab-wrong" in field._dom_classes
    assert find(lab, "build").disabled
    with pytest.raises(trtlab.InputError, match='Profile 0, "batch"'):
        lab.build()
    field.value = good
    assert not find(lab, "build").disabled and "lab-wrong" not in field._dom_classes


@pytest.mark.parametrize(
    ("name", "typed", "mistake"),
    [
        ("workspace", "lots", "Give a number with a unit"),
        ("iterations", "0", "Timed runs must be a whole number"),
        ("shapes", "8x8", "Cannot read the shape"),
        ("shapes", "x:1x8; x:99x8", "x:99x8 is outside every profile"),
    ],
)
def test_a_wrong_setting_stops_the_build(lab, name, typed, mistake):
    lab.open(models.relu())
    find(lab, name).value = typed
    assert mistake in text(lab, "blocker") and find(lab, "build").disabled


@pytest.mark.slow
def test_a_shape_tensor_asks_for_its_values_which_may_be_negative(lab):
    lab.open(models.shape_tensor())
    assert notes(lab)[1] == 'Give min, opt, max for value 0 of the shape tensor "shape".'
    for end in ("min", "opt", "max"):
        for field, value in zip(find_all(lab, end), ("2", "-1", "8", "4"), strict=True):
            field.value = value
    study = lab.build(**QUICK)
    assert study.latency["shape"].tolist() == ["input:2x32,shape:-1x8x4"]
    assert shown_python(lab, model=models.shape_tensor()).profiles.equals(study.profiles)


def test_a_static_model_needs_no_profile(lab):
    lab.open(models.parse("fixed (float[2, 8] x) => (float[2, 8] y) { y = Relu(x) }"))
    assert sizes(lab) == []
    assert lab.build(**QUICK).latency["shape"].tolist() == ["x:2x8"]


def test_arguments_fill_in_the_form_and_wrong_ones_leave_it_alone(lab):
    lab.open(models.relu())
    study = lab.build({"x": ((1, 8), (2, 8), (4, 8))}, workspace=1024, shapes=[{"batch": 3}], **QUICK)
    assert study.latency.batch.tolist() == [3]
    with pytest.raises(trtlab.InputError, match='Did you mean "precision"'):
        lab.build({"batch": 7}, precison="fp16")
    assert (sizes(lab), text(lab, "workspace"), text(lab, "shapes")) == (["1", "2", "4"], "1KiB", "x:3x8")


def test_files_are_told_apart_by_content_and_a_bad_one_loses_nothing(lab):
    onnx.save(models.relu(), "model.bin")
    trtlab.sample_study("resnet").save("study.bin")
    Path("cut.onnx").write_bytes(b"\xff" * 9)
    assert open_path(lab, "study.bin") == "" and lab.studies == [trtlab.sample_study("resnet")]
    assert open_path(lab, "model.bin") == ""
    assert "truncated" in open_path(lab, "cut.onnx")
    assert 'Did you mean "model.bin"' in open_path(lab, "modle.bin")
    assert "model.bin" in text(lab, "about") and len(lab.studies) == 1


def test_an_engine_has_no_profiles_or_builder_settings_to_edit(lab):
    packed = Path(__file__).parents[2] / "data" / "relu-rtx1.7.engine.gz"
    Path("plan").write_bytes(gzip.decompress(packed.read_bytes()))
    lab.open("plan")
    assert find(lab, "precision").disabled and find(lab, "build").description == "Load and measure"
    with pytest.raises(trtlab.InputError, match="already built"):
        lab.build({"batch": 1})
    with pytest.raises(trtlab.InputError, match="built by TensorRT-RTX"):
        lab.build(backend="cpu")
    assert "built by TensorRT-RTX" in text(lab, "error")


def test_browsing_enters_folders_and_opens_files(lab, tmp_path):
    (tmp_path / "models").mkdir()
    onnx.save(models.relu(), "models/relu.onnx")
    find(lab, "browse").click()
    files = find(lab, "files")
    files.label = "models/"
    assert [name.split()[0] for name, _ in files.options] == ["../", "relu.onnx"]
    files.index = 1
    assert "relu.onnx" in text(lab, "about")


def test_every_sample_opens(lab):
    samples = find(lab, "samples")
    for name in samples.options[1:]:
        samples.value = name
        assert text(lab, "open-note") == ""
    assert lab.studies == [trtlab.sample_study("encoder"), trtlab.sample_study("resnet")]
    assert sizes(lab) == ["1", "8", "32"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "press", [lambda lab: find(lab, "build").click(), lambda lab: press_enter(lab, "max")]
)
def test_build_takes_a_path_that_is_typed_and_not_opened(lab, press):
    onnx.save(models.relu(), "typed.onnx")
    lab.open(models.shape_tensor())
    lab._build_tab.settings.fill(QUICK)
    assert find(lab, "build").disabled
    find(lab, "path").value = "typed.onnx"
    assert not find(lab, "build").disabled
    press(lab)
    assert lab.wait().name == "typed.onnx"


def test_a_typed_path_that_is_no_model_stops_the_build(lab):
    trtlab.sample_study("resnet").save("old.trtlab")
    lab.open(models.relu())
    for path, mistake in (("none.onnx", "no file"), ("old.trtlab", "nothing was built")):
        find(lab, "path").value = path
        assert text(lab, "blocker") == ""
        find(lab, "build").click()
        assert mistake in text(lab, "blocker") and lab._bench.activity is None
    find(lab, "path").value = "none.onnx"
    with pytest.raises(trtlab.InputError, match="no file"):
        lab.build()


def test_the_mistake_in_a_path_goes_when_the_path_is_edited(lab):
    assert "no file" in open_path(lab, "none.onnx")
    find(lab, "path").value = "other.onnx"
    assert text(lab, "open-note") == ""
