"""`trtlab.advise`: propose profiles for a workload, and measure them against one wide profile."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from trtlab.advice import Advice
from trtlab.analysis.advice import AdviceData
from trtlab.analysis.profile_gain import choose_visits, held_bytes
from trtlab.analysis.profile_search import MOST_PROFILES, ProfileSearch
from trtlab.capture.console import Console
from trtlab.capture.runner import Runner
from trtlab.capture.source import Source, guard_sources, open_source
from trtlab.capture.trial import time_visits, warm
from trtlab.core.errors import InputError, RunError
from trtlab.core.profiles import Profile
from trtlab.core.settings import build_settings, size_in_bytes, whole_number
from trtlab.core.study_data import StudyData
from trtlab.core.trial import Trial, Visit
from trtlab.core.workload import Workload
from trtlab.formats.arrays import read_if_path
from trtlab.formats.workload import read_workload

if TYPE_CHECKING:
    import onnx
    import pandas as pd

_Path = str | os.PathLike[str]
_Arrays = Mapping[str, Any]
#: Gives a runner for these profiles, which has been started.
_NewRunner = Callable[[Sequence[Profile]], Runner]
_MOST_BUILDS = 4


def advise(
    model: _Path | onnx.ModelProto,
    workload: _Path | pd.DataFrame | Sequence[str | Mapping[str, Any]],
    *,
    max_profiles: int = 3,
    memory_budget: int | str | None = None,
    max_shapes: int = 16,
    precision: str = "fp32",
    inputs: _Arrays | Callable[[dict[str, tuple[int, ...]]], _Arrays] | None = None,
    backend: str = "auto",
    device: int = 0,
    workspace: int | str | None = None,
    optimization_level: int | None = None,
    tf32: bool = True,
    strongly_typed: bool = False,
    sparsity: bool | str | None = None,
    calibration: _Arrays | Iterable[_Arrays] | None = None,
    plugins: _Path | Iterable[_Path] | None = None,
    timing_cache: _Path | None = None,
    cache: bool = True,
    iterations: int | None = None,
    progress: bool = True,
    verbose: bool = False,
) -> Advice:
    """Propose profiles for the shapes that production sees, and measure them against one wide profile.

    Args:
        model: An ONNX file or an `onnx.ModelProto`.
        workload: A frame, a CSV or JSON Lines file, or a list of shapes. It has a column for each dynamic
            dim, or a `shape` column like `"ids:8x64"`. With no `count` column, the rows are the requests in
            the order of their arrival.
        max_profiles: The most profiles to propose, up to 8.
        memory_budget: The most that the weights and one context's activations may take, like "2GiB".
        max_shapes: How many of the workload's shapes to time. Each profile gets at least one.

    The other arguments are those of `explore`. Ask with the settings that you will deploy.
    """
    settings = build_settings(precision, workspace, optimization_level, tf32, strongly_typed, sparsity)
    console = _Once(progress, verbose)
    # Every build reads these, and an iterator would be spent by the first.
    options: dict[str, Any] = {
        name: list(value) if hasattr(value, "__next__") else value  # type: ignore[arg-type]
        for name, value in (("calibration", calibration), ("plugins", plugins))
    }
    options |= {"backend": backend, "device": device, "timing_cache": timing_cache, "cache": cache}
    guard_sources([timing_cache], [model], workload, inputs, options["calibration"], options["plugins"])
    with ExitStack() as runners:
        folder = runners.enter_context(
            tempfile.TemporaryDirectory(prefix="trtlab-", ignore_cleanup_errors=True)
        )
        source = open_source(model, Path(folder))
        job = AdviceJob(
            source, workload, max_profiles, memory_budget, max_shapes, iterations, read_if_path(inputs)
        )

        def started(profiles: Sequence[Profile]) -> Runner:
            runner = runners.enter_context(
                Runner(source.path, profiles, settings, **options, listener=console)
            )
            runner.start()
            return runner

        return job.run(started)


class _Once(Console):
    """Several runners have the same things to say."""

    _told: frozenset[str] = frozenset()

    def notice(self, text: str) -> None:
        if text not in self._told:
            self._told |= {text}
            super().notice(text)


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
        visits: list[Visit] = []
        trials = None
        with self._fitted(new_runner, workload, search, notices) as runner:
            proposed = runner.data
            if not proposed.environment.is_cpu and proposed.profiles != (wide,):
                visits = choose_visits(workload, [proposed.profiles], self._shapes)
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

    def _trial(self, runner: Runner, visits: Sequence[Visit]) -> Trial:
        warm(runner, visits, self._inputs)
        return time_visits(runner, visits, self._iterations, self._inputs)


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
