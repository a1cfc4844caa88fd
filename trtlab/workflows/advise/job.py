"""The steps of profile advice: propose profiles, fit them to the memory budget, and time them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from trtlab.capture.runner import Runner
from trtlab.capture.source import Source
from trtlab.core.dims.profiles import Profile
from trtlab.core.errors import InputError, RunError
from trtlab.core.settings import size_in_bytes, whole_number
from trtlab.core.study_data import StudyData
from trtlab.core.workload import Workload
from trtlab.formats.workload.reading import read_workload
from trtlab.workflows.advise.advice import Advice
from trtlab.workflows.advise.advice_data import AdviceData
from trtlab.workflows.advise.profile_gain import held_bytes, sample_shapes
from trtlab.workflows.advise.profile_search import MOST_PROFILES, ProfileSearch
from trtlab.workflows.advise.timed_workload import SampledShape, TimedWorkload
from trtlab.workflows.advise.workload_timing import time_workload, warm

#: Gives a runner for these profiles, which has been started.
_NewRunner = Callable[[Sequence[Profile]], Runner]
_MOST_BUILDS = 4


class AdviceJob:
    """Checks its arguments when it is made; `run` does the work, with one engine on the GPU at a time."""

    def __init__(
        self,
        source: Source,
        workload: Any,
        max_profiles: Any = 3,
        memory_budget: Any = None,
        max_shapes: Any = 16,
        iterations: Any = None,
        inputs: Any = None,
    ) -> None:
        if source.engine_backend is not None:
            raise InputError(f'"{source.name}" is an engine, so its profiles are fixed. Give the ONNX model.')
        self._source, self._given, self._inputs = source, workload, inputs
        self._most = whole_number("max_profiles", max_profiles, 1, MOST_PROFILES)
        self._budget = None if memory_budget is None else size_in_bytes("memory_budget", memory_budget)
        self._shapes = whole_number("max_shapes", max_shapes, 1, 1000)
        self._iterations = (
            None if iterations is None else whole_number("iterations", iterations, 1, 1_000_000)
        )

    def run(self, new_runner: _NewRunner) -> Advice:
        workload = read_workload(self._given, self._source.inputs)
        search = ProfileSearch(workload)
        (wide,), notices = search.propose(1), list(workload.notices)
        visits: list[SampledShape] = []
        trials = None
        with self._fitted(new_runner, workload, search, notices) as runner:
            proposed = runner.data
            if not proposed.environment.is_cpu and proposed.profiles != (wide,):
                visits = sample_shapes(workload, [proposed.profiles], self._shapes)
                trial = self._trial(runner, visits)
                proposed = trial.data
        notices += proposed.notices
        if visits:
            try:
                with self._loaded(new_runner, (wide,)) as runner:
                    trials = (self._trial(runner, visits), trial)
                notices += trials[0].data.notices
            except RunError as error:  # Often it is too large, which is why the user asked.
                notices.append(f"The engine with one wide profile failed: {error.args[0]}")
        if not any(wide.max in profile for profile in proposed.profiles):
            notices.append(
                "To save memory, the proposal leaves out some large shapes that the wide profile holds and "
                "the workload does not. Such a request would be refused."
            )
        unique = tuple(dict.fromkeys(notices))
        return Advice(AdviceData(workload, wide, proposed, self._budget, tuple(visits), trials, unique))

    def _fitted(
        self, new_runner: _NewRunner, workload: Workload, search: ProfileSearch, notices: list[str]
    ) -> Runner:
        """A runner with the proposal loaded. One over the budget is proposed again, smaller."""
        tried: list[StudyData] = []
        runner = self._loaded(new_runner, search.propose(self._most), workload.notices)
        while self._budget is not None:
            if (held := held_bytes(runner.data)) is None:
                notices.append("The memory budget was not applied, as this runtime does not tell the memory.")
            if held is None or held <= self._budget:
                break
            tried.append(runner.data)
            is_last = len(tried) == _MOST_BUILDS - 1
            smaller = smaller_proposal(search, workload, runner.data, self._budget, is_last)
            if smaller is None or len(tried) == _MOST_BUILDS:
                least = min(reversed(tried), key=lambda data: held_bytes(data) or 0)
                if least is tried[-1]:
                    break
                runner.close()
                return self._loaded(new_runner, least.profiles)
            runner.log(f"These profiles take {held:,} bytes, which is over the budget. Trying smaller ones.")
            runner.close()
            runner = self._loaded(new_runner, smaller)
        return runner

    def _loaded(
        self, new_runner: _NewRunner, profiles: Sequence[Profile], notices: Sequence[str] = ()
    ) -> Runner:
        """The CPU has nothing to compare, so it loads nothing."""
        runner = new_runner(profiles)
        runner.data = replace(runner.data, name=self._source.name)
        try:
            for text in notices:
                runner.notice(text)
            if not runner.data.environment.is_cpu:
                runner.build()
                runner.load()
        except BaseException:
            runner.close()
            raise
        return runner

    def _trial(self, runner: Runner, visits: Sequence[SampledShape]) -> TimedWorkload:
        warm(runner, visits, self._inputs)
        return time_workload(runner, visits, self._iterations, self._inputs)


def smaller_proposal(
    search: ProfileSearch, workload: Workload, built: StudyData, budget: int, is_last: bool
) -> tuple[Profile, ...] | None:
    """What to try after an engine that was over the budget, or None if nothing is left.

    Activations are taken to grow in step with the inputs' elements. Once the maxes can shrink no further,
    only fewer profiles can help, on a runtime that keeps weights for each.
    """
    count, weights, activations = len(built.profiles), built.memory.weights_bytes, built.memory.context_bytes
    assert weights is not None and activations is not None
    largest = max(workload.elements(workload.sizes_of(profile.max)) for profile in built.profiles)
    least = search.least_limit(count)
    if largest > least and weights < budget:
        wanted = 0 if is_last else math.floor(0.98 * largest * (budget - weights) / activations)
        return search.propose(count, max(wanted, least))
    # At best, the weights are in proportion to the profiles.
    hopeful = [
        fewer
        for fewer in range(1, count)
        if weights * fewer / count + activations * search.least_limit(fewer) / largest <= budget
    ]
    return search.propose(hopeful[-1], search.least_limit(hopeful[-1])) if hopeful else None
