"""Checking the options of a build together: each by itself, and then that none contradicts another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from trtlab.core.errors import InputError
from trtlab.core.options.declaration import changed_arguments, check_settings
from trtlab.core.options.settings import BuildSettings, RunnerSettings


def check_building(given: Mapping[str, Any]) -> tuple[BuildSettings, dict[str, Any]]:
    """The settings of the build, and the keyword arguments of `Runner` that are not at their default."""
    settings = check_settings(BuildSettings, given)
    runner_settings = check_settings(RunnerSettings, given)
    _check_dla(settings)
    _check_io_types(settings)
    _check_builder_flags(settings)
    _check_calibration(runner_settings)
    return settings, {argument.name: value for argument, value in changed_arguments(runner_settings)}


def _check_dla(settings: BuildSettings) -> None:
    if not settings.gpu_fallback and settings.dla_core is None:
        raise InputError("gpu_fallback can be turned off only for a DLA build. Give dla_core too.")


def _check_io_types(settings: BuildSettings) -> None:
    """Formats without a type, as TensorRT 11 has them, go well with io_precision."""
    if not settings.io_precision:
        return
    for name in ("input_formats", "output_formats"):
        for spec in getattr(settings, name):
            _, colon, formats = spec.partition(":")
            if colon:
                raise InputError(
                    f'io_precision and "{spec}" in {name} both set a type. '
                    f'Leave io_precision out, or give the format alone, as "{formats}".'
                )


def _check_builder_flags(settings: BuildSettings) -> None:
    """Refuse an item of builder_flags that undoes what another option sets."""
    undoing = {f"-{settings.precision.upper()}": "precision"}
    if not settings.gpu_fallback:
        undoing["GPU_FALLBACK"] = "gpu_fallback"
    elif settings.dla_core is not None:
        undoing["-GPU_FALLBACK"] = "gpu_fallback"
    for argument, value in changed_arguments(settings):
        flag = argument.option.builder_flag
        if flag and value:
            undoing[f"-{flag}"] = argument.name
        elif flag:
            undoing[flag] = argument.name
    for item in settings.builder_flags:
        if item in undoing:
            raise InputError(f'"{item}" in builder_flags undoes what {undoing[item]} asks for. Keep one.')


def _check_calibration(settings: RunnerSettings) -> None:
    if settings.calibration is not None and settings.calibration_cache is not None:
        raise InputError(
            "calibration and calibration_cache both give the INT8 scales. Give the data or the cache."
        )
