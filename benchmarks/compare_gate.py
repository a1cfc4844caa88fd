"""How much of FP32 against FP16 is matched, and whether the gate tells a real slow-down from noise.

    python benchmarks/compare_gate.py [--backend rtx] [--tries 10] [--keep DIR]

Each try has three worker processes of its own: the baseline, the same engine again, and an engine with 15
encoder layers in place of 13. All workers start side by side, and then one measures at a time.
`--backend cpu` runs the same steps on tiny models.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import trtlab
from trtlab.capture.runner import Runner
from trtlab.core.options.settings import BuildSettings, MeasureSettings
from trtlab.network import samples

THRESHOLD = "5%"
BEGAN = time.monotonic()


class Sizes(NamedTuple):
    #: The arguments of `samples.encoder`. The gate's encoders leave out the first, the number of layers.
    bert: tuple[int, ...]
    gate_encoder: tuple[int, ...]
    #: The profile's opt and max, as (batch, sequence).
    opt: tuple[int, int]
    max: tuple[int, int]
    iterations: int


FULL_SIZES = Sizes((12, 768, 12, 30522), (512, 8, 2000), opt=(8, 128), max=(32, 512), iterations=100)
CPU_SIZES = Sizes((2, 32, 2, 100), (32, 2, 100), opt=(1, 8), max=(4, 32), iterations=20)


class GateResult(NamedTuple):
    passed: bool
    #: Whether it passed with the allowance for noise of a GPU that is alone.
    passed_strictly: bool
    change: float


def say(text: object) -> None:
    print(f"[{time.monotonic() - BEGAN:5.1f} s] {text}", flush=True)


def shape_text(batch: int, sequence: int) -> str:
    return f"ids:{batch}x{sequence},mask:{batch}x{sequence}"


def save_encoder(path: Path, *size: int) -> Path:
    path.write_bytes(samples.encoder(*size).SerializeToString())
    return path


def save_study(runner: Runner, path: Path) -> Path:
    trtlab.Study(runner.data).save(path)
    return path


def wait_for_runners(starting: dict[str, Future[Runner]]) -> dict[str, Runner]:
    return {name: future.result() for name, future in starting.items()}


def match_precisions(runners: dict[str, Runner], shapes: list[str], keep: Path) -> None:
    for runner in runners.values():
        for shape in shapes:
            runner.measure(shape)
    paths = [save_study(runner, keep / f"bert-{name}.trtlab") for name, runner in runners.items()]
    comparison = trtlab.compare(paths)
    print(comparison, flush=True)
    for row in comparison.latency.itertuples():
        groups = comparison.layers(shape=row.shape)
        by_nodes = groups[groups.matched_by == "onnx"]
        say(
            f"{row.shape}: matched {row.baseline_matched_share:.2%} of FP32's time and "
            f"{row.candidate_matched_share:.2%} of FP16's (target 95%); by ONNX nodes alone "
            f"{by_nodes.baseline_ms.sum() / groups.baseline_ms.sum():.2%} of FP32's; "
            f"{groups.matched_by.count()} groups, the largest "
            f"{groups.baseline_ms.max() / groups.baseline_ms.sum():.1%}"
        )


def gate_one_pair(title: str, baseline: Path, candidate: Path) -> GateResult:
    comparison = trtlab.compare(baseline, candidate)
    gate = comparison.gate(THRESHOLD)
    # The idle workers widen the allowance, so also judge with that of a GPU that is alone.
    strict_gate = trtlab.compare(baseline, candidate, noise="2%").gate(THRESHOLD)
    row = comparison.latency.iloc[0]
    outcome = "passed" if gate else "stopped"
    say(
        f"{title}: {row.baseline_ms:.3f} -> {row.candidate_ms:.3f} ms, "
        f"{row.change:+.1%}, noise {row.noise:.1%} ({row.noise_cause}): {outcome}"
    )
    return GateResult(gate.passed, strict_gate.passed, row.change)


def say_totals(name: str, results: list[GateResult]) -> None:
    passed = sum(result.passed for result in results)
    passed_strictly = sum(result.passed_strictly for result in results)
    changes = [result.change for result in results]
    say(
        f"{name}: passed {passed} of {len(results)} ({passed_strictly} with noise=2%); change "
        f"{statistics.median(changes):+.1%} ({min(changes):+.1%} to {max(changes):+.1%})"
    )


def try_gate(tries: list[dict[str, Runner]], shape: str, runs: int, keep: Path, deadline: float) -> None:
    results: dict[str, list[GateResult]] = {"unchanged": [], "slower": []}
    for number, runners in enumerate(tries):
        if time.monotonic() - BEGAN > deadline:
            say(f"Out of time after {number} tries.")
            break
        # The three take turns to go first.
        names = list(runners)
        first = number % len(names)
        for name in names[first:] + names[:first]:
            runners[name].measure(
                shape, settings=MeasureSettings(iterations=runs, layer_timing=False, kernel_trace=False)
            )
        paths = {name: save_study(runners[name], keep / f"gate-{number}-{name}.trtlab") for name in names}
        for name in results:
            results[name].append(gate_one_pair(f"try {number} {name:9}", paths["baseline"], paths[name]))
    for name in results:
        if results[name]:
            say_totals(name, results[name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--tries", type=int, default=10)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the studies here")
    parser.add_argument("--seconds", type=float, default=92, help="start no try after this long")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", trtlab.TrtlabWarning)
    backend = arguments.backend
    sizes = FULL_SIZES
    if backend == "cpu":
        sizes = CPU_SIZES
    profile = {"batch": (1, sizes.opt[0], sizes.max[0]), "sequence": (8, sizes.opt[1], sizes.max[1])}
    max_shape = shape_text(*sizes.max)
    shapes = [shape_text(*sizes.opt), max_shape]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        keep = arguments.keep or folder
        runners: list[Runner] = []
        pool = stack.enter_context(ThreadPoolExecutor(3 * arguments.tries + 5))
        stack.callback(lambda: list(pool.map(Runner.close, runners)))

        def start_runner(model: Path, precision: str, warm_shapes: list[str]) -> Runner:
            """Load the model, and run each shape once so that its kernels are compiled."""
            profiles = None
            if model.suffix == ".onnx":
                profiles = [profile]
            runner = Runner(model, profiles, BuildSettings(precision), backend=backend, cache=False)
            runners.append(runner)
            runner.open()
            for shape in warm_shapes:
                runner.infer(shape)
            return runner

        def build_engine(layers: int) -> Path:
            """The CPU has no engines, so it gets the model."""
            model = save_encoder(folder / f"encoder-{layers}.onnx", layers, *sizes.gate_encoder)
            if backend == "cpu":
                return model
            options = {"precision": "fp16", "backend": backend, "cache": False, "progress": False}
            return trtlab.build(model, model.with_suffix(".engine"), [profile], **options)

        usual = pool.submit(build_engine, 13)
        slower = pool.submit(build_engine, 15)
        bert = save_encoder(folder / "bert-base.onnx", *sizes.bert)
        starting_berts = {name: pool.submit(start_runner, bert, name, shapes) for name in ("fp32", "fp16")}
        engines = {"baseline": usual.result(), "unchanged": usual.result(), "slower": slower.result()}
        say("The gate's two engines are built.")

        def start_try() -> dict[str, Future[Runner]]:
            return {
                name: pool.submit(start_runner, path, "fp32", [max_shape]) for name, path in engines.items()
            }

        starting_tries = [start_try() for _ in range(arguments.tries)]
        berts = wait_for_runners(starting_berts)
        tries = [wait_for_runners(starting) for starting in starting_tries]
        say(f"{len(runners)} workers are ready. {runners[0].data.environment.label}")
        match_precisions(berts, shapes, keep)
        try_gate(tries, max_shape, sizes.iterations, keep, arguments.seconds)
    say("Done.")


if __name__ == "__main__":
    main()
