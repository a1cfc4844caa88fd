"""Samples that a model computed from the user's, as those of a part are."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from trtlab.core.study.measurements import AS_GIVEN
from trtlab.formats.samples.arrays import Sample
from trtlab.formats.samples.reading import Samples
from trtlab.formats.samples.spool import Spool


class DerivedSample(NamedTuple):
    #: Its place in the spool.
    position: int
    #: What the user knows it by.
    name: str
    #: What was done to the user's data that it was computed from. See `Measurement.input_data`.
    change: str | None


class DerivedSamples(Samples):
    """Some of a spool's samples, with only the arrays in `names`. `origin` is the data that the user gave."""

    def __init__(
        self,
        spool: Spool,
        entries: Sequence[DerivedSample],
        names: Collection[str],
        origin: Any,
        argument: str,
    ) -> None:
        super().__init__([], argument)
        self.entries = entries
        self.is_generated = origin is None
        if isinstance(origin, Samples):
            self.path = origin.path
        self._stored = self._spool_of_runs = spool
        self._names = names

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Sample:
        return dict(self.feeds(index).items())

    def feeds(self, index: int) -> dict[str, Any]:
        sample = self._spool_of_runs[self.entries[index].position]
        return {name: sample[name] for name in self._names}

    def unchanged(self) -> DerivedSamples:
        """Without those computed from data that was fitted to another shape, unless there are no others."""
        entries = [entry for entry in self.entries if entry.change == AS_GIVEN]
        if not entries:
            return self
        result = DerivedSamples(self._spool_of_runs, entries, self._names, self, self.argument)
        result.is_generated = self.is_generated
        return result

    def name(self, index: int) -> str:
        return self.entries[index].name


def is_users_data(data: Any) -> bool:
    """Whether `inputs` or `calibration` is the user's own data, or was computed from it."""
    if isinstance(data, DerivedSamples):
        return not data.is_generated
    return data is not None
