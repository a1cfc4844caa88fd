"""The commands that build or measure: demo, explore and build."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import trtlab
from trtlab.cli.shape_flags import add_shape_flags, profiles_from_flags
from trtlab.core.errors import InputError, Interrupted, TrtlabError, printable
from trtlab.core.settings import BACKENDS, BUILD_PRECISIONS, SPARSITIES
from trtlab.formats.atomic import atomic_write

BUILD_OPTIONS = (
    "precision", "backend", "device", "workspace", "optimization_level", "tf32", "strongly_typed",
    "sparsity", "calibration", "plugins",
    "timing_cache", "cache", "progress", "verbose",
)  # fmt: skip
_MEASURE_OPTIONS = (
    "shapes",
    "save_engine",
    "transfers",
    "cuda_graph",
    "iterations",
    "layer_timing",
    "concrete_dims",
    "accuracy",
)
_DEMO_PROFILES = [{"batch": (1, 4, 8), "sequence": (16, 64, 128)}]


def add_commands(commands: Any) -> None:
    def command(name: str, run: Any, text: str) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = commands.add_parser(
            name, help=text, description=text, allow_abbrev=False
        )
        parser.set_defaults(run=run)
        return parser

    demo = command("demo", _demo, "explore a generated sample model and write a report")
    demo.add_argument("-o", "--output", metavar="DIR", default="trtlab-demo", help="default: %(default)s")

    explore = command("explore", _explore, "build an engine, and inspect and measure it at many shapes")
    explore.add_argument("model", metavar="MODEL", help="an ONNX model or a serialized engine")
    explore.add_argument("-o", "--output", metavar="X.trtlab", help="save the study")
    explore.add_argument("--report", metavar="X.html", help="write the report")
    explore.add_argument("--save-engine", "--saveEngine", metavar="X.engine", help="save the measured engine")
    add_build_options(explore)
    add = explore.add_argument_group("measuring").add_argument
    add(
        "--shapes",
        action="append",
        metavar="SPEC",
        help="measure this shape and not a sweep; repeat for more",
    )
    add("--inputs", metavar="X.npz", help="arrays by input name, cut or repeated to fit each shape")
    add("--transfers", action="store_true", help="also time the copies to and from the GPU")
    add("--cuda-graph", "--useCudaGraph", action="store_true", help="time the engine as a CUDA graph")
    add(
        "--iterations", type=int, metavar="N", help="time exactly N runs; default: until the median is stable"
    )
    add("--accuracy", action="store_true", help="check the outputs against ONNX Runtime in FP32")
    add(
        "--reference",
        dest="accuracy",
        default=False,
        metavar="X.onnx",
        help="the same for an engine, against this model",
    )
    add("--no-layer-timing", dest="layer_timing", action="store_false", help="skip the per-layer pass")
    add(
        "--concrete-dims", action="store_true", help="find every tensor's dims, with a second build if needed"
    )

    build = command("build", _build, "only build an engine, which TensorRT-RTX can do with no GPU")
    build.add_argument("model", metavar="MODEL", help="an ONNX model")
    build.add_argument("-o", "--output", "--saveEngine", metavar="X.engine", required=True)
    add_build_options(build)


def add_build_options(parser: argparse.ArgumentParser, shape_flags: bool = True) -> None:
    parser.add_argument("-q", "--quiet", dest="progress", action="store_false", help="show no progress")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the log and the inspector's views")
    if shape_flags:
        add_shape_flags(parser)
    add = parser.add_argument_group("building").add_argument
    add("--backend", default="auto", metavar="|".join(BACKENDS))
    add("--device", type=int, default=0, metavar="N", help="the GPU's CUDA index")
    add("--precision", default="fp32", metavar="|".join(BUILD_PRECISIONS))
    add("--fp16", dest="precision", action="store_const", const="fp16", help="the same as --precision fp16")
    add("--sparsity", metavar="|".join(SPARSITIES), help="use 2:4 sparse kernels; force prunes the weights")
    add("--calibration", metavar="X.npz", help="for int8: arrays by input name, samples along the first axis")
    add(
        "--plugins",
        "--staticPlugins",
        "--dynamicPlugins",
        action="append",
        metavar="FILE",
        help="a plugin library or Python file to load; repeat for more",
    )
    add("--workspace", metavar="SIZE", help="the workspace limit, with a unit, such as 2GiB")
    add("--optimization-level", "--builderOptimizationLevel", type=int, metavar="0-5")
    add("--no-tf32", "--noTF32", dest="tf32", action="store_false", help="keep FP32 layers from using TF32")
    add("--strongly-typed", "--stronglyTyped", action="store_true", help="on TensorRT 10, convert the model")
    add("--timing-cache", "--timingCacheFile", metavar="FILE", help="read and update a timing cache")
    add("--no-cache", dest="cache", action="store_false", help="build anew, and leave the engine cache alone")


def _explore(arguments: argparse.Namespace) -> None:
    from trtlab.capture.source import guard_sources

    outputs = [arguments.output, arguments.report, arguments.save_engine, arguments.timing_cache]
    read = (arguments.inputs, arguments.calibration, arguments.accuracy, arguments.plugins)
    guard_sources(outputs, arguments.model, *read)
    options = {name: getattr(arguments, name) for name in BUILD_OPTIONS + _MEASURE_OPTIONS}
    profiles = profiles_from_flags(arguments.shape_flags)
    try:
        study = trtlab.explore(arguments.model, profiles, inputs=arguments.inputs, **options)
    except (TrtlabError, Interrupted) as error:
        _keep_partial(error.study, arguments)
        raise
    _write(study, arguments.output, arguments.report)
    print(printable(str(study)))


def _build(arguments: argparse.Namespace) -> None:
    options = {name: getattr(arguments, name) for name in BUILD_OPTIONS}
    print(
        trtlab.build(arguments.model, arguments.output, profiles_from_flags(arguments.shape_flags), **options)
    )


def _demo(arguments: argparse.Namespace) -> None:
    from trtlab.capture.backends import installed_runtimes
    from trtlab.capture.cuda.driver import probe

    folder = Path(arguments.output)
    model, report, recorded = folder / "encoder.onnx", folder / "report.html", folder / "recorded-gpu.html"
    with atomic_write(model) as file:
        file.write(trtlab.sample_model().SerializeToString())
    try:
        driver = probe()
        if not driver.gpus or not installed_runtimes():
            raise trtlab.SetupError(driver.absence or "TensorRT is not installed")
        study = trtlab.explore(model, _DEMO_PROFILES, precision="fp16", concrete_dims=True)
    except TrtlabError as error:
        reason = str(error).splitlines()[0].rstrip(".")
        print(f"Notice: The demo runs on the CPU: {reason}. See `trtlab doctor`.", file=sys.stderr)
        study = trtlab.explore(model, _DEMO_PROFILES, backend="cpu")
    _write(study, folder / "encoder.trtlab", report)
    trtlab.sample_study().to_html(recorded)
    print(f"{study}\n\nReport: {report}\nReport of BERT-base, as recorded on a GPU: {recorded}")


def _write(study: trtlab.Study, output: Any, report: Any) -> None:
    for path, write in ((output, study.save), (report, study.to_html)):
        if path:
            write(path)
            print(f"Wrote {path}", file=sys.stderr)


def _keep_partial(study: trtlab.Study | None, arguments: argparse.Namespace) -> None:
    """Save what was measured under a name of its own, so that an earlier, whole study stays."""
    if study is None or study.latency.empty:
        return
    path = Path(arguments.output or arguments.report or Path(arguments.model).name).with_suffix(
        ".partial.trtlab"
    )
    try:
        study.save(path)
        print(f"The {len(study.latency)} shapes already measured are in {path}", file=sys.stderr)
    except InputError as error:
        print(f"The shapes already measured could not be kept. {error}", file=sys.stderr)
