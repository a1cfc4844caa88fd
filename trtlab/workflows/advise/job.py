"""The steps of profile advice: propose profiles, fit them to the memory budget, time and revise them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from trtlab.capture.runner import Runner
from trtlab.capture.source import Source
from trtlab.core.dims.profiles import Profile
from trtlab.core.errors import InputError, RunError
from trtlab.core.options.checks import size_in_bytes, whole_number
from trtlab.core.study.study_data import StudyData
from trtlab.core.workload import Workload
from trtlab.formats.workload.reading import read_workload
from trtlab.workflows.advise.advice import Advice
from trtlab.workflows.advise.advice_data import AdviceData, with_trtexec_notice
from trtlab.workflows.advise.profile_gain import held_bytes, sample_shapes
from trtlab.workflows.advise.profile_search import MOST_PROFILES, ProfileSearch
from trtlab.workflows.advise.switch_cost import is_better, second_proposal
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
        if source.is_engine:
            raise InputError(f'"{source.name}" is an engine, so its profiles are fixed. Give the ONNX model.')
        self._source = source
        self._workload = workload
        self._inputs = inputs
        self._max_profiles = whole_number("max_profiles", max_profiles, 1, MOST_PROFILES)
        self._budget: int | None = None
        if memory_budget is not None:
            self._budget = size_in_bytes("memory_budget", memory_budget)
        self._max_shapes = whole_number("max_shapes", max_shapes, 1, 1000)
        self._iterations: int | None = None
        if iterations is not None:
            self._iterations = whole_number("iterations", iterations, 1, 1_000_000)

    def run(self, new_runner: _NewRunner) -> Advice:
        workload = read_workload(self._workload, self._source.inputs)
        search = ProfileSearch(workload)
        notices = list(workload.notices)
        runner = self._load_proposal(new_runner, workload, search, notices)
        first = self._compare(runner, new_runner, workload, search, notices)
        advice = self._with_switches_counted(first, new_runner, search, notices)
        return Advice(with_trtexec_notice(advice))

    def _with_switches_counted(
        self, first: AdviceData, new_runner: _NewRunner, search: ProfileSearch, notices: Sequence[str]
    ) -> AdviceData:
        """Search again with the measured cost of a switch, and measure the result if it promises a gain."""
        proposal = second_proposal(search, first)
        if proposal is None:
            return first
        if not proposal.is_promising:
            return replace(first, second_profiles=proposal.profiles)
        try:
            runner = self._load(new_runner, proposal.profiles)
            second = self._compare(runner, new_runner, first.workload, search, notices)
        except RunError as error:
            notice = f"A second proposal, with fewer switches of profile, failed: {error.args[0]}"
            return replace(first, notices=(*first.notices, notice))
        if second.gain is None:
            notice = "A second proposal, with fewer switches, was not compared: the wide engine failed."
            return replace(first, notices=(*first.notices, notice))
        if is_better(second, first):
            return replace(second, second_profiles=proposal.profiles, runner_up=first)
        return replace(first, second_profiles=proposal.profiles, runner_up=second)

    def _compare(
        self,
        proposal_runner: Runner,
        new_runner: _NewRunner,
        workload: Workload,
        search: ProfileSearch,
        earlier_notices: Sequence[str],
    ) -> AdviceData:
        """Time a loaded proposal and close it. Then time one wide profile at the same shapes."""
        notices = list(earlier_notices)
        sample: list[SampledShape] = []
        proposal_timing = None
        with proposal_runner as runner:
            (wide,) = search.propose(1)
            proposed = runner.data
            if not proposed.environment.is_cpu and proposed.profiles != (wide,):
                sample = sample_shapes(workload, [proposed.profiles], self._max_shapes)
                proposal_timing = self._time(runner, sample)
                proposed = proposal_timing.data
        notices += proposed.notices

        timings = None
        if proposal_timing is not None:
            try:
                with self._load(new_runner, (wide,)) as runner:
                    wide_timing = self._time(runner, sample)
            except RunError as error:  # Often it is too large, which is why the user asked.
                notices.append(f"The engine with one wide profile failed: {error.args[0]}")
            else:
                timings = (wide_timing, proposal_timing)
                notices += wide_timing.data.notices

        if not any(wide.max in profile for profile in proposed.profiles):
            notices.append(
                "To save memory, the proposal leaves out some large shapes that the wide profile holds and "
                "the workload does not. Such a request would be refused."
            )
        unique_notices = tuple(dict.fromkeys(notices))
        return AdviceData(workload, wide, proposed, self._budget, tuple(sample), timings, unique_notices)

    def _load_proposal(
        self, new_runner: _NewRunner, workload: Workload, search: ProfileSearch, notices: list[str]
    ) -> Runner:
        """A runner with the proposed profiles loaded. While they are over the budget, smaller ones are built.

        If none fits, it has those that took the least memory.
        """
        runner = self._load(new_runner, search.propose(self._max_profiles), workload.notices)
        if self._budget is None:
            return runner

        over_budget: list[StudyData] = []
        while True:
            held = held_bytes(runner.data)
            if held is None:
                notices.append("The memory budget was not applied, as this runtime does not tell the memory.")
                return runner
            if held <= self._budget:
                return runner
            over_budget.append(runner.data)
            is_last = len(over_budget) == _MOST_BUILDS - 1
            smaller = smaller_proposal(search, runner.data, self._budget, is_last)
            if smaller is None or len(over_budget) == _MOST_BUILDS:
                break
            runner.listener.log(
                f"These profiles take {held:,} bytes, which is over the budget. Trying smaller ones."
            )
            runner.close()
            runner = self._load(new_runner, smaller)

        # Of equals take the latest, which is loaded already.
        smallest = min(reversed(over_budget), key=lambda data: held_bytes(data) or 0)
        if smallest is over_budget[-1]:
            return runner
        runner.close()
        return self._load(new_runner, smallest.profiles)

    def _load(
        self, new_runner: _NewRunner, profiles: Sequence[Profile], notices: Sequence[str] = ()
    ) -> Runner:
        """A runner with an engine of these profiles. The CPU has nothing to compare, so it loads nothing."""
        runner = new_runner(profiles)
        runner.rename(self._source.name)
        try:
            for text in notices:
                runner.listener.notice(text)
            if not runner.data.environment.is_cpu:
                runner.build()
                runner.load()
        except BaseException:
            runner.close()
            raise
        return runner

    def _time(self, runner: Runner, sample: Sequence[SampledShape]) -> TimedWorkload:
        warm(runner, sample, self._inputs)
        return time_workload(runner, sample, self._iterations, self._inputs)


def smaller_proposal(
    search: ProfileSearch, built: StudyData, budget: int, is_last: bool
) -> tuple[Profile, ...] | None:
    """What to try after an engine that was over the budget, or None if nothing is left.

    Activations are taken to grow in step with the inputs' elements. Once the maxes can shrink no further,
    only fewer profiles can help, on a runtime that keeps weights for each. The last try shrinks all it can.
    """
    count = len(built.profiles)
    weights = built.memory.weights_bytes
    activations = built.memory.context_bytes
    assert weights is not None and activations is not None
    most_elements = search.most_elements(built.profiles)
    least_limit = search.least_limit(count)
    if most_elements > least_limit and weights < budget:
        if is_last:
            return search.propose(count, least_limit)
        fitting_elements = math.floor(0.98 * most_elements * (budget - weights) / activations)
        return search.propose(count, max(fitting_elements, least_limit))

    for fewer in reversed(range(1, count)):
        limit = search.least_limit(fewer)
        # At best, the weights are in proportion to the profiles.
        if weights * fewer / count + activations * limit / most_elements <= budget:
            return search.propose(fewer, limit)
    return None
