"""Finding the measurement that a user means by `profile=` and `shape=`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from trtlab.analysis.columns import dim_columns, shape_text
from trtlab.core.dims.axes import dynamic_dims
from trtlab.core.dims.shapes import parse_shape, spelled_out
from trtlab.core.errors import InputError, quoted
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData


def profile_indices(data: StudyData) -> list[int]:
    """Every profile that the study knows anything of."""
    found = {layer.profile for layer in data.layers} | {item.profile for item in data.measurements}
    return sorted(found.union(range(len(data.profiles))))


def measurements_of(data: StudyData, profile: int | None) -> list[Measurement]:
    """The measurements of one profile, or of all."""
    if profile is not None and profile not in profile_indices(data):
        known = ", ".join(map(str, profile_indices(data))) or "none"
        hint = f" For a shape, write shape={profile!r}." if isinstance(profile, str | Mapping) else ""
        raise InputError(f"There is no profile {profile!r}. This study's profiles are: {known}.{hint}")
    return [item for item in data.measurements if profile is None or item.profile == profile]


def select(data: StudyData, profile: int | None = None, shape: Any = None) -> Measurement:
    """The measurement at a shape, in the first profile that has it unless one is named.

    `shape` is "min", "opt", "max", trtexec's string, or a dict by input or dim; naming only some inputs
    or dims is enough if one measured shape fits. The default is opt, or the middle shape if opt was not
    measured.
    """
    candidates = measurements_of(data, profile)
    if not candidates:
        where = "This study" if profile is None else f"Profile {profile}"
        raise InputError(f"{where} has no measurements. Measure it with trtlab.explore.")
    if shape is None:
        candidates = [item for item in candidates if item.profile == candidates[0].profile]
        at_opt = [item for item in candidates if "opt" in points(data, item)]
        return at_opt[0] if at_opt else candidates[len(candidates) // 2]
    found = [item for item in candidates if _matches(data, item, shape)]
    if not found:
        measured = quoted(dict.fromkeys(filter(None, map(shape_text, candidates))))
        raise InputError(f"The shape {shape!r} was not measured. The measured shapes are: {measured}.")
    found = [item for item in found if item.profile == found[0].profile]
    if len(found) > 1:
        raise InputError(f"The shape {shape!r} fits several: {quoted(map(shape_text, found))}. Name one.")
    return found[0]


def select_or_bare(data: StudyData, profile: int | None = None, shape: Any = None) -> Measurement:
    """As `select`. Where nothing was measured, as in a lone inspector file, it is an empty measurement."""
    if shape is None and not measurements_of(data, profile):
        return Measurement(next(iter(profile_indices(data)), 0) if profile is None else profile)
    return select(data, profile, shape)


def points(data: StudyData, measurement: Measurement) -> list[str]:
    """Which of its profile's "min", "opt" and "max" a measurement's shape is."""
    if not 0 <= measurement.profile < len(data.profiles):
        return []
    profile = data.profiles[measurement.profile]
    return [end for end in ("min", "opt", "max") if getattr(profile, end) == measurement.shape]


def point_text(data: StudyData, measurement: Measurement) -> str | None:
    """The `point` column's cell, such as "min,opt"."""
    return ",".join(points(data, measurement)) or None


def _matches(data: StudyData, measurement: Measurement, shape: Any) -> bool:
    if isinstance(shape, str) and shape in ("min", "opt", "max"):
        return shape in points(data, measurement)
    wanted = parse_shape(shape) if isinstance(shape, str) else shape
    if not isinstance(wanted, Mapping):
        raise InputError(f'A shape must be like "opt", "ids:8x64" or {{"batch": 8}}, not {shape!r}.')
    known: dict[str, Any] = {}
    for column, axis in ({dim.name: dim for dim in dynamic_dims(data.inputs)} | dim_columns(data)).items():
        known[column] = known[axis.name] = (axis.value(measurement.shape or {}),)
    known.update(measurement.shape or {})
    return all(
        known.get(name) == (tuple(value) if isinstance(value, list | tuple) else (value,))
        for name, value in spelled_out(wanted, measurement.shape or {}).items()
    )
