"""Whether `capacity` finds a plan that serves 3 times as much as one context at batch 1, and holds its p99.

    python benchmarks/capacity_plan.py [--backend rtx] [--models resnet50 bert-base] [--keep DIR]
    python benchmarks/capacity_plan.py --prebuild    # only fills the cache, so it can run beside other work
    python benchmarks/capacity_plan.py --no-gpu      # times `trtlab capacity` on the sample studies
    python benchmarks/capacity_plan.py --again DIR   # simulates again on what --keep recorded, with no GPU

The requests are single images or texts of 128 tokens, in FP16, under a p99 of 10 ms. The gain is the rate of
the replay that held over the baseline's highest predicted rate. The replay at 90% must hold. From a study,
the whole command must take under 5 s. Its floor is a process that only imports pandas and opens the study.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import threading
from dataclasses import fields
from importlib import resources
from pathlib import Path
from time import perf_counter

import msgspec
import numpy as np
from bench import Bench, PhaseClock, timed, verdict
from msgspec.structs import replace

from trtlab.capture.shared.backends import MODULES, installed_runtimes
from trtlab.capture.source import open_source
from trtlab.core.errors import CancelledError, TrtlabError
from trtlab.formats.scratch import ScratchFolder
from trtlab.workflows.capacity.batch_dim import find_batch_dim
from trtlab.workflows.capacity.capacity_data import PROVED, CapacityData
from trtlab.workflows.capacity.frames import options_frame, replay_frame
from trtlab.workflows.capacity.job import CapacityJob
from trtlab.workflows.capacity.measuring import service_times
from trtlab.workflows.capacity.plan_search import search_plans
from trtlab.workflows.capacity.traffic import choose_workload, serving_profile
from trtlab.workflows.shared.runners import Runners

WORKLOADS = {"resnet50": [{"batch": 1}], "bert-base": [{"batch": 1, "sequence": 128}]}
P99_MS = 10
LEAST_GAIN = 3
MOST_SECONDS = 5
#: The sample studies, each with the flags for its requests.
STUDIES = {"resnet": [], "encoder": ["--shapes", "batch=1,sequence=128"]}
REPEATS = 3


def prebuild(bench: Bench) -> bool:
    """Build with the profile that `capacity` will choose."""
    clock = PhaseClock()
    source = open_source(bench.model(), bench.folder)
    workload = choose_workload(WORKLOADS[bench.name], source.inputs, ())
    profile = serving_profile(workload, find_batch_dim(source.inputs))
    with Runners(clock) as runners:
        runners.open(source.path, (profile,), bench.options).build()
    clock.say(f"{bench.name} is in the cache")
    return True


def measure(bench: Bench, seconds: float | None, keep: Path | None) -> bool:
    clock = PhaseClock()
    clock.say(f"Making {bench.name}, for {bench.backend} at optimisation level {bench.level}")
    source = open_source(bench.model(), bench.folder)
    job = CapacityJob(source, None, bench.options, P99_MS, WORKLOADS[bench.name])
    with Runners(clock) as runners:
        deadline = threading.Timer(seconds or 86400, runners.close)
        deadline.start()
        try:
            job.run(runners)
        except CancelledError:
            clock.say("Out of time")
        except TrtlabError as error:
            clock.say(f"Failed: {error}")
        finally:
            deadline.cancel()
            if keep is not None:
                save(job, keep / f"{bench.backend}-capacity-{bench.name}")
    clock.say("Done")
    return meets_targets(job.data)


def save(job: CapacityJob, stem: Path) -> None:
    """The result as JSON, and each replay's times by request and by batch."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{stem}.json").write_bytes(msgspec.json.encode(replace(job.data, engine_path=None)))
    for index, replayed in enumerate(job.replayed):
        values = {field.name: getattr(replayed, field.name) for field in fields(replayed)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        np.savez_compressed(f"{stem}.replay{index}.npz", **arrays)


def show_plans(data: CapacityData) -> None:
    print(data.study.environment.label)
    print("batch, graph: latency, the host's part, a change of shape in ms; rows a second by contexts")
    for time in data.service_times:
        times_ms = f"{statistics.median(time.latency_ms):.3f}, {time.host_ms:.3f}, {time.reshape_ms:.3f}"
        rates = {count: round(1000 * time.batch / gap_ms) for count, gap_ms in time.interval_ms.items()}
        print(f"{time.batch}, {time.cuda_graph}: {times_ms}; {rates}")
    print(options_frame(data).head(5).to_string(float_format="{:.2f}".format))


def meets_targets(data: CapacityData) -> bool:
    show_plans(data)
    print(replay_frame(data).to_string(float_format="{:.2f}".format))
    holds = data.verdict == PROVED
    print(f'The verdict is "{data.verdict}". The replay at 90% holds the p99: {verdict(holds)}')
    baseline = data.baseline
    if data.safe_per_s is None or not data.replays or baseline is None or baseline.highest is None:
        print(f"No gain was proved: {verdict(False)}")
        return False
    gain = data.safe_per_s / baseline.highest.requests_per_s
    print(
        f"One context at batch 1 serves {baseline.highest.requests_per_s:,.0f} a second, and the best plan "
        f"held {data.safe_per_s:,.0f}: {gain:.1f} times ({data.gain:.1f} predicted), against {LEAST_GAIN}: "
        f"{verdict(gain >= LEAST_GAIN)}"
    )
    return holds and gain >= LEAST_GAIN


def simulate_again(folder: Path) -> None:
    for path in sorted(folder.glob("*-capacity-*.json")):
        data = msgspec.json.decode(path.read_bytes(), type=CapacityData)
        data = replace(data, service_times=service_times(data.timed_shapes))
        start = perf_counter()
        data = replace(data, options=search_plans(data))
        print(f"{path.name}: {len(data.options)} plans in {perf_counter() - start:.1f} s")
        show_plans(data)


def time_without_gpu(name: str) -> bool:
    """The command and its floor take turns, so that a busy host slows both."""
    study = str(resources.files("trtlab") / "data" / f"{name}.trtlab")
    command = [sys.executable, "-m", "trtlab", "capacity", study, f"--p99-ms={P99_MS}", *STUDIES[name]]
    floor = [sys.executable, "-c", "import sys, pandas, trtlab; trtlab.load(sys.argv[1])", study]
    rounds = [(timed(command), timed(floor)) for _ in range(REPEATS)]
    seconds, floor_seconds = (statistics.median(column) for column in zip(*rounds, strict=True))
    is_quick = seconds < MOST_SECONDS
    print(
        f"{name}: {seconds:.2f} s, floor {floor_seconds:.2f} s, against {MOST_SECONDS}: {verdict(is_quick)}"
    )
    return is_quick


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", choices=list(MODULES))
    parser.add_argument("--level", type=int, help="the optimisation level; default: 0, or on rtx its own")
    parser.add_argument("--models", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--folder", type=Path, help="keep the models here, and reuse them")
    parser.add_argument("--seconds", type=float, help="stop each model after this long, and show the results")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save each result, with its raw times")
    steps = parser.add_mutually_exclusive_group()
    steps.add_argument("--prebuild", action="store_true", help="only build the engines, into the cache")
    steps.add_argument("--no-gpu", action="store_true", help="only time the command on the sample studies")
    steps.add_argument("--again", type=Path, metavar="DIR", help="only simulate on the times in --keep's DIR")
    arguments = parser.parse_args()
    if arguments.again:
        simulate_again(arguments.again)
        return 0
    if arguments.no_gpu:
        results = [time_without_gpu(name) for name in STUDIES]
        return 0 if all(results) else 1

    backend = arguments.backend or installed_runtimes()[0]
    level = arguments.level
    if level is None and backend != "rtx":
        level = 0
    results = []
    with ScratchFolder() as scratch:
        folder = arguments.folder or scratch
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.models:
            bench = Bench(name, folder, backend, level)
            if arguments.prebuild:
                results.append(prebuild(bench))
            else:
                results.append(measure(bench, arguments.seconds, arguments.keep))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
