"""The time to read a million requests and propose profiles, beside the floor: counting them with pandas.

python benchmarks/advice_search.py
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, process_time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.workload import Workload
from trtlab.formats.workload.reading import read_workload
from trtlab.workflows.advise.profile_search import ProfileSearch

REQUESTS = 1_000_000


class Timed(NamedTuple):
    result: Any
    seconds: float
    cpu_seconds: float


def timed(work: Callable[[], Any]) -> Timed:
    wall_start = perf_counter()
    cpu_start = process_time()
    result = work()
    return Timed(result, perf_counter() - wall_start, process_time() - cpu_start)


def both_searches(workload: Workload, most: int) -> tuple[Profile, ...]:
    """The searches of one job: with switches free, for one wide profile, and with switches at a price."""
    search = ProfileSearch(workload)
    first = search.propose(most)
    saved_doublings = search.doublings(search.propose(1)) - search.doublings(first)
    return search.propose(most, search.most_elements(first), switch_price=saved_doublings / 2)


def print_row(
    title: str, given: Any, dims: list[str], most: int, load: Callable[[Any], pd.DataFrame]
) -> None:
    """Time one workload. `load` is how pandas reads it, for the floor."""
    inputs = [TensorSpec("x", "FP32", tuple(dims))]
    floor = timed(lambda: load(given).value_counts())
    reading = timed(lambda: read_workload(given, inputs))
    workload = reading.result
    search = timed(lambda: both_searches(workload, most))
    profiles = search.result
    assert workload.requests == REQUESTS and (workload.routes(profiles) >= 0).all()
    print(
        f"{title:<22}{len(workload.sizes):>9,}{len(profiles):>10}{reading.seconds:>8.2f}"
        f"{search.seconds:>10.2f}{reading.seconds + search.seconds:>9.2f}"
        f"{reading.cpu_seconds + search.cpu_seconds:>7.2f}{floor.seconds:>9.2f}",
        flush=True,
    )


def main() -> None:
    random = np.random.default_rng(0)
    batches = random.integers(1, 65, REQUESTS)
    lengths = random.lognormal(4, 0.9, REQUESTS).clip(1, 4096).astype(int)
    text = pd.DataFrame({"batch": batches, "sequence": lengths})
    images = pd.DataFrame(random.integers(1, (33, 1025, 1025), (REQUESTS, 3)), columns=["batch", "h", "w"])
    print(f"{REQUESTS:,} requests\n{'':<25}shapes  profiles  read s  search s  total s  CPU s  floor s")
    print_row("frame, 1 dim", text[["sequence"]], ["sequence"], 8, pd.DataFrame)
    print_row("frame, 2 dims", text, list(text), 3, pd.DataFrame)
    print_row("frame, 2 dims", text, list(text), 8, pd.DataFrame)
    print_row("frame, 3 dims", images, list(images), 8, pd.DataFrame)
    with tempfile.TemporaryDirectory() as folder:
        csv = Path(folder, "dims.csv")
        text.to_csv(csv, index=False)
        shapes = Path(folder, "shapes.csv")
        shape_strings = "x:" + text.batch.astype(str) + "x" + text.sequence.astype(str)
        shape_strings.rename("shape").to_csv(shapes, index=False)
        lines = Path(folder, "dims.jsonl")
        text.to_json(lines, orient="records", lines=True)
        print_row("CSV, 2 dims", csv, list(text), 3, pd.read_csv)
        print_row("CSV of shape strings", shapes, list(text), 3, pd.read_csv)
        print_row("JSON Lines, 2 dims", lines, list(text), 3, lambda path: pd.read_json(path, lines=True))


if __name__ == "__main__":
    main()
