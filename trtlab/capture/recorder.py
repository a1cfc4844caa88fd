"""The study that a runner has made so far."""

from __future__ import annotations

import time

from msgspec.structs import replace

from trtlab.capture.shared.events import Listener, Progress
from trtlab.core.memory import MemorySample
from trtlab.core.study_data import StudyData


class StudyRecorder(Listener):
    """Holds the study, adds the notices and memory samples that it hears, and passes reports on.

    Any call to a worker can add to the study, so read `data` after the call and not before it.
    """

    def __init__(self, listener: Listener) -> None:
        self.verbose = listener.verbose
        self._listener = listener
        self._began = time.time()
        self._data = StudyData("")

    @property
    def data(self) -> StudyData:
        return self._data

    def store(self, data: StudyData) -> None:
        """Every change to the study goes through here."""
        self._data = data

    def notice(self, text: str) -> None:
        if text not in self._data.notices:
            self.store(self._data.with_notice(text))
            self._listener.notice(text)

    def memory(self, sample: MemorySample) -> None:
        since_start = replace(sample, seconds=round(sample.seconds - self._began, 3))
        self.store(replace(self._data, timeline=(*self._data.timeline, since_start)))

    def progress(self, progress: Progress) -> None:
        self._listener.progress(progress)

    def log(self, line: str) -> None:
        self._listener.log(line)

    def detail(self, text: str) -> None:
        self._listener.detail(text)
