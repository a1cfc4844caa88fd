"""Running a model on ONNX Runtime for its tensors alone, with nothing measured."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnxruntime as ort

from trtlab.capture.worker.cpu.errors import OUT_OF_MEMORY, load_error, plain_message
from trtlab.capture.worker.cpu.running import check_outputs_are_readable, run_once
from trtlab.core.dims.shapes import Shape, format_shape
from trtlab.core.errors import InputError, ShapeRefusedError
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
        try:
            return run_once(self._session, feeds)
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
            if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(str(error)):
                raise MemoryError from None
            raise ShapeRefusedError(
                f"The model cannot run on the CPU at {format_shape(shape)}: {plain_message(error)}"
            ) from None
