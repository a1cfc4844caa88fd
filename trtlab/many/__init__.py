"""`explore_many`: a grid of models and settings, on the local GPUs or on any executor."""

from __future__ import annotations

import os
import re
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trtlab.core.errors import InputError, Interrupted, TrtlabError, TrtlabWarning, printable
from trtlab.core.study_data import StudyData
from trtlab.formats.arrays import read_if_path
from trtlab.formats.atomic import atomic_write, check_writable
from trtlab.formats.study_file import read_study
from trtlab.many.builds import Builds, Result
from trtlab.many.cargo import Cargo, model_cargo, plugin_cargo
from trtlab.many.grid import Plan, is_path, key_of, named_models, plans_of
from trtlab.many.job import Job, Outcome, device_names, run_job

__all__ = ["Builds", "explore_many"]


def explore_many(
    models: Any,
    grid: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]] | None = None,
    *,
    executor: Executor | None = None,
    resume: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **options: Any,
) -> Builds:
    """Explore each model with each setting of a grid. A failed build is a row with its error.

    Args:
        models: What `explore` takes, a list of them, or a dict of them by name.
        grid: Lists of values by argument of `explore`, of which every combination is built, such as
            `{"precision": ["fp32", "fp16"]}`; or a list with a dict of arguments for each build.
        executor: Any `concurrent.futures` executor, such as a Dask client's `get_executor()`. Its workers
            need trtlab, and no shared folder. Left out, the local GPUs do the work, or else the CPU.
        resume: A folder that gets each study as it arrives. A rerun builds only what is not in it.
        progress: Whether to print a line as each build ends.
        options: Arguments of `explore` for all builds. `accuracy` is on for ONNX models unless it is False.

    After Ctrl-C, the exception's `study` holds the `Builds` so far.
    """
    named = named_models(models)
    plans = plans_of(named, grid, options)
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            "executor must be a concurrent.futures.Executor. With Dask, give client.get_executor()."
        )
    if resume is not None:
        check_writable(Path(resume) / "study.trtlab")
        if any(callable(plan.options.get("inputs")) for plan in plans):
            raise InputError("resume cannot tell whether a function has changed. Give inputs as arrays.")
    with tempfile.TemporaryDirectory(prefix="trtlab-many-") as scratch:
        run = _Run(named, plans, Path(scratch), resume, progress)
        try:
            jobs = run.prepare(travels=executor is not None)
            for key, outcome in _outcomes(jobs, executor):
                run.receive(key, outcome)
        except KeyboardInterrupt:
            interrupted = Interrupted("Interrupted. This exception's `study` holds the builds so far.")
            interrupted.study = run.builds()
            raise interrupted from None
    return run.builds()


