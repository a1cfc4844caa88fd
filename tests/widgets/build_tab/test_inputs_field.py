import sys

import numpy as np
import pytest

import trtlab
from tests.widgets.panels import QUICK, find, shown_python, text


def samples():
    random = np.random.default_rng(0)
    return [{"ids": random.integers(0, 9, (1, length))} for length in (17, 19)]


def test_the_input_data_may_be_a_variable_or_a_folder(lab, encoder_path, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "texts", samples(), raising=False)
    lab._on_cell_run(None)
    assert ("texts (list)", "texts") in find(lab, "data-variables").options
    lab.open(encoder_path)
    find(lab, "data-variables").value = "texts"
    assert find(lab, "input-data").value == "texts"
    study = lab.build({"batch": 1, "sequence": (16, 16, 32)}, accuracy=True, **QUICK)
    assert {17, 19} <= set(study.accuracy.sequence)
    assert len(shown_python(lab, texts=samples()).accuracy) == len(study.accuracy)
    assert "inputs=texts," in text(lab, "python")

    (tmp_path / "data").mkdir()
    np.savez(tmp_path / "data" / "a.npz", ids=np.ones((1, 23), int))
    assert 23 in set(lab.build(inputs="data").accuracy.sequence)
    assert ["on texts" in entry.label for entry in lab._bench.entries] == [True, False]


def test_data_that_does_not_exist_is_named_and_stops_the_build(lab, encoder_path):
    lab.open(encoder_path)
    find(lab, "input-data").value = "nowhere.npz"
    assert '"nowhere.npz" is no variable, file or folder' in text(lab, "input-mistake")
    with pytest.raises(trtlab.InputError, match="no variable, file or folder"):
        lab.build(**QUICK)
