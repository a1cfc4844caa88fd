"""What profile advice gains on held-out requests, against one wide profile and equal-width buckets.

    python benchmarks/advice_gain.py [--backend rtx] [--keep DIR]

The model is a six-layer encoder of BERT-base's width in FP16, at batch 32. Most sequences are short and a few
are long. The three engines are built and warmed side by side, and then timed one at a time. The search
then counts the measured cost of a switch, and its second proposal is timed too if it promises a gain. With
`--backend cpu` it only checks this script, on a tiny model: profiles change nothing there.
"""

from __future__ import annotations

import argparse
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

import trtlab
from trtlab.capture.runner import Runner
from trtlab.core.dims.profiles import Profile
from trtlab.core.options.settings import BuildSettings
from trtlab.core.workload import Workload
from trtlab.formats.workload.reading import read_workload
from trtlab.network import samples
from trtlab.network.signature import model_inputs
from trtlab.views.numbers import number, size
from trtlab.workflows.advise.advice_data import AdviceData
from trtlab.workflows.advise.profile_code import profile_argument
from trtlab.workflows.advise.profile_gain import (
    held_bytes,
    latency_gain,
    median_ms,
    request_cost,
    sample_shapes,
)
from trtlab.workflows.advise.profile_search import ProfileSearch
from trtlab.workflows.advise.switch_cost import second_proposal
from trtlab.workflows.advise.timed_workload import SampledShape, TimedWorkload
from trtlab.workflows.advise.workload_timing import time_workload, warm

PROFILES = 3
REQUESTS = 20_000

#: Each engine's profiles, by the engine's name.
Engines = dict[str, tuple[Profile, ...]]


def random_requests(seed: int, batch: int) -> pd.DataFrame:
    """95% have a median of 40 tokens, and the rest have 200 to 512. All are padded to a multiple of 8."""
    random = np.random.default_rng(seed)
    short = random.lognormal(np.log(40), 0.5, REQUESTS)
    long = random.uniform(200, 512, REQUESTS)
    lengths = np.where(random.random(REQUESTS) < 0.95, short, long).clip(8, 512)
    return pd.DataFrame({"batch": batch, "sequence": (np.ceil(lengths / 8) * 8).astype(int)})


def equal_buckets(workload: Workload) -> tuple[Profile, ...]:
    """Equal ranges of the sequence, each with its opt in the middle."""
    batch = workload.sizes[0, 0]
    lengths = workload.sizes[:, 1]
    marks = np.linspace(lengths.min(), lengths.max(), 2 * PROFILES + 1) // 8 * 8
    shapes = [workload.shape((batch, mark)) for mark in marks]
    return tuple(Profile(*shapes[first : first + 3]) for first in range(0, 2 * PROFILES, 2))


def open_and_warm(runner: Runner, sample: list[SampledShape]) -> None:
    runner.open()
    warm(runner, sample)


def print_timing(name: str, timing: TimedWorkload) -> None:
    print(f"{name} medians, ms:", *(f"{median_ms(run):.4f}" for run in timing.measurements))
    runs = timing.measurements + timing.switch_measurements
    first_runs = [(run.first_run_after, run.profile, number(run.first_run_ms)) for run in runs]
    print(f"{name} first runs (after, profile, ms): {first_runs}\n{timing.data.memory}", flush=True)


def print_gains(workload: Workload, sample: list[SampledShape], timings: dict[str, TimedWorkload]) -> None:
    """Each engine's mean request, and its gain over each engine before it. The first is the wide one."""
    baselines = {}
    for name, timing in timings.items():
        cost = request_cost(workload, sample, timing, timings["wide"])
        print(
            f"{name}: compute {cost.compute_ms:.4f} ms + {cost.switch_rate:.1%} switches of "
            f"{number(cost.switch_ms)} ms = {cost.request_ms:.4f} ms a request; a change of shape "
            f"{number(cost.shape_change_ms)} ms; weights and activations {size(held_bytes(timing.data))}"
        )
        for other, baseline in baselines.items():
            for how, switching in (("with", True), ("without", False)):
                gain = latency_gain(baseline, cost, switching)
                figures = f"gain {gain.share:+.1%} ±{gain.noise:.1%} {gain.verdict}"
                print(f"  against {other}, {how} switches: {figures}")
        baselines[name] = cost


