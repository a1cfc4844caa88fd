import shutil
import threading

import pytest
from msgspec.structs import replace

import trtlab
from tests import serving_checks
from tests.widgets.panels import QUICK, find, is_visible, press_enter, text
from tests.widgets.walkthrough import workers
from trtlab.core.errors import CancelledError
from trtlab.workflows.capacity import job, measuring, replaying


@pytest.fixture
def opened(lab):
    """The sample study, with few batch sizes so that the search is quick."""
    data = trtlab.sample_study("resnet")._data
    kept = tuple(item for item in data.measurements if item.shape["image"][0] in (1, 4))
    lab.open(trtlab.Study(replace(data, measurements=kept)))
    return lab


@pytest.fixture
def built(lab, monkeypatch):
    """A build on the CPU, whose model stands for an engine's file."""
    monkeypatch.setattr(measuring, "CONTEXTS", (1, 2))
    monkeypatch.setattr(replaying, "request_count", lambda _: 300)
    monkeypatch.setattr(replaying, "_SUSTAINED_SECONDS", 0.05)
    lab.open(serving_checks.attention())
    lab.build({"batch": (1, 1, 2), "length": 8}, shapes={"batch": 1, "length": 8}, **QUICK)
    lab._bench.current.engine = lab._build_tab.model.source.path
    return lab


@pytest.mark.slow
def test_a_study_with_no_engine_gets_a_computed_plan_a_page_and_a_repository(opened, tmp_path):
    find(opened, "next-capacity").click()
    assert find(opened, "questions").value == "Capacity" and "computed" in text(opened, "plan-about")
    plan = opened.capacity(p99_ms=10, requests_per_s=20_000, memory_budget=2**33)
    assert plan is opened.plan and opened._results_to_keep() == [opened.study, plan]
    expected = trtlab.capacity(opened.study, p99_ms=10, memory_budget="8GiB", progress=False)
    assert plan.verdict == "computed" and plan.options.equals(expected.options)
    assert plan.gpus() == expected.gpus(20_000) and "<img" in text(opened, "plan-plot")

    find(opened, "plan-confirm").click()
    assert "data:image/png" in (tmp_path / "plan.html").read_text()
    for _ in range(2):
        find(opened, "triton-confirm").click()
        assert "Wrote" in text(opened, "triton-saved") and "no engine" in text(opened, "triton-saved")
    shutil.rmtree(tmp_path / "model_repository")
    press_enter(opened, "triton-target")
    [config] = tmp_path.glob("model_repository/*/config.pbtxt")
    config.write_text("mine")
    find(opened, "triton-target").value = "./model_repository"
    press_enter(opened, "triton-target")
    assert "never replaced" in text(opened, "triton-saved") and config.read_text() == "mine"

    find(opened, "plan-p99").value = "5"
    assert "the p99" in text(opened, "plan-outdated") and not is_visible(opened, "triton")
    find(opened, "plan-p99").value = "10"
    assert is_visible(opened, "triton")
    opened.open(trtlab.sample_study("encoder"))
    assert "the study" in text(opened, "plan-outdated") and opened._results_to_keep() == [opened.study]


@pytest.mark.slow
def test_another_wanted_rate_counts_the_gpus_again_and_measures_nothing(opened):
    plan = opened.capacity(p99_ms=10, requests_per_s=20_000)
    activity = opened._bench.activity
    find(opened, "plan-rate").value = "900000"
    assert opened.plan.gpus() == plan.gpus(900_000) > plan.gpus()
    assert f"{plan.gpus(900_000):,} for 900,000 requests a second" in text(opened, "plan")
    assert text(opened, "plan-outdated") == "" and is_visible(opened, "triton")

    find(opened, "plan-rate").value = "900000x"
    press_enter(opened, "plan-rate")
    assert "900,000" not in text(opened, "plan") and "The wanted rate" in text(opened, "plan-mistake")
    find(opened, "plan-p99").value = "5"
    find(opened, "plan-rate").value = "70000"
    find(opened, "plan-p99").value = "10"
    assert "for 70,000 requests" in text(opened, "plan") and text(opened, "plan-mistake") == ""
    assert opened._bench.activity is activity


@pytest.mark.slow
def test_the_lab_s_own_engine_is_timed_alone_within_its_profile(built, monkeypatch):
    [warm] = workers()
    seen = []
    search = job.search_plans
    monkeypatch.setattr(job, "search_plans", lambda *given: (seen.extend(workers()), search(*given))[1])
    plan = built.capacity(p99_ms=5000, workload=[{"batch": 1, "length": 8}])
    assert len(set(seen)) == 1 and warm not in seen and workers() == []
    assert plan._data.study.profiles == built.study._data.profiles and set(plan.options.max_batch) == {1, 2}
    assert len(plan.replay) > 0 and "CPU, not TensorRT" in text(built, "plan")


@pytest.mark.slow
def test_cancel_during_the_replay_keeps_the_plans(built, monkeypatch):
    replaying_now = threading.Event()

    def very_many(_):
        replaying_now.set()
        return 1_000_000

    monkeypatch.setattr(replaying, "request_count", very_many)
    assert built.capacity(p99_ms=5000, workload=["x:1x8x64"], wait=False) is None
    assert replaying_now.wait(60), text(built, "error")
    find(built, "cancel").click()
    with pytest.raises(CancelledError):
        built.wait(120)
    assert built.plan.verdict == "unfinished" and len(built.plan.options) > 1 and workers() == []
    assert "<img" in text(built, "plan-plot")


def test_it_needs_a_study(lab):
    assert find(lab, "plan-start").disabled and not is_visible(lab, "next-steps")
    with pytest.raises(trtlab.TrtlabError, match="no study yet"):
        lab.capacity(p99_ms=10)


@pytest.mark.parametrize(
    ("name", "typed", "words"),
    [
        ("p99", "", "Give the p99"),
        ("p99", "nan", "The p99 must be a number above 0"),
        ("rate", "many", "The wanted rate must be"),
        ("budget", "lots", 'size "lots"'),
    ],
)
def test_a_mistake_is_shown_beside_the_button(opened, name, typed, words):
    find(opened, "plan-p99").value = "10"
    find(opened, f"plan-{name}").value = typed
    press_enter(opened, f"plan-{name}")
    assert words in text(opened, "plan-mistake") and opened._bench.activity is None
