"""Everything that profile advice found, and its frames."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from trtlab.analysis.columns import dim_columns, make_frame, reported
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, format_shape
from trtlab.core.study_data import StudyData
from trtlab.core.workload import Workload
from trtlab.workflows.advise.profile_gain import Cost, Gain, cost_of, gain_of, held_bytes, median_ms
from trtlab.workflows.advise.timed_workload import SampledShape, TimedWorkload

if TYPE_CHECKING:
    import pandas as pd

#: Less memory than this share is not worth more profiles.
_LEAST_SAVING = 0.05


@dataclass(frozen=True, eq=False)
class AdviceData:
    workload: Workload
    wide: Profile
    #: The proposal's profiles, with what is known of its engine.
    proposed: StudyData
    budget_bytes: int | None = None
    visits: tuple[SampledShape, ...] = ()
    #: The wide engine's and the proposal's. None if the two were not compared.
    trials: tuple[TimedWorkload, TimedWorkload] | None = None
    notices: tuple[str, ...] = ()

    @cached_property
    def costs(self) -> tuple[Cost, Cost] | None:
        if self.trials is None:
            return None
        wide, proposed = self.trials
        return cost_of(self.workload, self.visits, wide), cost_of(self.workload, self.visits, proposed, wide)

    @property
    def gain(self) -> Gain | None:
        return None if self.costs is None else gain_of(*self.costs)

    @property
    def memory_gain(self) -> float | None:
        if self.trials is None:
            return None
        wide, proposed = (held_bytes(trial.data) for trial in self.trials)
        return None if not wide or proposed is None else 1 - proposed / wide

    @property
    def keeps_wide(self) -> bool:
        """Whether measuring showed that the one wide profile is the better choice."""
        if self.trials is None or self.gain is None:
            return False
        wide_fits, proposal_fits = (self.fits(trial.data) for trial in self.trials)
        saves = (self.memory_gain or 0) > _LEAST_SAVING
        if wide_fits != proposal_fits:
            return bool(wide_fits)
        if wide_fits is False:
            return (self.memory_gain or 0) <= 0
        return self.gain.verdict == "slower" or (self.gain.verdict == "within noise" and not saves)

    @property
    def chosen(self) -> StudyData:
        return self.trials[0].data if self.trials and self.keeps_wide else self.proposed

    def fits(self, data: StudyData) -> bool | None:
        """None with no budget, or if the runtime does not tell the memory."""
        held = held_bytes(data)
        return None if self.budget_bytes is None or held is None else held <= self.budget_bytes


def proposal_frame(advice: AdviceData) -> pd.DataFrame:
    """A row per proposed profile."""
    data, workload = advice.proposed, advice.workload
    shares = np.bincount(workload.routes(data.profiles), workload.shares, len(data.profiles))
    activations = dict(enumerate(data.memory.profile_bytes))
    rows = [
        (index, *map(format_shape, (each.min, each.opt, each.max)), shares[index], activations.get(index))
        for index, each in enumerate(data.profiles)
    ]
    types = {"profile": "Int64", "min": "string", "opt": "string", "max": "string", "share": "Float64"}
    origin = {"share": "computed from the workload", "profile_activation_bytes": reported(data)}
    return make_frame(data, types | {"profile_activation_bytes": "Int64"}, rows, origin)


def latency_frame(advice: AdviceData) -> pd.DataFrame:
    """A row per shape that both engines were timed at."""
    dims, rows = dim_columns(advice.proposed), []
    if advice.trials is not None:
        for visit, wide, own in zip(advice.visits, *(trial.timed for trial in advice.trials), strict=True):
            sizes = (axis.value(visit.shape) for axis in dims.values())
            rows.append(
                (own.profile, format_shape(visit.shape), *sizes, visit.share, median_ms(wide), median_ms(own))
            )
    types = {"profile": "Int64", "shape": "string"} | dict.fromkeys(dims, "Int64")
    origin = {
        "share": "computed: the requests that this shape stands for",
        **dict.fromkeys(("wide_ms", "proposal_ms"), "measured: the median GPU compute time"),
    }
    return make_frame(advice.proposed, types | dict.fromkeys(origin, "Float64"), rows, origin)


def engines_frame(advice: AdviceData) -> pd.DataFrame:
    """A row for the wide engine and one for the proposal's."""
    basis = "shares, taken as independent" if advice.workload.order is None else "order"
    origin = {
        "compute_ms": "computed: the measured medians, weighted by share",
        "switch_rate": f"computed from the workload's {basis}",
        "switch_ms": "measured: a first run after a switch, less one after a change of shape",
        "request_ms": "computed: compute_ms + switch_rate * switch_ms",
        "shape_change_ms": "measured: a first run after a change of shape, less a steady one",
    }
    memory = {
        "weights_bytes": advice.proposed.memory.weights_origin or reported(advice.proposed),
        "context_activation_bytes": reported(advice.proposed),
        "held_bytes": "computed: the weights and a default context's activations",
    }
    rows = []
    if advice.trials is not None and advice.costs is not None:
        for name, trial, cost in zip(("wide", "proposal"), advice.trials, advice.costs, strict=True):
            data = trial.data
            sizes = (data.memory.weights_bytes, data.memory.context_bytes, held_bytes(data))
            rows.append((name, len(data.profiles), *(getattr(cost, column) for column in origin), *sizes))
    types = {"engine": "string", "profiles": "Int64"} | dict.fromkeys(origin, "Float64")
    return make_frame(advice.proposed, types | dict.fromkeys(memory, "Int64"), rows, origin | memory)


def as_arguments(workload: Workload, profile: Profile) -> dict[str, Any]:
    """A profile as `explore` takes it: by dim, unless there is a shape tensor or a name is ambiguous."""
    ends: tuple[Shape, ...] = (profile.min, profile.opt, profile.max)
    names = [axis.name for axis in workload.axes]
    if any(spec.is_shape_tensor or spec.name in names for spec in workload.inputs):
        return {name: tuple(end[name] for end in ends) for name in profile.min}
    return dict(zip(names, zip(*map(workload.sizes_of, ends), strict=True), strict=True))
