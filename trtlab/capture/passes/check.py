"""What a check is: a pass that goes back over the measured shapes, from the user's process."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from trtlab.capture.building.engine_builder import EngineBuilder
from trtlab.capture.client.workers import Workers
from trtlab.capture.shared.events import Listener
from trtlab.core.measurements import Measurement
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study_data import StudyData

#: Each measurement that a check has added to, as soon as it is ready.
CheckedShapes = Generator[Measurement, None, None]


class CheckOptions(NamedTuple):
    """What the user asked for, under the names of `trtlab.explore`'s arguments."""

    settings: MeasureSettings = MeasureSettings()
    inputs: Any = None
    concrete_dims: bool = False
    #: True to compare the outputs with those of the model itself, or another ONNX model to compare with.
    accuracy: Any = False


class CheckContext(NamedTuple):
    """What a check works with."""

    #: The study as it was when the check began.
    data: StudyData
    options: CheckOptions
    listener: Listener
    #: The first holds the measured engine. Heavy work belongs in a second, so that no figure shows it.
    workers: Workers
    builder: EngineBuilder


class Check(NamedTuple):
    """A kind of measurement that is taken after the shapes are timed, mostly in a second worker."""

    is_wanted: Callable[[CheckOptions], bool]
    #: The runner stores each measurement as it is yielded, so a check that is cut short loses nothing.
    run: Callable[[CheckContext], CheckedShapes]
    #: Raises InputError for bad options. It is called before the build, so that a mistake costs no wait.
    validate: Callable[[CheckContext], object] | None = None
