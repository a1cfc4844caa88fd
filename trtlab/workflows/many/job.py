"""One build, as a worker runs it: take a device for itself, explore, and send the study back as bytes."""

from __future__ import annotations

import itertools
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from trtlab.api import explore
from trtlab.capture.shared.driver import probe
from trtlab.core.errors import SetupError, TrtlabError
from trtlab.workflows.many.file_bundle import Cargo

_POLL_SECONDS = 0.1


class Job(NamedTuple):
    model: Cargo
    #: The arguments of `explore`, less those that are files.
    options: dict[str, Any]
    plugins: tuple[Cargo, ...] = ()
    #: The ONNX model to check an engine's accuracy against.
    reference: Cargo | None = None


class Outcome(NamedTuple):
    #: A `.trtlab` file. Beside an error, it holds what was measured until then.
    study: bytes | None = None
    error: str | None = None


def run_job(job: Job) -> Outcome:
    """A failed build is an outcome like any other, so that no executor retries it."""
    with tempfile.TemporaryDirectory(prefix="trtlab-job-") as name:
        folder, options = Path(name), dict(job.options)
        model = job.model.unpacked(folder / "model")
        if job.plugins:
            options["plugins"] = [item.unpacked(folder / "plugins" / item.digest) for item in job.plugins]
        if job.reference is not None:
            options["accuracy"] = job.reference.unpacked(folder / "reference")
        try:
            with exclusive(device_names(options.get("backend"))) as device:
                study, message = explore(model, device=device, progress=False, **options), None
        except TrtlabError as error:
            study, message = error.study, str(error).replace(f"{folder / 'model'}{os.sep}", "")
        if study is None:
            return Outcome(None, message)
        study.save(folder / "study.trtlab")
        return Outcome((folder / "study.trtlab").read_bytes(), message)


def device_names(backend: Any) -> list[str]:
    """What this process may measure on, by CUDA index, under names that all processes of a host agree on."""
    gpus = () if str(backend).lower() == "cpu" else probe().gpus
    return [re.sub(r"\W", "-", f"gpu-{gpu.pci_bus_id or n}") for n, gpu in enumerate(gpus)] or ["cpu"]


@contextmanager
def exclusive(names: Sequence[str]) -> Iterator[int]:
    """Wait for one of these devices, and hold it against other threads and processes. Yields its index.

    The build holds it too, since the builder times kernels. The system frees a dead process's lock.
    """
    folder = Path(os.environ.get("TRTLAB_LOCK_DIR") or tempfile.gettempdir()).expanduser()
    locks = [filelock.FileLock(folder / f"trtlab-{name}.lock", timeout=0, mode=0o666) for name in names]
    for index, lock in itertools.cycle(enumerate(locks)):
        try:
            lock.acquire()
        except filelock.Timeout:
            time.sleep(_POLL_SECONDS / len(locks))
            continue
        except OSError as error:
            raise SetupError(
                f'Cannot lock "{lock.lock_file}": {error.strerror}. Set TRTLAB_LOCK_DIR to a local folder '
                "that all who measure on this machine can write."
            ) from None
        try:
            yield index
        finally:
            lock.release()
        return
