import sys

import pytest

import trtlab
from tests.torch_modules import Apply, Tagger, tokens, torch
from tests.widgets.panels import QUICK, find, find_all, shown_python, text

pytestmark = pytest.mark.slow


def test_a_module_and_its_example_are_picked_from_the_notebooks_variables(lab, monkeypatch):
    variables = {"tagger": Tagger(), "example": tokens()}
    for name, value in variables.items():
        monkeypatch.setattr(sys.modules["__main__"], name, value, raising=False)
    lab._on_cell_run(None)
    find(lab, "model-variables").value = "tagger"
    assert "Tagger needs example inputs" in text(lab, "input-mistake")
    find(lab, "data-variables").value = "example"
    assert text(lab, "input-mistake") == ""
    assert [box.value for box in find_all(lab, "max")] == ["32", "5"]

    find_all(lab, "max")[1].value = "16"
    study = lab.build(**QUICK)
    assert (study.latency.batch.max(), study.latency.sequence.max()) == (32, 16)
    assert "Exporting Tagger with PyTorch" in lab._bench.activity.lines[0]
    lab.measure({"batch": 3, "sequence": 7})
    again = shown_python(lab, **variables)
    assert list(again.latency["shape"]) == list(lab.study.latency["shape"])
    assert "    tagger,\n" in text(lab, "python")


def test_a_failed_or_interrupted_export_leaves_the_lab_ready():
    def interrupt(x):
        raise KeyboardInterrupt

    module = Apply(lambda x: x.reshape(len(x), -1))
    with trtlab.Lab(module, inputs=(torch.ones(2, 4) for _ in range(2))) as lab:
        with pytest.raises(trtlab.InputError, match="fixes dimension 0"):
            lab.build(**QUICK)
        module.function = interrupt
        with pytest.raises(KeyboardInterrupt):
            lab.build()
        lab.cancel()
        assert lab._bench.activity.outcome == "cancelled"
        module.function = torch.relu
        assert len(lab.build({"x": (2, 4)}).latency) == 1
        with pytest.raises(trtlab.InputError, match=r"trtlab\.convert"):
            lab.advise([{"batch": 2}])
