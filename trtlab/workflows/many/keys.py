"""The key of a build: a digest of all that decides its figures. `resume` goes by it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from trtlab.core.options.declaration import arguments_of
from trtlab.core.options.list_kinds import ListKind
from trtlab.core.options.settings import BUILDING, MEASURING
from trtlab.core.options.special_kinds import Budget, HardwareLevel
from trtlab.formats.samples.arrays import NotAnArray, as_array
from trtlab.formats.samples.reading import Samples

#: The options that a grid may have, by name. It may have `profiles` too.
GRID_OPTIONS = {
    argument.name: argument
    for argument in arguments_of(*BUILDING, *MEASURING)
    if not argument.option.local_only
}


def key_of(content: str, options: Mapping[str, Any]) -> str:
    """A digest of a model's content and of the settings that are not at their default."""
    changed = {}
    for name in sorted(options):
        value = options[name]
        default = None
        if name in GRID_OPTIONS:
            argument = GRID_OPTIONS[name]
            default = argument.default
            # The other kinds go in as they were given, since users' resume folders are named so.
            if isinstance(argument.option.kind, ListKind | Budget | HardwareLevel):
                value = argument.check(value)
        value = canonical(value)
        if name != "cache" and value != canonical(default):
            changed[name] = value
    return hashlib.sha256(repr((content, changed)).encode()).hexdigest()[:20]


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def canonical(value: Any) -> Any:
    """A form of the value whose `repr` is the same for equal values, and short for arrays."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {str(name): canonical(value[name]) for name in sorted(value, key=str)}
    if isinstance(value, Samples):
        samples = [canonical(value[index]) for index in range(len(value))]
        return samples[0] if value.is_single else samples
    if isinstance(value, NotAnArray):
        return repr(value)
    if hasattr(value, "__array__"):
        array = as_array(value)
        if isinstance(array, np.ndarray):
            return array.dtype.name, array.shape, hashlib.sha256(array.tobytes()).hexdigest()
        return repr(value)
    if isinstance(value, Iterable):
        return [canonical(item) for item in value]
    return repr(value)
