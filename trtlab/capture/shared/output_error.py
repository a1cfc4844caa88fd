"""How far an output is from its reference."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.core.accuracy import OutputError


def output_error(name: str, got: NDArray[Any], expected: NDArray[Any]) -> OutputError:
    """A ratio whose divisor is 0, as for an output of all zeros, is left missing."""
    ours, theirs = (np.asarray(array).astype(np.float64).ravel() for array in (got, expected))
    counts: dict[str, Any] = {
        "nan_count": int(np.isnan(ours).sum()),
        "inf_count": int(np.isinf(ours).sum()),
        "reference_nonfinite_count": int((~np.isfinite(theirs)).sum()),
    }
    if np.shape(got) != np.shape(expected):
        return OutputError(name, same_dims=False, **counts)
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if not finite.any():
        return OutputError(name, **counts)
    if not finite.all():
        ours, theirs = ours[finite], theirs[finite]
    errors, norm = np.abs(ours - theirs), np.linalg.norm(theirs)
    cosine = _ratio(ours @ theirs, np.linalg.norm(ours) * norm)
    return OutputError(
        name,
        max_abs_error=float(errors.max()),
        mean_abs_error=float(errors.mean()),
        max_rel_error=_ratio(errors.max(), np.abs(theirs).max()),
        rel_error=_ratio(np.linalg.norm(errors), norm),
        cosine=None if cosine is None else min(cosine, 1.0),
        **counts,
    )


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
