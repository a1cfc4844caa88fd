"""One build, as an executor's worker runs it: lock a device, explore, and send the study back as bytes."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from trtlab.api import explore
from trtlab.capture.client.termination import exit_now, stop_signals_as_interrupt
from trtlab.core.errors import Terminated, TrtlabError
from trtlab.formats.scratch import ScratchFolder
from trtlab.workflows.many.device_lock import device_names, lock_one_device
from trtlab.workflows.many.file_bundle import FileBundle
from trtlab.workflows.many.sent_function import SentFunction


class BuildJob(NamedTuple):
    model: FileBundle
    #: The arguments of `explore`, less those that are files.
    options: dict[str, Any]
    plugins: tuple[FileBundle, ...] = ()
    #: The ONNX model to check an engine's accuracy against.
    reference: FileBundle | None = None
    calibration_cache: FileBundle | None = None
    configure: SentFunction | None = None


class JobResult(NamedTuple):
    #: The content of a `.trtlab` file. Beside an error, it holds what was measured until then.
    study_file: bytes | None = None
    error: str | None = None


def run_job(job: BuildJob) -> JobResult:
    """A failed build is returned and not raised, so that no executor retries it."""
    with ScratchFolder() as folder:
        model_folder = folder / "model"
        model = job.model.unpack(model_folder)
        options = _options_with_files(job, folder)
        message = None
        try:
            with lock_one_device(device_names(options.get("backend"))) as device:
                study = explore(model, device=device, progress=False, **options)
        except TrtlabError as error:
            study = error.study
            # The worker's temporary folder means nothing to the user.
            message = str(error).replace(f"{model_folder}{os.sep}", "")
        if study is None:
            return JobResult(None, message)
        study_path = folder / "study.trtlab"
        study.save(study_path)
        return JobResult(study_path.read_bytes(), message)


def run_job_on_executor(job: BuildJob) -> JobResult:
    """A process pool's worker must die of SIGTERM. It would pass the exception on, and take the next job."""
    try:
        with stop_signals_as_interrupt():
            return run_job(job)
    except Terminated as terminated:
        exit_now(int(terminated.code or 0))


def _options_with_files(job: BuildJob, folder: Path) -> dict[str, Any]:
    """Unpack the job's other files, and add their paths to the arguments of `explore`."""
    options = dict(job.options)
    if job.plugins:
        options["plugins"] = [plugin.unpack(folder / "plugins" / plugin.digest) for plugin in job.plugins]
    if job.reference is not None:
        options["accuracy"] = job.reference.unpack(folder / "reference")
    if job.calibration_cache is not None:
        options["calibration_cache"] = job.calibration_cache.unpack(folder / "calibration")
    if job.configure is not None:
        options["configure"] = job.configure.unpack(folder / "configure")
    return options
