"""What tells the studies of a history apart: the settings, profiles, files and runtimes that differ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from trtlab.analysis.settings import phrase_among, recorded_settings
from trtlab.core.dims.axes import find_axes
from trtlab.core.options.declaration import PluginFiles, Shapes, arguments_of
from trtlab.core.options.settings import BUILDING, MEASURING
from trtlab.core.options.special_kinds import function_name
from trtlab.views.names import clip, printable
from trtlab.widgets.state.history import Entry
from trtlab.widgets.state.options import BUILDER_OPTIONS

#: The words for each thing that is known of a study, by its name. None is a default that goes without saying.
_Facts = dict[str, str | None]
#: A label has these anyway, if an engine was built.
_IN_EVERY_LABEL = ("precision", "optimization_level")
_MAX_FACT_LENGTH = 48
_OPTIONS = {argument.name: argument for argument in arguments_of(*BUILDING, *MEASURING)}


def differences(entries: Sequence[Entry]) -> list[list[str]]:
    """For each entry, the words for whatever is not the same in all the entries that know it."""
    all_settings = [_settings(entry) for entry in entries]
    all_facts = []
    for entry, settings in zip(entries, all_settings, strict=True):
        all_facts.append(_setting_facts(settings, all_settings) | _model_facts(entry) | _runtime(entry))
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
    if name in entry.predicting_settings:
        return f"{words} (predicted, not timed)"
    return words


def _settings(entry: Entry) -> dict[str, Any]:
    """Every checked setting of a build of the lab's, or those that an opened study records."""
    if entry.model is None:
        return recorded_settings(entry.data)
    settings = {}
    for name, argument in _OPTIONS.items():
        if entry.model.is_engine and name in BUILDER_OPTIONS:
            continue
        given = entry.options.get(name, argument.default)
        if isinstance(argument.option.kind, PluginFiles | Shapes) and isinstance(given, list):
            given = "; ".join(given)
        settings[name] = argument.check(given)
    del settings["backend"]  # "Automatic" may be the same runtime as a named one.
    return settings


def _setting_facts(settings: Mapping[str, Any], all_settings: Sequence[Mapping[str, Any]]) -> _Facts:
    facts: _Facts = {}
    for name, value in settings.items():
        values = [other[name] for other in all_settings if name in other]
        facts[name] = phrase_among(_OPTIONS[name], value, values)
        if name == "configure" and callable(value):
            facts[name] = f"{facts[name]}{_version_of(value, values)}"
    return facts


def _version_of(function: Any, functions: Sequence[Any]) -> str:
    """A mark such as " (2)" for a function whose cell was run again, and otherwise nothing."""
    name = function_name(function)
    namesakes = [other for other in functions if callable(other) and function_name(other) == name]
    versions = list(dict.fromkeys(id(other) for other in namesakes))
    if len(versions) == 1:
        return ""
    return f" ({versions.index(id(function)) + 1})"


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
    if entry.model is not None:
        facts["input data"] = None
        if entry.model.inputs is not None:
            facts["input data"] = f"on {entry.model.inputs.label}"
    if entry.model is not None and entry.model.memory_id is None and entry.stamp and data.part is None:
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
