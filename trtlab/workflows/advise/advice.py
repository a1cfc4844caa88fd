"""What `trtlab.advise` returns."""

from __future__ import annotations

from typing import Any

import pandas as pd

from trtlab.study import Study
from trtlab.workflows.advise.advice_data import (
    AdviceData,
    as_arguments,
    engines_frame,
    latency_frame,
    proposal_frame,
)
from trtlab.workflows.advise.summary import advice_html, advice_text, python_code, trtexec_flags


class Advice:
    """Profiles for a workload, and what they measurably gain over one wide profile. See docs/advice.md."""

    def __init__(self, data: AdviceData) -> None:
        self._data = data

    @property
    def profiles(self) -> list[dict[str, Any]]:
        """What to build, as `explore` takes it: the proposal, or one wide profile if that proved better."""
        return [as_arguments(self._data.workload, each) for each in self._data.chosen.profiles]

    @property
    def python(self) -> str:
        """`profiles` as source code."""
        return python_code(self._data)

    @property
    def trtexec(self) -> str:
        """`profiles` as flags for trtexec or `trtlab build`, quoted for a POSIX shell."""
        return trtexec_flags(self._data.workload, self._data.chosen.profiles)

    @property
    def verdict(self) -> str:
        """The proposal's latency: "faster", "slower", "within noise" or "unmeasured"."""
        return "unmeasured" if self._data.gain is None else self._data.gain.verdict

    @property
    def latency_gain(self) -> float | None:
        """The share of the wide engine's time that the proposal saves, switches included."""
        return None if self._data.gain is None else self._data.gain.share

    @property
    def latency_noise(self) -> float | None:
        """How large a `latency_gain` can come of noise alone."""
        return None if self._data.gain is None else self._data.gain.noise

    @property
    def memory_gain(self) -> float | None:
        """The share of the wide engine's weights and activations that the proposal saves."""
        return self._data.memory_gain

    @property
    def within_budget(self) -> bool | None:
        """Whether `profiles` meet the memory budget. None if there is none, or it could not be checked."""
        return self._data.fits(self._data.chosen)

    @property
    def proposal(self) -> pd.DataFrame:
        """A row per proposed profile, whatever the verdict."""
        return proposal_frame(self._data)

    @property
    def engines(self) -> pd.DataFrame:
        """The mean request's time and the memory, for the wide engine and for the proposal's."""
        return engines_frame(self._data)

    @property
    def latency(self) -> pd.DataFrame:
        """A row per shape that was timed."""
        return latency_frame(self._data)

    @property
    def studies(self) -> dict[str, Study]:
        """The measurements, under "wide" and "proposal". Empty if there are none."""
        trials = zip(("wide", "proposal"), self._data.trials or (), strict=False)
        return {name: Study(trial.data) for name, trial in trials}

    @property
    def notices(self) -> tuple[str, ...]:
        return self._data.notices

    def __repr__(self) -> str:
        return advice_text(self._data)

    def _repr_html_(self) -> str:
        return advice_html(self._data)
