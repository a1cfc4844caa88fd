"""What a check is: a pass that goes back over the measured shapes, from the user's process."""

from __future__ import annotations

from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from trtlab.capture.building.engine_builder import EngineBuilder
from trtlab.capture.client.workers import Workers
from trtlab.capture.shared.events import Listener
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.model_graph import ModelGraph
from trtlab.core.study.peaks import Peaks
from trtlab.core.study.study_data import StudyData

#: A measurement that a check has added to, or a result that holds for all shapes.
CheckResult = Measurement | ModelGraph | Peaks
#: Each result, as soon as it is ready.
CheckResults = Generator[CheckResult, None, None]


class CheckOptions(NamedTuple):
    """What the user asked for, under the names of `trtlab.explore`'s arguments."""

    settings: MeasureSettings = MeasureSettings()
    inputs: Any = None
    concrete_dims: bool = False
    #: True to compare the outputs with those of the model itself, or another ONNX model to compare with.
    accuracy: Any = False
    #: For a runner that has loaded an engine anew: the ONNX file that the engine was built from.
    model: Path | None = None


class CheckContext(NamedTuple):
    """What a check works with."""

    #: The study as it was when the check began.
    data: StudyData
    options: CheckOptions
    listener: Listener
    #: The first holds the measured engine. Heavy work belongs in a second, so that no figure shows it.
    workers: Workers
    builder: EngineBuilder
    #: The measured engine's file. None on the CPU, and before the build.
    plan: Path | None = None
    #: That file is the user's own, and has been replaced or deleted since it was loaded.
    plan_changed: bool = False


class Check(NamedTuple):
    """A kind of measurement that is taken after the shapes are timed, mostly in a second worker."""

    is_wanted: Callable[[CheckOptions], bool]
    #: The runner stores each result as it is yielded, so a check that is cut short loses nothing.
    run: Callable[[CheckContext], CheckResults]
    #: Raises InputError for bad options. It is called before the build, so that a mistake costs no wait.
    validate: Callable[[CheckContext], object] | None = None


def with_result(data: StudyData, result: CheckResult) -> StudyData:
    """The study with a check's result in its place."""
    if isinstance(result, ModelGraph):
        return replace(data, graph=result)
    if isinstance(result, Peaks):
        return replace(data, peaks=result)
    if not result.accuracy:
        return data.with_measurement(result)
    place = (result.profile, result.shape)
    if not any((timed.profile, timed.shape) == place for timed in data.measurements):
        return replace(data, accuracy_only=(*data.accuracy_only, result))
    others = tuple(old for old in data.accuracy_only if (old.profile, old.shape) != place)
    return replace(data, accuracy_only=others).with_measurement(result)
