"""Handing jobs to the local devices or to an executor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack

from trtlab.workflows.many.job import Job, Outcome, device_names, run_job


def outcomes(jobs: Mapping[str, Job], executor: Executor | None) -> Iterator[tuple[str, Outcome]]:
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
