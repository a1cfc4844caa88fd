"""A comparison as one HTML file, with no script and no need of a network."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from trtlab.analysis.summary import build_phrases
from trtlab.core.errors import InputError
from trtlab.formats.atomic import atomic_write, check_writable
from trtlab.views.pages import render
from trtlab.views.report.embedding import image_of, inlined
from trtlab.views.report.privacy import scrubbed
from trtlab.workflows.compare import tables
from trtlab.workflows.compare.frames import memory_rows
from trtlab.workflows.compare.gate import run_gate
from trtlab.workflows.compare.head_to_head import Contest, Named
from trtlab.workflows.compare.naming import notices_of
from trtlab.workflows.compare.plots import ComparisonPlots
from trtlab.workflows.compare.summary import roles

#: The default shape lists this many groups, and each other shape a tenth as many.
_MOST_GROUPS = 400


def write_comparison(
    contests: Sequence[Contest], path: str | os.PathLike[str], threshold: float | None
) -> Path:
    target = check_writable(path)
    baseline = _private(contests[0].baseline)
    contests = [Contest(baseline, _private(each.candidate), each.allowance) for each in contests]
    studies = [baseline, *(each.candidate for each in contests)]
    shared = (files("trtlab.views.report") / "templates" / "report.css").read_text(encoding="utf-8")
    page = render(
        "trtlab.workflows.compare",
        "comparison.html",
        roles=roles(contests),
        builds=[", ".join(build_phrases(study.data)) for study in studies],
        gate=None if threshold is None else _gate(contests, threshold),
        notices=notices_of(contests),
        candidates=[_candidate(contest) for contest in contests],
        own_notices=[f"{name}: {' '.join(text.split())}" for name, data in studies for text in data.notices],
        style=inlined(shared, "trtlab.workflows.compare", "comparison.css"),
    )
    with atomic_write(path) as file:
        file.write(page.encode())
    return target


def _private(study: Named) -> Named:
    return Named(study.name, scrubbed(study.data))


def _gate(contests: Sequence[Contest], threshold: float) -> tuple[str, str]:
    try:
        gate = run_gate(contests, threshold)
    except InputError as error:
        return "failed", f"NOT CHECKED. {error}"
    return "passed" if gate else "failed", gate.message


def _candidate(contest: Contest) -> dict[str, Any]:
    plots, chosen = ComparisonPlots([contest]), contest.find() if contest.pairs else None
    layers = [
        (label, tables.layers_table(contest, at, _MOST_GROUPS // (1 if at == chosen else 10), 80))
        for at, label in enumerate(contest.labels)
    ]
    has_layers = chosen is not None and layers[chosen][1].columns
    sized = any(row["change"] is not None and row["part"] != "io" for row in memory_rows(contest))
    return {
        "name": contest.candidate.name,
        "headline": tables.headline(contest),
        "kind": tables.time_kind([contest]),
        "latency": tables.latency_table(contest),
        "latency_image": None if contest.obstacle else image_of(plots.latency()),
        "layers": [(label, content) for label, content in layers if content.columns],
        "layers_image": image_of(plots.layers()) if has_layers else None,
        "memory": tables.memory_table(contest),
        "memory_image": image_of(plots.memory()) if sized else None,
        "accuracy": tables.accuracy_table(contest),
    }
