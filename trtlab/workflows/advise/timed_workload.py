"""An engine, timed at a sample of a workload's shapes."""

from __future__ import annotations

from msgspec import Struct

from trtlab.core.dims.shapes import Shape
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData


class SampledShape(Struct, frozen=True):
    """One shape of the sample, and the share of the requests that it stands for."""

    shape: Shape
    share: float


class TimedWorkload(Struct, frozen=True):
    data: StudyData
    #: One for each visit, in the sample's order.
    timed: tuple[Measurement, ...]
    #: Later returns to those shapes from another profile. Only their first runs are of use.
    returns: tuple[Measurement, ...] = ()
