"""Keeping the page of a workflow that was cut short."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from trtlab.cli.command import tell
from trtlab.core.errors import InputError


def keep_partial_page(to_html: Callable[[Path], Path], report: str | None) -> None:
    """Write it beside `report`, if one was asked for, so that an earlier, whole page stays."""
    if not report:
        return
    try:
        tell(f"Wrote {to_html(Path(report).with_suffix('.partial.html'))}")
    except InputError as error:
        tell(f"The page so far could not be kept. {error}")
