"""`trtlab.compare`, and the `Comparison` that it returns."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trtlab.api import load
from trtlab.core.errors import InputError, TrtlabWarning
from trtlab.core.study_data import StudyData
from trtlab.study import Study
from trtlab.workflows.compare import frames
from trtlab.workflows.compare.gate import Gate, parse_percentage, run_gate
from trtlab.workflows.compare.study_diff import NamedStudy, StudyDiff, find_candidate, notices_of
from trtlab.workflows.compare.study_names import distinct_names

if TYPE_CHECKING:
    import pandas as pd

    from trtlab.workflows.compare.plots import ComparisonPlots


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

    It gives a `TrtlabWarning` for each difference in device, runtime or method.
    """
    given, names = _unpack_arguments(studies, names)
    allowance = None
    if noise is not None:
        allowance = parse_percentage("noise", noise)
    baseline, *candidates = _load_and_name(given, names)
    diffs = [StudyDiff(baseline, candidate, allowance) for candidate in candidates]
    for text in notices_of(diffs, notes=False):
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


class Comparison:
    """Candidates against a baseline. Get one from `trtlab.compare`; docs/compare.md describes the columns."""

    def __init__(self, diffs: Sequence[StudyDiff]) -> None:
        self._diffs = tuple(diffs)

    @property
    def names(self) -> tuple[str, ...]:
        """The baseline's name, then the candidates'."""
        return tuple(frames.sources(self._diffs))

    @property
    def notices(self) -> tuple[str, ...]:
        """What differs besides the engines, and what was left out."""
        return tuple(notices_of(self._diffs))

    @property
    def latency(self) -> pd.DataFrame:
        """A row per candidate and shared shape: both times, the change, the noise and the verdict."""
        return self._frame("latency", frames.latency_rows)

    @property
    def memory(self) -> pd.DataFrame:
        """A row per candidate, shared shape and part of the memory."""
        return self._frame("memory", frames.memory_rows)

    @property
    def accuracy(self) -> pd.DataFrame:
        """A row per candidate, shared shape and output: each side's error against ONNX Runtime."""
        return self._frame("accuracy", frames.accuracy_rows)

    def layers(
        self, profile: int | None = None, shape: Any = None, *, candidate: str | None = None
    ) -> pd.DataFrame:
        """A row per group of layers that do the same work, and per unmatched layer, at one shape.

        `profile` and `shape` are the baseline's, and `candidate` is by default the first. Each side's
        times add up to the sum of all its layers.
        """
        diff = find_candidate(self._diffs, candidate)
        rows = frames.layer_rows(diff, diff.pair_index(profile, shape))
        return frames.to_frame([diff], "layers", rows)

    def gate(self, threshold: str | float) -> Gate:
        """Pass unless a shape is slower by more than both `threshold`, like "5%", and its noise.

        It raises `InputError` in place of passing a candidate of which nothing can be compared.
        """
        return run_gate(self._diffs, parse_percentage("The threshold", threshold))

    @property
    def plot(self) -> ComparisonPlots:
        """Matplotlib figures: `latency`, `layers` and `memory`."""
        from trtlab.workflows.compare.plots import ComparisonPlots

        return ComparisonPlots(self._diffs)

    def to_html(self, path: str | os.PathLike[str], *, threshold: str | float | None = None) -> Path:
        """Write the report, one file that opens offline. With `threshold` it has the gate's result."""
        from trtlab.workflows.compare.report import write_report

        share = None
        if threshold is not None:
            share = parse_percentage("The threshold", threshold)
        return write_report(self._diffs, path, share)

    def _frame(self, name: str, rows_of: Callable[[StudyDiff], list[frames.Row]]) -> pd.DataFrame:
        return frames.to_frame(self._diffs, name, frames.rows_of_all(self._diffs, rows_of))

    def __repr__(self) -> str:
        from trtlab.workflows.compare.summary import comparison_text

        return comparison_text(self._diffs, self.notices)

    def _repr_html_(self) -> str:
        from trtlab.workflows.compare.summary import comparison_html

        return comparison_html(self._diffs)
