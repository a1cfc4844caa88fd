"""Findings in the outputs: NaN and infinity, and results far from ONNX Runtime's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trtlab.analysis.accuracy import checked_shapes
from trtlab.analysis.findings.finding import Finding
from trtlab.core.study.accuracy import OutputError
from trtlab.core.study.measurements import AS_GIVEN, Measurement
from trtlab.core.study.study_data import StudyData

_ADVICE_BY_PRECISION = {
    "fp16": "FP16 overflows at 65504: try bf16, or keep norms, softmax and large constants in FP32, as with "
    'keep_fp32=["*[Nn]orm*", "Softmax"].',
    "bf16": "BF16 has 8 bits of precision: try fp16, or keep norms and sums in FP32 (keep_fp32=).",
    "int8": "Calibrate on real data (calibration=), or leave the most sensitive layers unquantized "
    "(keep_fp32=).",
}
_PLACEHOLDER_ADVICE = (
    'INT8 ran on placeholder ranges. Give calibration_cache=, or precision="int8" with calibration=.'
)
_IMPLICIT_INT8_ADVICE = "Calibrate on real data, or keep the most sensitive layers in FP32 (keep_fp32=)."
_DEFAULT_ADVICE = "Then compare with a build in plain FP32, with TF32 off."


class _Check(NamedTuple):
    """One output's error at one shape."""

    measurement: Measurement
    error: OutputError


def accuracy_findings(data: StudyData) -> list[Finding]:
    """For each output and kind of fault, one finding at the worst shape."""
    checks_by_output: dict[str, list[_Check]] = defaultdict(list)
    for measurement in checked_shapes(data):
        for error in measurement.accuracy:
            checks_by_output[error.name].append(_Check(measurement, error))
    remedy = _remedy(data)
    findings = []
    for checks in checks_by_output.values():
        for rule in (_find_nonfinite_values, _find_low_accuracy):
            finding = rule(checks, remedy)
            if finding is not None:
                findings.append(finding)
    return findings


def _remedy(data: StudyData) -> str:
    if data.build is None:
        return _DEFAULT_ADVICE
    if any("placeholder ranges" in text for text in data.build.notices):
        return _PLACEHOLDER_ADVICE
    main_precision = data.build.settings.precision.split("+")[0]
    if main_precision == "best" or data.build.calibration_cache is not None:
        return _IMPLICIT_INT8_ADVICE
    return _ADVICE_BY_PRECISION.get(main_precision, _DEFAULT_ADVICE)


def _advice(measurement: Measurement, remedy: str) -> str:
    if measurement.input_data is None:
        return f"If the inputs were generated, check with real ones first (inputs=). {remedy}"
    if measurement.input_data != AS_GIVEN:
        return f"Your data was {measurement.input_data} here, so check a sample of this shape first. {remedy}"
    return remedy.replace("Then compare", "Compare")


def _find_nonfinite_values(checks: Sequence[_Check], remedy: str) -> Finding | None:
    failed = [check for check in checks if check.error.extra_nonfinite]
    if not failed:
        return None
    measurement, error = max(failed, key=lambda check: (_is_of_samples(check), check.error.extra_nonfinite))
    title = f'Output "{error.name}" has NaN or infinite values'
    evidence = (
        f"{error.nan_count or 0:,} NaN and {error.inf_count or 0:,} infinite values, where "
        f"ONNX Runtime has {error.reference_nonfinite_count or 0:,}. "
        f"Seen at {len(failed)} of {len(checks)} shapes."
    )
    failed_samples = sum(check.error.nonfinite_samples or 0 for check in checks)
    evidence += _about_samples(checks, failed_samples, error)
    return Finding(
        "nonfinite_output", title, evidence, _advice(measurement, remedy), measurement.profile, measurement
    )


def _find_low_accuracy(checks: Sequence[_Check], remedy: str) -> Finding | None:
    failed = [check for check in checks if check.error.is_inaccurate]
    if not failed:
        return None
    measurement, error = max(failed, key=lambda check: (_is_of_samples(check), check.error.over_tolerance))
    figures = []
    if error.cosine is not None:
        figures.append(f"a cosine similarity of {error.cosine:.4g}")
    if error.rel_error is not None:
        figures.append(f"a relative error of {error.rel_error:.4g}")
    difference = " and ".join(figures) or "other dims"
    title = f'Output "{error.name}" is far from ONNX Runtime\'s'
    evidence = f"It has {difference}. It is off at {len(failed)} of {len(checks)} shapes."
    failed_samples = sum(check.error.inaccurate_samples or 0 for check in checks)
    evidence += _about_samples(checks, failed_samples, error)
    return Finding(
        "low_accuracy", title, evidence, _advice(measurement, remedy), measurement.profile, measurement
    )


def _is_of_samples(check: _Check) -> bool:
    """A fault on a real sample says more than a larger one on data that was cut or repeated."""
    return check.error.worst_sample is not None


def _about_samples(checks: Sequence[_Check], failed_count: int, worst: OutputError) -> str:
    """A sentence that names the worst sample, with a leading space, or an empty string."""
    if worst.worst_sample is None:
        return ""
    total = sum(check.error.samples or 0 for check in checks)
    profiles = {check.measurement.profile for check in checks if _is_of_samples(check)}
    counted = "samples" if len(profiles) == 1 else "runs of a sample in a profile"
    share = f"{failed_count:,} of {total:,} {counted}"
    return f" It fails for {share}, and the worst is sample {worst.worst_sample}."
