"""One line of a lab's history: a study, and what it takes to add to it or to make it again."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trtlab.core.errors import InputError
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.study import Study
from trtlab.views.names import clip, printable
from trtlab.views.numbers import counted
from trtlab.widgets.state.sources import Model


def newly_measured(before: StudyData, after: StudyData) -> dict[int, Measurement]:
    """By their place in `after`. They are told by their samples, which finding dims leaves as they were."""
    known = {id(item.compute_ms) for item in before.measurements}
    return {place: item for place, item in enumerate(after.measurements) if id(item.compute_ms) not in known}


def stamp_of(path: Path) -> tuple[int, int] | None:
    """A file's size and time of change."""
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


@dataclass(eq=False)
class Entry:
    number: int
    study: Study
    #: For a study that was opened: the Python expression that gives it.
    expression: str | None = None
    #: For a build: the model, and the arguments of `trtlab.explore` that are not at their default.
    model: Model | None = None
    options: dict[str, Any] = field(default_factory=dict)
    #: The model file's stamp when it was built.
    stamp: tuple[int, int] | None = None
    #: The lab's own copy of the engine. The CPU builds none.
    engine: Path | None = None
    #: "measuring", "cancelled" or "failed", unless the build ran to its end.
    unfinished: str | None = None
    #: Whether shapes were added after the build.
    extended: bool = False

    @property
    def data(self) -> StudyData:
        return self.study._data

    def unchanged_model(self) -> Model:
        assert self.model is not None
        path = self.model.source.path
        if stamp_of(path) != self.stamp:
            raise InputError(f'"{path}" has changed since this study was made. Build it again.')
        return self.model

    @property
    def why_no_second_build(self) -> str | None:
        if self.data.environment.is_cpu:
            return "The CPU backend builds no engine."
        if self.model is None or self.model.is_engine:
            return "That takes a second build: open the ONNX model, and build it in this lab."
        return None

    @property
    def label(self) -> str:
        """What tells it from its neighbours in the history."""
        data = self.data
        level = None if data.build is None else data.build.settings.optimization_level
        facts = [
            clip(printable(data.name), 40),
            "CPU" if data.environment.is_cpu else None,
            None if data.build is None else data.build.settings.precision,
            None if level is None else f"level {level}",
            counted(len(data.profiles), "profile") if len(data.profiles) > 1 else None,
            counted(len(data.measurements), "shape"),
            "opened" if self.model is None else self.unfinished,
        ]
        return f"{self.number}. " + " · ".join(filter(None, facts))