class _Run:
    """The builds' results as they come in. Builds with the same key share one job."""

    def __init__(
        self, models: Mapping[str, Any], plans: Sequence[Plan], scratch: Path, resume: Any, progress: bool
    ) -> None:
        self._models, self._plans, self._scratch, self._progress = models, plans, scratch, progress
        self._folder = scratch if resume is None else Path(resume).expanduser()
        self._cargo: dict[tuple[str, str], Cargo] = {}
        self._arrays: dict[str, Any] = {}
        self._packed: dict[tuple[str, ...], Cargo] = {}
        self._waiting: dict[str, list[Plan]] = {}
        self._results: dict[str, Result] = {}

    def prepare(self, travels: bool) -> dict[str, Job]:
        """The jobs that are left once the resume folder has been read, by key."""
        jobs = {}
        for plan in self._plans:
            try:
                key, job = self._job(plan)
                if (saved := self._saved(key)) is not None:
                    self._record(plan, saved, None, resumed=True)
                    continue
                jobs[key] = self._pack(job) if travels else job
                self._waiting.setdefault(key, []).append(plan)
            except TrtlabError as error:
                self._record(plan, None, str(error))
        return jobs

    def receive(self, key: str, outcome: Outcome) -> None:
        plans, data, error = self._waiting[key], None, outcome.error
        if outcome.study is not None:
            try:
                with atomic_write(self._scratch / "received") as file:
                    file.write(outcome.study)
                data = read_study(self._scratch / "received")
            except InputError as failure:
                error = f"The worker's study could not be read. {failure}"
        if outcome.study and error is None and self._folder != self._scratch:
            name = re.sub(r"[^A-Za-z0-9]+", "-", plans[0].label)[:80].strip("-") or "build"
            try:
                with atomic_write(self._folder / f"{name}.{key}.trtlab") as file:
                    file.write(outcome.study)
            except InputError as failure:
                warnings.warn(f"{failure} A rerun will build it again.", TrtlabWarning, stacklevel=3)
        for plan in plans:
            self._record(plan, data, error)

    def builds(self) -> Builds:
        unfinished = "Interrupted before this build ended."
        return Builds(
            [self._results.get(plan.label) or Result(plan, None, unfinished) for plan in self._plans]
        )

    def _job(self, plan: Plan) -> tuple[str, Job]:
        options = dict(plan.options)
        model = self._model("model", plan.model, self._models[plan.model])
        for name in ("inputs", "calibration"):
            # A worker may not see the file, and the key must follow its content.
            if is_path(path := options.get(name)):
                if str(path) not in self._arrays:
                    self._arrays[str(path)] = read_if_path(path)
                options[name] = self._arrays[str(path)]
        listed = options.pop("plugins", None) or ()
        plugins = tuple(map(plugin_cargo, [listed] if is_path(listed) else listed))
        accuracy = options.setdefault("accuracy", not model.is_engine and options.get("backend") != "cpu")
        reference = (
            self._model("reference", str(accuracy), options.pop("accuracy")) if is_path(accuracy) else None
        )
        content = " ".join(item.digest for item in (model, *plugins, reference) if item)
        return key_of(content, options), Job(model, options, plugins, reference)

    def _model(self, role: str, name: str, model: Any) -> Cargo:
        if (role, name) not in self._cargo:
            self._cargo[role, name] = model_cargo(model, Path(tempfile.mkdtemp(dir=self._scratch)))
        return self._cargo[role, name]

    def _pack(self, job: Job) -> Job:
        """The job with its files' bytes, which are read once for all jobs."""

        def packed(cargo: Cargo) -> Cargo:
            key = (cargo.digest, *cargo.files)
            if key not in self._packed:
                self._packed[key] = cargo.packed()
            return self._packed[key]

        reference = job.reference and packed(job.reference)
        return Job(packed(job.model), job.options, tuple(map(packed, job.plugins)), reference)

    def _saved(self, key: str) -> StudyData | None:
        for path in sorted(self._folder.glob(f"*.{key}.trtlab")):
            with suppress(InputError):  # A damaged study is built again.
                return read_study(path)
        return None

    def _record(self, plan: Plan, data: StudyData | None, error: str | None, resumed: bool = False) -> None:
        self._results[plan.label] = Result(plan, data and replace(data, name=plan.model), error, resumed)
        if self._progress:
            state = f"failed: {error.splitlines()[0]}" if error else "resumed" if resumed else "done"
            line = f"[{len(self._results)}/{len(self._plans)}] {plan.label}: {state}"
            print(printable(line), file=sys.stderr, flush=True)


def _outcomes(jobs: Mapping[str, Job], executor: Executor | None) -> Iterator[tuple[str, Outcome]]:
    """Each job's outcome as it ends. On one local device they run in this thread, which Ctrl-C stops."""
    with ExitStack() as stack:
        if executor is None:
            backends = {str(job.options.get("backend")) for job in jobs.values()}
            count = max((len(device_names(backend)) for backend in backends), default=1)
            if count == 1:
                yield from ((key, _guarded(job)) for key, job in jobs.items())
                return
            executor = ThreadPoolExecutor(count, "trtlab-many")
            stack.callback(executor.shutdown, wait=False)
        futures: dict[Future[Outcome], str] = {}
        stack.callback(lambda: [future.cancel() for future in futures])
        for key, job in jobs.items():
            try:
                futures[executor.submit(run_job, job)] = key
            except Exception as error:  # noqa: BLE001 - Each executor has its own errors.
                yield key, _lost(error)
        for future in as_completed(futures):
            try:
                outcome = future.result()
            except Exception as error:  # noqa: BLE001
                outcome = _lost(error)
            yield futures[future], outcome


def _guarded(job: Job) -> Outcome:
    try:
        return run_job(job)
    except Exception as error:  # noqa: BLE001 - One build's fault, even in a user's function, spares the rest.
        return _lost(error)


def _lost(error: Exception) -> Outcome:
    return Outcome(None, f"The build did not finish: {type(error).__name__}: {error}")
