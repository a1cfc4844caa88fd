import threading

import pytest

import trtlab
from tests.widgets.panels import find, text
from trtlab.core.errors import CancelledError
from trtlab.workflows.advise import job

SEEN = [{"batch": 8, "sequence": 16, "count": 90}, {"batch": 1, "sequence": 128, "count": 10}]


@pytest.fixture
def ready(lab, encoder_path):
    lab.open(encoder_path)
    lab._build_tab.settings.fill({"backend": "cpu"})
    return lab


def test_from_a_typed_path_to_profiles_in_the_build_tab(ready, tmp_path):
    (tmp_path / "seen.csv").write_text("batch;sequence;count\n8;16;90\n1;128;10\n")
    find(ready, "workload").value = "seen.csv"
    find(ready, "advise").click()
    ready.wait(120)
    assert "No gain could be measured" in text(ready, "advice")
    find(ready, "take-advice").click()
    assert [each.opt["ids"] for each in ready._build_tab._editor.profiles()] == [(1, 128), (8, 16)]
    assert ready.advise(SEEN, max_profiles=1).profiles == [{"batch": (1, 8, 8), "sequence": (16, 16, 128)}]


def test_mistakes_are_shown(ready):
    find(ready, "advise").click()
    assert "Type the path" in text(ready, "advice-mistake")
    find(ready, "workload").value, find(ready, "budget").value = "none.csv", "lots"
    find(ready, "advise").click()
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
    assert reading.wait(120) and find(ready, "advise").disabled
    find(ready, "cancel").click()
    go_on.set()
    with pytest.raises(CancelledError):
        ready.wait(120)
    assert ready.advice is None and not find(ready, "advise").disabled
