"""Our median against a bare CUDA-event loop, and against itself from one sweep to the next.

    python benchmarks/median_accuracy.py [--backend tensorrt|rtx] [--level N]

Launch-bound times move by 10% and more from one process to the next, so both sides run in this one. Ours is
the code that the worker process runs. The bare loop has its own engine, context and buffers, and takes as
many samples. They take turns in two ways:

- By run. Both meet the host at the same speed, so this shows any bias of our timer. Each run also finds the
  caches as the other side left them.
- By shape, in three sweeps, with our own warm-up and stopping rule. The difference is between each side's
  median of the three, and its floor is that of a twin of the bare loop, with its own engine and context
  too. The step is the largest change from a sweep to the next, and the bare loop's own is its floor.

The target for each is 2% or 5 microseconds. It exits with 1 if a shape misses one. A busy host moves
launch-bound times on both sides, and pinning the thread to a core does not help.
"""

from __future__ import annotations

import importlib
import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from bare import BareLoop
from bench import Bench, argument_parser, run_each

from trtlab.capture.passes.all_passes import shape_passes
from trtlab.capture.shared.backends import Job
from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.protocol import Measured, RunRequest
from trtlab.capture.worker.sampling import Run
from trtlab.capture.worker.service import Service
from trtlab.capture.worker.throughput import Throughput
from trtlab.core.dims.shapes import Shape, format_dims
from trtlab.core.options.settings import MeasureSettings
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


def by_run(measure: Callable[[MeasureSettings], Measured], bare: BareLoop, ms: float) -> tuple[float, float]:
    """Our median and the bare loop's, with one of its runs before each of ours."""
    theirs = []
    interleave = Throughput.interleave_with

    def with_bare(throughput: Throughput, run: Run) -> Run:
        def both() -> tuple[float, ...]:
            theirs.extend(bare.times(1))
            return run()

        return interleave(throughput, both)

    with patch.object(Throughput, "interleave_with", with_bare):
        ours = measure(MeasureSettings(iterations=2000 if ms < 1.5 else 200)).measurement.compute_ms
    assert len(ours) == len(theirs)
    return statistics.median(ours), statistics.median(theirs)


def measure(bench: Bench, _: Path) -> bool:
    engine = bench.engine()
    shapes = SHAPES[bench.name]
    service = Service(Listener())
    met = True
    os.environ["TRTLAB_CACHE_DIR"] = str(bench.path("cache"))  # Any kernels that sweep_speed.py has left.
    service.start(Job(bench.backend))
    loaded, environment = service.load_engine(engine, (), bench.name)

    def measure_shape(shape: Shape, settings: MeasureSettings) -> Measured:
        return service.measure(RunRequest(loaded.inputs, 0, shape), settings, shape_passes())

    trt = importlib.import_module(bench.module)
    bare, twin = (BareLoop(trt, engine, bench.path("kernels")) for _ in range(2))
    medians: list[tuple[list[float], list[float], list[float]]] = [([], [], []) for _ in shapes]
    throughputs = []
    for _sweep in range(SWEEPS):
        for shape, (ours, *others) in zip(shapes, medians, strict=True):
            measured = measure_shape(shape, MeasureSettings())
            samples = measured.measurement.compute_ms
            ours.append(statistics.median(samples))
            throughputs.append(measured.measurement.throughput_qps * ours[-1] / 1000)
            for loop, theirs in zip((bare, twin), others, strict=True):
                loop.bind(0, make_feeds(loaded.inputs, shape))
                loop.times(5, seconds=0.1)
                theirs.append(statistics.median(loop.times(len(samples))))
    print(f"\n{bench.name}: {environment.label}, {environment.cuda_binding}")
    heads = ("trtlab ms", "bare ms", "difference")
    print(f"{'':14} {'by run':>32} {'by shape':>32}")
    print(f"{'shape':14}", *(f"{head:>10}" for head in (*heads, *heads, "twin", "step", "bare step")))
    for shape, (ours, theirs, twins) in zip(shapes, medians, strict=True):
        bare.bind(0, make_feeds(loaded.inputs, shape))
        pairs = {
            "by run": by_run(partial(measure_shape, shape), bare, min(ours)),
            "by shape": (statistics.median(ours), statistics.median(theirs)),
        }
        checks = {name: within(*pair) for name, pair in pairs.items()}
        checks["step"] = all(within(later, earlier) for earlier, later in pairwise(ours))
        met &= all(checks.values())
        print(
            f"{format_dims(next(iter(shape.values()))):14}",
            *(f"{mine:10.4f} {floor:10.4f} {mine / floor - 1:+10.1%}" for mine, floor in pairs.values()),
            f"{statistics.median(twins) / statistics.median(theirs) - 1:+10.1%}",
            f"{largest_step(ours):+10.1%} {largest_step(theirs):+10.1%}",
            *(f"MISSED {name}" for name, passed in checks.items() if not passed),
        )
    print(f"throughput times median: {min(throughputs):.2f} to {max(throughputs):.2f}")
    return met


if __name__ == "__main__":
    code = run_each(argument_parser(__doc__).parse_args(), measure)
    sys.stdout.flush()
    os._exit(code)  # As the worker does. PyCUDA aborts a normal exit with its context still current.
