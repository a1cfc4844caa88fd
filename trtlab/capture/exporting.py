"""The steps before a job: a PyTorch module's export to ONNX, and the cutting out of a part."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from trtlab.capture.client.workers import Workers
from trtlab.capture.shared.backends import Job
from trtlab.capture.shared.events import Listener, report_phase
from trtlab.capture.shared.protocol import WorkerCalls
from trtlab.capture.source import Source, open_source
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
def as_onnx_job(arguments: Mapping[str, Any], listener: Listener, measures: bool = True) -> Iterator[OnnxJob]:
    """Export the model if it is a module, and cut out any "part", to a file that lasts for this context.

    "profiles", "shapes", "inputs" and "calibration" are then rewritten for that file. Unless the job
    `measures`, a part gets no shapes and inputs, which take runs of the model to find.
    """
    job = OnnxJob(dict(arguments))
    with ExitStack() as cleanup:
        if is_module(arguments["model"]):
            module = with_inputs(arguments["model"], arguments.get("inputs"))
            job = export_job(module, arguments, cleanup.enter_context(ScratchFolder()), listener)
        if arguments.get("part") is not None:
            folder = cleanup.enter_context(ScratchFolder())
            # The worker starts while this process reads the model.
            with closing(Workers(Job("cpu"), Listener())) as workers, ScratchFolder() as copy:
                source = open_source(job.arguments["model"], copy)
                workers.wait_for_runtime()
                job = part_job(source, job, folder, workers.first, listener, measures)
        yield job


def part_job(
    source: Source,
    job: OnnxJob,
    folder: Path,
    cpu_worker: WorkerCalls,
    listener: Listener,
    measures: bool = True,
) -> OnnxJob:
    """The same job on its "part" alone, which is written to the folder."""
    from trtlab.capture.parts.cutter import PartCutter  # It imports onnx.

    cutter = PartCutter(source, listener)
    selection = cutter.parts.select(job.arguments["part"].strip())
    part = cutter.cut(selection, job.arguments, folder, cpu_worker, measures)
    return OnnxJob(job.arguments | part.arguments, job.notices + part.notices)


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
