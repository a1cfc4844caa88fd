"""How long `trtlab.load(...).layers` takes beside `json.loads` of the same file.

    python benchmarks/load_speed.py

The files repeat real inspector output under new names. Times are CPU time, the best of several tries, so
that a busy machine changes little. Each size is measured in a process of its own.
"""

from __future__ import annotations

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

RECORDED = Path(__file__).parents[1] / "tests" / "data" / "recorded"
SIZES = (20_000, 60_000, 200_000)


def write_layers(engine: str, count: int, path: Path) -> None:
    """Write an inspector file of `count` layers, by repeating those of a recorded engine."""
    layers = json.loads((RECORDED / engine / "layers.json").read_bytes(), strict=False)["Layers"]
    with path.open("w", encoding="utf-8") as file:
        file.write('{"Layers": [')
        for index in range(count):
            copy, position = divmod(index, len(layers))
            text = json.dumps(layers[position]).replace('"Name": "', f'"Name": "/{copy}')
            text = text.replace(" [profile 1]", "")
            if engine.startswith("trt8"):
                # Keep TensorRT 8.6's raw control bytes, which send real files down the slower path.
                text = text.replace("\\u001e", "\x1e")
            if index > 0:
                file.write(",")
            file.write(text + "\n")
        file.write("]}")


def best_cpu_seconds(job: Callable[[], object], tries: int) -> float:
    seconds = []
    for _ in range(tries):
        start = time.process_time()
        result = job()
        seconds.append(time.process_time() - start)
        del result  # Freeing it is not timed.
    return min(seconds)


def peak_memory_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(path: Path, tries: int) -> None:
    """Print trtlab's seconds, those of `json.loads`, and the MiB that trtlab added at its peak, as JSON."""
    import trtlab

    def load() -> object:
        study = trtlab.load(path)
        return study, study.layers

    trtlab.sample_study("resnet").layers  # noqa: B018 (imports pandas before anything is timed)
    peak_before = peak_memory_mib()
    trtlab_seconds = best_cpu_seconds(load, tries)
    peak_mib = peak_memory_mib() - peak_before
    text = path.read_text(encoding="utf-8")
    json_seconds = best_cpu_seconds(lambda: json.loads(text, strict=False), tries)
    print(json.dumps([trtlab_seconds, json_seconds, peak_mib]))


def print_row(engine: str, count: int, path: Path) -> None:
    write_layers(engine, count, path)
    tries = max(100_000 // count, 1)
    output = subprocess.check_output([sys.executable, __file__, path, str(tries)])
    trtlab_seconds, json_seconds, peak_mib = json.loads(output)
    file_mib = path.stat().st_size / 2**20
    print(
        f"{engine:16} {count:7} {file_mib:9.0f} {json_seconds:13.2f} {trtlab_seconds:9.2f} "
        f"{trtlab_seconds / json_seconds:6.1f} {trtlab_seconds / count * 1e6:9.0f} "
        f"{peak_mib:9.0f} {peak_mib * 1024 / count:10.1f}"
    )


def main() -> None:
    print("layers of         layers  file MiB  json.loads s  trtlab s  ratio  us/layer  peak MiB  KiB/layer")
    with tempfile.TemporaryDirectory() as folder:
        for engine in ("rtx1.6-encoder", "trt8.6-resnet50"):
            for count in SIZES:
                print_row(engine, count, Path(folder, "layers.json"))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        main()
