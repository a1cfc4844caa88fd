"""Whether `diagnose` mends a real overflow on a real engine, and how much of FP16's gain the cure keeps.

    python benchmarks/diagnose_engine.py [--backend rtx] [--level 0] [--keep DIR]

The model is a three-block encoder of T5-base's width, whose norms square values in the thousands. The search
runs on two short texts, and the engines are timed at 64x256, where a GPU is bound by compute. The target is
a mended engine within tolerance that keeps 70% of the time that plain FP16 saves over FP32, with TF32 on.

TensorRT takes most of a minute for each engine, so there the three are first built side by side, into a cache
that the diagnosis then reads. Their builders share the GPU as they time tactics; --one-at-a-time avoids that.
"""

from __future__ import annotations

import argparse
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
from bench import PhaseClock, verdict

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests import planted
from trtlab.capture.shared.backends import MODULES, installed_runtimes
from trtlab.capture.source import Source, open_source
from trtlab.core.errors import CancelledError
from trtlab.formats.scratch import ScratchFolder
from trtlab.workflows.diagnose.diagnosis import Diagnosis
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData, Recipe
from trtlab.workflows.diagnose.job import DiagnosisJob
from trtlab.workflows.diagnose.recipes import options_for
from trtlab.workflows.shared.runners import Runners

PROFILE = {"batch": (1, 64, 64), "sequence": (16, 256, 256)}
LEAST_GAIN_KEPT = 0.7


def fill_cache(source: Source, options: dict[str, Any], runners: Runners, clock: PhaseClock) -> None:
    """Build the FP32, plain and mended engines side by side. The diagnosis itself reports any failure."""

    def build(name: str, recipe: Recipe) -> None:
        with runners.open(source.path, PROFILE, options_for(recipe, options)) as runner:
            runner.build()
        clock.say(f"Built the {name} engine")

    with ThreadPoolExecutor(3) as pool:
        pool.submit(build, "FP32", Recipe("fp32"))
        pool.submit(build, "plain", Recipe("fp16"))
        search = DiagnosisJob(source, PROFILE, options | {"backend": "cpu"})
        with Runners(clock) as cpu_runners:
            search.run(cpu_runners)
        if search.data.mended is not None:
            pool.submit(build, "mended", search.data.mended.recipe)


def meets_target(data: DiagnosisData) -> bool:
    for name, trial in data.engines.items():
        print(f"{name}: predicted {trial.predicted_error}, real {trial.real_error}, {trial.latency}")
    if data.is_right(data.plain):
        print("The plain engine is right too: this runtime keeps the squares in FP32 by itself.")
    is_right = bool(data.is_right(data.mended))
    print(f"The mended engine is within {data.tolerance}: {verdict(is_right)}")
    kept = data.gain_kept(data.mended)
    if kept is None:
        print("It has no share of the gain, since FP16 gained nothing or an engine was not timed: MISSED")
        return False
    keeps_enough = kept >= LEAST_GAIN_KEPT
    print(f"It keeps {kept:.1%} of the gain, against {LEAST_GAIN_KEPT:.0%}: {verdict(keeps_enough)}")
    return is_right and keeps_enough


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", choices=list(MODULES))
    parser.add_argument("--level", type=int, help="the optimisation level; default: 0, or on rtx its own")
    parser.add_argument("--seconds", type=float, help="stop after this long, and show what was found")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the diagnosis as JSON and as a page")
    parser.add_argument("--one-at-a-time", action="store_true", help="on TensorRT too, build one at a time")
    arguments = parser.parse_args()
    backend = arguments.backend or installed_runtimes()[0]
    level = arguments.level
    if level is None and backend != "rtx":
        level = 0

    clock = PhaseClock()
    clock.say(f"Making the model, for {backend} at optimisation level {level}")
    samples = planted.t5_like_sample(2, 32)
    options = {"precision": "fp16", "inputs": samples, "backend": backend, "optimization_level": level}
    with ScratchFolder() as scratch, Runners(clock) as runners:
        os.environ["TRTLAB_CACHE_DIR"] = str(scratch / "cache")
        source = open_source(planted.t5_like(depth=3, width=768, heads=12, hidden=3072), scratch)
        job = DiagnosisJob(source, PROFILE, options)
        deadline = threading.Timer(arguments.seconds or 86400, runners.close)
        deadline.start()
        try:
            if backend != "rtx" and not arguments.one_at_a_time:
                fill_cache(source, options, runners, clock)
            job.run(runners)
        except CancelledError:
            clock.say("Out of time")
        finally:
            deadline.cancel()
            clock.say("Done")
            print(job.diagnosis, flush=True)

    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
        (arguments.keep / f"{backend}-diagnosis-t5.json").write_bytes(msgspec.json.encode(job.data))
        Diagnosis(job.data).to_html(arguments.keep / f"{backend}-diagnosis-t5.html")
    return 0 if meets_target(job.data) else 1


if __name__ == "__main__":
    sys.exit(main())
