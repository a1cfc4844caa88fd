"""Saving a small failing subgraph for a bug report, with the command that reproduces the failure."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

import onnx

from trtlab.capture.blockers.builder_search import FailingCut
from trtlab.capture.blockers.trials import Trials
from trtlab.capture.runner import Runner
from trtlab.capture.shared.cache import reproducers_folder
from trtlab.core.dims.shapes import format_shape
from trtlab.core.dtypes import format_bytes
from trtlab.core.errors import printable
from trtlab.core.study.study_data import Build
from trtlab.formats.atomic import atomic_write
from trtlab.formats.trtexec.command.recipe import Recipe
from trtlab.formats.trtexec.command.writing import build_commands
from trtlab.network.graph import all_nodes, all_tensors
from trtlab.network.model_file import load_external_data, write_model
from trtlab.network.signature import model_outputs

_FILE_NAME = "reproducer.onnx"
#: Protobuf ends at 2 GB.
_MAX_BYTES_IN_ONE_FILE = 2**31 - 2**26


class Reproducer(NamedTuple):
    path: Path
    command: str
    #: Says where it is, and that it holds weights.
    notice: str


def save_reproducer(
    runner: Runner, trials: Trials, cut: FailingCut, weights_beside: Path, parent: Path | None
) -> Reproducer:
    """Write it in a folder of its own, under `parent` or else in the cache. Its content names that."""
    model = onnx.ModelProto()
    model.CopyFrom(cut.model)
    for node in all_nodes(model.graph):  # These hold the paths and lines of the user's source files.
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    digest = hashlib.sha256(model.SerializeToString() + repr(cut.profiles).encode())
    digest.update(repr((runner.build_request().settings, runner.data.environment.runtime)).encode())
    load_external_data(model, weights_beside)
    weights_bytes = 0
    for tensor in all_tensors(model.graph):
        digest.update(tensor.raw_data)
        weights_bytes += len(tensor.raw_data) or tensor.ByteSize()

    stem = re.sub(r"[^\w-]", "_", Path(runner.data.name).stem)[:40]
    folder = (parent or reproducers_folder()) / f"{stem}-{digest.hexdigest()[:8]}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / _FILE_NAME
    if weights_bytes > _MAX_BYTES_IN_ONE_FILE:
        write_model(model, path)
    else:
        with atomic_write(path) as file:
            file.write(model.SerializeToString())

    command = _command(runner, trials, cut, path)
    contents = "It has no weights, but shows some of your model's nodes"
    if weights_bytes:
        contents = f"It holds {format_bytes(weights_bytes)} of your model's weights and constants"
    with atomic_write(folder / "README.txt") as file:
        file.write(_read_me(runner, cut, command, contents).encode())
    notice = (
        f'"{path}" fails in the same way, and the README.txt beside it has the command, for a bug report. '
        f"{contents}: mind that before you share it."
    )
    return Reproducer(path, command, notice)


def _command(runner: Runner, trials: Trials, cut: FailingCut, path: Path) -> str:
    request = trials.request_for(cut.model, path, cut.profiles)
    calibration_cache = None
    if request.calibration_cache is not None:
        calibration_cache = request.calibration_cache.name
    is_strongly_typed = request.settings.strongly_typed
    build = Build(
        settings=request.settings,
        route="as_is",
        strongly_typed=is_strongly_typed,
        precision_flags=() if is_strongly_typed else request.quantized,
        calibration_cache=calibration_cache,
        plugins=tuple(plugin.name for plugin in runner.plugins),
    )
    outputs = model_outputs(cut.model)
    return build_commands(
        Recipe(_FILE_NAME, runner.data.environment, build, cut.profiles, request.inputs, outputs)
    )


def _read_me(runner: Runner, cut: FailingCut, command: str, contents: str) -> str:
    environment = runner.data.environment
    runtime = f"{environment.runtime}, {environment.platform}, {environment.device or 'no GPU'}"
    lines = [
        f"{_FILE_NAME} is a subgraph that does not build. {contents}.",
        "",
        f"Runtime: {runtime}",
        f"Failure: {printable(cut.reason)}",
        "",
    ]
    for index, profile in enumerate(cut.profiles):
        for selector, shape in (("min", profile.min), ("opt", profile.opt), ("max", profile.max)):
            lines.append(printable(f"Profile {index} {selector}: {format_shape(shape, wildcards=False)}"))
    lines += ["", "To reproduce it, in this folder:", command, ""]
    return "\n".join(lines)
