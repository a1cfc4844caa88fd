"""Repeating `explore` on an ONNX model with warm caches, up to its first measured shape.

    python benchmarks/repeat_speed.py [--backend tensorrt|rtx] [--level N] [--rounds N]

It is a new Python process that measures the profile's opt shape, timed from its start until it holds that
shape, and until its end. The floor is a bare script that is handed the engine and its runtime cache, and
makes the same runs. The target is 3 s. It exits with 1 if that is missed.
"""

from __future__ import annotations

import statistics
import sys
import time
from pathlib import Path

from bench import Bench, argument_parser, run_each, steps_of, verdict

import trtlab

#: It leaves the time at which the shape was measured in a file.
CALL = """
import time
from pathlib import Path
from trtlab.capture.runner import Runner
def stamped(*given, measure=Runner.measure):
    data = measure(*given)
    Path(arguments[3]).write_text(str(time.time()))
    return data
Runner.measure = stamped
trtlab.explore(*arguments[:2], kernel_trace=False, **keywords).save(arguments[2])
"""


def measure(bench: Bench, scratch: Path, rounds: int) -> bool:
    kept = bench.path("repeat")
    stamp = scratch / "stamp"
    saved = kept / "x.trtlab"
    job = {"engine": kept / "x.engine", "kernels": kept / "kernels"}
    options = bench.options | {"shapes": [{name: ends[1] for name, ends in bench.profile.items()}]}
    arguments = (CALL, bench.model(), bench.profile, saved, stamp)
    if not saved.exists():
        bench.trtlab(*arguments, cache=kept, save_engine=job["engine"], **options)
        bench.bare(scratch, steps=steps_of(trtlab.load(saved)._data), **job)
    print(f"\n{bench.name}: {trtlab.load(saved).source}")
    times = []
    for _ in range(rounds):
        start = time.time()
        whole = bench.trtlab(*arguments, cache=kept, **options)
        times.append(float(stamp.read_text()) - start)
        data = trtlab.load(saved)._data
        assert data.build.cached and data.measurements[0].warm_kernels is not False
        sampled = sum(data.measurements[0].compute_ms)
        bare = bench.bare(scratch, steps=steps_of(data), **job)
        print(f"measured at {times[-1]:.2f} s, with {sampled:.0f} ms of samples; ", end="")
        print(f"ended at {whole:.2f} s; bare ended at {bare:.2f} s")
    if not times:
        return True
    median = statistics.median(times)
    met = median < 3
    print(f"median {median:.2f} s, {verdict(met)}")
    return met


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="0 only fills the caches in --folder")
    given = parser.parse_args()
    sys.exit(run_each(given, lambda bench, scratch: measure(bench, scratch, given.rounds)))
