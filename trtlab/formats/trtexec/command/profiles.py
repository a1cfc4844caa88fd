"""Optimisation profiles from the shape flags. As in trtexec, each belongs to the `--profile=N` before it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from trtlab.core.dims.ranges import parse_named_ranges
from trtlab.core.dims.shapes import Shape
from trtlab.core.errors import InputError
from trtlab.formats.trtexec.command import values

#: A flag's kind and its text.
ProfileFlag = tuple[str, str]
#: Each flag's kind. `--dim` is trtlab's own.
PROFILE_FLAG_KINDS = {
    "--profile": "profile",
    "--minShapes": "min",
    "--optShapes": "opt",
    "--maxShapes": "max",
    "--dim": "dim",
}


def profiles_from_flags(flags: Sequence[ProfileFlag]) -> list[dict[str, Any]] | None:
    """The `profiles` argument that the flags spell, or None if there are none."""
    flags_by_profile = _group_by_profile(flags)
    indices = range(len(flags_by_profile))
    if not indices:
        return None
    for index in indices:
        if not flags_by_profile.get(index):
            raise InputError(
                f"Profile {index} has no shapes. Number profiles from 0, each with its shape flags after it."
            )
    return [_read_profile(index, flags_by_profile[index]) for index in indices]


def _group_by_profile(flags: Sequence[ProfileFlag]) -> dict[int, list[ProfileFlag]]:
    """Flags before the first `--profile` belong to profile 0."""
    flags_by_profile: dict[int, list[ProfileFlag]] = {}
    index = 0
    for kind, text in flags:
        if kind != "profile":
            flags_by_profile.setdefault(index, []).append((kind, text))
            continue
        if not re.fullmatch(r"\d{1,4}", text):
            raise InputError(f'--profile takes a number from 0, not "{text}".')
        index = int(text)
        if index in flags_by_profile:
            raise InputError(f"Profile {index} is given twice. Put each --profile=N before its shape flags.")
        flags_by_profile[index] = []
    return flags_by_profile


def _read_profile(index: int, flags: Sequence[ProfileFlag]) -> dict[str, Any]:
    shapes: dict[str, Shape] = {}
    dim_ranges: dict[str, Any] = {}
    for kind, text in flags:
        if kind == "dim":
            for name, sizes in _read_dims(text):
                if name in dim_ranges:
                    raise _given_twice(index, f"--dim {name}")
                dim_ranges[name] = sizes
        else:
            if kind in shapes:
                raise _given_twice(index, f"--{kind}Shapes")
            shapes[kind] = values.shape(text)
    input_ranges = _input_ranges(index, shapes)
    for name in dim_ranges:
        if name in input_ranges:
            raise _given_twice(index, f'the input "{name}"')
    return input_ranges | dim_ranges


def _given_twice(index: int, flag: str) -> InputError:
    return InputError(f"Profile {index} has {flag} twice. Start another with --profile={index + 1}.")


def _read_dims(text: str) -> list[tuple[str, Any]]:
    ranges = parse_named_ranges(text)
    if ranges is None:
        raise InputError(
            f'Cannot read --dim "{text}". Write NAME=MIN:OPT:MAX, such as batch=1:8:32,sequence=16:64:128.'
        )
    return ranges


def _input_ranges(index: int, shapes: dict[str, Shape]) -> dict[str, Any]:
    """Each input's (min, opt, max) dims, from the shapes under "min", "opt" and "max"."""
    if not shapes:
        return {}
    names = [name for shape in shapes.values() for name in shape]
    for name in names:
        for kind, shape in shapes.items():
            if name not in shape:
                raise InputError(
                    f'Profile {index}: --{kind}Shapes lacks "{name}". Name it in each shape flag.'
                )
    # A flag that is missing takes its shapes from another, as in trtexec.
    opt = shapes.get("opt") or shapes.get("max") or shapes["min"]
    smallest = shapes.get("min", opt)
    largest = shapes.get("max", opt)
    return {name: (smallest[name], opt[name], largest[name]) for name in names}
