"""How far an output is from its reference."""

from __future__ import annotations

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from trtlab.core.study.accuracy import OutputError


def output_error(name: str, got: NDArray[Any], expected: NDArray[Any]) -> OutputError:
    """A ratio whose divisor is 0, as for an output of all zeros, is left missing."""
    actual = np.asarray(got).astype(np.float64).ravel()
    reference = np.asarray(expected).astype(np.float64).ravel()
    counts = OutputError(
        name,
        nan_count=int(np.isnan(actual).sum()),
        inf_count=int(np.isinf(actual).sum()),
        reference_nonfinite_count=int((~np.isfinite(reference)).sum()),
    )
    if np.shape(got) != np.shape(expected):
        return replace(counts, same_dims=False)
    finite = np.isfinite(actual) & np.isfinite(reference)
    if not finite.any():
        return counts
    if not finite.all():
        actual = actual[finite]
        reference = reference[finite]

    errors = np.abs(actual - reference)
    reference_norm = np.linalg.norm(reference)
    cosine = _ratio(actual @ reference, np.linalg.norm(actual) * reference_norm)
    if cosine is not None:
        cosine = min(cosine, 1.0)  # Rounding can take it just past 1.
    return replace(
        counts,
        max_abs_error=float(errors.max()),
        mean_abs_error=float(errors.mean()),
        max_rel_error=_ratio(errors.max(), np.abs(reference).max()),
        rel_error=_ratio(np.linalg.norm(errors), reference_norm),
        cosine=cosine,
    )


def with_sample(so_far: OutputError | None, error: OutputError, sample_name: str) -> OutputError:
    """The worse of a sample's error and the worst so far, with that sample counted."""
    worst = replace(error, worst_sample=sample_name)
    if so_far is None:
        so_far = worst
    if so_far.severity >= error.severity:
        worst = so_far
    return replace(
        worst,
        samples=(so_far.samples or 0) + 1,
        nonfinite_samples=(so_far.nonfinite_samples or 0) + bool(error.extra_nonfinite),
        inaccurate_samples=(so_far.inaccurate_samples or 0) + error.is_inaccurate,
    )


def _ratio(part: Any, whole: Any) -> float | None:
    if whole == 0:
        return None
    return float(part / whole)
