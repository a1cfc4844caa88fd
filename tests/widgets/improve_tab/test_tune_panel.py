import threading

import numpy as np
import pytest

import trtlab
from tests import models
from tests.planted import PROFILE, planted, sample
from tests.widgets.panels import QUICK, find, is_visible, press_enter, text
from tests.widgets.walkthrough import tune_and_plan_in_lab, workers
from tests.workflows.pretended_gpu import _Engine
from tests.workflows.tune.noisy_gpu import NoisyGpu, usual_ms
from trtlab.core.errors import CancelledError
from trtlab.core.options.settings import BuildSettings
from trtlab.workflows.tune.job import TuningJob


@pytest.fixture
def ready(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("TRTLAB_LOCK_DIR", str(tmp_path))
    lab.open(planted(depth=1).save(tmp_path))
    lab._build_tab.fill(PROFILE, {})
    return lab


@pytest.mark.slow
def test_the_winner_goes_to_the_build_tab_the_history_and_files(ready, monkeypatch, tmp_path):
    def slow_with_a_workspace(run):
        return usual_ms(run) * (1.5 if run.settings.workspace_bytes else 1)

    NoisyGpu(slow_with_a_workspace).install(monkeypatch)
    tuning = ready.tune(tolerance=0.05, budget=300, workspace="1MiB", iterations=7)
    assert tuning is ready.tuning and tuning.verdict == "faster"
    assert (tuning._data.tolerance, tuning._data.budget_seconds) == (0.05, 300)
    assert "<img" in text(ready, "tuning-plot") and ready._results_to_keep() == [tuning]
    assert find(ready, "tuning-proposals").label.startswith("The winner: FP16, FP16 inputs and outputs")

    find(ready, "tuning-take").click()
    form = ready._build_tab.settings.options()
    assert form == {"precision": "fp16", "io_precision": "fp16", "iterations": 7}
    assert "Tuning of" in text(ready, "tuning")

    for _ in range(2):
        find(ready, "tuning-open").click()
    assert ready.studies == [tuning.best] and find(ready, "history").label.endswith("tuned")
    find(ready, "show-python").value = True
    assert "io_precision='fp16'" in text(ready, "python") and "workspace" not in text(ready, "python")
    assert "times the engine of study 1" in text(ready, "plan-about")

    find(ready, "tuned-engine-confirm").click()
    assert (tmp_path / "tuned.engine").read_bytes() == ready.save_engine("shown.engine").read_bytes() != b""
    find(ready, "tuning-confirm").click()
    assert "FP16 inputs and outputs" in (tmp_path / "tuning.html").read_text()

    find(ready, "cuda_graph").value = True
    assert "the Build tab's settings" in text(ready, "tuning-outdated") and text(ready, "tuning-plot") == ""
    assert not is_visible(ready, "tuned-engine") and not is_visible(ready, "tuning-proposal")


@pytest.mark.slow
def test_a_further_profile_and_a_cuda_graph_are_handed_over(ready, monkeypatch):
    def quicker_in_a_narrow_profile(run):
        return 0.5 if run.profile else 1.0

    NoisyGpu(quicker_in_a_narrow_profile, launch_ms=3).install(monkeypatch)
    tuning = ready.tune()
    find(ready, "tuning-open").click()
    find(ready, "tuning-take").click()
    form = ready._build_tab.read_form()
    assert form["cuda_graph"] and len(form["profiles"]) == 2, tuning
    assert tuple(form["profiles"]) == tuning.best._data.profiles
    assert ready._bench.current.build.options == form


@pytest.mark.slow
@pytest.mark.parametrize("is_file", [True, False])
def test_an_int8_winner_keeps_its_calibration_or_says_that_it_cannot(ready, monkeypatch, is_file):
    build = _Engine.build

    def int8_with_the_outputs_of_fp32(engine):
        settings, engine.settings = engine.settings, BuildSettings()
        build(engine)
        engine.settings = settings

    monkeypatch.setattr(_Engine, "build", int8_with_the_outputs_of_fp32)
    NoisyGpu(lambda run: 1.0 if run.settings.precision == "int8" else 4.0).install(monkeypatch)
    np.savez("samples.npz", **sample())
    tuning = ready.tune(inputs="samples.npz" if is_file else sample())
    assert tuning.settings.get("precision") == "int8", tuning.trials.to_string()
    find(ready, "tuning-open").click()
    find(ready, "show-python").value = True
    assert "calibration=" in text(ready, "python")
    find(ready, "tuning-take").click()
    assert find(ready, "calibration").value.endswith("samples.npz") is is_file
    assert ("calibration file" in find(ready, "tuning-proposals").label) is not is_file


@pytest.mark.slow
def test_cancel_keeps_the_trials_and_claims_no_winner(ready, monkeypatch):
    stuck = threading.Event()

    def before(step, engine):
        if step == "build" and engine.settings.io_precision:
            stuck.set()
            engine.hang()

    NoisyGpu(before=before).install(monkeypatch)
    assert ready.tune(wait=False) is None
    assert stuck.wait(120)
    ready._refresh()
    assert "FP16" in text(ready, "tuning") and text(ready, "tuning-plot") == ""
    assert not is_visible(ready, "tuning-proposal") and find(ready, "tuning-start").disabled
    find(ready, "cancel").click()
    with pytest.raises(CancelledError):
        ready.wait(120)
    assert ready.tuning.verdict == "unfinished" and "<img" in text(ready, "tuning-plot")
    assert find(ready, "tuning-proposals").label == "The best so far, not timed afresh: FP16"


@pytest.mark.slow
def test_a_study_leads_to_the_tuning_of_that_very_build_with_no_warm_worker(ready, monkeypatch):
    ready.build(shapes={"batch": 2}, workspace="1GiB", **QUICK)
    ready._build_tab.fill({"batch": 3}, {"workspace": None})
    find(ready, "next-tune").click()
    assert (find(ready, "questions").value, ready._results.first_tab) == ("Tune", "improve")
    assert (find(ready, "workspace").value, find(ready, "max").value) == ("1GiB", "8")

    seen = []
    monkeypatch.setattr(TuningJob, "run", lambda *_: seen.append(workers()))
    assert len(workers()) == 1
    press_enter(ready, "tuning-budget")
    ready.wait(120)
    assert seen == [[]]

    ready.open(models.relu())
    find(ready, "next-tune").click()
    assert "needs this study's ONNX model" in text(ready, "tuning-mistake")


def test_mistakes_are_shown_beside_the_button_or_raised(ready):
    for name, typed, words in (("budget", "soon", "budget must be"), ("tolerance", "-1", "Tolerance must")):
        find(ready, f"tuning-{name}").value = typed
        find(ready, "tuning-start").click()
        assert words in text(ready, "tuning-mistake")
    with pytest.raises(trtlab.TrtlabError, match="budget must be"):
        ready.tune(budget=-1)
    assert ready.tuning is None and ready._bench.activity is None


@pytest.mark.slow
def test_with_no_gpu_nothing_is_claimed(tmp_path):
    tuning, plan = tune_and_plan_in_lab(tmp_path, "cpu")
    assert (tuning.verdict, plan.verdict) == ("no gpu", "computed")
