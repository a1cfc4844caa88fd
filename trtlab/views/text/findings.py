"""What `trtlab findings` prints."""

from __future__ import annotations

from trtlab.views.findings import worded
from trtlab.views.names import printable
from trtlab.views.numbers import counted
from trtlab.views.tables import Summary
from trtlab.views.text.summary import wrapped


def findings_text(summary: Summary) -> str:
    """Every finding in full, for a terminal."""
    found = worded(summary, 3)
    blocks = [f"{printable(summary['name'])}\n{printable(summary['source'])}"]
    for rank, item in enumerate(found["found"], 1):
        lines = [f"{rank}. {item['title']}", f"   {'; '.join(filter(None, (item['where'], item['cost'])))}"]
        lines += [wrapped(item["evidence"], "   "), wrapped(item["advice"], "   Try: ")]
        lines += [f"     {layer['label']}" for layer in item["layers"]]
        if rest := item["layer_count"] - len(item["layers"]):
            lines.append(f"     and {counted(rest, 'more layer')}")
        blocks.append("\n".join(lines))
    return "\n\n".join(filter(None, [*blocks, wrapped(found["note"], "")]))
