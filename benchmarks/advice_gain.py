"""What profile advice gains on held-out requests, against one wide profile and equal-width buckets.

    python benchmarks/advice_gain.py [--backend rtx] [--keep DIR]

The model is a six-layer encoder of BERT-base's width in FP16, at batch 32. Most sequences are short and a few
are long. The three engines are built and warmed side by side, and then timed one at a time. With
`--backend cpu` it only checks this script, on a tiny model: profiles change nothing there.
"""

from __future__ import annotations

import argparse
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from msgspec.structs import replace

import trtlab
from trtlab.capture.runner import Runner
from trtlab.core.dims.profiles import Profile
from trtlab.core.settings import BuildSettings
from trtlab.core.workload import Workload
from trtlab.formats.workload.reading import read_workload
from trtlab.network import samples
from trtlab.network.signature import model_inputs
from trtlab.views.numbers import number, size
from trtlab.workflows.advise.advice_data import AdviceData, as_arguments
from trtlab.workflows.advise.profile_gain import cost_of, gain_of, held_bytes, median_ms, sample_shapes
from trtlab.workflows.advise.profile_search import ProfileSearch
from trtlab.workflows.advise.timed_workload import SampledShape, TimedWorkload
from trtlab.workflows.advise.workload_timing import time_workload, warm

PROFILES, REQUESTS = 3, 20_000


def requests(seed: int, batch: int) -> pd.DataFrame:
    """95% have a median of 40 tokens, and the rest have 200 to 512. All are padded to a multiple of 8."""
    random = np.random.default_rng(seed)
    short, long = random.lognormal(np.log(40), 0.5, REQUESTS), random.uniform(200, 512, REQUESTS)
    lengths = np.where(random.random(REQUESTS) < 0.95, short, long).clip(8, 512)
    return pd.DataFrame({"batch": batch, "sequence": (np.ceil(lengths / 8) * 8).astype(int)})


def buckets(workload: Workload) -> tuple[Profile, ...]:
    """Equal ranges of the sequence, each with its opt in the middle."""
    batch, lengths = workload.sizes[0, 0], workload.sizes[:, 1]
    marks = np.linspace(lengths.min(), lengths.max(), 2 * PROFILES + 1) // 8 * 8
    return tuple(
        Profile(*(workload.shape((batch, mark)) for mark in marks[at : at + 3]))
        for at in range(0, 2 * PROFILES, 2)
    )


def prepare(runner: Runner, visits: list[SampledShape]) -> None:
    runner.open()
    warm(runner, visits)


def without_idle(trial: TimedWorkload, idle: int) -> TimedWorkload:
    """This script's other workers hold GPU memory but run nothing, so they add no noise."""
    states = [item.state for item in trial.timed]
    states = [replace(state, other_processes=max((state.other_processes or 0) - idle, 0)) for state in states]
    timed = tuple(replace(item, state=state) for item, state in zip(trial.timed, states, strict=True))
    return replace(trial, timed=timed)


def report(workload: Workload, visits: list[SampledShape], trials: dict[str, TimedWorkload]) -> None:
    wide = cost_of(workload, visits, trials["wide"])
    for name, trial in trials.items():
        cost = cost_of(workload, visits, trial, trials["wide"])
        print(
            f"{name}: compute {cost.compute_ms:.4f} ms + {cost.switch_rate:.1%} switches of "
            f"{number(cost.switch_ms)} ms = {cost.request_ms:.4f} ms a request; a change of shape "
            f"{number(cost.shape_change_ms)} ms; weights and activations {size(held_bytes(trial.data))}"
        )
        for other in list(trials)[: list(trials).index(name)]:
            baseline = wide if other == "wide" else cost_of(workload, visits, trials[other], trials["wide"])
            for how, switching in (("with", True), ("without", False)):
                gain = gain_of(baseline, cost, switching)
                print(
                    f"  against {other}, {how} switches: gain {gain.share:+.1%} ±{gain.noise:.1%}",
                    gain.verdict,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--shapes", type=int, default=10, help="how many held-out shapes to time")
    parser.add_argument("--seconds", type=float, help="give up after this long")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the studies")
    arguments, began = parser.parse_args(), perf_counter()
    on_cpu = arguments.backend == "cpu"
    model, batch = (samples.encoder(1, 32), 1) if on_cpu else (samples.encoder(6, 768, 12, 30522), 32)
    training, held_out = (read_workload(requests(seed, batch), model_inputs(model)) for seed in (0, 1))
    search = ProfileSearch(training)
    engines = {"wide": search.propose(1), "buckets": buckets(training), "advice": search.propose(PROFILES)}
    for name, profiles in engines.items():
        missed = held_out.shares[held_out.routes(profiles) < 0].sum()
        ranges = [as_arguments(training, each)["sequence"] for each in profiles]
        print(f"{name}: sequence {ranges}; {missed:.2%} of held-out requests fit no profile")
    visits = sample_shapes(held_out, list(engines.values()), arguments.shapes)
    print("Held-out sample:", ", ".join(f"{v.shape['ids'][1]} ({v.share:.1%})" for v in visits), flush=True)

    trials = {}
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "encoder6.onnx")
        path.write_bytes(model.SerializeToString())
        runners = {
            name: stack.enter_context(
                Runner(path, profiles, BuildSettings("fp16"), backend=arguments.backend, cache=False)
            )
            for name, profiles in engines.items()
        }
        if arguments.seconds:
            left = arguments.seconds - (perf_counter() - began)
            deadline = threading.Timer(left, lambda: [runner.close() for runner in runners.values()])
            stack.callback(deadline.cancel)
            deadline.start()
        with ThreadPoolExecutor(len(runners)) as pool:
            list(pool.map(prepare, runners.values(), [visits] * len(runners)))
        print(
            f"{runners['wide'].data.environment.label}; warm after {perf_counter() - began:.0f} s", flush=True
        )
        for name in ("wide", "advice", "buckets"):
            trial = trials[name] = without_idle(
                time_workload(runners[name], visits), len(runners) - len(trials) - 1
            )
            runners[name].close()
            print(f"{name} medians, ms:", *(f"{median_ms(item):.4f}" for item in trial.timed))
            firsts = [
                (m.first_run_after, m.profile, number(m.first_run_ms)) for m in trial.timed + trial.returns
            ]
            print(f"{name} first runs (after, profile, ms): {firsts}\n{trial.data.memory}", flush=True)
            if arguments.keep:
                arguments.keep.mkdir(parents=True, exist_ok=True)
                trtlab.Study(trial.data).save(arguments.keep / f"advice-{name}.trtlab")
    report(held_out, visits, {name: trials[name] for name in engines})
    if not on_cpu:
        pair = (trials["wide"], trials["advice"])
        print(trtlab.Advice(AdviceData(held_out, *engines["wide"], pair[1].data, None, tuple(visits), pair)))
    print(f"Took {perf_counter() - began:.0f} s")


if __name__ == "__main__":
    main()
