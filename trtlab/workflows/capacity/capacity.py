"""`trtlab.capacity`: how many requests a second one GPU can serve within a p99, and how."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from trtlab.capture import notices
from trtlab.capture.client.termination import stop_signals_as_interrupt
from trtlab.capture.console import Console
from trtlab.capture.exporting import as_onnx_job
from trtlab.capture.source import Source, guard_sources, open_source
from trtlab.core.errors import InputError, quoted
from trtlab.core.options.argument_types import FilePath, Inputs, Model, Profiles
from trtlab.core.options.files import files_read
from trtlab.core.study.study_data import StudyData
from trtlab.formats.file_kinds import holds_results
from trtlab.formats.loading import load_study
from trtlab.formats.scratch import ScratchFolder
from trtlab.formats.source import user_path
from trtlab.study import Study
from trtlab.workflows.capacity.job import CapacityJob, checked_goal
from trtlab.workflows.capacity.result import Capacity
from trtlab.workflows.shared.calls import check_build_settings, keeping_partial_result, reusable
from trtlab.workflows.shared.runners import Runners

if TYPE_CHECKING:
    import pandas as pd


@stop_signals_as_interrupt()
def capacity(
    source: Model | Study,
    profiles: Profiles = None,
    *,
    p99_ms: float,
    workload: FilePath | pd.DataFrame | Sequence[str | Mapping[str, Any]] | None = None,
    memory_budget: int | str | None = None,
    requests_per_s: float | None = None,
    inputs: Inputs = None,
    progress: bool = True,
    verbose: bool = False,
    **settings: Any,
) -> Capacity:
    """Find the batching, contexts and CUDA graphs that serve the most requests a second within a p99.

    It times each batch size, simulates each plan under Poisson arrivals, and replays the best on the GPU.
    From a study it needs no GPU: it simulates one context, and replays nothing.

    Args:
        source: A model or engine as for `explore`, or a `Study`, or a file or folder that `load` opens.
        profiles: As for `explore`. Left out, one is chosen that holds the workload and batches up to 64.
        p99_ms: The time within which 99% of the requests must have their outputs, queueing included.
        workload: The requests' shapes, as for `advise`. Left out, each is a batch of 1 at the opt shape.
        memory_budget: The most GPU memory that the serving process may take, like "4GiB".
        requests_per_s: A rate to serve, for which the result gives the number of GPUs.
        inputs: Data to run on, as for `explore`.
        progress: Whether to show progress.
        verbose: Print the runtime's log.
        settings: The arguments of `build`. Ask with the settings that you will deploy.

    If the work fails or is interrupted, the exception's `study` holds the `Capacity` so far.
    """
    checked_goal(StudyData(""), p99_ms, memory_budget, requests_per_s)  # Before a slow export.
    settings = reusable(settings)
    check_build_settings("capacity", settings)
    arguments = {**settings, "profiles": profiles, "inputs": inputs}
    with (
        Runners(Console(progress, verbose)) as runners,
        _opened(source, arguments, workload, runners) as opened,
    ):
        subject, options = opened
        profiles = options.pop("profiles")
        job = CapacityJob(subject, profiles, options, p99_ms, workload, memory_budget, requests_per_s)
        with keeping_partial_result(lambda: job.capacity, "the plans so far"):
            return job.run(runners)


@contextmanager
def _opened(
    source: Any, arguments: dict[str, Any], workload: Any, runners: Runners
) -> Iterator[tuple[Source | StudyData, dict[str, Any]]]:
    """The study, or the model as a file, and the arguments in its terms."""
    study = _study_of(source)
    if study is not None:
        given = [name for name, value in arguments.items() if value is not None]
        if given:
            raise InputError(
                f"A study's engine is already built and timed, so {quoted(given)} cannot apply. "
                "Leave that out, or give the model."
            )
        yield study, arguments
        return

    guard_sources([arguments.get("timing_cache")], [source], workload, files_read(arguments))
    with as_onnx_job({**arguments, "model": source}, runners.listener) as job, ScratchFolder() as scratch:
        notices.tell(runners.listener, job.notices)
        options = dict(job.arguments)
        options.pop("shapes", None)
        yield open_source(options.pop("model"), scratch), options


def _study_of(source: Any) -> StudyData | None:
    if isinstance(source, Study):
        return source._data
    if isinstance(source, str | os.PathLike) and holds_results(user_path(source)):
        return load_study([user_path(source)])
    return None
