"""Telling a build that ended the worker process from a worker that was stopped."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from trtlab.capture.shared.ways_out import REPORT_IT
from trtlab.core.diagnosis.blockers import BuildFailure
from trtlab.core.errors import RunError
from trtlab.formats.messages.causes import quote

_SIGKILL = 9
#: What C++ prints of an exception that nothing caught, or of a failed assertion.
_LAST_WORDS = re.compile(r"(?:what\(\): +|LLVM ERROR: |Assertion ).+")


@contextmanager
def death_as_failed_build() -> Iterator[None]:
    """If the worker dies in this block, and nobody stopped it, give the error a `_build_failure`."""
    try:
        yield
    except RunError as error:
        if error._exit_code is not None:
            error._build_failure = _failure(error, error._exit_code)
        raise


def _failure(error: RunError, exit_code: int) -> BuildFailure:
    reason = error.args[0].partition(". ")[0].rstrip(".")
    if exit_code == -_SIGKILL or "bad_alloc" in error.log:
        advice = "Free some of the machine's memory, or lower the max shapes or the optimisation level."
        return BuildFailure("builder", "memory", reason, advice)
    last_words = _LAST_WORDS.search(error.log.partition("Fatal Python error")[0].rstrip().rpartition("\n")[2])
    if last_words is not None:
        reason += f": {quote(last_words[0])}"
    return BuildFailure("builder", "crash", reason, REPORT_IT)
