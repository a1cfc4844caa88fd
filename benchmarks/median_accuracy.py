"""Our median against a bare CUDA-event loop, and against itself from one sweep to the next.

    python benchmarks/median_accuracy.py [--backend tensorrt|rtx] [--level N]

Launch-bound times move by 10% and more from one process to the next, so both sides run in this one, taking
turns at each shape of three sweeps. Ours is the code that the worker process runs, and the bare loop has its
own engine, context and buffers, and takes as many samples. The difference is between each side's median of
the three. The step is the largest change from a sweep to the next, and the bare loop's own is its floor. The
target for both is 2% or 5 microseconds. It exits with 1 if a shape misses one.
"""

from __future__ import annotations

import importlib
import os
import statistics
import sys
from itertools import pairwise
from pathlib import Path

from bare import BareLoop
from bench import Bench, argument_parser, run_each

from trtlab.capture.backends import Job
from trtlab.capture.events import Listener
from trtlab.capture.service import Service
from trtlab.core.settings import MeasureSettings
from trtlab.core.shapes import format_dims
from trtlab.network.feeds import make_feeds

SWEEPS = 3
SHAPES = {
    "resnet50": [{"image": (batch, 3, 224, 224)} for batch in (1, 4, 16, 64)],
    "bert-base": [
        {"ids": dims, "mask": dims} for dims in ((1, 16), (1, 128), (8, 64), (8, 128), (8, 256), (32, 512))
    ],
}


def within(first: float, second: float) -> bool:
    return abs(first - second) <= max(0.02 * second, 0.005)


def largest_step(medians: list[float]) -> float:
    return max((later / earlier - 1 for earlier, later in pairwise(medians)), key=abs)


def measure(bench: Bench, _: Path) -> bool:
    engine, shapes, service, met = bench.engine(), SHAPES[bench.name], Service(Listener()), True
    os.environ["TRTLAB_CACHE_DIR"] = str(bench.path("cache"))  # Any kernels that sweep_speed.py has left.
    service.start(Job(bench.backend))
    loaded, environment = service.load_engine(engine, (), bench.name)
    bare = BareLoop(importlib.import_module(bench.module), engine, bench.path("kernels"))
    medians: list[tuple[list[float], list[float]]] = [([], []) for _ in shapes]
    throughputs = []
    for _sweep in range(SWEEPS):
        for shape, (ours, theirs) in zip(shapes, medians, strict=True):
            measured = service.measure(loaded.inputs, 0, shape, {}, MeasureSettings())
            ours.append(statistics.median(samples := measured.measurement.compute_ms))
            throughputs.append(measured.measurement.throughput_qps * ours[-1] / 1000)
            bare.bind(0, make_feeds(loaded.inputs, shape))
            bare.times(5, seconds=0.1)
            theirs.append(statistics.median(bare.times(len(samples))))
    print(f"\n{bench.name}: {environment.label}, {environment.cuda_binding}")
    print(f"{'shape':14} {'trtlab ms':>10} {'bare ms':>10} {'difference':>10} {'step':>7} {'bare step':>9}")
    for shape, (ours, theirs) in zip(shapes, medians, strict=True):
        mine, floor = statistics.median(ours), statistics.median(theirs)
        checks = {"difference": within(mine, floor), "step": all(within(b, a) for a, b in pairwise(ours))}
        met &= all(checks.values())
        dims = format_dims(next(iter(shape.values())))
        print(
            f"{dims:14} {mine:10.4f} {floor:10.4f} {mine / floor - 1:+10.1%}",
            f"{largest_step(ours):+7.1%} {largest_step(theirs):+9.1%}",
            *(f"MISSED {name}" for name, passed in checks.items() if not passed),
        )
    print(f"throughput times median: {min(throughputs):.2f} to {max(throughputs):.2f}")
    return met


if __name__ == "__main__":
    code = run_each(argument_parser(__doc__).parse_args(), measure)
    sys.stdout.flush()
    os._exit(code)  # As the worker does. PyCUDA aborts a normal exit with its context still current.
