"""The answers that an engine is checked against, and the check."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.core.accuracy import OutputError
from trtlab.core.errors import InputError
from trtlab.network.feeds import Feeds


def reference_outputs(path: Path, feeds: Feeds, sessions: dict[Path, Any]) -> Feeds:
    """Run the untouched model on the CPU. Its Q/DQ nodes are not fused, so the arithmetic is FP32's."""
    import onnxruntime as ort

    is_first = path not in sessions
    try:
        if is_first:
            options = ort.SessionOptions()
            options.log_severity_level = 3
            options.add_session_config_entry("session.disable_quant_qdq", "1")
            sessions[path] = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        names = [output.name for output in sessions[path].get_outputs()]
        runs = [sessions[path].run(names, feeds) for _ in range(1 + is_first)]
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
        raise InputError(f"ONNX Runtime cannot run the model: {' '.join(str(error).split())[:300]}") from None
    if is_first and not all(map(_repeats, *runs)):
        del sessions[path]
        raise InputError(
            "The model draws random numbers: two runs on the same data differ, so no engine can match it. "
            "Give inputs that turn its noise off, or export it without."
        )
    return dict(zip(names, runs[0], strict=True))


def _repeats(first: Any, second: Any) -> bool:
    if not isinstance(first, np.ndarray) or first.dtype.kind not in "fiub":
        return True
    error = output_error("", first, second)
    return error.same_dims and (error.rel_error or 0) < 1e-4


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
