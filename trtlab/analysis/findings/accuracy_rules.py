"""Findings in the outputs: NaN and infinity, and results far from ONNX Runtime's."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trtlab.analysis.findings.finding import Finding
from trtlab.core.study.accuracy import OutputError
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData

_MIN_COSINE = 0.99
_MAX_REL_ERROR = 0.2
_ADVICE_BY_PRECISION = {
    "fp16": "FP16 overflows at 65504: try bf16, or keep norms, softmax and large constants in FP32.",
    "bf16": "BF16 has 8 bits of precision: try fp16, or keep norms and sums in FP32.",
    "int8": "Calibrate on real data (calibration=), or leave the most sensitive layers unquantized.",
}
_DEFAULT_ADVICE = "Then compare with a build in plain FP32, with TF32 off."


class _Check(NamedTuple):
    """One output's error at one shape."""

    measurement: Measurement
    error: OutputError


def accuracy_findings(data: StudyData) -> list[Finding]:
    """For each output and kind of fault, one finding at the worst shape."""
    checks_by_output: dict[str, list[_Check]] = defaultdict(list)
    for measurement in data.measurements:
        for error in measurement.accuracy:
            checks_by_output[error.name].append(_Check(measurement, error))
    advice = _accuracy_advice(data)
    findings = []
    for checks in checks_by_output.values():
        for rule in (_find_nonfinite_values, _find_low_accuracy):
            finding = rule(checks, advice)
            if finding is not None:
                findings.append(finding)
    return findings


def _accuracy_advice(data: StudyData) -> str:
    remedy = _DEFAULT_ADVICE
    if data.build is not None:
        main_precision = data.build.settings.precision.split("+")[0]
        remedy = _ADVICE_BY_PRECISION.get(main_precision, _DEFAULT_ADVICE)
    return f"If the inputs were generated, check with real ones first (inputs=). {remedy}"


def _find_nonfinite_values(checks: Sequence[_Check], advice: str) -> Finding | None:
    failed = [check for check in checks if check.error.extra_nonfinite]
    if not failed:
        return None
    measurement, error = max(failed, key=lambda check: check.error.extra_nonfinite)
    title = f'Output "{error.name}" has NaN or infinite values'
    evidence = (
        f"{error.nan_count or 0:,} NaN and {error.inf_count or 0:,} infinite values, where "
        f"ONNX Runtime has {error.reference_nonfinite_count or 0:,}. "
        f"Seen at {len(failed)} of {len(checks)} shapes."
    )
    return Finding("nonfinite_output", title, evidence, advice, measurement.profile, measurement)


def _find_low_accuracy(checks: Sequence[_Check], advice: str) -> Finding | None:
    failed = [check for check in checks if _error_over_tolerance(check.error) > 1]
    if not failed:
        return None
    measurement, error = max(failed, key=lambda check: _error_over_tolerance(check.error))
    figures = []
    if error.cosine is not None:
        figures.append(f"a cosine similarity of {error.cosine:.4g}")
    if error.rel_error is not None:
        figures.append(f"a relative error of {error.rel_error:.4g}")
    difference = " and ".join(figures) or "other dims"
    title = f'Output "{error.name}" is far from ONNX Runtime\'s'
    evidence = f"It has {difference}. It is off at {len(failed)} of {len(checks)} shapes."
    return Finding("low_accuracy", title, evidence, advice, measurement.profile, measurement)


def _error_over_tolerance(error: OutputError) -> float:
    """The error as a multiple of what is tolerated, by the cosine or the relative error, whichever is worse.

    The cosine alone would miss an output that is scaled, or all zeros.
    """
    if not error.same_dims:
        return math.inf
    by_rel_error = (error.rel_error or 0) / _MAX_REL_ERROR
    if error.cosine is None:
        return by_rel_error
    by_cosine = (1 - error.cosine) / (1 - _MIN_COSINE)
    return max(by_cosine, by_rel_error)
