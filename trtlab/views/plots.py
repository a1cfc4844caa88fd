"""`study.plot`: a study's figures."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trtlab.core.study_data import StudyData
from trtlab.views.heatmap_plot import plot_heatmap
from trtlab.views.latency_plot import plot_latency
from trtlab.views.layer_plots import plot_growth, plot_layer_latency
from trtlab.views.memory_plot import plot_memory


class Plots:
    """Each method draws on `ax`, or on a new figure that pyplot does not know of, and returns the figure.

    `shape` is "min", "opt", "max", trtexec's string, or a dict by input or dim. `top=None` shows all layers.
    """

    def __init__(self, data: StudyData) -> None:
        self._data = data

    def latency(
        self,
        profile: int | None = None,
        *,
        dim: str | None = None,
        throughput: bool | str = False,
        ax: Axes | None = None,
    ) -> Figure:
        """The whole engine's latency against shape, for all profiles or one, with `dim` on the x axis.

        `throughput=True` shows runs per second. A dim's name, such as "batch", multiplies them by its size.
        """
        return plot_latency(self._data, profile, dim, throughput, ax)

    def layer_latency(
        self, profile: int | None = None, shape: Any = None, *, top: int | None = 20, ax: Axes | None = None
    ) -> Figure:
        """The slowest layers at one shape: by default, the first profile's opt."""
        return plot_layer_latency(self._data, profile, shape, top, ax)

    def heatmap(
        self, profile: int | None = None, *, top: int | None = 25, share: bool = False, ax: Axes | None = None
    ) -> Figure:
        """Time by layer and shape in one profile: in ms, or with `share`, as a part of each shape's sum."""
        return plot_heatmap(self._data, profile, top, share, ax)

    def growth(
        self,
        profile: int | None = None,
        dim: str | None = None,
        *,
        shape: Any = None,
        top: int | None = 15,
        ax: Axes | None = None,
    ) -> Figure:
        """The layers that add the most time as `dim` grows, with the other dims held at `shape` or opt."""
        return plot_growth(self._data, profile, dim, shape, top, ax)

    def memory(self, profile: int | None = None, *, ax: Axes | None = None) -> Figure:
        """Weights, I/O and activations at each shape, for all profiles or one."""
        return plot_memory(self._data, profile, ax)

    def __repr__(self) -> str:
        return "Call one of .latency(), .layer_latency(), .heatmap(), .growth() and .memory()"
