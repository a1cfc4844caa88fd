import threading
import warnings

import onnx
import pytest

import trtlab
from tests import models
from tests.widgets.panels import find, press_enter, text
from trtlab.capture.shared.backends import installed_runtimes
from trtlab.core.errors import CancelledError
from trtlab.workflows.advise import job

SEEN = [{"batch": 8, "sequence": 16, "count": 90}, {"batch": 1, "sequence": 128, "count": 10}]


@pytest.fixture
def ready(lab, encoder_path):
    lab.open(encoder_path)
    lab._build_tab.settings.fill({"backend": "cpu"})
    return lab


@pytest.mark.slow
def test_from_a_typed_path_to_profiles_in_the_build_tab(ready, tmp_path):
    (tmp_path / "seen.csv").write_text("batch;sequence;count\n8;16;90\n1;128;10\n")
    find(ready, "workload").value = "seen.csv"
    find(ready, "advice-start").click()
    ready.wait(120)
    assert "No gain could be measured" in text(ready, "advice")
    find(ready, "advice-confirm").click()
    assert "data:image/png" in (tmp_path / "advice.html").read_text()
    find(ready, "advice-take").click()
    assert [each.opt["ids"] for each in ready._build_tab._editor.profiles()] == [(1, 128), (8, 16)]
    assert ready.advise(SEEN, max_profiles=1).profiles == [{"batch": (1, 8, 8), "sequence": (16, 16, 128)}]


def test_mistakes_are_shown(ready):
    find(ready, "advice-start").click()
    assert "Type the path" in text(ready, "advice-mistake")
    find(ready, "workload").value, find(ready, "budget").value = "none.csv", "lots"
    find(ready, "advice-start").click()
    assert 'size "lots"' in text(ready, "advice-mistake")
    with pytest.raises(trtlab.InputError, match="no file"):
        ready.advise(memory_budget="1GiB")
    assert 'no file "none.csv"' in text(ready, "error")


def test_it_runs_in_the_background_and_can_be_cancelled(ready, monkeypatch):
    reading, go_on, read = threading.Event(), threading.Event(), job.read_workload

    def held_up(*arguments):
        reading.set()
        assert go_on.wait(120)
        return read(*arguments)

    monkeypatch.setattr(job, "read_workload", held_up)
    assert ready.advise(SEEN, wait=False) is None
    assert reading.wait(120) and find(ready, "advice-start").disabled
    find(ready, "cancel").click()
    go_on.set()
    with pytest.raises(CancelledError):
        ready.wait(120)
    assert ready.advice is None and not find(ready, "advice-start").disabled


@pytest.mark.slow
def test_advice_is_on_show_only_while_it_is_true(ready, tmp_path):
    workload = tmp_path / "seen.csv"
    workload.write_text("batch,sequence\n8,16\n")
    find(ready, "workload").value = "seen.csv"
    press_enter(ready, "budget")
    ready.wait(120)
    shown = text(ready, "advice")
    edits = [
        ("workload", "other.csv", "the workload"),
        ("max-profiles", 1, "the limits"),
        ("budget", "1GiB", "the limits"),
        ("precision", "fp16", "the Build tab's settings"),
    ]
    for name, value, change in edits:
        before = find(ready, name).value
        find(ready, name).value = value
        assert text(ready, "advice") == "" and change in text(ready, "advice-outdated")
        assert find(ready, "advice-proposal").layout.display == "none"
        find(ready, name).value = before
        assert text(ready, "advice") == shown != "" and text(ready, "advice-outdated") == ""

    workload.write_text("batch,sequence\n8,16\n1,32\n")
    ready.open(models.relu())
    assert text(ready, "advice") == "" and "the model and the workload" in text(ready, "advice-outdated")
    assert ready.advice is not None


def test_a_mistake_goes_when_a_field_is_edited(ready):
    find(ready, "advice-start").click()
    find(ready, "workload").value = "seen.csv"
    assert text(ready, "advice-mistake") == ""


@pytest.mark.slow
@pytest.mark.skipif(not installed_runtimes(), reason="only an installed TensorRT makes the CPU a surprise")
def test_advice_takes_a_typed_model_and_sends_no_warning_to_a_cell(lab):
    onnx.save(models.relu(), "typed.onnx")
    find(lab, "path").value = "typed.onnx"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", trtlab.TrtlabWarning)
        assert lab.advise([{"batch": 2}]).profiles == [{"batch": (2, 2, 2)}]
    assert caught == []
