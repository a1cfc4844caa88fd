"""The layout of a workflow's summary as plain text: blocks of lines, with a blank line between them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from trtlab.views.names import printable
from trtlab.views.tables import Table
from trtlab.views.text.summary import table_lines, wrap_paragraph

Block = list[str]


def join_blocks(blocks: Iterable[Block]) -> str:
    """The blocks as one text. Empty blocks are left out."""
    return "\n\n".join("\n".join(block) for block in blocks if block)


def labelled_line(label: str, text: str) -> str:
    """Wrapped text, with its label in a column to the left."""
    return wrap_paragraph(text, f"{label:<10} ")


def table_block(heading: str, table: Table) -> Block:
    return [printable(heading), *table_lines(table)]


def bullet_block(heading: str, bullets: Sequence[str]) -> Block:
    """A bulleted list under a heading. With no bullets, the block is empty."""
    if not bullets:
        return []
    return [heading, *(wrap_paragraph(bullet, "  - ") for bullet in bullets)]


def notices_block(notices: Sequence[str]) -> Block:
    return bullet_block("Notices", notices)
