import pytest

import trtlab
from tests.workflows.advise.test_advise import SEEN

pytestmark = pytest.mark.gpu


def test_both_engines_and_the_switches_are_measured(backend, level, tmp_path):
    options = {"backend": backend, "optimization_level": level}
    advice = trtlab.advise(trtlab.sample_model(), SEEN, max_profiles=2, precision="fp16", **options)
    wide, proposal = advice.engines.to_dict("records")
    assert advice.verdict != "unmeasured" and len(advice.latency) == 4
    assert wide["switch_rate"] == 0 and proposal["switch_ms"] >= 0
    if backend == "rtx":  # Its first switch compiles for seconds, and must not be the one that is counted.
        assert proposal["switch_ms"] < 50
    assert wide["held_bytes"] > 0 and proposal["held_bytes"] > 0
    assert advice._data.second_profiles is not None or proposal["switch_ms"] == 0, advice
    assert "What was measured" in advice.to_html(tmp_path / "advice.html").read_text()
