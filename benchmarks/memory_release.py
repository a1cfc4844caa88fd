"""Whether rounds of `explore` give back all GPU memory, and leave this process no larger.

    python benchmarks/memory_release.py [--rounds 50] [--threads N] [--backend tensorrt|rtx]

It needs the GPU to itself. The models take turns, and all but the first build of each come from the cache.
The floor is the state after one round of each, once the libraries are imported. The targets: the GPU's
use as it began, and under 50 MB of growth here.
"""

from __future__ import annotations

import argparse
import gc
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pynvml
from memory_accounting import MODELS

import trtlab


def state() -> tuple[int, int]:
    gc.collect()
    time.sleep(1)  # The driver takes back a process's memory just after it ends.
    gpu = pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0)).used
    return gpu, psutil.Process().memory_info().rss


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--threads", type=int, default=1, help="rounds at a time")
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()
    names = list(MODELS)
    pynvml.nvmlInit()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.threads) as pool:
        os.environ["TRTLAB_CACHE_DIR"] = folder
        for name, (make, _, _) in MODELS.items():
            Path(folder, f"{name}.onnx").write_bytes(make().SerializeToString())

        def explore(index: int) -> bool:
            """Says whether the engine came from the cache."""
            name = names[index % len(names)]
            _, profile, shapes = MODELS[name]
            options = {"precision": "fp16", "backend": arguments.backend, "iterations": 10, "progress": False}
            study = trtlab.explore(Path(folder, f"{name}.onnx"), profile, shapes=shapes[:1], **options)
            assert len(study.ledger()) == 1
            return any("came from the cache" in notice for notice in study.notices)

        idle, _ = state()
        list(pool.map(explore, range(len(names))))
        _, floor = state()
        hits = sum(pool.map(explore, range(arguments.rounds)))
        gpu, host = state()
    print(f"{arguments.rounds} rounds, {hits} from the cache. {trtlab.memory_monitor()}")
    print(f"GPU in use: {idle / 2**20:.1f} MiB before, {gpu / 2**20:.1f} MiB after")
    print(
        f"This process: {floor / 1e6:.1f} MB before, {host / 1e6:.1f} MB after ({(host - floor) / 1e6:+.1f})"
    )
    return 0 if gpu <= idle and host - floor < 50e6 and hits == arguments.rounds else 1


if __name__ == "__main__":
    sys.exit(main())
