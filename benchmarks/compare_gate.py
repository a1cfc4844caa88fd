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
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import trtlab
from trtlab.capture.runner import Runner
from trtlab.core.settings import BuildSettings, MeasureSettings
from trtlab.network import samples

THRESHOLD = "5%"
BEGAN = time.monotonic()


def say(text: object) -> None:
    print(f"[{time.monotonic() - BEGAN:5.1f} s] {text}", flush=True)


def spec(batch: int, sequence: int) -> str:
    return f"ids:{batch}x{sequence},mask:{batch}x{sequence}"


def saved(path: Path, *size: int) -> Path:
    path.write_bytes(samples.encoder(*size).SerializeToString())
    return path


def warmed(runner: Runner, shapes: list[str]) -> Runner:
    """Loaded, and with its kernels compiled."""
    runner.open()
    for shape in shapes:
        runner.infer(shape)
    return runner


def kept(runner: Runner, path: Path) -> Path:
    trtlab.Study(runner.data).save(path)
    return path


def match_precisions(runners: dict[str, Runner], shapes: list[str], keep: Path) -> None:
    for runner in runners.values():
        for shape in shapes:
            runner.measure(shape)
    comparison = trtlab.compare(
        [kept(runner, keep / f"bert-{name}.trtlab") for name, runner in runners.items()]
    )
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


def try_gate(tries: list[dict[str, Runner]], shape: str, runs: int, keep: Path, deadline: float) -> None:
    results: dict[str, list[tuple[bool, bool, float]]] = {"unchanged": [], "slower": []}
    for number, runners in enumerate(tries):
        if time.monotonic() - BEGAN > deadline:
            say(f"Out of time after {number} tries.")
            break
        order = list(runners)[number % 3 :] + list(runners)[: number % 3]
        for name in order:
            runners[name].measure(shape, settings=MeasureSettings(iterations=runs, layer_timing=False))
        paths = {
            name: kept(runner, keep / f"gate-{number}-{name}.trtlab") for name, runner in runners.items()
        }
        for name, found in results.items():
            comparison = trtlab.compare(paths["baseline"], paths[name])
            # The idle workers widen the allowance, so also judge with that of a GPU that is alone.
            strict = trtlab.compare(paths["baseline"], paths[name], noise="2%").gate(THRESHOLD)
            row, gate = comparison.latency.iloc[0], comparison.gate(THRESHOLD)
            found.append((gate.passed, strict.passed, row.change))
            say(
                f"try {number} {name:9}: {row.baseline_ms:.3f} -> {row.candidate_ms:.3f} ms, "
                f"{row.change:+.1%}, noise {row.noise:.1%} ({row.noise_cause}): "
                f"{'passed' if gate else 'stopped'}"
            )
    for name, found in results.items():
        if found:
            passed, strict, changes = zip(*found, strict=True)
            say(
                f"{name}: passed {sum(passed)} of {len(found)} ({sum(strict)} with noise=2%); change "
                f"{statistics.median(changes):+.1%} ({min(changes):+.1%} to {max(changes):+.1%})"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--tries", type=int, default=10)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the studies here")
    parser.add_argument("--seconds", type=float, default=92, help="start no try after this long")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", trtlab.TrtlabWarning)
    backend, tiny = arguments.backend, arguments.backend == "cpu"
    bert, size = ((2, 32, 2, 100), (32, 2, 100)) if tiny else ((12, 768, 12, 30522), (512, 8, 2000))
    small, large = ((1, 8), (4, 32)) if tiny else ((8, 128), (32, 512))
    profile = {"batch": (1, small[0], large[0]), "sequence": (8, small[1], large[1])}
    shapes = [spec(*small), spec(*large)]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        keep, runners = arguments.keep or folder, []
        pool = stack.enter_context(ThreadPoolExecutor(3 * arguments.tries + 5))
        stack.callback(lambda: list(pool.map(Runner.close, runners)))

        def opened(model: Path, precision: str, at: list[str]) -> Runner:
            profiles = [profile] if model.suffix == ".onnx" else None
            runner = Runner(model, profiles, BuildSettings(precision), backend=backend, cache=False)
            runners.append(runner)
            return warmed(runner, at)

        def engine(layers: int) -> Path:
            model = saved(folder / f"encoder-{layers}.onnx", layers, *size)
            if tiny:
                return model
            options = {"precision": "fp16", "backend": backend, "cache": False, "progress": False}
            return trtlab.build(model, model.with_suffix(".engine"), [profile], **options)

        building = [pool.submit(engine, layers) for layers in (13, 15)]
        model = saved(folder / "bert-base.onnx", *bert)
        precisions = {name: pool.submit(opened, model, name, shapes) for name in ("fp32", "fp16")}
        usual, slower = (job.result() for job in building)
        say("The gate's two engines are built.")
        roles = {"baseline": usual, "unchanged": usual, "slower": slower}
        starting = [
            {name: pool.submit(opened, path, "fp32", shapes[1:]) for name, path in roles.items()}
            for _ in range(arguments.tries)
        ]
        pair, *tries = (
            {name: job.result() for name, job in jobs.items()} for jobs in (precisions, *starting)
        )
        say(f"{len(runners)} workers are ready. {runners[0].data.environment.label}")
        match_precisions(pair, shapes, keep)
        try_gate(tries, shapes[1], 20 if tiny else 100, keep, arguments.seconds)
    say("Done.")


if __name__ == "__main__":
    main()
