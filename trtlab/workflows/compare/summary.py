"""A comparison in brief, for a terminal, a notebook and the lab."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from trtlab.views.names import clip, printable
from trtlab.views.pages import render
from trtlab.views.tables import Table
from trtlab.views.text.summary import table_lines, wrapped
from trtlab.workflows.compare import tables
from trtlab.workflows.compare.frames import sources
from trtlab.workflows.compare.head_to_head import Contest
from trtlab.workflows.compare.naming import notices_of


def comparison_text(
    contests: Sequence[Contest], notices: Sequence[str] = (), at: Mapping[Contest, int] | None = None
) -> str:
    """`at` picks, for any contest, the pair whose layers and memory are shown."""
    blocks = [[wrapped(f"{name}: {source}", f"{role:<10} ") for role, name, source in roles(contests)]]
    for contest in contests:
        blocks.append([wrapped(f"{contest.candidate.name}: {tables.headline(contest)}", "")])
        blocks += [
            [printable(title), *table_lines(content)] for title, content in _sections(contest, at, 8, 44)
        ]
    if notices:
        blocks.append(["Notices", *(wrapped(notice, "  - ") for notice in notices)])
    return "\n\n".join("\n".join(block) for block in blocks)


def comparison_html(
    contests: Sequence[Contest], at: Mapping[Contest, int] | None = None, top: int = 8
) -> str:
    candidates = [
        {
            "name": each.candidate.name,
            "headline": tables.headline(each),
            "tables": _sections(each, at, top, 60),
        }
        for each in contests
    ]
    return render(
        "trtlab.workflows.compare",
        "comparison_summary.html",
        roles=roles(contests),
        candidates=candidates,
        notices=notices_of(contests),
    )


def roles(contests: Sequence[Contest]) -> list[tuple[str, str, str]]:
    """Each study's role, name, and runtime and device."""
    studies = enumerate(sources(contests).items())
    return [("Candidate" if at else "Baseline", name, source) for at, (name, source) in studies]


def _sections(
    contest: Contest, at: Mapping[Contest, int] | None, top: int, width: int
) -> list[tuple[str, Table]]:
    if not contest.pairs:
        return []
    index = at[contest] if at and contest in at else contest.find()
    where = clip(contest.labels[index], 60)
    found = [
        (f"{tables.time_kind([contest])} by shape", tables.latency_table(contest)),
        (f"Layers at {where} (timed in a separate pass)", tables.layers_table(contest, index, top, width)),
        ("Memory", tables.memory_table(contest, index)),
        ("Accuracy", tables.accuracy_table(contest)),
    ]
    return [(title, content) for title, content in found if content.columns]
