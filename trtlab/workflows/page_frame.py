"""A workflow's page: one HTML file that needs no network, and follows the reader's dark mode.

A page is NAME.html and NAME.css in its package's `templates` folder. The template extends frame.html, and
takes its tables, plots and lists of facts from parts.html. A page gets forwarded, so the names in its values
must have been through `trtlab.views.report.privacy`.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from trtlab.formats.atomic import atomic_write, check_writable
from trtlab.views.pages import render
from trtlab.views.report.embedding import packed, template_text, with_hash
from trtlab.views.sections.bundle import viewer_script, viewer_style


class PageScript(NamedTuple):
    """The interactive parts of a page, which must give its answer without them."""

    #: An ES module that exports `start()`. It gets the payload from `readPayload`, in page_payload.js.
    entry: Path
    payload: dict[str, Any]


def write_page(
    path: str | os.PathLike[str],
    package: str,
    template: str,
    *,
    notices: Sequence[str],
    script: PageScript | None = None,
    **values: Any,
) -> Path:
    """Fill `template`, named with no suffix, and write it whole or not at all. Notices follow the answer."""
    target = check_writable(path)
    styles = [
        template_text("trtlab.views.report", "report.css"),
        template_text("trtlab.workflows", "frame.css"),
        template_text(package, f"{template}.css"),
    ]
    values["script"] = None
    if script is not None:
        styles.insert(0, viewer_style())
        values["script"] = with_hash(viewer_script(script.entry, []))
        values["payload"] = packed(script.payload)
    style = with_hash("\n".join(styles))
    page = render((package, "trtlab.workflows"), f"{template}.html", notices=notices, style=style, **values)
    with atomic_write(path) as file:
        file.write(page.encode())
    return target
