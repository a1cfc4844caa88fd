"""Handing build jobs to the local devices or to an executor."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed

from trtlab.workflows.many.device_lock import device_names
from trtlab.workflows.many.job import BuildJob, JobResult, run_job, run_job_on_executor


def run_jobs(jobs: Mapping[str, BuildJob], executor: Executor | None) -> Iterator[tuple[str, JobResult]]:
    """Yield each job's key and result as it ends. With no executor, each local device runs one at a time."""
    if executor is not None:
        yield from _run_on_executor(jobs, executor)
        return
    device_count = _local_device_count(jobs.values())
    if device_count == 1:
        yield from _run_in_this_thread(jobs)
        return
    threads = ThreadPoolExecutor(device_count, thread_name_prefix="trtlab-many")
    try:
        yield from _run_on_executor(jobs, threads)
    finally:
        threads.shutdown(wait=False)


def _local_device_count(jobs: Iterable[BuildJob]) -> int:
    backends = {str(job.options.get("backend")) for job in jobs}
    return max((len(device_names(backend)) for backend in backends), default=1)


def _run_in_this_thread(jobs: Mapping[str, BuildJob]) -> Iterator[tuple[str, JobResult]]:
    """In the caller's own thread, Ctrl-C stops the build that is running."""
    for key, job in jobs.items():
        try:
            result = run_job(job)
        except Exception as error:  # noqa: BLE001 - A fault, even in a user's function, spares other builds.
            result = _unfinished(error)
        yield key, result


def _run_on_executor(jobs: Mapping[str, BuildJob], executor: Executor) -> Iterator[tuple[str, JobResult]]:
    """If the caller stops early, the jobs that have not started are cancelled."""
    keys: dict[Future[JobResult], str] = {}
    try:
        for key, job in jobs.items():
            try:
                future = executor.submit(run_job_on_executor, job)
            except Exception as error:  # noqa: BLE001 - Each executor has its own errors.
                yield key, _unfinished(error)
            else:
                keys[future] = key
        for future in as_completed(keys):
            try:
                result = future.result()
            except Exception as error:  # noqa: BLE001
                result = _unfinished(error)
            yield keys[future], result
    finally:
        for future in keys:
            future.cancel()


def _unfinished(error: Exception) -> JobResult:
    return JobResult(None, f"The build did not finish: {type(error).__name__}: {error}")
