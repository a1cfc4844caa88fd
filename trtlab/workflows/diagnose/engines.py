"""The real engines of a diagnosis: building each, checking its outputs, and timing those that are left."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from trtlab.capture.runner import Runner
from trtlab.capture.source import Source
from trtlab.core.dims.profiles import Profile
from trtlab.core.errors import InputError, RunError, SetupError, first_line
from trtlab.workflows.diagnose.diagnosis_data import Recipe, Trial
from trtlab.workflows.diagnose.recipes import options_for
from trtlab.workflows.shared.cases import Case
from trtlab.workflows.shared.latency import Latency
from trtlab.workflows.shared.reference import IncomparableError, Reference, engine_outputs, has_nonfinite
from trtlab.workflows.shared.runners import Runners
from trtlab.workflows.shared.timing import time_by_turns

#: An engine can fail in these ways, and the others are still worth trying.
_FAILURES = (InputError, RunError, SetupError)
_OUT_OF_MEMORY = re.compile("out.?of.?memory", re.IGNORECASE)


class Engines:
    """Engines stay loaded, each in a process of its own, until they are dropped or timed side by side."""

    def __init__(
        self,
        source: Source,
        profiles: tuple[Profile, ...],
        options: Mapping[str, Any],
        inputs: Any,
        cases: Sequence[Case],
        runners: Runners,
    ) -> None:
        self.source = source
        self.latencies: dict[Recipe, Latency] = {}
        self._profiles = profiles
        self._options = options
        self._inputs = inputs
        self._cases = cases
        self._runners = runners
        self._listener = runners.listener
        self._loaded: dict[Recipe, Runner] = {}
        self._reference: Reference | None = None
        try:
            self._reference = Reference(source, cases, runners)
        except (InputError, RunError) as error:
            self._listener.notice(f"No engine's error could be measured. {first_line(str(error))}")

    def adopt(self, trial: Trial, runner: Runner) -> Trial:
        """Check an engine that is loaded already. If it cannot run, that is an error."""
        trial = self._checked(trial, runner)
        self._loaded[trial.recipe] = runner
        return trial

    def attempt(self, trial: Trial) -> Trial:
        """Build, load and check the trial's engine. A failure is recorded in the result."""
        while True:
            try:
                return self._build_and_check(trial)
            except _FAILURES as error:
                if not (self._loaded and _OUT_OF_MEMORY.search(str(error))):
                    return replace(trial, failure=first_line(str(error)))
            self._listener.notice(
                "The GPU's memory does not hold all the engines at once, so they were not timed by turns. "
                "A drift in its speed between them would not show as noise."
            )
            self.time_and_close()

    def attempt_other_model(self, source: Source, trial: Trial) -> Trial:
        """Check a model with the same inputs, such as the first half of this one. It is not timed."""
        with self._listener.without_notices():
            other = Engines(source, self._profiles, self._options, self._inputs, self._cases, self._runners)
            trial = other.attempt(trial)
        other.drop(trial.recipe)
        return trial

    def drop(self, recipe: Recipe) -> None:
        """Free an engine that will not be timed."""
        if recipe in self._loaded:
            self._loaded.pop(recipe).close()

    def time_and_close(self) -> None:
        """Add the loaded engines to `latencies`. Without those, the errors are still worth having."""
        if not self._loaded:
            return
        try:
            self.latencies |= time_by_turns(self._loaded, self._profiles[0].opt, self._inputs, self._listener)
            for runner in self._loaded.values():
                runner.keep_kernels()
        except (InputError, RunError) as error:
            self._listener.notice(f"The engines could not be timed. {first_line(str(error))}")
        for recipe in list(self._loaded):
            self.drop(recipe)

    def _build_and_check(self, trial: Trial) -> Trial:
        with self._listener.without_notices():
            options = options_for(trial.recipe, self._options)
            runner = self._runners.open(self.source.path, self._profiles, options)
        try:
            with self._listener.without_notices():
                runner.rename(f"{self.source.name} {trial.label}")
                runner.build()
                runner.load()
            return self.adopt(trial, runner)
        except BaseException:
            runner.close()
            raise

    def _checked(self, trial: Trial, runner: Runner) -> Trial:
        """With no reference, NaNs are all that can be told."""
        if self._reference is not None:
            try:
                with self._listener.without_notices():
                    return replace(trial, real=self._reference.errors(runner))
            except IncomparableError as error:
                self._listener.notice(f"The error of {runner.data.name} was not measured. {error}")
                return trial
        if any(has_nonfinite(engine_outputs(runner, self.source, case)) for case in self._cases):
            self._listener.notice(f"The engine of {runner.data.name} gives NaN or infinite values.")
            return replace(trial, gave_nonfinite=True)
        return trial
