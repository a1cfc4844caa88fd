"""One call's builds: which are left to do, and the results as they come in."""

from __future__ import annotations

import re
import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trtlab.core.errors import InputError, TrtlabError, TrtlabWarning, printable
from trtlab.core.study_data import StudyData
from trtlab.formats.arrays import read_if_path
from trtlab.formats.atomic import atomic_write
from trtlab.formats.study_file import read_study
from trtlab.workflows.many.builds import Builds, Result
from trtlab.workflows.many.file_bundle import Cargo, model_cargo, plugin_cargo
from trtlab.workflows.many.grid import Plan, is_path, key_of
from trtlab.workflows.many.job import Job, Outcome


class Run:
    """Builds with the same key share one job."""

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
