"""Keeping folders and host names out of a file that gets forwarded."""

from __future__ import annotations

import platform
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from msgspec import Struct, json
from msgspec.structs import asdict, replace

from trtlab.core.study_data import StudyData

_ROOT = r"(?:~[\w.-]*[/\\]|[A-Za-z]:[/\\]|\\\\|/(?=[^\s/]))"
_PATH = re.compile(
    rf"""(?<=["'`]){_ROOT}[^"'`\n]*(?=["'`])|(?<![\w/\\.…)\]]){_ROOT}[^\s"'`]*[^\s"'`.,;:)\]]"""
)
_HOME = re.compile(r"(?i)(?:^|[/\\])(?:home|users)[/\\][^/\\]+[/\\]?$")
#: ONNX names look like paths too, so within a name only what is plainly somebody's home folder is cut.
_ANY_HOME = r"""/(?:home|Users)/[^/\s"']+(?=/)|\b[A-Za-z]:\\+Users\\+[^/\\"']+"""

T = TypeVar("T")


def scrubbed(data: StudyData) -> StudyData:
    """The study with no home folder and no host name, and the paths in its name and notices cut short."""
    data = _anonymous(data)
    # A notice about a layer is of no use without its name.
    names = {spec.name for spec in data.inputs + data.outputs}
    for layer in data.layers if data.notices else ():
        names.update((layer.name, *layer.onnx_nodes), (item.name for item in layer.inputs + layer.outputs))
    notices = tuple(
        _PATH.sub(lambda path: path[0] if path[0] in names else _without_folders(path[0]), notice)
        for notice in data.notices
    )
    return replace(data, name=_last_part(data.name), notices=notices)


def _anonymous(data: StudyData) -> StudyData:
    home, host = str(Path("~").expanduser()), platform.node()
    homes = [home] if len(home) > 1 else []
    hosts = [name for name in (host, host.partition(".")[0]) if len(name) > 3]
    if not _may_hold(data, ["/home/", "Users", *homes, *hosts]):
        return data
    rules = [
        *((rf"(?<![\w.)\]]){re.escape(name)}(?![\w-])", "~") for name in homes),
        (_ANY_HOME, "~"),
        *((rf"(?<![\w-]){re.escape(name)}(?![\w-])", "this host") for name in hosts),
    ]
    compiled = [(re.compile(pattern), stand_in) for pattern, stand_in in rules]

    @cache
    def remove(text: str) -> str:
        for pattern, stand_in in compiled:
            text = pattern.sub(stand_in, text)
        return text

    cleaned = _mapped(data, remove)
    # A host may well be called "tensorrt".
    return replace(cleaned, environment=replace(cleaned.environment, backend=data.environment.backend))


def _may_hold(data: StudyData, words: list[str]) -> bool:
    """A quick look that spares most studies the walk through every string."""
    try:
        text = json.encode(data)
        return any(json.encode(word)[1:-1] in text for word in words)
    except UnicodeEncodeError:
        return True


def _mapped(value: T, change: Callable[[str], str]) -> T:
    """The value with every string in it changed, so that names still match wherever they stand."""
    found: Any = value
    if isinstance(value, str):
        found = change(value)
    elif isinstance(value, tuple) and value and isinstance(value[0], float):
        pass  # Samples: most of a study, and never text.
    elif isinstance(value, tuple | list):
        found = type(value)([_mapped(item, change) for item in value])
    elif isinstance(value, dict):
        found = {_mapped(key, change): _mapped(item, change) for key, item in value.items()}
    elif isinstance(value, Struct):
        found = type(value)(**{name: _mapped(item, change) for name, item in asdict(value).items()})
    return cast(T, found)


def _without_folders(path: str) -> str:
    return "~" if _HOME.search(path) else f"…/{_last_part(path)}"


def _last_part(path: str) -> str:
    return re.split(r"/|(?<=[\w:~])\\", path.rstrip("/\\"))[-1]
