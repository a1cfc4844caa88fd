"""A comparison's rows, as plain values and as frames. docs/compare.md describes the columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from trtlab.analysis.columns import make_frame, shape_text
from trtlab.analysis.memory.frames import memory_figures
from trtlab.core.accuracy import OutputError
from trtlab.core.dtypes import sum_bytes
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.workflows.compare.head_to_head import SIDES, Contest

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]


def _both(dtype: str, *names: str) -> dict[str, str]:
    return {f"{side}_{name}": dtype for name in names for side in SIDES}


_KEY = {"candidate": "string", "shape": "string", **_both("Int64", "profile")}
_JUDGED = {**_both("Float64", "ms"), **dict.fromkeys(("change_ms", "change", "noise"), "Float64")}
_ERRORS = ("max_abs_error", "rel_error", "cosine")
_PARTS = ("weights", "activation", "io", "total", "context_activation", "engine")
COLUMNS = {
    "latency": {
        **_KEY, "basis": "string", **_JUDGED, "noise_cause": "string", "verdict": "string",
        **_both("Float64", "matched_share"),
    },
    "memory": {
        **_KEY, "part": "string", **_both("Int64", "bytes"), "change_bytes": "Int64", "change": "Float64",
    },
    "accuracy": {
        **_KEY, "output": "string", **_both("Float64", *_ERRORS), **_both("Int64", "nonfinite_count"),
    },
    "layers": {
        **_KEY, "name": "string", "matched_by": "string", **_JUDGED, "verdict": "string",
        **_both("string", "precision"), "onnx_nodes": "object", **_both("object", "layers"),
    },
}  # fmt: skip


def latency_rows(contest: Contest) -> list[Row]:
    rows = []
    for index, (judged, shares) in enumerate(zip(contest.judgements, contest.matched_shares, strict=True)):
        row = _key(contest, index) | judged._asdict()
        row["change_ms"] = None if judged.change is None else row["candidate_ms"] - row["baseline_ms"]
        rows.append(row | dict(zip(_both("", "matched_share"), shares, strict=True)))
    return rows


def memory_rows(contest: Contest) -> list[Row]:
    rows = []
    for index, pair in enumerate(contest.pairs):
        ours, theirs = map(_parts, (contest.baseline.data, contest.candidate.data), pair)
        for part, before in ours.items():
            after = theirs[part]
            if before is not None or after is not None:
                change = None if before is None or after is None else after - before
                sizes = {"baseline_bytes": before, "candidate_bytes": after, "change_bytes": change}
                share = change / before if before and change is not None else None
                rows.append({**_key(contest, index), "part": part, **sizes, "change": share})
    return rows


def accuracy_rows(contest: Contest) -> list[Row]:
    rows = []
    for index, pair in enumerate(contest.pairs):
        errors = [{error.name: error for error in item.accuracy} for item in pair]
        for output in errors[0] | errors[1]:
            row = _key(contest, index) | {"output": output}
            for side, known in zip(SIDES, errors, strict=True):
                error = known.get(output, OutputError(output))
                row |= {f"{side}_{name}": getattr(error, name) for name in _ERRORS}
                row[f"{side}_nonfinite_count"] = sum_bytes(error.nan_count, error.inf_count)
            rows.append(row)
    return rows


def layer_rows(contest: Contest, index: int) -> list[Row]:
    key = _key(contest, index)
    return [key | row for row in contest.layer_rows(index)]


def public(table: str, rows: Sequence[Row]) -> list[Row]:
    """The rows with the table's documented columns, and no others."""
    return [{column: row[column] for column in COLUMNS[table]} for row in rows]


def frame(contests: Sequence[Contest], table: str, rows: Sequence[Row]) -> pd.DataFrame:
    cells = [list(row.values()) for row in public(table, rows)]
    found = make_frame(contests[0].baseline.data, COLUMNS[table], cells, {})
    found.attrs = {
        "baseline": contests[0].baseline.name,
        "sources": sources(contests),
        "origin": {
            column: "computed from the two studies' figures"
            for column in COLUMNS[table]
            if column.startswith("change") or column.endswith(("noise", "verdict", "share"))
        },
    }
    return found


def sources(contests: Sequence[Contest]) -> Mapping[str, str]:
    """Each study's runtime and device, the baseline's first."""
    studies = [contests[0].baseline, *(contest.candidate for contest in contests)]
    return {name: data.environment.label for name, data in studies}


def _key(contest: Contest, index: int) -> Row:
    baseline, candidate = contest.pairs[index]
    return {
        "candidate": contest.candidate.name,
        "shape": shape_text(baseline) or shape_text(candidate),
        "label": contest.labels[index],
        "baseline_profile": baseline.profile,
        "candidate_profile": candidate.profile,
    }


def _parts(data: StudyData, item: Measurement) -> dict[str, int | None]:
    figures = memory_figures(data, item) | {"engine_bytes": data.memory.engine_bytes}
    return {part: figures[f"{part}_bytes"] for part in _PARTS}
