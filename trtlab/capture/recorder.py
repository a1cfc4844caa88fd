"""The study that a runner has made so far."""

from __future__ import annotations

import time

from msgspec.structs import replace

from trtlab.capture.shared.events import Listener, Progress
from trtlab.core.study.memory import MemorySample
from trtlab.core.study.messages import Message
from trtlab.core.study.study_data import StudyData
from trtlab.formats.messages.grouping import group_messages
from trtlab.formats.messages.notices import message_notices


class StudyRecorder(Listener):
    """Holds the study, adds the notices, messages and memory samples that it hears, and passes reports on.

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
        """Every change to the study goes through here. The messages of a new build become the study's."""
        self._data = data
        if data.build is not None and data.build.messages:
            self._data = replace(data, build=replace(data.build, messages=()))
            self.messages(data.build.messages)

    def messages(self, messages: tuple[Message, ...]) -> None:
        self.store(replace(self._data, messages=group_messages(self._data.messages + messages)))
        for text in message_notices(self._data.messages):
            self.notice(text)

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
