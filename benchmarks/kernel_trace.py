"""How much of the time the kernel trace explains, whether it is right, and what it costs.

    python benchmarks/kernel_trace.py [--backend tensorrt|rtx] [--level N] [--model NAME ...] [--folder DIR]

Each model is built once in FP16, and swept three times in new workers: with the trace off, on and off.
The two sweeps without it give the noise. The decoder is GPT-2, exported from tests/zoo with PyTorch unless
the folder has it. It exits with 1 if a target is missed.

Of a shape's cost, the CUDA graph and the second block of memory take 0.06 to 0.14 s on an H100. The tracing
worker must also make the shape's inputs again, and on TensorRT-RTX load its compiled kernels.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from bench import MODELS, PROFILES, verdict

import trtlab
from trtlab.capture.console import Console
from trtlab.capture.passes import kernels, model_graph, peaks
from trtlab.capture.passes.check import CheckOptions
from trtlab.capture.runner import Runner
from trtlab.capture.shared.backends import MODULES, installed_runtimes
from trtlab.core.options.settings import BuildSettings, MeasureSettings

DECODER_PROFILE = {"batch": (1, 4, 8), "sequence": (1, 1, 256), "past": (0, 128, 512)}
SHAPES = {
    "resnet50": [{"batch": batch} for batch in (1, 16, 32, 64)],
    "bert-base": [
        {"batch": batch, "sequence": sequence}
        for batch, sequence in ((1, 16), (8, 128), (16, 256), (32, 512))
    ],
    "gpt2": [
        {"batch": batch, "sequence": sequence, "past": past}
        for batch, sequence, past in ((1, 1, 128), (8, 1, 512), (4, 64, 128), (8, 256, 128))
    ],
}
#: The least share of kernel time that must be placed in a module, by backend.
IN_MODULE = {"rtx": 0.95, "tensorrt": 0.85}
#: Medians in one process repeat to about this, so two sweeps that agree more closely do so by chance.
LEAST_NOISE = 0.02


class Sweep(NamedTuple):
    study: trtlab.Study
    #: Starting a worker and loading the engine.
    start_s: float
    #: The passes that run at each shape, and those that follow, less the peaks, which are measured once.
    shapes_s: float
    checks_s: float


def model_path(name: str, folder: Path) -> Path:
    if name == "gpt2":
        os.environ["TRTLAB_TEST_LARGE"] = "1"
        sys.path.append(str(Path(__file__).parents[1]))
        from tests.zoo import exported

        return exported(folder, "gpt2", "torchscript")
    path = folder / f"{name}.onnx"
    if not path.exists():
        path.write_bytes(MODELS[name]().SerializeToString())
    return path


def open_runner(name: str, folder: Path, backend: str, level: int | None) -> Runner:
    profile = PROFILES.get(name, DECODER_PROFILE)
    settings = BuildSettings("fp16", optimization_level=level)
    return Runner(model_path(name, folder), profile, settings, backend=backend, listener=Console())


def sweep(runner: Runner, shapes: list[Any], traced: bool) -> Sweep:
    options = CheckOptions(MeasureSettings(iterations=100, kernel_trace=traced))
    with runner:
        began = perf_counter()
        runner.open()
        opened = perf_counter()
        for shape in shapes:
            runner.measure(shape, settings=options.settings)
        measured = perf_counter()
        runner.keep_kernels()
        checks_s = 0.0
        if traced:
            checks_began = perf_counter()
            runner.run_check(model_graph.PASS, options)
            runner.run_check(kernels.PASS, options)
            checks_s = perf_counter() - checks_began
            runner.run_check(peaks.PASS, options)
    return Sweep(trtlab.Study(runner.data), opened - began, measured - opened, checks_s)


def check_coverage(study: trtlab.Study, shapes: list[Any], backend: str) -> bool:
    coverages = [study.breakdown(shape=shape).attrs["coverage"] for shape in shapes]
    in_layer = min(coverage["in_layer"] for coverage in coverages)
    in_module = min(coverage["in_module"] for coverage in coverages)
    is_met = in_layer >= 0.99 and in_module >= IN_MODULE[backend]
    print(f"kernel time in a layer {in_layer:.1%}, in a module {in_module:.1%}, at worst: {verdict(is_met)}")
    return is_met


def check_busy_time(study: trtlab.Study) -> bool:
    long_runs = study.latency.query("graph_ms > 1")
    differences = long_runs.busy_ms / long_runs.graph_ms - 1
    is_met = bool((differences.abs() <= 0.05).all())
    print("busy time against the CUDA graph:", *(f"{each:+.1%}" for each in differences), verdict(is_met))
    return is_met


def check_cost(on: Sweep, off: Sweep) -> bool:
    shape_count = len(on.study.latency)
    at_shapes_s = on.shapes_s - off.shapes_s
    per_shape_s = (at_shapes_s + on.checks_s - off.start_s) / shape_count
    is_met = per_shape_s <= 0.3
    print(
        f"cost: {at_shapes_s:.2f} s at the {shape_count} shapes and {on.checks_s:.2f} s after them; "
        f"less a worker's start of {off.start_s:.2f} s, {per_shape_s:.2f} s a shape: {verdict(is_met)}"
    )
    return is_met


def check_latency(before: Sweep, on: Sweep, after: Sweep) -> bool:
    before_ms, on_ms, after_ms = (each.study.latency.median_ms for each in (before, on, after))
    off_ms = (before_ms + after_ms) / 2
    changes = on_ms / off_ms - 1
    noises = (after_ms - before_ms).abs() / off_ms
    is_met = bool((changes.abs() <= noises.clip(lower=LEAST_NOISE)).all())
    pairs = [f"{change:+.1%} ({noise:.1%})" for change, noise in zip(changes, noises, strict=True)]
    print("latency with the trace on (and between the sweeps without):", *pairs, verdict(is_met))
    return is_met


def measure(name: str, folder: Path, backend: str, level: int | None) -> bool:
    shapes = SHAPES[name]
    before, on, after = (
        sweep(open_runner(name, folder, backend, level), shapes, traced) for traced in (False, True, False)
    )
    on.study.save(folder / f"{backend}-{name}.trtlab")
    print(f"\n{name}, {on.study.source}", *on.study.notices, on.study._data.peaks, sep="\n")
    print(on.study.latency[["median_ms", "graph_ms", "busy_ms", "second_block_ms"]])
    results = [
        check_cost(on, after),
        check_latency(before, on, after),
        check_busy_time(on.study),
        check_coverage(on.study, shapes, backend),
    ]
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", choices=list(MODULES))
    parser.add_argument("--level", type=int, help="the builder's optimisation level")
    parser.add_argument("--model", choices=list(SHAPES), action="append", help="only this model")
    parser.add_argument(
        "--folder", type=Path, help="keep the models, caches and studies here, and reuse them"
    )
    arguments = parser.parse_args()
    backend = arguments.backend or installed_runtimes()[0]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        os.environ["TRTLAB_CACHE_DIR"] = str(folder / "cache")
        results = [measure(name, folder, backend, arguments.level) for name in arguments.model or SHAPES]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
