"""What `trtlab.compare` returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trtlab.workflows.compare import frames
from trtlab.workflows.compare.diffs.study_diff import StudyDiff, find_candidate
from trtlab.workflows.compare.gate import Gate, parse_percentage, run_gate
from trtlab.workflows.compare.notices import all_notices

if TYPE_CHECKING:
    import pandas as pd

    from trtlab.workflows.compare.plots import ComparisonPlots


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
        """What differs besides the engines, what was noisy or ignored, and what was left out."""
        return tuple(all_notices(self._diffs))

    @property
    def latency(self) -> pd.DataFrame:
        """A row per candidate and shared shape: both times, the change, the noise and the verdict."""
        return self._frame("latency", frames.latency_rows)

    @property
    def throughput(self) -> pd.DataFrame:
        """A row per study and timed shape, shared or not: the latency, the batch and the items a second."""
        return frames.to_frame(self._diffs, "throughput", frames.throughput_rows(self._diffs))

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

    def modules(
        self,
        profile: int | None = None,
        shape: Any = None,
        *,
        candidate: str | None = None,
        depth: int | None = None,
    ) -> pd.DataFrame:
        """A row per module at one shape, the largest change first, or per kind of work with no modules.

        The times are the kernels' if both sides were traced, and else the profiler's on both. `depth` counts
        levels of modules, as in `Study.breakdown`. The other arguments are those of `layers`.
        """
        diff = find_candidate(self._diffs, candidate)
        return frames.modules_frame(diff, diff.pair_index(profile, shape), depth)

    def gate(self, threshold: str | float) -> Gate:
        """Pass unless a shape is slower by more than both `threshold`, like "5%", and its noise.

        It raises `InputError` in place of passing a candidate of which nothing can be compared.
        """
        return run_gate(self._diffs, parse_percentage("The threshold", threshold))

    @property
    def plot(self) -> ComparisonPlots:
        """Matplotlib figures: `latency`, `throughput`, `modules`, `layers` and `memory`."""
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

        return comparison_text(self._diffs, with_notices=True)

    def _repr_html_(self) -> str:
        from trtlab.workflows.compare.summary import comparison_html

        return comparison_html(self._diffs)
