"""How long `trtlab.load(...).layers` takes beside `json.loads` of the same file, and `import trtlab`.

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
_IMPORT = "import time; start = time.process_time(); import trtlab; print(time.process_time() - start)"


def write_layers(engine: str, count: int, path: Path) -> None:
    """TensorRT 8.6's raw control bytes are kept, so that its files take the slower way, as real ones do."""
    layers = json.loads((RECORDED / engine / "layers.json").read_bytes(), strict=False)["Layers"]
    with path.open("w", encoding="utf-8") as file:
        file.write('{"Layers": [')
        for index in range(count):
            copy, place = divmod(index, len(layers))
            text = json.dumps(layers[place]).replace('"Name": "', f'"Name": "/{copy}')
            text = text.replace("\\u001e", "\x1e") if engine.startswith("trt8") else text
            file.write(("," if index else "") + text.replace(" [profile 1]", "") + "\n")
        file.write("]}")


def best(job: Callable[[], object], tries: int) -> float:
    seconds = []
    for _ in range(tries):
        start = time.process_time()
        result = job()
        seconds.append(time.process_time() - start)
        del result
    return min(seconds)


def measure(path: Path, tries: int) -> None:
    import trtlab

    def load() -> object:
        study = trtlab.load(path)
        return study, study.layers

    trtlab.sample_study("resnet").layers  # noqa: B018 (imports pandas before anything is timed)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ours = best(load, tries)
    peak = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    text = path.read_text(encoding="utf-8")
    print(json.dumps([ours, best(lambda: json.loads(text, strict=False), tries), peak]))


def main() -> None:
    print("layers of         layers  file MiB  json.loads s  trtlab s  ratio  us/layer  peak MiB  KiB/layer")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "layers.json")
        for engine in ("rtx1.6-encoder", "trt8.6-resnet50"):
            for count in SIZES:
                write_layers(engine, count, path)
                tries = str(max(100_000 // count, 1))
                ours, floor, peak = json.loads(
                    subprocess.check_output([sys.executable, __file__, path, tries])
                )
                print(
                    f"{engine:16} {count:7} {path.stat().st_size / 2**20:9.0f} {floor:13.2f} {ours:9.2f} "
                    f"{ours / floor:6.1f} {ours / count * 1e6:9.0f} {peak:9.0f} {peak * 1024 / count:10.1f}"
                )
    imports = [float(subprocess.check_output([sys.executable, "-c", _IMPORT])) for _ in range(5)]
    print(f"import trtlab: {min(imports) * 1000:.0f} ms")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        main()
