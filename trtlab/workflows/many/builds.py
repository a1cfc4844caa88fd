"""What `explore_many` gives: the studies, one frame of them all, and their trade-off."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from trtlab.core.study_data import StudyData
from trtlab.study import Study
from trtlab.workflows.many.grid import Plan
from trtlab.workflows.many.tradeoff import build_rows, tradeoff_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Result(NamedTuple):
    plan: Plan
    data: StudyData | None
    error: str | None
    resumed: bool = False


class Builds:
    """The results of `trtlab.explore_many`, in the grid's order. docs/many-builds.md has the columns."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._results = tuple(results)

    @property
    def studies(self) -> dict[str, Study]:
        """Each build's study by its label. That of a failed build has only what was measured, if anything."""
        return {item.plan.label: Study(item.data) for item in self._results if item.data is not None}

    @property
    def errors(self) -> dict[str, str]:
        """Why each failed build failed, by its label."""
        return {item.plan.label: item.error for item in self._results if item.error is not None}

    @property
    def frame(self) -> pd.DataFrame:
        """A row per build, profile and shape. A build that measured nothing has one row, with its error."""
        settings = list(dict.fromkeys(name for item in self._results for name in item.plan.shown))
        parts = [build_rows(item.data) for item in self._results]
        owners = [item for item, part in zip(self._results, parts, strict=True) for _ in range(len(part))]
        figures = pd.concat(parts, ignore_index=True)
        dims = [name for name in figures if name not in build_rows(None)]
        figures = figures[["profile", "shape", *dims, *build_rows(None).columns[2:]]]
        front = {
            "build": pd.array([item.plan.label for item in owners], "string"),
            "model": pd.array([item.plan.model for item in owners], "string"),
            **{
                name: pd.Series([x.plan.shown.get(name) for x in owners], dtype=object).convert_dtypes()
                for name in settings
            },
        }
        back = {
            "resumed": pd.array([item.resumed for item in owners], "boolean"),
            "error": pd.array([item.error for item in owners], "string"),
        }
        figures = figures.rename(columns={name: f"dim_{name}" for name in dims if name in front | back})
        return pd.concat([pd.DataFrame(front), figures, pd.DataFrame(back)], axis=1)

    def plot(self, shape: Any = None, *, ax: Axes | None = None) -> Figure:
        """Latency against memory at one shape, coloured by error. The default is each build's opt shape."""
        from trtlab.workflows.many.tradeoff_views import tradeoff_plot

        return tradeoff_plot(tradeoff_points(self._finished(), shape), len(self._results), ax)

    def _finished(self) -> dict[str, StudyData]:
        return {item.plan.label: item.data for item in self._results if item.data and item.error is None}

    def __repr__(self) -> str:
        from trtlab.workflows.many.tradeoff_views import tradeoff_text

        return tradeoff_text(tradeoff_points(self._finished(), None), self.errors)
