"""The objects that TensorRT calls back. Each subclasses a class of whichever module is in use."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from time import monotonic
from typing import Any

from trtlab.capture.shared.events import Listener, Progress
from trtlab.core.dims.shapes import Dims

OUT_OF_MEMORY = re.compile("out ?of ?memory", re.I)
_SOURCE_PLACE = re.compile(r" In \S+ at (?:/|[A-Z]:)\S+:\d+")
#: 8.6 names the file, 10 only the failed instruction, and later releases both.
_SHAPE_FAULT = re.compile(r"shapeMachine|\bInstruction: [A-Z]")


class Log:
    """TensorRT's logger, which writes to stderr. Failure is often only a None and a line here."""

    def __init__(self, trt: Any) -> None:
        self._lines: list[tuple[str, str]] = []
        lines = self._lines
        letters = {
            int(trt.ILogger.Severity.INTERNAL_ERROR): "E",
            int(trt.ILogger.Severity.ERROR): "E",
            int(trt.ILogger.Severity.WARNING): "W",
            int(trt.ILogger.Severity.INFO): "I",
        }

        class Logger(trt.ILogger):
            def log(self, severity: Any, message: str) -> None:
                letter = letters.get(int(severity))
                if letter:
                    lines.append((letter, message.strip()))
                    sys.stderr.write(f"[TRT] [{letter}] {message.rstrip()}\n")

        self.logger = Logger()

    def clear(self) -> None:
        self._lines.clear()

    def messages(self, letters: str) -> list[str]:
        """What was logged at those levels (E, W, I) since `clear`."""
        return [_SOURCE_PLACE.sub("", message) for letter, message in self._lines if letter in letters]

    def cause(self) -> str:
        """The first error since `clear`, which later ones only echo."""
        return next(iter(self.messages("E")), "it gave no reason").rstrip(".")

    def blames_shape(self) -> bool:
        """Whether the cause is one of the model's conditions on its shapes."""
        first = next((message for letter, message in self._lines if letter == "E"), "")
        return bool(_SHAPE_FAULT.search(first))


def progress_monitor(trt: Any, listener: Listener) -> Any:
    """Passes the builder's phases on, at most 10 steps a second of each."""
    phases: dict[str, Progress] = {}
    told: dict[str, float] = {}

    class Monitor(trt.IProgressMonitor):
        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            depth = phases[parent_phase].depth + 1 if parent_phase in phases else 1
            phases[phase_name], told[phase_name] = Progress(phase_name, 0, num_steps, depth), 0.0
            listener.progress(phases[phase_name])

        def step_complete(self, phase_name: str, step: int) -> bool:
            if phase_name in phases and monotonic() - told[phase_name] > 0.1:
                told[phase_name], phase = monotonic(), phases[phase_name]
                listener.progress(Progress(phase_name, step + 1, phase.total, phase.depth))
            return True

        def phase_finish(self, phase_name: str) -> None:
            if phase := phases.pop(phase_name, None):
                listener.progress(Progress(phase_name, phase.total or 0, phase.total, phase.depth, True))

    return Monitor()


def profiler(trt: Any, reports: list[tuple[str, float]]) -> Any:
    """Appends each layer's (name, ms) to `reports`."""

    class Profiler(trt.IProfiler):
        def report_layer_time(self, layer_name: str, ms: float) -> None:
            reports.append((layer_name, ms))

    return Profiler()


def debug_listener(trt: Any, reports: list[tuple[str, Dims]]) -> Any:
    """Appends each debug tensor's (name, dims) to `reports`."""

    class DebugListener(trt.IDebugListener):
        def process_debug_tensor(
            self, address: int, location: Any, dtype: Any, shape: Any, name: str, stream: int
        ) -> bool:
            reports.append((name, tuple(shape)))
            return True

    return DebugListener()


def output_allocator(trt: Any, reserve: Callable[[str, int], int], dims: dict[str, Dims]) -> Any:
    """For outputs whose shape depends on the data: takes memory from `reserve`, and fills in `dims`."""

    class Allocator(trt.IOutputAllocator):
        def reallocate_output(self, tensor_name: str, memory: int, size: int, alignment: int) -> int:
            return reserve(tensor_name, size)

        def reallocate_output_async(
            self, tensor_name: str, memory: int, size: int, alignment: int, stream: int
        ) -> int:
            return reserve(tensor_name, size)

        def notify_shape(self, tensor_name: str, shape: Any) -> None:
            dims[tensor_name] = tuple(shape)

    return Allocator()
