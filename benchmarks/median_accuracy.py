"""Our median against a bare CUDA-event loop, on the same engine and shapes, the two taking turns.

    python benchmarks/median_accuracy.py [--backend tensorrt|rtx] [--level N] [--engine FILE ...]

Launch-bound times move by 10% and more from one process to the next, so both sides run in this one:
ours is the code that the worker process runs, and the bare loop has its own engine, context and buffers.
The target is 3% or 5 microseconds. It exits with 1 if a shape misses it.
"""

from __future__ import annotations

import argparse
import importlib
import statistics
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from cuda.bindings import driver as cuda

import trtlab
from trtlab.capture.backends import MODULES, Job
from trtlab.capture.events import Listener
from trtlab.capture.service import Service
from trtlab.core.settings import MeasureSettings
from trtlab.core.shapes import format_shape
from trtlab.network import samples
from trtlab.network.feeds import make_feeds

ROUNDS = 3


class BareLoop:
    """What one would write by hand: a default context, and two events around each run."""

    def __init__(self, trt: Any, path: Path) -> None:
        self.trt, self.logger = trt, trt.Logger(trt.Logger.ERROR)
        self.runtime = trt.Runtime(self.logger)
        self.engine = self.runtime.deserialize_cuda_engine(path.read_bytes())
        if hasattr(trt, "DynamicShapesKernelSpecializationStrategy"):
            self.config = self.engine.create_runtime_config()
            eager = trt.DynamicShapesKernelSpecializationStrategy.EAGER
            self.config.dynamic_shapes_kernel_specialization_strategy = eager
            self.context = self.engine.create_execution_context(self.config)
        else:
            self.context = self.engine.create_execution_context()
        self.stream = cuda.cuStreamCreate(0)[1]
        self.memory: list[Any] = []

    def bind(self, profile: int, feeds: dict[str, Any]) -> None:
        engine, context = self.engine, self.context
        while self.memory:
            cuda.cuMemFree(self.memory.pop())
        assert context.set_optimization_profile_async(profile, int(self.stream))
        for name, array in feeds.items():
            assert context.set_input_shape(name, array.shape)
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            size = (
                int(np.prod(tuple(context.get_tensor_shape(name)))) * engine.get_tensor_dtype(name).itemsize
            )
            self.memory.append(cuda.cuMemAlloc(size)[1])
            context.set_tensor_address(name, int(self.memory[-1]))
            if name in feeds:
                cuda.cuMemcpyHtoD(self.memory[-1], feeds[name].ctypes.data, size)
        self.times(0)

    def times(self, seconds: float) -> list[float]:
        start, end = cuda.cuEventCreate(0)[1], cuda.cuEventCreate(0)[1]
        stream, handle, until, found = self.stream, int(self.stream), perf_counter() + seconds, []
        while len(found) < 20 or perf_counter() < until:
            cuda.cuEventRecord(start, stream)
            queued = self.context.execute_async_v3(handle)
            cuda.cuEventRecord(end, stream)
            cuda.cuEventSynchronize(end)
            assert queued
            found.append(cuda.cuEventElapsedTime(start, end)[1])
        return found

    def median_ms(self) -> float:
        self.times(0.1)
        return statistics.median(self.times(0.25))


def compare(path: Path, backend: str) -> bool:
    """Prints a row for the min, opt and max of each profile, and says whether all met the target."""
    service = Service(Listener())
    chosen, _ = service.start(Job(backend))
    loaded, environment = service.load_engine(path)
    bare, met = BareLoop(importlib.import_module(MODULES[chosen.backend]), path), True
    print(f"\n{path.stem}: {environment.label}, {environment.cuda_binding}")
    print(f"{'profile':>7} {'shape':28} {'trtlab ms':>10} {'bare ms':>10} {'difference':>18}")
    for index, profile in enumerate(loaded.profiles):
        for shape in (profile.min, profile.opt, profile.max):
            bare.bind(index, make_feeds(loaded.inputs, shape))
            ours, theirs = [], []
            for _ in range(ROUNDS):
                measured = service.measure(loaded.inputs, index, shape, {}, MeasureSettings())
                ours.append(statistics.median(measured.measurement.compute_ms))
                theirs.append(bare.median_ms())
            mine, floor = statistics.median(ours), statistics.median(theirs)
            within = abs(mine - floor) <= max(0.03 * floor, 0.005)
            met &= within
            gap = f"{mine / floor - 1:+.1%} {(mine - floor) * 1000:+7.1f} us"
            print(
                f"{index:7} {format_shape(shape):28} {mine:10.4f} {floor:10.4f} {gap:>18}",
                "" if within else "MISSED",
            )
    return met


def build_engines(folder: Path, backend: str, level: int | None) -> list[Path]:
    jobs = {
        "resnet50": (samples.resnet((3, 4, 6, 3), 64, 224, 1000), {"batch": (1, 16, 64)}),
        "bert-base": (samples.encoder(12, 768, 12, 30522), {"batch": (1, 8, 32), "sequence": (16, 128, 512)}),
    }
    options: dict[str, Any] = {"precision": "fp16", "backend": backend, "optimization_level": level}
    return [
        trtlab.build(model, folder / f"{name}.engine", profile, progress=False, **options)
        for name, (model, profile) in jobs.items()
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--level", type=int, help="the builder's optimisation level")
    parser.add_argument("--engine", type=Path, action="append", help="in place of ResNet-50 and BERT-base")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        engines = arguments.engine or build_engines(Path(folder), arguments.backend, arguments.level)
        results = [compare(path, arguments.backend) for path in engines]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
