"""A workflow's result in a lab, and the question that it answers."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar


class WorkflowResult(Protocol):
    @property
    def _data(self) -> Any: ...

    def _repr_html_(self) -> str: ...


Result = TypeVar("Result", bound=WorkflowResult)
#: All that a result depends on, by the words that name each part, such as "the model".
Question = dict[str, object]


class Answer(Generic[Result]):
    """The job's thread gives it a result, and any thread may read that."""

    def __init__(self, question: Question) -> None:
        #: The question as it was asked, and then as it stood once each of the result's proposals was taken.
        self.questions = [question]
        self._result: Result | None = None
        self._so_far: Callable[[], Result] | None = None
        self._lock = threading.RLock()

    @property
    def result(self) -> Result | None:
        """The result so far. It is the same object until the job finds something new."""
        with self._lock:
            if self._so_far is not None:
                latest = self._so_far()
                if self._result is None or latest._data != self._result._data:
                    self._result = latest
            return self._result

    @property
    def final_result(self) -> Result | None:
        """The result, once the job has ended or been cut short."""
        with self._lock:
            if self._so_far is not None:
                return None
            return self._result

    def give(self, result: Result) -> None:
        """For a job that has nothing to show until it ends."""
        self._result = result

    @contextmanager
    def following(self, so_far: Callable[[], Result]) -> Iterator[None]:
        """For a job with partial results. The last one stays, however the job ends."""
        self._so_far = so_far
        try:
            yield
        finally:
            with self._lock:
                self._so_far = None
                self._result = so_far()

    def changes(self, now: Question) -> list[str]:
        """The parts of the question that have changed. With none, the result still holds."""
        if now in self.questions:
            return []
        return [part for part, value in now.items() if value != self.questions[-1][part]]
