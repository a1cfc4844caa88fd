"""Findings in the outputs: NaN and infinity, and results far from ONNX Runtime's."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

from trtlab.analysis.findings.finding import Finding
from trtlab.core.accuracy import OutputError
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData

_LEAST_COSINE, _MOST_ERROR = 0.99, 0.2
_DATA = "If the inputs were generated, check with real ones first (inputs=)."
_ADVICE = {
    "fp16": "FP16 overflows at 65504: try bf16, or keep norms, softmax and large constants in FP32.",
    "bf16": "BF16 has 8 bits of precision: try fp16, or keep norms and sums in FP32.",
    "int8": "Calibrate on real data (calibration=), or leave the most sensitive layers unquantized.",
}


def accuracy_findings(data: StudyData) -> Iterator[Finding]:
    """For each output and kind of fault, one finding at the worst shape."""
    by_output: dict[str, list[tuple[Measurement, OutputError]]] = defaultdict(list)
    for item in data.measurements:
        for error in item.accuracy:
            by_output[error.name].append((item, error))
    precision = data.build.settings.precision.partition("+")[0] if data.build else ""
    advice = f"{_DATA} {_ADVICE.get(precision, 'Then compare with a build in plain FP32, with TF32 off.')}"
    for name, checks in by_output.items():
        if broken := [pair for pair in checks if pair[1].extra_nonfinite]:
            item, error = max(broken, key=lambda pair: pair[1].extra_nonfinite)
            evidence = (
                f"{error.nan_count or 0:,} NaN and {error.inf_count or 0:,} infinite values, where "
                f"ONNX Runtime has {error.reference_nonfinite_count or 0:,}. "
                f"Seen at {len(broken)} of {len(checks)} shapes."
            )
            title = f'Output "{name}" has NaN or infinite values'
            yield Finding("nonfinite_output", title, evidence, advice, item.profile, item)
        if far := [pair for pair in checks if _distance(pair[1]) > 1]:
            item, error = max(far, key=lambda pair: _distance(pair[1]))
            figures = {"cosine similarity": error.cosine, "relative error": error.rel_error}
            how = " and ".join(f"a {what} of {x:.4g}" for what, x in figures.items() if x is not None)
            evidence = f"It has {how or 'other dims'}. It is off at {len(far)} of {len(checks)} shapes."
            title = f'Output "{name}" is far from ONNX Runtime\'s'
            yield Finding("low_accuracy", title, evidence, advice, item.profile, item)


def _distance(error: OutputError) -> float:
    """Over 1 is too far. The cosine alone would miss an output that is scaled, or all zeros."""
    if not error.same_dims:
        return math.inf
    angle = 0 if error.cosine is None else (1 - error.cosine) / (1 - _LEAST_COSINE)
    return max(angle, (error.rel_error or 0) / _MOST_ERROR)
