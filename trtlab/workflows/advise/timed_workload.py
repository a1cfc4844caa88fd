"""One engine's measurements at a sample of a workload's shapes."""

from __future__ import annotations

from msgspec import Struct

from trtlab.core.dims.shapes import Shape
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData


class SampledShape(Struct, frozen=True):
    """One shape of the sample, and the share of the requests that it stands for."""

    shape: Shape
    share: float


class TimedWorkload(Struct, frozen=True):
    data: StudyData
    #: One for each sampled shape, in the sample's order.
    measurements: tuple[Measurement, ...]
    #: Later runs of those shapes, each straight after a switch of profile. Only their first runs are of use.
    switch_measurements: tuple[Measurement, ...] = ()
