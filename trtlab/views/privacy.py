"""Keeping folders and host names out of a file that gets forwarded."""

from __future__ import annotations

import platform
import re
from pathlib import Path

from msgspec.structs import replace

from trtlab.core.study_data import StudyData

_ROOT = r"(?:~[\w.-]*[/\\]|[A-Za-z]:[/\\]|\\\\|/(?=[^\s/]))"
_PATH = re.compile(
    rf"""(?<=["'`]){_ROOT}[^"'`\n]*(?=["'`])|(?<![\w/\\.…)\]]){_ROOT}[^\s"'`]*[^\s"'`.,;:)\]]"""
)
_HOME = re.compile(r"(?i)(?:^|[/\\])(?:home|users)[/\\][^/\\]+[/\\]?$")


def scrubbed(data: StudyData) -> StudyData:
    """The study with each path in its name and notices cut to its last part, and this host's name removed."""
    # ONNX names look like paths, and a notice about a layer is of no use without its name.
    names = {spec.name for spec in data.inputs + data.outputs}
    for layer in data.layers if data.notices else ():
        names.update((layer.name, *layer.onnx_nodes), (item.name for item in layer.inputs + layer.outputs))
    notices = tuple(_scrub(notice, names) for notice in data.notices)
    return replace(data, name=_last_part(data.name), notices=notices)


def _scrub(text: str, names: set[str]) -> str:
    home, host = str(Path("~").expanduser()), platform.node()
    if len(home) > 1:
        text = re.sub(rf"(?<![\w/]){re.escape(home)}(?![\w-])", "~", text)
    text = _PATH.sub(lambda path: path[0] if path[0] in names else _without_folders(path[0]), text)
    for name in (host, host.partition(".")[0]):
        if len(name) > 3:
            text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "this host", text)
    return text


def _without_folders(path: str) -> str:
    return "~" if _HOME.search(path) else f"…/{_last_part(path)}"


def _last_part(path: str) -> str:
    return re.split(r"/|(?<=[\w:])\\", path.rstrip("/\\"))[-1]
