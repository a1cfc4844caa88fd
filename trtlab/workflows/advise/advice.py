"""What `trtlab.advise` returns."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pandas as pd

from trtlab.study import Study
from trtlab.workflows.advise.advice_data import ENGINE_NAMES, AdviceData
from trtlab.workflows.advise.frames import engines_frame, latency_frame, proposal_frame
from trtlab.workflows.advise.profile_code import profile_argument, python_code, trtexec_flags
from trtlab.workflows.advise.views.summary import advice_html, advice_text


class Advice:
    """Profiles for a workload, and what they measurably gain over one wide profile. See docs/advice.md."""

    def __init__(self, data: AdviceData) -> None:
        self._data = data

    @property
    def profiles(self) -> list[dict[str, Any]]:
        """What to build, as `explore` takes it: the proposal, or one wide profile if that proved better."""
        return [profile_argument(self._data.workload, profile) for profile in self._data.chosen.profiles]

    @property
    def python(self) -> str:
        """`profiles` as source code."""
        return python_code(self._data.workload, self._data.chosen.profiles)

    @property
    def trtexec(self) -> str:
        """`profiles` as flags for trtexec or `trtlab build`, quoted for a POSIX shell."""
        return trtexec_flags(self._data.workload, self._data.chosen.profiles)

    @property
    def verdict(self) -> str:
        """The proposal's latency: "faster", "slower", "within noise" or "unmeasured"."""
        gain = self._data.gain
        if gain is None:
            return "unmeasured"
        return gain.verdict

    @property
    def latency_gain(self) -> float | None:
        """The share of the wide engine's time that the proposal saves, switches included."""
        gain = self._data.gain
        if gain is None:
            return None
        return gain.share

    @property
    def latency_noise(self) -> float | None:
        """How large a `latency_gain` can come of noise alone."""
        gain = self._data.gain
        if gain is None:
            return None
        return gain.noise

    @property
    def memory_gain(self) -> float | None:
        """The share of the wide engine's weights and activations that the proposal saves."""
        return self._data.memory_gain

    @property
    def within_budget(self) -> bool | None:
        """Whether `profiles` meet the memory budget. None if there is none, or it could not be checked."""
        return self._data.fits_budget(self._data.chosen)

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
        timings = self._data.timings
        if timings is None:
            return {}
        return {name: Study(timing.data) for name, timing in zip(ENGINE_NAMES, timings, strict=True)}

    @property
    def notices(self) -> tuple[str, ...]:
        return self._data.notices

    def to_html(self, path: str | os.PathLike[str]) -> Path:
        """Write the advice as one file that opens offline, with a plot of the workload and the profiles."""
        from trtlab.workflows.advise.views.page import write_advice_page

        return write_advice_page(self._data, path)

    def __repr__(self) -> str:
        return advice_text(self._data)

    def _repr_html_(self) -> str:
        return advice_html(self._data)
