import math

import pytest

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
