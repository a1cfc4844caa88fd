"""What tells the studies of a history apart: the settings, profiles, files and runtimes that differ."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from trtlab.core.dims.axes import find_axes
from trtlab.core.options.declaration import Argument, PluginFiles, Shapes, arguments_of
from trtlab.core.options.settings import BUILDING, MEASURING, BuildSettings
from trtlab.views.names import clip, printable
from trtlab.widgets.state.history import Entry

#: The words for each thing that is known of a study, by its name. None is a default that goes without saying.
_Facts = dict[str, str | None]
#: A label has these anyway, if an engine was built.
_IN_EVERY_LABEL = ("precision", "optimization_level")
_MAX_FACT_LENGTH = 48


def differences(entries: Sequence[Entry]) -> list[list[str]]:
    """For each entry, the words for whatever is not the same in all the entries that know it."""
    all_facts = [_settings(entry) | _model_facts(entry) | _runtime(entry) for entry in entries]
    variants: dict[str, set[str | None]] = {}
    for facts in all_facts:
        for name, words in facts.items():
            variants.setdefault(name, set()).add(words)

    found = []
    for entry, facts in zip(entries, all_facts, strict=True):
        names = [name for name in facts if len(variants[name]) > 1]
        if entry.data.build is not None:
            names = [name for name in names if name not in _IN_EVERY_LABEL]
        found.append([_as_shown(entry, name, words) for name in names if (words := facts[name])])
    return found


def _as_shown(entry: Entry, name: str, words: str) -> str:
    words = clip(printable(words), _MAX_FACT_LENGTH)
    if name in entry.ignored_settings:
        return f"{words} (ignored)"
    return words


def _settings(entry: Entry) -> _Facts:
    """Every setting of a build of the lab's, or the builder's settings of a study that was opened."""
    facts: _Facts = {}
    if entry.model is not None:
        arguments = arguments_of(*BUILDING, *MEASURING)
        if entry.model.is_engine:
            arguments = tuple(each for each in arguments if each not in arguments_of(BuildSettings))
        for argument in arguments:
            facts[argument.name] = _phrase(argument, entry.options.get(argument.name, argument.default))
        del facts["backend"]  # "Automatic" may be the same runtime as a named one.
    elif entry.data.build is not None:
        for argument in arguments_of(BuildSettings):
            facts[argument.name] = argument.phrase(getattr(entry.data.build.settings, argument.field))
    return facts


def _phrase(argument: Argument, given: Any) -> str | None:
    if isinstance(argument.option.kind, PluginFiles | Shapes) and isinstance(given, list):
        given = "; ".join(given)
    return argument.phrase(argument.check(given))


def _model_facts(entry: Entry) -> _Facts:
    """The profiles and the file. Their names hold the model's, so only builds of one model are compared."""
    data = entry.data
    facts: _Facts = {}
    for axis in find_axes(data.inputs):
        ranges = []
        for profile in data.profiles:
            sizes = [axis.value(shape or {}) for shape in (profile.min, profile.opt, profile.max)]
            if None not in sizes:
                ranges.append("/".join(str(size) for size in sizes))
        if ranges:
            facts[f"{data.name}: dim {axis.name}"] = f"{axis.name} {', '.join(ranges)}"
    if entry.model is not None and entry.model.memory_id is None and entry.stamp is not None:
        _, modified_ns = entry.stamp
        modified = datetime.fromtimestamp(modified_ns / 1e9).astimezone()
        folder = entry.model.source.path.absolute().parent
        facts[f"{data.name}: folder"] = f"in {folder.name}/"
        facts[f"{data.name}: version in {folder}"] = f"file of {modified:%d %b %H:%M:%S}"
    return facts


def _runtime(entry: Entry) -> _Facts:
    environment = entry.data.environment
    if environment.is_cpu:
        return {}  # Its label says so.
    return {"runtime": environment.runtime, "gpu": environment.device}
