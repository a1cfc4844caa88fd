"""A run's time divided into rows: by module, by kind of work or by source line."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

from trtlab.analysis.breakdown.folding import levels
from trtlab.analysis.breakdown.kinds import VAGUE_KINDS
from trtlab.analysis.breakdown.levels import opened_modules, wrapper_path
from trtlab.analysis.breakdown.nodes.operators import MOVEMENT, PRODUCT_KINDS
from trtlab.analysis.breakdown.plan import typical_measurement
from trtlab.analysis.breakdown.steps import Step, time_steps
from trtlab.analysis.breakdown.totals import share_of, totals_of
from trtlab.core.errors import InputError
from trtlab.core.options.checks import one_of
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData

GROUPINGS = ("module", "kind", "source")
#: The row of what cannot be placed, and that of the nodes which are in the model but in none of its modules.
UNPLACED = "(unplaced)"
TOP_LEVEL = "(top level)"
#: After the name of an opened module, for the row of its own nodes.
OWN_NODES = " (own nodes)"


class Row(NamedTuple):
    """One row of `study.breakdown()`. What is not known is None."""

    name: str
    #: How many repeated modules it stands for. By kind or by source, how many steps.
    count: int  # type: ignore[assignment]
    time_ms: float
    share: float | None
    flops: int | None
    floor_ms: float | None
    bound: str | None
    traffic_bytes: int | None
    #: The floor as a share of the time that it covers.
    efficiency: float | None
    #: The share of the row's time that the floor covers.
    counted_share: float | None
    #: By module, the whole folded path, with any wrappers that the name leaves out.
    path: str | None
    steps: Sequence[Step]


def breakdown_rows(
    data: StudyData,
    measurement: Measurement,
    by: str = "module",
    depth: int | None = None,
    steps: Sequence[Step] | None = None,
) -> list[Row]:
    """The rows, the slowest first and the unplaced last. Give `steps` if you have the measurement's already.

    The default depth is settled at the profile's typical shape, so all of its shapes have the same rows.
    """
    by = one_of("by", by, GROUPINGS)
    check_depth(by, depth)
    if steps is None:
        steps = time_steps(data, measurement)
    typical_steps = steps
    typical = typical_measurement(data, measurement.profile)
    if by == "module" and depth is None and typical is not None and typical is not measurement:
        typical_steps = time_steps(data, typical)
    return group_steps(steps, by, depth, typical_steps)


def group_steps(
    steps: Sequence[Step], by: str = "module", depth: int | None = None, typical_steps: Sequence[Step] = ()
) -> list[Row]:
    """As `breakdown_rows`, from steps alone. `typical_steps` settle the default depth."""
    if by == "module":
        if not any(step.module for step in typical_steps):
            typical_steps = steps
        groups = _by_module(steps, opened_modules(typical_steps, depth), wrapper_path(steps))
    else:
        groups = defaultdict(list)
        for step in steps:
            groups[getattr(step, by) or UNPLACED, None].append(step)

    total_ms = sum(step.time_ms for step in steps)
    rows = []
    for (name, path), members in groups.items():
        if path and not any(character.isalpha() for character in name):
            name = f"{name} ({_main_kind(members)})"  # The entries of a plain Sequential have only numbers.
        row = _make_row(name, path, members, total_ms)
        if row.time_ms > 0 or not total_ms > 0:
            rows.append(row)
    rows.sort(key=lambda row: (row.name == UNPLACED, -row.time_ms))
    return rows


def check_depth(by: str, depth: object) -> None:
    if depth is None:
        return
    if by != "module":
        raise InputError(f'depth counts levels of modules, so it needs by="module", not by="{by}".')
    if isinstance(depth, bool) or not isinstance(depth, Integral) or int(depth) < 1:
        raise InputError(f"depth must be a whole number of 1 or more, not {depth!r}.")


def _by_module(
    steps: Sequence[Step], opened: set[str], wrapper: str
) -> dict[tuple[str, str | None], list[Step]]:
    keys: dict[str | None, tuple[str, str | None]] = {None: (UNPLACED, None)}
    groups = defaultdict(list)
    for step in steps:
        module = step.folded_module
        if module is not None and module not in keys:
            keys[module] = _row_of_module(module, opened, wrapper)
        groups[keys[module]].append(step)
    return groups


def _row_of_module(module: str, opened: set[str], wrapper: str) -> tuple[str, str]:
    """The name and the path of the row that a folded module is in."""
    names = levels(module)
    wrapper_depth = len(levels(wrapper))
    if len(names) <= wrapper_depth:
        return TOP_LEVEL, wrapper
    for depth in range(wrapper_depth + 1, len(names) + 1):
        path = "/".join(names[:depth])
        if path not in opened:
            return "/".join(names[wrapper_depth:depth]), path
    return "/".join(names[wrapper_depth:]) + OWN_NODES, module


def _main_kind(steps: Sequence[Step]) -> str:
    """The most telling of the steps' kinds. Times play no part, so that all shapes give the same."""
    kinds = {step.kind for step in steps}
    return min(
        kinds, key=lambda kind: (kind not in PRODUCT_KINDS, kind in VAGUE_KINDS, kind == MOVEMENT, kind)
    )


def _make_row(name: str, path: str | None, steps: Sequence[Step], total_ms: float) -> Row:
    if path is None:
        count = sum(step.time_ms > 0 for step in steps)
    else:
        depth = len(levels(path))
        modules = {step.module or "" for step in steps}
        count = len({tuple(levels(module)[:depth]) for module in modules})
    if name == TOP_LEVEL:
        count = 1
    totals = totals_of(steps)
    return Row(
        name=name,
        count=count,
        time_ms=totals.time_ms,
        share=share_of(totals.time_ms, total_ms),
        flops=totals.flops,
        floor_ms=totals.floor_ms,
        bound=totals.bound,
        traffic_bytes=totals.traffic_bytes,
        efficiency=totals.efficiency,
        counted_share=totals.counted_share,
        path=path,
        steps=steps,
    )
