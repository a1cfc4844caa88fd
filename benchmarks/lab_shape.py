"""How long one more shape takes in the lab with the engine warm, beside the measurement alone as the floor.

    python benchmarks/lab_shape.py [--backend rtx] [--level 0] [--models resnet encoder]
    python benchmarks/lab_shape.py --engine resnet.engine --engine encoder.engine
    python benchmarks/lab_shape.py --backend cpu --small

A real `trtlab.Lab` gets the message that "Measure this shape" sends, with the Latency tab showing. The clock
stops at the last change to its tabs and status line, which then hold the shape. The target is 0.5 s beyond
the shape's first run, in which TensorRT-RTX compiles kernels. The browser's drawing is in lab_speed.py.
"""

from __future__ import annotations

import argparse
import json
import math
from collections.abc import Iterator
from time import perf_counter
from typing import Any

from bench import MODELS

import trtlab
from trtlab.capture.runner import Runner
from trtlab.core.dims.shapes import format_shape

TARGET_MS = 500
#: How far each new shape lies from the profile's min to its max. The last is the max itself.
STEPS = (0.03, 0.1, 0.3, 0.5, 0.8, 1)
PROFILES = {"resnet": {"batch": (1, 16, 64)}, "encoder": {"batch": (1, 8, 32), "sequence": (16, 128, 512)}}
SMALL_PROFILES = {"resnet": {"batch": (1, 8, 32)}, "encoder": {"batch": (1, 2, 8), "sequence": (16, 32, 64)}}
#: The wall time of each call to `Runner.measure` or `Runner.keep_kernels`, in ms.
CALLS: dict[str, list[float]] = {"measure": [], "keep_kernels": []}


def time_calls(name: str) -> None:
    method = getattr(Runner, name)

    def timed(*arguments: Any, **keywords: Any) -> Any:
        began = perf_counter()
        try:
            return method(*arguments, **keywords)
        finally:
            CALLS[name].append((perf_counter() - began) * 1000)

    setattr(Runner, name, timed)


def built_labs(arguments: argparse.Namespace) -> Iterator[trtlab.Lab]:
    """Each has a few shapes measured, none of them a profile's max."""
    settings = {"backend": arguments.backend, "cache": arguments.cache}
    for path in arguments.engine:
        # An engine's shapes are known only once it is loaded.
        with Runner(path, backend=arguments.backend, cache=arguments.cache) as runner:
            profile = runner.open().profiles[0]
        with trtlab.Lab(path) as lab:
            lab.build(shapes=[format_shape(profile.min), format_shape(profile.opt)], **settings)
            yield lab
    if arguments.engine:
        return
    for name in arguments.models:
        if arguments.small:
            model = trtlab.sample_model(name)
            ranges = SMALL_PROFILES[name]
        elif name == "resnet":
            model = MODELS["resnet50"]()
            ranges = PROFILES[name]
        else:
            model = MODELS["bert-base"]()
            ranges = PROFILES[name]
        shapes = [{dim: ends[end] for dim, ends in ranges.items()} for end in (0, 1)]
        with trtlab.Lab(model) as lab:
            lab.build(ranges, precision="fp16", optimization_level=arguments.level, shapes=shapes, **settings)
            yield lab


def add_shapes(lab: trtlab.Lab) -> None:
    results = lab._results
    changes = []
    results._handle_custom_msg({"showing": "latency"}, [])
    results.observe(lambda change: changes.append((perf_counter(), change["new"])), "measured")
    low, _, high = json.loads(results.measured)["ranges"][0]
    print(f"\n{lab.study.name}: {lab.study.source}; all in ms")
    headings = ("shown", "first run", "beyond it", "to target", "measure", "lab adds", "kernels kept")
    print(f"{'sizes':>12}" + "".join(f"{heading:>13}" for heading in headings))
    for step in STEPS:
        sizes = [least + math.ceil(step * (most - least)) for least, most in zip(low, high, strict=True)]
        if sizes in json.loads(results.measured)["sizes"]:
            continue
        began = perf_counter()
        results._handle_custom_msg({"entry": 1, "profile": 0, "sizes": sizes}, [])
        study = lab.wait()
        held = json.loads(results.measured)
        assert held["sizes"][held["added"]] == sizes
        # The shape is on show before its kernels are traced.
        shown = min(at for at, measured in changes if sizes in json.loads(measured)["sizes"])
        wall = (shown - began) * 1000
        floor = CALLS["measure"][-1]
        first = study.latency.first_run_ms[held["added"]]
        figures = (wall, first, wall - first, wall - first - TARGET_MS, floor, wall - floor)
        cells = "".join(f"{ms:13.0f}" for ms in (*figures, CALLS["keep_kernels"][-1]))
        print(f"{'x'.join(map(str, sizes)):>12}{cells}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=PROFILES, default=list(PROFILES))
    parser.add_argument("--engine", action="append", default=[], metavar="FILE", help="in place of --models")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--level", type=int, help="the builder's optimisation level")
    parser.add_argument("--no-cache", dest="cache", action="store_false", help="build and compile anew")
    parser.add_argument("--small", action="store_true", help="small models, for a CPU")
    arguments = parser.parse_args()
    for name in CALLS:
        time_calls(name)
    for lab in built_labs(arguments):
        add_shapes(lab)


if __name__ == "__main__":
    main()
