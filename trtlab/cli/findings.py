"""`trtlab findings`: what is worth changing in an engine."""

from __future__ import annotations

import argparse
import json
import sys
from typing import Any

from trtlab.core.errors import printable


def add_commands(commands: Any) -> None:
    text = "list what is worth changing, each with its cost and what to try"
    parser = commands.add_parser("findings", help=text, description=text, allow_abbrev=False)
    parser.set_defaults(run=_findings)
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a study, trtexec's logs and JSON files, or a folder of them"
    )
    parser.add_argument("--json", action="store_true", help="print the rows of study.findings, for scripts")


def _findings(arguments: argparse.Namespace) -> None:
    from trtlab.analysis.findings import COLUMNS
    from trtlab.analysis.summary import summarize
    from trtlab.formats.loading import load_study
    from trtlab.views.findings_text import findings_text

    summary = summarize(load_study(arguments.paths))
    for notice in summary["notices"]:
        print(printable(f"Notice: {notice}"), file=sys.stderr)
    if not arguments.json:
        print(findings_text(summary))
        return
    source = {"source": summary["source"]}
    print(json.dumps([{key: row[key] for key in COLUMNS} | source for row in summary["findings"]], indent=2))
