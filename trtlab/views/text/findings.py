"""What `trtlab findings` prints."""

from __future__ import annotations

from trtlab.views.findings import worded
from trtlab.views.names import printable
from trtlab.views.numbers import counted
from trtlab.views.tables import Row, Summary
from trtlab.views.text.summary import wrapped


def findings_text(summary: Summary) -> str:
    """Every finding in full, for a terminal."""
    findings = worded(summary, most_layers=3)
    blocks = [f"{printable(summary['name'])}\n{printable(summary['source'])}"]
    for rank, finding in enumerate(findings["found"], start=1):
        blocks.append(_finding_text(rank, finding))
    if findings["note"]:
        blocks.append(wrapped(findings["note"], ""))
    return "\n\n".join(blocks)


def _finding_text(rank: int, finding: Row) -> str:
    place_and_cost = finding["where"]
    if finding["cost"]:
        place_and_cost += f"; {finding['cost']}"
    lines = [
        f"{rank}. {finding['title']}",
        f"   {place_and_cost}",
        wrapped(finding["evidence"], "   "),
        wrapped(finding["advice"], "   Try: "),
    ]
    for layer in finding["layers"]:
        lines.append(f"     {layer['label']}")
    unlisted = finding["layer_count"] - len(finding["layers"])
    if unlisted:
        lines.append(f"     and {counted(unlisted, 'more layer')}")
    return "\n".join(lines)
