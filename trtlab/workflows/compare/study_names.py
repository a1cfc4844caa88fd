"""Default names for a comparison's studies, which tell them apart."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from trtlab.core.study.study_data import StudyData


def distinct_names(studies: Sequence[StudyData], paths: Sequence[Path | None]) -> list[str]:
    """Name the studies by their files, or else by what differs between them, or else by number."""
    names = _names_from_paths(paths)
    if names is not None:
        return names
    names = _names_from_traits(studies)
    if _all_differ(names):
        return names
    return [f"{names[index] or data.name} #{index + 1}" for index, data in enumerate(studies)]


def _names_from_paths(paths: Sequence[Path | None]) -> list[str] | None:
    """The file names, with their folders if need be. None if a study has no path, or the names clash."""
    absolute_paths = [path.absolute() for path in paths if path is not None]
    if len(absolute_paths) < len(paths):
        return None
    for depth in (1, 2):
        names = ["/".join(path.parts[-depth:]).removesuffix(".trtlab") for path in absolute_paths]
        if _all_differ(names):
            return names
    return None


def _names_from_traits(studies: Sequence[StudyData]) -> list[str]:
    """Add the model, the precision, the runtime and the device, each only if it tells more studies apart."""
    traits: list[Sequence[str | None]] = [
        [data.name for data in studies],
        [_precision(data) for data in studies],
        [data.environment.runtime for data in studies],
        [data.environment.device for data in studies],
    ]
    names = [""] * len(studies)
    for values in traits:
        longer_names = [f"{name} {value or ''}".strip() for name, value in zip(names, values, strict=True)]
        if len(set(longer_names)) > len(set(names)):
            names = [name or data.name for name, data in zip(longer_names, studies, strict=True)]
    return names


def _precision(data: StudyData) -> str | None:
    if data.environment.is_cpu:
        return "CPU"
    if data.build is None:
        return None
    return data.build.settings.precision


def _all_differ(names: Sequence[str]) -> bool:
    return len(set(names)) == len(names)
