"""The sections' ES modules and CSS as one script and one style sheet, for a page that can fetch nothing."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trtlab.views.sections.section_list import JS, Section

_CSS = Path(__file__).parent / "css"
#: An import as Biome formats it. The group is the imported file's relative path.
_IMPORT = re.compile(r'^import [^;]* from "(\.[^"]+)";$', re.MULTILINE)


def viewer_script(entry: Path, sections: Sequence[Section]) -> str:
    """One ES module that holds `entry`, the sections' modules and all that they import, each unchanged.

    It calls the `start(sections)` that `entry` exports, and its default export is the result.
    js/viewer/link.js says how the browser links the modules.
    """
    return f"{_linker()}\nexport default await start({_page(entry, sections)});\n"


def widget_script(entry: Path, sections: Sequence[Section]) -> str:
    """The same as an anywidget's module. The `start` of `entry` returns `{render}`.

    anywidget drops every later message to a widget whose module took over 2 s to load, which a busy browser
    can take to link ours. So this module loads at once, and only its `render` waits.
    """
    return (
        f"{_linker()}\nconst widget = start({_page(entry, sections)});\n"
        "export default { render: async (view) => (await widget).render(view) };\n"
    )


def _linker() -> str:
    return (JS / "viewer" / "link.js").read_text(encoding="utf-8")


def _page(entry: Path, sections: Sequence[Section]) -> str:
    """The argument of the linker's `start`, as JSON."""
    modules = _Modules()
    entry_index = modules.add(entry)
    listed = []
    for section in sections:
        tab = section.shares_tab or section.name
        module = modules.add(section.module)
        listed.append({"name": section.name, "title": section.title, "tab": tab, "module": module})
    page = json.dumps({"modules": modules.in_order, "entry": entry_index, "sections": listed})
    # "</script" or "<!--" in a module would derail the HTML parser.
    return page.replace("<", r"\u003c")


def viewer_style() -> str:
    """Every style sheet in css/, the shared one first. The host sets the colours that viewer.js lists."""
    shared = _CSS / "viewer.css"
    others = sorted(set(_CSS.glob("*.css")) - {shared})
    return "\n".join(path.read_text(encoding="utf-8") for path in [shared, *others])


class _Modules:
    """ES modules, each after those that it imports. Biome forbids import cycles."""

    def __init__(self) -> None:
        self.in_order: list[dict[str, Any]] = []
        self._indices: dict[Path, int] = {}

    def add(self, path: Path) -> int:
        """Add a module and its imports, unless they are there already, and return its index."""
        path = path.resolve()
        if path not in self._indices:
            source = path.read_text(encoding="utf-8")
            imports = {imported: self.add(path.parent / imported) for imported in _IMPORT.findall(source)}
            self._indices[path] = len(self.in_order)
            name = f"{path.parent.name}/{path.name}"
            self.in_order.append({"name": name, "source": source, "imports": imports})
        return self._indices[path]
