"""The commands that build or measure: demo, explore and build."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import trtlab
from trtlab.cli.command import add_command, add_shared, tell, tell_notices
from trtlab.cli.shape_flags import add_shape_flags, profiles_from_flags
from trtlab.core.errors import InputError, Interrupted, TrtlabError, printable
from trtlab.core.settings import BUILD_PRECISIONS, SPARSITIES
from trtlab.formats.atomic import atomic_write

BUILD_OPTIONS = (
    "precision", "backend", "device", "workspace", "optimization_level", "tf32", "strongly_typed",
    "sparsity", "calibration", "plugins",
    "timing_cache", "cache", "progress", "verbose",
)  # fmt: skip
_MEASURE_OPTIONS = (
    "shapes", "inputs", "save_engine", "transfers", "cuda_graph", "iterations", "layer_timing",
    "concrete_dims", "accuracy",
)  # fmt: skip
_DEMO_PROFILES = [{"batch": (1, 4, 8), "sequence": (16, 64, 128)}]


def add_commands(commands: Any) -> None:
    command = partial(add_command, commands)
    demo = command("demo", _demo, "explore a generated sample model and write a report")
    demo.add_argument("-o", "--output", metavar="DIR", default="trtlab-demo", help="default: %(default)s")

    explore = command("explore", _explore, "build an engine, and inspect and measure it at many shapes")
    explore.add_argument("model", metavar="MODEL", help="an ONNX model or a serialized engine")
    explore.add_argument("-o", "--output", metavar="X.trtlab", help="save the study")
    explore.add_argument("--report", metavar="X.html", help="write the report")
    explore.add_argument("--save-engine", "--saveEngine", metavar="X.engine", help="save the measured engine")
    add_build_options(explore)
    group = explore.add_argument_group("measuring")
    add_shared(group, "--shapes", "--inputs", "--iterations")
    add = group.add_argument
    add("--transfers", action="store_true", help="also time the copies to and from the GPU")
    add("--cuda-graph", "--useCudaGraph", action="store_true", help="time the engine as a CUDA graph")
    add("--accuracy", action="store_true", help="check the outputs against ONNX Runtime in FP32")
    add(
        "--reference",
        dest="accuracy",
        default=False,
        metavar="X.onnx",
        help="check an engine's outputs against this model",
    )
    add("--no-layer-timing", dest="layer_timing", action="store_false", help="skip the per-layer pass")
    add(
        "--concrete-dims", action="store_true", help="find every tensor's dims, with a second build if needed"
    )

    build = command("build", _build, "only build an engine, which TensorRT-RTX can do with no GPU")
    build.add_argument("model", metavar="MODEL", help="an ONNX model")
    build.add_argument(
        "-o", "--output", "--saveEngine", metavar="X.engine", required=True, help="the file to write"
    )
    add_build_options(build)


def add_build_options(parser: argparse.ArgumentParser, shape_flags: bool = True) -> None:
    add_shared(parser, "-q --quiet")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the log and the inspector's views")
    if shape_flags:
        add_shape_flags(parser)
    group = parser.add_argument_group("building")
    add_shared(group, "--backend", default="auto")
    add = group.add_argument
    add("--device", type=int, default=0, metavar="N", help="the GPU's CUDA index")
    add("--precision", default="fp32", metavar="|".join(BUILD_PRECISIONS), help="default: %(default)s")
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
    add(
        "--optimization-level",
        "--builderOptimizationLevel",
        type=int,
        metavar="0-5",
        help="the builder's effort",
    )
    add("--no-tf32", "--noTF32", dest="tf32", action="store_false", help="keep FP32 layers from using TF32")
    add("--strongly-typed", "--stronglyTyped", action="store_true", help="on TensorRT 10, convert the model")
    add("--timing-cache", "--timingCacheFile", metavar="FILE", help="read and update a timing cache")
    add("--no-cache", dest="cache", action="store_false", help="build anew, and leave the engine cache alone")


def _explore(arguments: argparse.Namespace) -> None:
    from trtlab.capture.source import guard_sources

    if Path(arguments.output or "").suffix.lower() in (".html", ".engine", ".plan"):
        raise InputError(
            f'-o saves the study, so "{arguments.output}" is no name for it. '
            "Use --report for the HTML report, and --save-engine for the engine."
        )
    outputs = [arguments.output, arguments.report, arguments.save_engine, arguments.timing_cache]
    read = (arguments.inputs, arguments.calibration, arguments.plugins)
    guard_sources(outputs, [arguments.model, arguments.accuracy], *read)
    options = {name: getattr(arguments, name) for name in BUILD_OPTIONS + _MEASURE_OPTIONS}
    profiles = profiles_from_flags(arguments.shape_flags)
    try:
        study = trtlab.explore(arguments.model, profiles, **options)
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
    from trtlab.capture.shared.backends import installed_runtimes
    from trtlab.capture.shared.driver import probe

    folder = Path(arguments.output).expanduser()
    model, report, recorded = folder / "encoder.onnx", folder / "report.html", folder / "recorded-gpu.html"
    content = trtlab.sample_model().SerializeToString()
    if model.is_file() and (model.stat().st_size != len(content) or model.read_bytes() != content):
        raise InputError(
            f'"{model}" is another model, and the demo would replace it. Give -o another folder.'
        )
    with atomic_write(model) as file:
        file.write(content)
    try:
        driver = probe()
        if not driver.gpus or not installed_runtimes():
            raise trtlab.SetupError(driver.absence or "TensorRT is not installed")
        study = trtlab.explore(model, _DEMO_PROFILES, precision="fp16", concrete_dims=True)
    except TrtlabError as error:
        reason = str(error).splitlines()[0].rstrip(".")
        tell_notices([f"The demo runs on the CPU: {reason}. See `trtlab doctor`."])
        study = trtlab.explore(model, _DEMO_PROFILES, backend="cpu")
    _write(study, folder / "encoder.trtlab", report)
    trtlab.sample_study().to_html(recorded)
    print(f"{study}\n\nReport: {report}\nReport of BERT-base, as recorded on a GPU: {recorded}")


def _write(study: trtlab.Study, output: Any, report: Any) -> None:
    for path, write in ((output, study.save), (report, study.to_html)):
        if path:
            write(path)
            tell(f"Wrote {path}")


def _keep_partial(study: trtlab.Study | None, arguments: argparse.Namespace) -> None:
    """Save what was measured under a name of its own, so that an earlier, whole study stays."""
    if study is None or study.latency.empty:
        return
    path = Path(arguments.output or arguments.report or Path(arguments.model).name).with_suffix(
        ".partial.trtlab"
    )
    try:
        study.save(path)
        tell(f"The {len(study.latency)} shapes already measured are in {path}")
    except InputError as error:
        tell(f"The shapes already measured could not be kept. {error}")
