"""How the plots with a row per shape name those shapes and their profiles."""

from __future__ import annotations

from collections.abc import Sequence

from trtlab.analysis.time.scaling import shape_labels
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.views.names import clip_apart
from trtlab.views.numbers import counted
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.fonts import drawable


def label_shape_rows(canvas: Canvas, data: StudyData, measurements: Sequence[Measurement]) -> None:
    """Name a row for each measurement by its shape."""
    label_rows(canvas, with_profiles(measurements, shape_labels(data, measurements)))


def label_rows(canvas: Canvas, labels: Sequence[str]) -> None:
    """Name the rows, clipping long labels so that they still differ."""
    canvas.rows(clip_apart([drawable(label) for label in labels], canvas.label_width))


def with_profiles(measurements: Sequence[Measurement], labels: list[str]) -> list[str]:
    """Start each measurement's label with its profile, unless they all have the same one."""
    if _profile_count(measurements) <= 1:
        return labels
    pairs = zip(measurements, labels, strict=True)
    return [f"profile {measurement.profile}, {label}" for measurement, label in pairs]


def profiles_caption(measurements: Sequence[Measurement]) -> str:
    """Such as `Profile 0` or `3 profiles`."""
    count = _profile_count(measurements)
    if count == 1:
        return f"Profile {measurements[0].profile}"
    return counted(count, "profile")


def _profile_count(measurements: Sequence[Measurement]) -> int:
    return len({measurement.profile for measurement in measurements})
