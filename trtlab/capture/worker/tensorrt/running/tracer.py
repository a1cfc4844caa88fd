"""Running a second build of an engine, whose debug tensors report their dims as they are written."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from trtlab.capture.shared.loading_options import LoadOptions
from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.meter import GpuMeter
from trtlab.capture.worker.tensorrt.callbacks import Log, debug_listener
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.capture.worker.tensorrt.engine import deserialize, inspect, read_plan
from trtlab.capture.worker.tensorrt.running.buffers import Buffers
from trtlab.capture.worker.tensorrt.running.execution import Execution
from trtlab.core.dims.shapes import Dims, Shape
from trtlab.formats.inspector import parse_inspector
from trtlab.network.feeds import Feeds


class Tracer:
    """Finds tensors' real dims. The engine must have its unfused tensors marked as debug tensors."""

    def __init__(
        self, api: Api, log: Log, cuda: Cuda, meter: GpuMeter, path: Path, load_options: LoadOptions
    ) -> None:
        self._runtime = api.trt.Runtime(log.logger)
        engine = deserialize(api, log, self._runtime, read_plan(path), path.name, load_options)
        self.layers = parse_inspector(inspect(api, engine))
        self._reports: list[tuple[str, Dims]] = []
        self._listener = debug_listener(api.trt, self._reports)
        options = api.context_options(engine, timed=False)
        buffers = Buffers(cuda, meter)
        self._execution = Execution(api, log, cuda, buffers, engine, options, self._attach_listener)

    def trace(self, profile: int, shape: Shape, feeds: Feeds) -> dict[str, Dims]:
        """The dims that each tensor had, at their largest if a loop wrote it more than once."""
        self._execution.bind(profile, shape, feeds)
        self._reports.clear()
        self._execution.run()
        smallest_first = sorted(self._reports, key=lambda report: math.prod(report[1]))
        return dict(smallest_first)  # A name's last report wins.

    def _attach_listener(self, context: Any) -> None:
        context.set_debug_listener(self._listener)
        context.unfused_tensors_debug_state = True
