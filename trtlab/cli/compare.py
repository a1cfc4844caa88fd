"""The command that compares studies, and serves as a CI gate."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING, Any

import trtlab
from trtlab.cli.command import add_command, shape_argument, tell, tell_notices
from trtlab.core.errors import InputError, printable
from trtlab.formats.atomic import check_outputs

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from trtlab.workflows.compare.gate import Gate
    from trtlab.workflows.compare.head_to_head import Contest


def add_commands(commands: Any) -> None:
    text = "compare builds: latency, layers, memory and accuracy at each shape"
    exits = "Exits with 1 if the gate fails, and with 2 if nothing of a candidate can be compared."
    parser = add_command(commands, "compare", _compare, text, exits)
    add = parser.add_argument
    add("baseline", metavar="BASELINE", help="a study, a file of trtexec's, or a folder of one run's files")
    add("candidates", metavar="CANDIDATE", nargs="+", help="what to compare with it")
    add(
        "--fail-if-slower",
        metavar="5%",
        help="exit with 1 if a shape is slower by more than this and its noise",
    )
    add(
        "--noise",
        metavar="3%",
        help="how far an unchanged engine moves between runs; default: by kind of shape",
    )
    add("--profile", type=int, metavar="N", help="the baseline's profile for the layers that are listed")
    add(
        "--shape",
        type=shape_argument,
        metavar="SPEC",
        help="the shape for the layers that are listed; the gate checks every shape",
    )
    add("--report", metavar="X.html", help="also write the report, one file that opens offline")
    add("--json", action="store_true", help="print JSON, for scripts")


def _compare(arguments: argparse.Namespace) -> int:
    from trtlab.formats.files_read import files_read
    from trtlab.workflows.compare.gate import as_share, check_comparable, run_gate
    from trtlab.workflows.compare.naming import notices_of
    from trtlab.workflows.compare.summary import comparison_text

    paths, given = [arguments.baseline, *arguments.candidates], arguments.fail_if_slower
    threshold = None if given is None else as_share("--fail-if-slower", given)
    check_outputs([arguments.report], paths)
    comparison = trtlab.compare(*paths, noise=arguments.noise)
    contests = comparison._contests
    sides = [contests[0].baseline, *(each.candidate for each in contests)]
    for path, side in zip(paths, sides, strict=True):
        check_outputs([arguments.report], files_read([path], side.data))
    at = {each: each.find(arguments.profile, arguments.shape) for each in contests if each.pairs}
    tell_notices(notices_of(contests, warnings=False))
    if arguments.report is not None:
        comparison.to_html(arguments.report, threshold=given)
        tell(f"Wrote {arguments.report}")
    gate, obstacle = None, None
    try:
        if threshold is None:
            check_comparable(contests)
        else:
            gate = run_gate(contests, threshold)
    except InputError as error:
        obstacle = error
    if arguments.json:
        print(json.dumps(_plain(contests, at, gate, comparison.notices), indent=2))
    elif at:
        print(printable(comparison_text(contests, at=at) + ("" if gate is None else f"\n\n{gate.message}")))
    if obstacle is not None:
        raise obstacle
    return 0 if gate is None or gate.passed else 1


def _plain(
    contests: Sequence[Contest], at: Mapping[Contest, int], gate: Gate | None, notices: Sequence[str]
) -> dict[str, Any]:
    from dataclasses import asdict

    from trtlab.workflows.compare import frames

    rows = {
        "latency": [row for each in contests for row in frames.latency_rows(each)],
        "layers": [row for each, index in at.items() for row in frames.layer_rows(each, index)],
        "memory": [row for each in contests for row in frames.memory_rows(each)],
        "accuracy": [row for each in contests for row in frames.accuracy_rows(each)],
    }
    return {
        "baseline": contests[0].baseline.name,
        "sources": frames.sources(contests),
        "gate": None if gate is None else asdict(gate),
        "notices": list(notices),
        **{table: frames.public(table, found) for table, found in rows.items()},
    }
