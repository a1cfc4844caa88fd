"""Finding dims on demand, and the monitor. A CPU worker stands in for the GPU's, under a recorded study."""

import threading

import pytest
from msgspec.structs import replace

import trtlab
from tests import models
from tests.views.studies import changed, traced
from tests.widgets.panels import QUICK, find, text
from tests.widgets.state.test_workbench import until
from tests.widgets.walkthrough import workers
from trtlab.capture.passes import dims
from trtlab.capture.runner import Runner
from trtlab.core.errors import CancelledError
from trtlab.study import Study


def is_offered(lab):
    return find(lab, "find-dims").layout.display != "none"


@pytest.fixture
def untraced(lab):
    lab.open(trtlab.sample_model("encoder"))
    lab.build({"batch": 1, "sequence": 16}, **QUICK)
    lab._bench.current.study = Study(changed(traced("bert"), tensor_dims={}))
    lab._bench.on_change()
    return lab


@pytest.mark.slow
def test_the_cpu_and_opened_studies_say_why_they_cannot_find_dims(lab):
    lab.open(models.relu())
    lab.build({"batch": 1}, **QUICK)
    with pytest.raises(trtlab.InputError, match="CPU backend"):
        lab.find_dims()
    assert not is_offered(lab) and text(lab, "monitor") == ""
    lab.open(Study(changed(traced("unet"), tensor_dims={})))
    with pytest.raises(trtlab.InputError, match="open the ONNX model"):
        lab.find_dims()
    assert not is_offered(lab)


@pytest.mark.slow
@pytest.mark.parametrize("is_warm", [True, False])
def test_found_dims_reach_the_study_and_change_no_timing(untraced, monkeypatch, is_warm):
    before = untraced.study
    make = Runner.__init__
    bench = untraced._bench

    def find_dims(context):
        for old, new in zip(before._data.measurements, traced("bert").measurements, strict=True):
            yield replace(old, tensor_dims=new.tensor_dims)

    def make_for_the_cpu(*arguments, **keywords):
        make(*arguments, **keywords | {"backend": "cpu"})

    monkeypatch.setattr(dims, "PASS", dims.PASS._replace(run=find_dims))
    monkeypatch.setattr(Runner, "__init__", make_for_the_cpu)
    bench._worker._runner.resume(before._data)
    if not is_warm:
        bench.release()
    assert is_offered(untraced)
    find(untraced, "find-dims").click()
    after = untraced.wait()
    assert after.liveness().attrs["known_share"] == 1 and after.latency.equals(before.latency)
    assert not is_offered(untraced) and len(workers()) == is_warm
    assert not any("Measured" in line for line in bench.activity.lines)
    find(untraced, "show-python").value = True
    assert "concrete_dims=True" in text(untraced, "python")


@pytest.mark.slow
def test_finding_dims_can_be_cancelled_and_loses_nothing(untraced, monkeypatch):
    before = untraced.study
    began = threading.Event()

    def never_ends(runner, check, options):
        began.set()
        until(lambda: not runner.alive)
        raise CancelledError("The work was cancelled.")

    monkeypatch.setattr(Runner, "run_check", never_ends)
    untraced._bench._worker._runner.resume(before._data)
    assert untraced.find_dims(wait=False) is None
    until(began.is_set)
    untraced.cancel()
    assert workers() == [] and untraced.study == before and is_offered(untraced)


@pytest.mark.slow
def test_the_status_line_follows_the_monitor_and_closing_drops_the_payload(untraced):
    untraced._bench.current.options["device"] = 901
    monitor = trtlab.memory_monitor(901)
    monitor.add(3 * 2**20)
    monitor.subtract(2**20)
    untraced._bench.on_change()
    assert text(untraced, "monitor") == "Engine and buffers on GPU 901: 2.00 MiB now, peak 3.00 MiB"
    untraced.close()
    assert workers() == [] and untraced._results.engine == untraced._results.measured == b""
