"""`trtlab.build` beside a bare TensorRT build of the same file, in FP16.

    python benchmarks/build_speed.py [--backend tensorrt|rtx] [--level N] [--rounds N]

The two take turns, each a new Python process that is timed from its start to its end. trtlab's cache is on
and empty, so it pays for filling it. A runtime with no FP16 flag needs an FP16 model: both sides get the
same one, and the time that converting it took is shown apart. The target is 5% or 1 s more than the bare
build. It exits with 1 if that is missed. TensorRT-RTX needs no GPU for this. trtlab's extra time goes on
starting the worker, and writing the engine and the cache.
"""

from __future__ import annotations

import importlib
import statistics
import sys
from pathlib import Path
from time import perf_counter

from bench import Bench, argument_parser, run_each, verdict

from trtlab.network.precision import convert_to_half


def measure(bench: Bench, scratch: Path, rounds: int) -> bool:
    trt = importlib.import_module(bench.module)
    model = bench.model()
    options = bench.options
    print(f"\n{bench.name}: {bench.module} {trt.__version__}")
    if not hasattr(trt.BuilderFlag, "FP16"):
        half_model = scratch / "half.onnx"
        start = perf_counter()
        convert_to_half(model, half_model, "fp16")
        print(f"converting to FP16: {perf_counter() - start:.1f} s")
        model = half_model
        options = options | {"precision": "fp32"}  # This leaves the model's own types alone.
    ours = []
    bare = []
    call = "trtlab.build(*arguments, **keywords)"
    for turn in range(rounds):
        engine = scratch / f"{turn}.engine"
        cache = scratch / f"cache{turn}"
        ours.append(bench.trtlab(call, model, engine, bench.profile, cache=cache, **options))
        job = {"model": model, "engine": engine.with_suffix(".bare"), "profile": bench.profile}
        bare.append(bench.bare(scratch, level=bench.level, **job))
    mine = statistics.median(ours)
    floor = statistics.median(bare)
    met = mine - floor < max(1, 0.05 * floor)
    gap = f"{mine - floor:+.2f} s, {mine / floor - 1:+.0%}"
    print(f"trtlab {mine:.2f} s; bare {floor:.2f} s; {gap}; {verdict(met)}")
    return met


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    sys.exit(run_each(given, lambda bench, scratch: measure(bench, scratch, given.rounds)))
