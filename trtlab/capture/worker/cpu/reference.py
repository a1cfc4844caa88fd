"""The answers that an engine is checked against, and the check."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from trtlab.capture.shared.output_error import output_error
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
