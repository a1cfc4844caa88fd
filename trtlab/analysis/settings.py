"""The options that a study records, in words: all of them, or those that tell it from other studies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trtlab.core.options.declaration import Argument, arguments_of
from trtlab.core.options.list_kinds import ListKind
from trtlab.core.options.settings import BUILDING, BuildSettings
from trtlab.core.study.study_data import StudyData

_OPTIONS = {argument.name: argument for argument in arguments_of(*BUILDING)}
#: The options about number formats come straight after the precision. The rest follow as they are declared.
_FIRST = ("keep_fp32", "io_precision", "sparsity", "strongly_typed", "tf32", "optimization_level")


def recorded_settings(data: StudyData) -> dict[str, Any]:
    """Each option that the study knows, by name. A file or a function is there by its name.

    Of a saved engine, a study knows only the options that it was loaded with.
    """
    settings: dict[str, Any] = {}
    if data.environment.is_cpu or data.imported is not None:
        return settings
    build = data.build
    if build is not None:
        for argument in arguments_of(BuildSettings):
            settings[argument.name] = getattr(build.settings, argument.field)
        settings["calibration_cache"] = build.calibration_cache
        settings["configure"] = build.configure
    else:
        settings["dla_core"] = data.dla_core
    settings["weight_streaming_budget"] = None
    if data.memory.streaming is not None:
        settings["weight_streaming_budget"] = data.memory.streaming.requested_budget
    return settings


def setting_phrases(data: StudyData) -> list[str]:
    """The "Build:" line's words for the options other than the precision."""
    settings = recorded_settings(data)
    settings.pop("precision", None)
    settings.pop("part", None)  # The line begins with it.
    build = data.build
    if build is not None and build.route == "converted":  # The route has said so.
        settings.pop("strongly_typed", None)
    if build is not None and build.optimization_level is not None:  # In force, even if the user set none.
        settings["optimization_level"] = build.optimization_level
    names = [name for name in dict.fromkeys([*_FIRST, *settings]) if name in settings]
    phrases = [_OPTIONS[name].phrase(settings[name]) for name in names]
    return [phrase for phrase in phrases if phrase is not None]


def saved_engine_phrases(data: StudyData) -> list[str]:
    """The "Build:" line of a study that built nothing: the options that its engine was loaded with."""
    phrases = setting_phrases(data)
    if not phrases:
        return []
    return ["a saved engine", *phrases]


def differing_settings(studies: Sequence[StudyData]) -> list[dict[str, str | None]]:
    """For each study, its words for each option that is not the same in all the studies that know it.

    None is a default that goes without saying.
    """
    all_settings = [recorded_settings(data) for data in studies]
    found = []
    for settings in all_settings:
        phrases = {}
        for name, value in settings.items():
            values = [other[name] for other in all_settings if name in other]
            if any(other != value for other in values):
                phrases[name] = phrase_among(_OPTIONS[name], value, values)
        if "precision" in phrases:
            phrases["precision"] = f"precision {settings['precision']}"
        found.append(phrases)
    return found


def phrase_among(argument: Argument, value: Any, values: Sequence[Any]) -> str | None:
    """The words for one of these checked values. A list starts with the items that some other list lacks.

    Shortened from its own start, a long list could read just like the others.
    """
    if isinstance(argument.option.kind, ListKind) and not argument.option.kind.goes_by_position:
        shared = set(value).intersection(*(other for other in values if other))
        value = tuple(sorted(value, key=lambda item: item in shared))
    return argument.phrase(value)
