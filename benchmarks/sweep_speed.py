"""A sweep of 32 shapes of a built engine, with per-layer times, beside Polygraphy and a bare script.

    python benchmarks/sweep_speed.py [--backend tensorrt|rtx] [--level N] [--peer-shapes N]

Each side is a new process, timed from its start to its end, and times 100 runs at each shape. The bare
script also makes the same warm-up, throughput and per-layer runs as trtlab did. Polygraphy runs once for
each of a few shapes, with as many warm-up runs and no per-layer times, and its time is scaled to 32. Much of
that goes on making a new input for each iteration and keeping its outputs. So it is also shown at its
fastest, with all but one of the runs as warm-up, which times only that one.

Every side gets the same built engine. TensorRT-RTX compiles kernels as it runs: "cold" is with no runtime
cache on disk, and "warm" with the one that the cold run left. Polygraphy keeps none, and does not wait for
kernels that are specialised to the shape. The targets are 10 times faster than Polygraphy, and within 1.2
times the bare script. It exits with 1 if one is missed.
"""

from __future__ import annotations

import statistics
import sys
from pathlib import Path
from typing import Any

from bench import Bench, argument_parser, run_each, steps_of, timed, verdict

import trtlab

ITERATIONS = 100
SHAPES = {
    "resnet50": [{"image": (batch, 3, 224, 224)} for batch in range(2, 65, 2)],
    "bert-base": [
        {"ids": (batch, sequence), "mask": (batch, sequence)}
        for batch in (1, 4, 16, 32)
        for sequence in (16, 32, 64, 128, 192, 256, 384, 512)
    ],
}
#: Places among the 32, whose mean size is close to that of all.
PEER_SHAPES = {"resnet50": (11, 19, 3, 27), "bert-base": (12, 21, 2, 28)}


def polygraphy(bench: Bench, step: dict[str, Any], iterations: int) -> float:
    shapes = [f"{name}:{list(dims)}".replace(" ", "") for name, dims in step["shape"].items()]
    start = "import sys; from polygraphy.tools import main; sys.exit(main())"
    command = [sys.executable, "-c", start, "run", bench.engine(), "--model-type=engine", "--trt"]
    warm_up = step["warm_up"] + step["timed"] - iterations
    runs = ["--sequential-runners", f"--warm-up={warm_up}", f"--iterations={iterations}"]
    variables = {"POLYGRAPHY_USE_TENSORRT_RTX": "1"} if bench.backend == "rtx" else {}
    return timed([*command, *runs, "--input-shapes", *shapes], **variables)


def measure(bench: Bench, scratch: Path, peer_shapes: int) -> bool:
    engine, shapes, saved, ours, met = bench.engine(), SHAPES[bench.name], scratch / "x.trtlab", {}, True
    call = "trtlab.explore(arguments[0], **keywords).save(arguments[1])"
    for state in ("cold", "warm") if bench.backend == "rtx" else ("cold",):
        options = {"shapes": shapes, "iterations": ITERATIONS}
        ours[state] = bench.trtlab(call, engine, saved, cache=scratch / "cache", **options)
        study = trtlab.load(saved)
        steps = steps_of(study._data)
        assert len(steps) == 32 and study.timings["shape"].nunique() == 32
        bare = bench.bare(scratch, engine=engine, kernels=scratch / "kernels", steps=steps)
        met &= (ratio := ours[state] / bare) <= 1.2
        if state == "cold":
            print(f"\n{bench.name}: {study.source}")
        first_runs = study.latency.first_run_ms.sum() / 1000
        print(
            f"{state}: trtlab {ours[state]:.1f} s, of which first runs {first_runs:.1f} s; "
            f"bare {bare:.1f} s; {ratio:.2f} times, {verdict(ratio <= 1.2)}"
        )
    places = PEER_SHAPES[bench.name][:peer_shapes]
    for iterations, chosen in ((ITERATIONS, places), (1, places[:2])) if places else ():
        peer = [polygraphy(bench, steps[at], iterations) for at in chosen]
        scaled, each = statistics.fmean(peer) * len(shapes), ", ".join(f"{seconds:.1f}" for seconds in peer)
        print(f"Polygraphy --iterations={iterations}: {each} s, so {scaled:.0f} s for 32")
        for state, seconds in ours.items():
            print(f"{state}: {scaled / seconds:.1f} times faster", end="")
            print(f", {verdict(scaled >= 10 * seconds)}" if iterations > 1 else "")
            met &= iterations == 1 or scaled >= 10 * seconds
    return met


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--peer-shapes", type=int, default=4, choices=range(5), help="for Polygraphy")
    arguments = parser.parse_args()
    sys.exit(run_each(arguments, lambda bench, scratch: measure(bench, scratch, arguments.peer_shapes)))
