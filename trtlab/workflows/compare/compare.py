"""`trtlab.compare`: load and name the studies, and set each candidate against the baseline."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trtlab.api import load
from trtlab.core.errors import InputError, TrtlabWarning
from trtlab.core.study.study_data import StudyData
from trtlab.study import Study
from trtlab.workflows.compare.comparison import Comparison
from trtlab.workflows.compare.diffs.study_diff import NamedStudy, StudyDiff
from trtlab.workflows.compare.gate import parse_percentage
from trtlab.workflows.compare.notices import warnings_of
from trtlab.workflows.compare.study_names import distinct_names


def compare(
    *studies: Study | str | os.PathLike[str] | Sequence[Any] | Mapping[str, Any],
    names: Sequence[str] | None = None,
    noise: str | float | None = None,
) -> Comparison:
    """Compare one or more candidates with a baseline, at the shapes that they share with it.

    Args:
        studies: The baseline, then the candidates. Each is a `Study`, or what `trtlab.load` reads: a path,
            or a list of one run's files. One list of studies, or one dict of them by name, serves too.
        names: A name for each study. Left out, they are named by their files or by what tells them apart.
        noise: How far an unchanged engine's latency moves between processes on your machine, like "3%".
            Left out, each shape gets the allowance that docs/compare.md gives for its kind.

    Builds that share no shape get no verdict, and are listed with their items a second.
    It gives a `TrtlabWarning` for each difference in device, runtime or method.
    """
    given, names = _unpack_arguments(studies, names)
    allowance = None
    if noise is not None:
        allowance = parse_percentage("noise", noise)
    baseline, *candidates = _load_and_name(given, names)
    diffs = [StudyDiff(baseline, candidate, allowance) for candidate in candidates]
    for text in warnings_of(diffs):
        warnings.warn(text, TrtlabWarning, stacklevel=2)
    return Comparison(diffs)


def _unpack_arguments(
    arguments: Sequence[Any], names: Sequence[str] | None
) -> tuple[list[Any], Sequence[str] | None]:
    """The studies as a list, and their names, whether they came one by one, in a list or in a dict."""
    studies = list(arguments)
    if len(arguments) == 1 and isinstance(arguments[0], Mapping):
        studies = list(arguments[0].values())
        if names is None:
            names = list(arguments[0])
    elif len(arguments) == 1 and isinstance(arguments[0], list | tuple):
        studies = list(arguments[0])

    if len(studies) < 2:
        raise InputError("compare takes two or more studies or paths: the baseline, then the candidates.")
    if names is not None and not _are_different_names(names, len(studies)):
        raise InputError(f"names must be a list of {len(studies)} different names, not {names!r}.")
    return studies, names


def _are_different_names(names: Sequence[str], count: int) -> bool:
    if isinstance(names, str) or len(names) != count:
        return False
    return len({str(name) for name in names}) == count


def _load_and_name(given: Sequence[Any], names: Sequence[str] | None) -> list[NamedStudy]:
    studies = [_study_data(study) for study in given]
    if names is None:
        names = distinct_names(studies, [_path_of(study) for study in given])
    return [NamedStudy(str(name), data) for name, data in zip(names, studies, strict=True)]


def _study_data(study: Any) -> StudyData:
    if isinstance(study, Study):
        return study._data
    return load(study)._data


def _path_of(study: Any) -> Path | None:
    if isinstance(study, str | os.PathLike):
        return Path(study)
    return None
