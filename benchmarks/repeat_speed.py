"""Repeating `explore` on an ONNX model with warm caches, up to its first measured shape.

    python benchmarks/repeat_speed.py [--backend tensorrt|rtx] [--level N] [--rounds N]

It is a new Python process, timed from its start to its end, that measures the profile's opt shape. The floor
is a bare script that is handed the engine and its runtime cache, and makes the same runs. The target is 3 s.
It exits with 1 if that is missed.
"""

from __future__ import annotations

import statistics
import sys
from pathlib import Path

from bench import Bench, argument_parser, run_each, steps_of, verdict

import trtlab


def measure(bench: Bench, scratch: Path, rounds: int) -> bool:
    saved, engine = scratch / "x.trtlab", scratch / "x.engine"
    options = bench.options | {"shapes": [{name: ends[1] for name, ends in bench.profile.items()}]}
    call = "trtlab.explore(*arguments[:2], **keywords).save(arguments[2])"
    arguments = (call, bench.model(), bench.profile, saved)
    first = bench.trtlab(*arguments, cache=scratch / "cache", save_engine=engine, **options)
    job = {"engine": engine, "kernels": scratch / "kernels"}
    bench.bare(scratch, steps=steps_of(trtlab.load(saved)._data), **job)
    ours, bare = [], []
    for _ in range(rounds):
        ours.append(bench.trtlab(*arguments, cache=scratch / "cache", **options))
        study = trtlab.load(saved)
        assert study._data.build.cached and study._data.measurements[0].warm_kernels is not False
        bare.append(bench.bare(scratch, steps=steps_of(study._data), **job))
    median = statistics.median(ours)
    print(f"\n{bench.name}: {study.source}")
    print(
        f"first {first:.1f} s; repeated {median:.2f} s (worst {max(ours):.2f}); "
        f"bare {statistics.median(bare):.2f} s; {verdict(median < 3)}"
    )
    return median < 3


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    sys.exit(run_each(given, lambda bench, scratch: measure(bench, scratch, given.rounds)))
