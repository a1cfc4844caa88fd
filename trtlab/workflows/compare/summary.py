"""A comparison in brief, for a terminal, a notebook and the lab."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trtlab.views.names import clip
from trtlab.views.pages import render
from trtlab.views.tables import Table
from trtlab.views.text.summary import wrap_paragraph
from trtlab.workflows.compare import tables
from trtlab.workflows.compare.frames import sources
from trtlab.workflows.compare.study_diff import StudyDiff, notices_of
from trtlab.workflows.text_blocks import join_blocks, labelled_line, notices_block, table_block

#: For a candidate, the index of the pair whose layers and memory are shown. Others show their default.
ShownPairs = Mapping[StudyDiff, int]
_TOP_LAYER_GROUPS = 8


class StudyHeading(NamedTuple):
    #: "Baseline" or "Candidate".
    role: str
    name: str
    #: The runtime and the device.
    source: str


def study_headings(diffs: Sequence[StudyDiff]) -> list[StudyHeading]:
    baseline, *candidates = sources(diffs).items()
    headings = [StudyHeading("Baseline", *baseline)]
    headings += [StudyHeading("Candidate", *candidate) for candidate in candidates]
    return headings


def comparison_text(
    diffs: Sequence[StudyDiff], notices: Sequence[str] = (), shown_pairs: ShownPairs | None = None
) -> str:
    blocks = [[labelled_line(study.role, f"{study.name}: {study.source}") for study in study_headings(diffs)]]
    for diff in diffs:
        blocks.append([wrap_paragraph(f"{diff.candidate.name}: {tables.headline(diff)}", "")])
        for heading, table in _titled_tables(diff, shown_pairs, _TOP_LAYER_GROUPS, label_width=44):
            blocks.append(table_block(heading, table))
    blocks.append(notices_block(notices))
    return join_blocks(blocks)


def comparison_html(
    diffs: Sequence[StudyDiff], shown_pairs: ShownPairs | None = None, top: int = _TOP_LAYER_GROUPS
) -> str:
    """`top` is how many groups of layers to list."""
    candidates = [
        {
            "name": diff.candidate.name,
            "headline": tables.headline(diff),
            "tables": _titled_tables(diff, shown_pairs, top, label_width=60),
        }
        for diff in diffs
    ]
    return render(
        "trtlab.workflows.compare",
        "comparison_summary.html",
        studies=study_headings(diffs),
        candidates=candidates,
        notices=notices_of(diffs),
    )


def _titled_tables(
    diff: StudyDiff, shown_pairs: ShownPairs | None, top: int, label_width: int
) -> list[tuple[str, Table]]:
    """One candidate's tables under their headings, leaving out those in which nothing is known."""
    if not diff.pairs:
        return []
    pair_index = (shown_pairs or {}).get(diff)
    if pair_index is None:
        pair_index = diff.pair_index()
    shape = clip(diff.labels[pair_index], 60)
    layers = tables.layers_table(diff, pair_index, top, label_width)
    titled = [
        (f"{tables.time_kind([diff])} by shape", tables.latency_table(diff)),
        (f"Layers at {shape} (timed in a separate pass)", layers),
        ("Memory", tables.memory_table(diff, pair_index)),
        ("Accuracy", tables.accuracy_table(diff)),
    ]
    return [(heading, table) for heading, table in titled if table.columns]
