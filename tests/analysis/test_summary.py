import json

import pytest

from tests.views.studies import MIB, awkward, on_cpu, synthetic
from trtlab.analysis.summary import summarize


def test_the_headline_is_the_slowest_opt():
    summary = summarize(synthetic({"batch": (1, 2, 64)}, {"batch": (1, 4, 16)}))
    at = summary["headline"]
    assert (at["profile"], at["label"], at["point"]) == (1, "batch=4", "opt")
    assert at["median_ms"] == pytest.approx(0.8 * 0.5416)
    assert at["total_bytes"] == (10 + 4 + 1 / 8) * MIB
    assert [layer["name"] for layer in summary["slowest"]] == ["flat", "linear", "square"]
    assert summary["slowest"][0]["share"] == pytest.approx(0.5 / 0.5416)
    assert summary["profiles"][0]["ranges"] == [{"name": "batch", "min": 1, "opt": 2, "max": 64}]
    assert summary["build"][0] == "precision fp16 (by builder flag)"


def test_what_the_cpu_cannot_tell_is_none():
    summary = summarize(on_cpu(synthetic()))
    assert (summary["is_cpu"], summary["build"]) == (True, [])
    assert summary["headline"]["activation_bytes"] is summary["headline"]["total_bytes"] is None


def test_a_dim_cannot_take_the_place_of_a_key():
    assert summarize(synthetic({"label": (1, 4, 16)}))["headline"]["label"] == "label=4"


@pytest.mark.parametrize("kind", awkward())
def test_the_summary_is_plain_json(kind):
    summary = summarize(awkward()[kind]())
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
