"""How far a median depends on where the activation memory lies, and whether measuring again shows that.

    python benchmarks/memory_placement.py [--backend tensorrt|rtx] [--level N]

One context in a bare CUDA-event loop takes each of several equal blocks in turn, for a few rounds. The spread
is the slowest block's median over the fastest's. Its floor is the typical spread of one block over the
rounds, which is the host's and the clocks' doing. Beside them is `explore`, in several new processes.

There is no target: this shows what a figure from one context can promise about another. Two contexts of one
engine can each be steady, and yet differ. Where BERT-base's time moved by 26%, one matrix-multiply kernel
made nearly all the difference, and a CUDA graph still showed 18%. A new process can get the same placement.
"""

from __future__ import annotations

import importlib
import os
import statistics
import sys
from pathlib import Path
from typing import Any

from bare import BareLoop
from bench import Bench, argument_parser, run_each
from median_accuracy import SHAPES

import trtlab
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.capture.worker.tensorrt.engine import io_specs
from trtlab.core.dims.shapes import format_dims, format_shape
from trtlab.network.feeds import make_feeds

BLOCKS = 12
ROUNDS = 3
RUNS = 20
PROCESSES = 5


class MovableLoop(BareLoop):
    """A bare loop whose activation memory can move."""

    def __init__(self, trt: Any, path: Path) -> None:
        super().__init__(trt, path)
        del self.context
        self.api = Api(trt)
        self.options = self.api.context_options(self.engine)
        self.context = self.api.create_context(self.engine, self.options)
        self.context.nvtx_verbosity = trt.ProfilingVerbosity.LAYER_NAMES_ONLY

    def medians(self, feeds: dict[str, Any]) -> list[list[float]]:
        """Each block's median in each round."""
        self.place(0, feeds)
        size = self.api.shape_bytes(self.context) or self.api.context_bytes(self.engine)
        blocks = {int(self.cuda.cuMemAlloc(size)[1]): [] for _ in range(BLOCKS)}
        for _round in range(ROUNDS):
            for address, found in blocks.items():
                self.api.set_activation_memory(self.context, address, size)
                found.append(statistics.median(self.times(5 + RUNS)[5:]))
        for address in blocks:
            self.cuda.cuMemFree(address)
        return list(blocks.values())


def spread(times: list[float]) -> float:
    return max(times) / min(times) - 1


def span(times: list[float]) -> str:
    return f"{min(times):7.3f} to {max(times):7.3f} {spread(times):7.1%}"


def measure(bench: Bench, _: Path) -> bool:
    engine = bench.engine()
    shapes = SHAPES[bench.name]
    studies = [
        trtlab.explore(engine, shapes=shapes, backend=bench.backend, layer_timing=False, progress=False)
        for _ in range(PROCESSES)
    ]
    loop = MovableLoop(importlib.import_module(bench.module), engine)
    inputs, _outputs = io_specs(loop.api, loop.engine)
    print(f"\n{bench.name}: {studies[0].source}")
    print(f"{'shape':14} {'blocks, ms':>18} {'spread':>7} {'floor':>7} {'explore, ms':>18} {'spread':>7}")
    for shape in shapes:
        blocks = loop.medians(make_feeds(inputs, shape))
        print(
            f"{format_dims(next(iter(shape.values()))):14}",
            span([statistics.median(rounds) for rounds in blocks]),
            f"{statistics.median(map(spread, blocks)):7.1%}",
            span([study.latency.set_index("shape").median_ms[format_shape(shape)] for study in studies]),
        )
    return True


if __name__ == "__main__":
    code = run_each(argument_parser(__doc__).parse_args(), measure)
    sys.stdout.flush()
    os._exit(code)  # As the worker does: TensorRT's objects must not be freed in just any order.
