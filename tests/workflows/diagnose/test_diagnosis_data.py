import math

import pytest
from msgspec.structs import replace

from tests.workflows.diagnose.views.diagnoses import errors, healthy, overflowing, proved, sensitive
from trtlab.core.diagnosis.faults import worst_error
from trtlab.core.study.accuracy import OutputError
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData, Recipe, Trial
from trtlab.workflows.shared.latency import Latency


def timed(*round_ms):
    return Trial(Recipe("fp16"), latency=Latency(round_ms))


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (OutputError("y", rel_error=0.5), 0.5),
        (OutputError("y", rel_error=0.0, nan_count=1), math.inf),
        (OutputError("y", rel_error=0.0, inf_count=2, reference_nonfinite_count=2), 0.01),
        (OutputError("y", same_dims=False), math.inf),
        (OutputError("y", max_abs_error=0.0), 0.01),
        (OutputError("y", max_abs_error=1.0), math.inf),
    ],
)
def test_the_worst_output_counts(output, expected):
    assert worst_error([OutputError("x", rel_error=0.01), output]) == expected


def test_the_gain_kept_needs_a_gain_beyond_the_noise():
    data = DiagnosisData("m", "fp16", 0.02, fp32=timed(4, 4, 4), plain=timed(2, 2, 2))
    assert data.gain_kept(timed(2.4, 2.5, 2.6)) == 0.75
    noisy = DiagnosisData("m", "fp16", 0.02, fp32=timed(3, 4, 5), plain=timed(3.4, 3.5, 3.6))
    assert noisy.gain_kept(timed(3.7)) is None


def test_an_output_with_nothing_to_compare_has_no_error():
    assert worst_error([OutputError("y", nan_count=4, reference_nonfinite_count=4)]) is None


@pytest.mark.parametrize(
    ("fp32", "mended", "verdict", "is_cure"),
    [
        (0.3, 0.4, "sensitive in fp32", True),
        (0.3, 0.9, "sensitive in fp32", False),
        (0.001, 0.4, "no cure", False),
        (0.3, 0.01, "mended", True),
    ],
)
def test_real_engines_overrule_a_predicted_sensitivity(fp32, mended, verdict, is_cure):
    data = replace(sensitive(proved(mended)), fp32=Trial(Recipe("fp32"), real=errors(fp32)))
    assert (data.verdict, bool(data.keep_fp32)) == (verdict, is_cure)


def test_a_prediction_that_an_engine_belies_is_withdrawn():
    data = healthy()
    assert replace(data, plain=replace(data.plain, gave_nonfinite=True)).verdict == "unchecked"
    data = overflowing()
    for change in ({"gave_nonfinite": True}, {"failure": "No tactic."}):
        assert replace(data, mended=replace(data.mended, **change)).verdict == "no cure"
