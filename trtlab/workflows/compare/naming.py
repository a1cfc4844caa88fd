"""Telling a comparison's studies apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.core.study_data import StudyData
from trtlab.workflows.compare.head_to_head import Contest

_TRAITS: tuple[Callable[[StudyData], str | None], ...] = (
    lambda data: data.name,
    lambda data: "CPU" if data.environment.is_cpu else data.build.settings.precision if data.build else None,
    lambda data: data.environment.runtime,
    lambda data: data.environment.device,
)


def distinct_names(studies: Sequence[StudyData], paths: Sequence[Path | None]) -> list[str]:
    """The ends of their paths, or else the first traits that tell them apart, or else their places."""
    known = [path.absolute() for path in paths if path is not None]
    for depth in (1, 2) if len(known) == len(studies) else ():
        names = ["/".join(path.parts[-depth:]).removesuffix(".trtlab") for path in known]
        if len(set(names)) == len(names):
            return names
    names = [""] * len(studies)
    for trait in _TRAITS:
        longer = [f"{name} {trait(data) or ''}".strip() for name, data in zip(names, studies, strict=True)]
        if len(set(longer)) > len(set(names)):
            names = [name or data.name for name, data in zip(longer, studies, strict=True)]
    if len(set(names)) == len(names):
        return names
    return [
        f"{name or data.name} #{at}" for at, (name, data) in enumerate(zip(names, studies, strict=True), 1)
    ]


def choose(contests: Sequence[Contest], candidate: str | None) -> Contest:
    names = [contest.candidate.name for contest in contests]
    if candidate is not None and candidate not in names:
        raise InputError(
            f'There is no candidate "{candidate}".{did_you_mean(candidate, names)} Use {quoted(names)}.'
        )
    return contests[0 if candidate is None else names.index(candidate)]


def notices_of(contests: Sequence[Contest], *, warnings: bool = True, notes: bool = True) -> list[str]:
    """Each led by the candidate that it is about."""
    return [
        f"{contest.candidate.name}: {text}"
        for contest in contests
        for text in (*(contest.warnings if warnings else ()), *(contest.notes if notes else ()))
    ]
