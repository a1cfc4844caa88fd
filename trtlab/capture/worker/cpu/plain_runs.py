"""Running a model on ONNX Runtime for its tensors alone, with nothing measured."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnxruntime as ort

from trtlab.capture.worker.cpu.errors import load_error
from trtlab.capture.worker.cpu.running import check_outputs_are_readable, run_at
from trtlab.core.dims.shapes import Shape
from trtlab.network.feeds import Feeds
from trtlab.network.model_file import read_model


class PlainRuns:
    """One model, loaded. Its nodes must have unique names."""

    def __init__(self, path: Path) -> None:
        self.path = path
        options = ort.SessionOptions()
        options.log_severity_level = 4  # A run that is refused raises an error too.
        options.enable_cpu_mem_arena = False  # It would keep the largest shape's memory.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        try:
            self._session: Any = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
            cause = load_error(error, read_model(path, weights=False))
            raise type(cause)(
                f"A part's tensors are found by running the model on the CPU. {cause}"
            ) from None
        check_outputs_are_readable(self._session)

    def run(self, shape: Shape, feeds: Feeds) -> Feeds:
        return run_at(self._session, shape, feeds)
