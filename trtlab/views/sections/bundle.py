"""The browser components that the report and the lab share. viewer.js documents them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

GRAPH_SCRIPTS = ("graph_model.js", "graph_scene.js", "graph_chrome.js", "graph_camera.js", "graph.js")
_SCRIPTS = (
    "text.js", "dom.js", "table.js", "chart.js", "picker.js", "detail.js", "layers.js", "latency.js",
    "memory_charts.js", "account.js", "memory.js", "findings.js", "viewer.js",
)  # fmt: skip


@cache
def viewer_script() -> str:
    """A script that declares `createGraph` and `createViewer`, and no other name."""
    return _scoped("createGraph", GRAPH_SCRIPTS) + _scoped("createViewer", _SCRIPTS)


@cache
def viewer_style() -> str:
    """The components' CSS. Its host sets the colours that viewer.js lists."""
    return _joined(("viewer.css", "findings.css", "graph.css"))


def _scoped(name: str, scripts: Iterable[str]) -> str:
    return f'const {name} = (() => {{\n"use strict";\n{_joined(scripts)}\nreturn {name};\n}})();\n'


def _joined(names: Iterable[str]) -> str:
    return "\n".join(
        (files("trtlab.views.sections") / name.rpartition(".")[2] / name).read_text(encoding="utf-8")
        for name in names
    )
