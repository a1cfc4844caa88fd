"""`trtlab report` for 5,000 layers, and `import trtlab`, each in a new process and beside its floor.

    python benchmarks/command_speed.py [--layers N] [--rounds N]

The report's floor is a Python that imports pandas and matplotlib's pyplot. The import's floor is a Python
that does nothing. The commands take turns, and each figure is the best of the rounds. All modules are
compiled first, as pip leaves them. Targets are judged by CPU time, which a busy machine changes less.
It exits with 1 if one is missed.
"""

from __future__ import annotations

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.big_study import big_study
from trtlab.study import Study

ROOT = Path(__file__).parents[1]
#: By the number of shapes, how many times its floor the report may take.
REPORT_TARGETS = {1: 2, 16: 4}
IMPORT_TARGET_MS = 50
EMPTY = "an empty Python"
IMPORT = "import trtlab"
FLOOR = "import pandas, matplotlib.pyplot"


class Seconds(NamedTuple):
    cpu: float
    wall: float


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_python(arguments: list[str], folder: Path) -> Seconds:
    # With more threads, NumPy's idle ones would count as CPU time.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "compiled"), "OMP_NUM_THREADS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    cpu = children_cpu_seconds()
    wall = perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, check=True, capture_output=True)
    return Seconds(children_cpu_seconds() - cpu, perf_counter() - wall)


def best_times(commands: dict[str, list[str]], folder: Path, rounds: int) -> dict[str, Seconds]:
    """One more round comes first, which compiles the modules and does not count."""
    runs: dict[str, list[Seconds]] = {name: [] for name in commands}
    for _ in range(1 + rounds):
        for name, arguments in commands.items():
            runs[name].append(time_python(arguments, folder))
    return {
        name: Seconds(min(run.cpu for run in counted), min(run.wall for run in counted))
        for name, (_, *counted) in runs.items()
    }


def report_name(shapes: int) -> str:
    return f"trtlab report, shapes: {shapes}"


def is_met(what: str, figures: Seconds, target: float, unit: str) -> bool:
    """Print the figures beside their target."""
    met = figures.cpu <= target
    verdict = "met" if met else "missed"
    print(f"{what}: {figures.cpu:.1f} {unit} by CPU, {figures.wall:.1f} by wall; target {target}, {verdict}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--layers", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more.")

    commands = {EMPTY: ["-c", "pass"], IMPORT: ["-c", IMPORT], FLOOR: ["-c", FLOOR]}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shapes in REPORT_TARGETS:
            study = Study(big_study(options.layers, shapes, traced=True)).save(folder / f"{shapes}.trtlab")
            page = folder / "report.html"
            commands[report_name(shapes)] = ["-m", "trtlab", "report", str(study), "-o", str(page)]
        best = best_times(commands, folder, options.rounds)

    print(f"{'':<34}{'CPU s':>8}{'wall s':>8}")
    for what, seconds in best.items():
        print(f"{what:<34}{seconds.cpu:>8.3f}{seconds.wall:>8.3f}")
    added_ms = Seconds(
        1000 * (best[IMPORT].cpu - best[EMPTY].cpu), 1000 * (best[IMPORT].wall - best[EMPTY].wall)
    )
    verdicts = [is_met(IMPORT, added_ms, IMPORT_TARGET_MS, "ms")]
    for shapes, target in REPORT_TARGETS.items():
        ours = best[report_name(shapes)]
        ratios = Seconds(ours.cpu / best[FLOOR].cpu, ours.wall / best[FLOOR].wall)
        verdicts.append(is_met(report_name(shapes), ratios, target, "times the floor"))
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
