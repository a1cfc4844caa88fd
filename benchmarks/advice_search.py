"""The time to read a million requests and propose profiles, beside the floor: counting them with pandas.

python benchmarks/advice_search.py
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import numpy as np
import pandas as pd

from trtlab.core.dims.shapes import TensorSpec
from trtlab.formats.workload.reading import read_workload
from trtlab.workflows.advise.profile_search import ProfileSearch

REQUESTS = 1_000_000


def timed(work: Callable[[], Any]) -> tuple[Any, float, float]:
    wall, cpu = perf_counter(), process_time()
    return work(), perf_counter() - wall, process_time() - cpu


def compare(title: str, given: Any, dims: list[str], most: int, load: Callable[[Any], pd.DataFrame]) -> None:
    inputs = [TensorSpec("x", "FP32", tuple(dims))]
    _, floor, _ = timed(lambda: load(given).value_counts())
    workload, reading, reading_cpu = timed(lambda: read_workload(given, inputs))
    profiles, search, search_cpu = timed(lambda: ProfileSearch(workload).propose(most))
    assert workload.requests == REQUESTS and (workload.routes(profiles) >= 0).all()
    print(
        f"{title:<22}{len(workload.sizes):>9,}{len(profiles):>10}{reading:>8.2f}{search:>10.2f}"
        f"{reading + search:>9.2f}{reading_cpu + search_cpu:>7.2f}{floor:>9.2f}",
        flush=True,
    )


def main() -> None:
    random = np.random.default_rng(0)
    text = pd.DataFrame({
        "batch": random.integers(1, 65, REQUESTS),
        "sequence": random.lognormal(4, 0.9, REQUESTS).clip(1, 4096).astype(int),
    })  # fmt: skip
    images = pd.DataFrame(random.integers(1, (33, 1025, 1025), (REQUESTS, 3)), columns=["batch", "h", "w"])
    print(f"{REQUESTS:,} requests\n{'':<25}shapes  profiles  read s  search s  total s  CPU s  floor s")
    compare("frame, 1 dim", text[["sequence"]], ["sequence"], 8, pd.DataFrame)
    compare("frame, 2 dims", text, list(text), 3, pd.DataFrame)
    compare("frame, 2 dims", text, list(text), 8, pd.DataFrame)
    compare("frame, 3 dims", images, list(images), 8, pd.DataFrame)
    with tempfile.TemporaryDirectory() as folder:
        csv, shapes, lines = (Path(folder, name) for name in ("dims.csv", "shapes.csv", "dims.jsonl"))
        text.to_csv(csv, index=False)
        ("x:" + text.batch.astype(str) + "x" + text.sequence.astype(str)).rename("shape").to_csv(
            shapes, index=False
        )
        text.to_json(lines, orient="records", lines=True)
        compare("CSV, 2 dims", csv, list(text), 3, pd.read_csv)
        compare("CSV of shape strings", shapes, list(text), 3, pd.read_csv)
        compare("JSON Lines, 2 dims", lines, list(text), 3, lambda path: pd.read_json(path, lines=True))


if __name__ == "__main__":
    main()
