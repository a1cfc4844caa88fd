import sys

import onnx
import pytest

import trtlab
from tests import models
from tests.widgets.panels import QUICK, find, shown_python, text
from trtlab.widgets.build_tab.settings_form import SettingsForm


@pytest.fixture
def form():
    return SettingsForm(on_edit=lambda: None, on_submit=lambda: None)


@pytest.fixture
def relu_lab(lab):
    onnx.save(models.relu(), "relu.onnx")
    lab.open("relu.onnx")
    return lab


def define(monkeypatch, name):
    """Do what a cell does that defines a function."""

    def tune(builder, network, config):
        config.max_aux_streams = 0

    monkeypatch.setattr(sys.modules["__main__"], name, tune, raising=False)
    return tune


def test_rare_settings_are_folded_until_one_is_set_and_are_named_when_folded_again(relu_lab):
    lab = relu_lab
    assert find(lab, "rare-settings").layout.display == "none"
    lab._build_tab.fill(None, {"keep_fp32": "Relu"})
    assert find(lab, "rare-settings").layout.display == "none"
    lab._build_tab.fill(None, {"max_aux_streams": 0, "version_compatible": True})
    assert find(lab, "rare-settings").layout.display is None
    find(lab, "more-settings").value = False
    assert text(lab, "folded-names") == "Set: Max auxiliary streams, Version compatible"


def test_a_contradiction_disables_the_button(relu_lab):
    find(relu_lab, "gpu_fallback").value = False
    assert find(relu_lab, "build").disabled and "Give dla_core too" in text(relu_lab, "blocker")
    find(relu_lab, "dla_core").value = "0"
    assert not find(relu_lab, "build").disabled


def test_replace_resets_the_rest_and_is_all_or_nothing(form):
    form.fill({"backend": "cpu", "tf32": False, "keep_fp32": "Relu"})
    left = form.replace({"model": "m.onnx", "workspace": 2**29, "shapes": [{"x": (1, 8)}, "x:2x8"]})
    assert left == ["model"]
    expected = {"backend": "cpu", "workspace": "512MiB", "shapes": ["x:1x8", "x:2x8"]}
    assert form.options() == expected
    with pytest.raises(trtlab.InputError):
        form.replace({"precision": "fp16", "gpu_fallback": False})
    assert form.options() == expected


def test_an_engine_keeps_the_options_that_load_it(form):
    form.fill({"dla_core": 1, "weight_streaming_budget": "50%", "keep_fp32": "Relu", "configure": print})
    form.lock_builder(True)
    assert form.options() == {"dla_core": 1, "weight_streaming_budget": "50%"}


def test_functions_of_one_name_that_no_variable_holds_stay_apart(form):
    for function in (lambda *_: 1, lambda *_: 2):
        form.fill({"configure": function})
        assert form.options() == {"configure": function}


def test_a_function_may_be_named_before_its_cell_is_run(relu_lab, monkeypatch):
    find(relu_lab, "configure").value = "tune"
    assert find(relu_lab, "build").disabled and 'no function "tune"' in text(relu_lab, "blocker")
    define(monkeypatch, "tune")
    relu_lab._on_cell_run(None)
    assert not find(relu_lab, "build").disabled
    find(relu_lab, "configure").value = "absent.py:tune"
    assert "absent.py" in text(relu_lab, "blocker")


@pytest.mark.slow
def test_the_history_and_the_python_follow_a_function_whose_cell_is_run_again(relu_lab, monkeypatch):
    lab = relu_lab
    options = {"builder_flags": "refit, -tf32", "layer_precisions": "a:fp16, *:fp32", "io_precision": "fp16"}
    lab.build({"batch": (1, 2, 4)}, shapes="x:1x8", configure=define(monkeypatch, "tune"), **options, **QUICK)
    second = define(monkeypatch, "tune")
    study = lab.build(weight_streaming_budget="50%")
    first_label, second_label = [label for label, _ in find(lab, "history").options]
    assert "configure function tune (1)" in first_label and "configure function tune (2)" in second_label
    assert "weight streaming budget 50% (ignored)" in second_label

    again = shown_python(lab, tune=second)
    assert "configure=tune,\n" in text(lab, "python")
    assert again.notices == study.notices and "configure" in " ".join(study.notices)

    find(lab, "show-trtexec").value = True
    assert text(lab, "study-command") == study.trtexec
    find(lab, "history").value = 1
    assert "configure=tune,  # as it was when this study was made" in text(lab, "python")
