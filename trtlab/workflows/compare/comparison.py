"""`trtlab.compare`, and the comparison that it returns: a thin facade, as `Study` is."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trtlab.api import load
from trtlab.core.errors import InputError, TrtlabWarning
from trtlab.study import Study
from trtlab.workflows.compare import frames
from trtlab.workflows.compare.gate import Gate, as_share, run_gate
from trtlab.workflows.compare.head_to_head import Contest, Named
from trtlab.workflows.compare.naming import choose, distinct_names, notices_of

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
    given: list[Any] = list(studies)
    if len(given) == 1 and isinstance(given[0], Mapping):
        given, names = list(given[0].values()), list(given[0]) if names is None else names
    elif len(given) == 1 and isinstance(given[0], list | tuple):
        given = list(given[0])
    if len(given) < 2:
        raise InputError("compare takes two or more studies or paths: the baseline, then the candidates.")
    if names is not None and (
        isinstance(names, str) or not len(names) == len({*map(str, names)}) == len(given)
    ):
        raise InputError(f"names must be a list of {len(given)} different names, not {names!r}.")
    allowance = None if noise is None else as_share("noise", noise)
    datas = [(item if isinstance(item, Study) else load(item))._data for item in given]
    paths = [Path(item) if isinstance(item, str | os.PathLike) else None for item in given]
    named = list(map(Named, distinct_names(datas, paths) if names is None else map(str, names), datas))
    contests = [Contest(named[0], candidate, allowance) for candidate in named[1:]]
    for text in notices_of(contests, notes=False):
        warnings.warn(text, TrtlabWarning, stacklevel=2)
    return Comparison(contests)


class Comparison:
    """Candidates against a baseline. Get one from `trtlab.compare`; docs/compare.md describes the columns."""

    def __init__(self, contests: Sequence[Contest]) -> None:
        self._contests = tuple(contests)

    @property
    def names(self) -> tuple[str, ...]:
        """The baseline's name, then the candidates'."""
        return tuple(frames.sources(self._contests))

    @property
    def notices(self) -> tuple[str, ...]:
        """What differs besides the engines, and what was left out."""
        return tuple(notices_of(self._contests))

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
        contest = choose(self._contests, candidate)
        rows = frames.layer_rows(contest, contest.find(profile, shape))
        return frames.frame([contest], "layers", rows)

    def gate(self, threshold: str | float) -> Gate:
        """Pass unless a shape is slower by more than both `threshold`, like "5%", and its noise.

        It raises `InputError` in place of passing a candidate of which nothing can be compared.
        """
        return run_gate(self._contests, as_share("The threshold", threshold))

    @property
    def plot(self) -> ComparisonPlots:
        """Matplotlib figures: `latency`, `layers` and `memory`."""
        from trtlab.workflows.compare.plots import ComparisonPlots

        return ComparisonPlots(self._contests)

    def to_html(self, path: str | os.PathLike[str], *, threshold: str | float | None = None) -> Path:
        """Write the report, one file that opens offline. With `threshold` it has the gate's result."""
        from trtlab.workflows.compare.report import write_comparison

        share = None if threshold is None else as_share("The threshold", threshold)
        return write_comparison(self._contests, path, share)

    def _frame(self, table: str, rows_of: Callable[[Contest], list[frames.Row]]) -> pd.DataFrame:
        return frames.frame(self._contests, table, [row for each in self._contests for row in rows_of(each)])

    def __repr__(self) -> str:
        from trtlab.workflows.compare.summary import comparison_text

        return comparison_text(self._contests, self.notices)

    def _repr_html_(self) -> str:
        from trtlab.workflows.compare.summary import comparison_html

        return comparison_html(self._contests)
