"""The step before a job on a PyTorch module: its export to ONNX."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from trtlab.capture.shared.events import Listener, report_phase
from trtlab.formats.scratch import ScratchFolder
from trtlab.network.pytorch.detection import check_exporter, is_module

if TYPE_CHECKING:
    from trtlab.network.pytorch.export import ModuleWithInputs


class OnnxJob(NamedTuple):
    #: The arguments of `trtlab.explore`, with a module replaced by its ONNX file.
    arguments: dict[str, Any]
    #: What the user should know of the export.
    notices: tuple[str, ...] = ()


@contextmanager
def as_onnx_job(arguments: Mapping[str, Any], listener: Listener) -> Iterator[OnnxJob]:
    """Export `arguments["model"]` if it is a module, to a file that lasts as long as this context.

    "profiles", "shapes", "inputs" and "calibration" are then rewritten for that file.
    """
    if not is_module(arguments["model"]):
        yield OnnxJob(dict(arguments))
        return
    module = with_inputs(arguments["model"], arguments.get("inputs"))
    with ScratchFolder() as folder:
        yield export_job(module, arguments, folder, listener)


def with_inputs(module: Any, inputs: Any) -> ModuleWithInputs:
    """Check that the module can be exported here, and that the inputs suit its `forward`."""
    check_exporter()
    from trtlab.network.pytorch.export import ModuleWithInputs  # It imports PyTorch.

    return ModuleWithInputs(module, inputs)


def export_job(
    module: ModuleWithInputs, arguments: Mapping[str, Any], folder: Path, listener: Listener
) -> OnnxJob:
    """Export to a file in the folder. The file is named after the module's class, and so is its study."""
    path = folder / re.sub(r"\W", "_", module.name)[:100]
    with report_phase(listener, f"Exporting {module.name} with PyTorch"):
        export = module.export(arguments.get("profiles"), arguments.get("shapes"), path, listener.log)
    rewritten = {
        "model": export.path,
        "profiles": export.profiles,
        "shapes": export.shapes,
        "inputs": export.inputs,
        "calibration": module.calibration_from(arguments.get("calibration")),
    }
    changed = {name: value for name, value in rewritten.items() if name in arguments or value is not None}
    return OnnxJob({**arguments, **changed}, export.notices)