def time_engines(
    model: bytes, engines: Engines, sample: list[SampledShape], arguments: argparse.Namespace, began: float
) -> dict[str, TimedWorkload]:
    """Build and warm all the engines side by side, and then time one at a time."""
    timings = {}
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "encoder6.onnx")
        path.write_bytes(model)
        runners = {}
        for name, profiles in engines.items():
            runner = Runner(path, profiles, BuildSettings("fp16"), backend=arguments.backend, cache=False)
            runners[name] = stack.enter_context(runner)

        def close_all() -> None:
            for runner in runners.values():
                runner.close()

        if arguments.seconds:
            deadline = threading.Timer(arguments.seconds - (perf_counter() - began), close_all)
            stack.callback(deadline.cancel)
            deadline.start()
        with ThreadPoolExecutor(len(runners)) as pool:
            list(pool.map(open_and_warm, runners.values(), [sample] * len(runners)))
        source = runners["wide"].data.environment.label
        print(f"{source}; warm after {perf_counter() - began:.0f} s", flush=True)

        for name in engines:
            timings[name] = time_workload(runners[name], sample)
            runners[name].close()
            print_timing(name, timings[name])
            if arguments.keep:
                arguments.keep.mkdir(parents=True, exist_ok=True)
                trtlab.Study(timings[name].data).save(arguments.keep / f"advice-{name}.trtlab")
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--shapes", type=int, default=10, help="how many held-out shapes to time")
    parser.add_argument("--seconds", type=float, help="give up after this long")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the studies")
    arguments = parser.parse_args()
    began = perf_counter()
    on_cpu = arguments.backend == "cpu"
    if on_cpu:
        model = samples.encoder(1, 32)
        batch = 1
    else:
        model = samples.encoder(6, 768, 12, 30522)
        batch = 32
    training = read_workload(random_requests(0, batch), model_inputs(model))
    held_out = read_workload(random_requests(1, batch), model_inputs(model))

    search = ProfileSearch(training)
    engines = {
        "wide": search.propose(1),
        "buckets": equal_buckets(training),
        "advice": search.propose(PROFILES),
    }
    for name, profiles in engines.items():
        missed = held_out.shares[held_out.routes(profiles) < 0].sum()
        ranges = [profile_argument(training, profile)["sequence"] for profile in profiles]
        print(f"{name}: sequence {ranges}; {missed:.2%} of held-out requests fit no profile")
    sample = sample_shapes(held_out, list(engines.values()), arguments.shapes)
    lengths = ", ".join(f"{sampled.shape['ids'][1]} ({sampled.share:.1%})" for sampled in sample)
    print(f"Held-out sample: {lengths}", flush=True)

    timings = time_engines(model.SerializeToString(), engines, sample, arguments, began)
    print_gains(held_out, sample, timings)

    # The times stand for either workload, which are drawn alike. The search sees only the first.
    compared = (timings["wide"], timings["advice"])
    advice = AdviceData(training, engines["wide"][0], timings["advice"].data, None, tuple(sample), compared)
    second = second_proposal(search, advice)
    if second is not None:
        ranges = [profile_argument(training, profile)["sequence"] for profile in second.profiles]
        print(f"With switches counted: sequence {ranges}; worth a build: {second.is_promising}", flush=True)
        advice = replace(advice, second_profiles=second.profiles)
        if second.is_promising:
            engines = {"wide": engines["wide"], "second": second.profiles}
            sample = sample_shapes(held_out, list(engines.values()), arguments.shapes)
            timings = time_engines(model.SerializeToString(), engines, sample, arguments, began)
            print_gains(held_out, sample, timings)
    if not on_cpu and "second" not in timings:
        print(trtlab.Advice(advice))
    print(f"Took {perf_counter() - began:.0f} s")


if __name__ == "__main__":
    main()
