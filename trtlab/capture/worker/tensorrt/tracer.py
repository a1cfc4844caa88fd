"""Running a second build of an engine, one that tells each tensor's dims as it is written."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.meter import GpuMeter
from trtlab.capture.worker.tensorrt.buffers import Buffers
from trtlab.capture.worker.tensorrt.callbacks import Log, debug_listener
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.capture.worker.tensorrt.engine import deserialize, inspect, read_plan
from trtlab.capture.worker.tensorrt.execution import Execution
from trtlab.core.dims.shapes import Dims, Shape
from trtlab.formats.inspector import parse_inspector
from trtlab.network.feeds import Feeds


class Tracer:
    """The engine must have been built with its unfused tensors marked as debug tensors."""

    def __init__(self, api: Api, log: Log, cuda: Cuda, meter: GpuMeter, path: Path) -> None:
        self._runtime = api.trt.Runtime(log.logger)
        engine = deserialize(api, log, self._runtime, read_plan(path), path.name)
        self.layers = parse_inspector(inspect(api, engine))
        self._reports: list[tuple[str, Dims]] = []
        self._listener = debug_listener(api.trt, self._reports)
        options = api.context_options(engine, timed=False)
        self._execution = Execution(api, log, cuda, Buffers(cuda, meter), engine, options, self._listen)

    def trace(self, profile: int, shape: Shape, feeds: Feeds) -> dict[str, Dims]:
        """The dims that each tensor had, at their largest if a loop wrote it more than once."""
        self._execution.bind(profile, shape, feeds)
        self._reports.clear()
        self._execution.run()
        return dict(sorted(self._reports, key=lambda report: math.prod(report[1])))

    def _listen(self, context: Any) -> None:
        context.set_debug_listener(self._listener)
        context.unfused_tensors_debug_state = True
