import json
import subprocess
import sys
import threading
import time

import onnx
import pytest

import trtlab
from tests import models
from tests.widgets.panels import QUICK, find, text
from tests.widgets.walkthrough import workers
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Progress
from trtlab.widgets.state.activity import Activity


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def stuck(lab, monkeypatch):
    """A build that measures two shapes, and then one that does not end."""
    measure = Runner.measure

    def slow_third(runner, *arguments):
        if len(runner.data.measurements) == 2:
            monkeypatch.undo()
            until(lambda: not runner.alive)
        return measure(runner, *arguments)

    monkeypatch.setattr(Runner, "measure", slow_third)
    lab.open(models.relu())
    lab.build(wait=False, **QUICK)
    until(lambda: Runner.measure is measure or not lab._bench.busy)
    assert text(lab, "error") == ""
    return lab


@pytest.mark.slow
def test_results_fill_in_during_a_build_and_cancel_keeps_them(stuck):
    until(lambda: "2 shapes · measuring" in (find(stuck, "history").label or ""))
    with pytest.raises(TimeoutError):
        stuck.wait(0.1)
    with pytest.raises(trtlab.InputError, match="at work"):
        stuck.build()
    stuck.cancel()
    assert workers() == [] and len(stuck.study.latency) == 2
    assert "Measuring was cancelled after 2 shapes." in stuck.study.notices
    assert len(stuck.measure({"batch": 7}).latency) == 3


def test_a_crash_keeps_the_shapes_already_measured(stuck):
    workers()[0].kill()
    with pytest.raises(trtlab.RunError, match="killed") as raised:
        stuck.wait()
    assert raised.value.study == stuck.study and len(stuck.study.latency) == 2
    assert "keeps the 2 shapes" in text(stuck, "error") and not find(stuck, "build").disabled


def test_closing_during_a_build_frees_everything_but_the_studies(stuck):
    folder = stuck._bench.folder
    stuck.close()
    assert workers() == [] and not folder.exists() and len(stuck.study.latency) == 2
    with pytest.raises(trtlab.InputError, match="closed"):
        stuck.build()


def test_cancel_at_once_leaves_no_worker(lab):
    lab.open(models.relu())
    lab.build(wait=False, backend="cpu", iterations=1_000_000)
    lab.cancel()
    assert workers() == [] and text(lab, "state").startswith("Cancelled")


@pytest.mark.slow
def test_a_model_that_cannot_load_says_why_and_adds_no_study(lab):
    lab.open(models.unsupported())
    with pytest.raises(trtlab.TrtlabError, match="Frobnicate"):
        lab.build(**QUICK)
    assert "Frobnicate" in text(lab, "error") and lab.studies == [] and workers() == []


@pytest.mark.slow
def test_a_refused_shape_leaves_the_worker_warm(lab):
    lab.open(models.even_only())
    study = lab.build({"n": (2, 4, 8)}, shapes=["x:2"], **QUICK)
    warm = workers()
    with pytest.raises(trtlab.InputError, match="x:3"):
        lab.measure("x:3")
    with pytest.raises(trtlab.InputError, match="outside every profile"):
        lab.measure("x:10")
    assert lab.study == study and lab.measure("x:6").latency.n.tolist() == [2, 6]
    assert workers() == warm and len(study.latency) == 1


@pytest.mark.slow
def test_kernels_are_kept_once_a_shape_is_shown_and_the_next_job_waits(lab, monkeypatch):
    lab.open(models.relu())
    lab.build({"batch": (1, 2, 8)}, shapes="x:1x8", **QUICK)
    shown = []
    may_end = threading.Event()

    def keep_kernels(runner):
        shown.append(json.loads(find(lab, "results").measured)["sizes"])
        assert may_end.wait(120)

    monkeypatch.setattr(Runner, "keep_kernels", keep_kernels)
    for batch in (3, 5):
        find(lab, "results")._handle_custom_msg({"entry": 1, "profile": 0, "sizes": [batch]}, [])
        until(lambda: shown)
    with pytest.raises(TimeoutError):
        lab.wait(0.3)
    assert len(lab.study.latency) == 2
    may_end.set()
    lab.wait()
    assert shown == [[[1], [3]], [[1], [3], [5]]]


@pytest.mark.slow
def test_one_worker_serves_every_build_in_the_history(lab):
    onnx.save(models.relu(), "relu.onnx")
    lab.open("relu.onnx")
    first, second = (lab.build({"batch": (1, 2, top)}, shapes="x:1x8", **QUICK) for top in (4, 8))
    assert lab.studies == [first, second] and lab.study is second and len(workers()) == 1
    find(lab, "history").index = 0
    assert lab.study is first
    extended = lab.measure({"batch": 3})
    assert lab.studies == [extended, second] and len(workers()) == 1
    assert extended.layers.equals(first.layers) and any("new process" in each for each in extended.notices)
    onnx.save(models.branch(), "relu.onnx")
    find(lab, "history").index = 1
    with pytest.raises(trtlab.InputError, match="has changed"):
        lab.measure({"batch": 3})


@pytest.mark.slow
def test_a_new_lab_frees_the_worker_of_an_idle_one(lab):
    lab.open(models.relu())
    lab.build({"batch": 1}, **QUICK)
    with trtlab.Lab(models.relu()) as other:
        other.build({"batch": 1}, **QUICK)
        assert len(workers()) == 1
    assert workers() == []


def test_a_study_from_elsewhere_cannot_be_measured(lab):
    lab.open(trtlab.sample_study("resnet"))
    with pytest.raises(trtlab.InputError, match="Open its model"):
        lab.measure({"batch": 3})


@pytest.mark.slow
def test_the_phases_of_a_real_build_nest_and_end(lab):
    pytest.importorskip("tensorrt_rtx")
    seen = []

    class Watched(Activity):
        def progress(self, progress: Progress):
            super().progress(progress)
            seen.append([phase.depth for phase in self.phases])

    with Runner(
        trtlab.sample_model("resnet"), backend="rtx", build_only=True, listener=Watched("resnet")
    ) as runner:
        runner.start()
        runner.build()
    assert [0, 1] in seen and seen[-1] == []
    assert all(depths == sorted(set(depths)) for depths in seen)


def test_importing_trtlab_loads_no_widgets():
    code = "import sys, trtlab; trtlab.load; print('ipywidgets' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
