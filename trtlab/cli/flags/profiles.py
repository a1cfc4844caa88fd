"""The flags that spell optimisation profiles. As in trtexec, each belongs to the `--profile=N` before it."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import Any

from trtlab.core.dims.ranges import parse_named_ranges
from trtlab.core.dims.shapes import Shape, parse_shape
from trtlab.core.errors import InputError

#: A flag's kind ("profile", "min", "opt", "max" or "dim") and its text.
_Flag = tuple[str, str]

#: Each flag's spelling, kind, metavar and help.
_FLAGS = (
    ("--profile", "profile", "N", "start profile N, counting from 0; the flags after it belong to it"),
    ("--minShapes", "min", "SPEC", "such as ids:1x8,mask:1x8; for a shape tensor, its values"),
    ("--optShapes", "opt", "SPEC", "the shapes to optimise for"),
    ("--maxShapes", "max", "SPEC", "the largest shapes"),
    ("--dim", "dim", "NAME=MIN:OPT:MAX", "ranges by symbolic dim, such as batch=1:8:32,sequence=16:64:128"),
)


class _KeepOrder(argparse.Action):
    """Collects all these flags in one list, in the order in which they were given."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        namespace.profile_flags = [*namespace.profile_flags, (self.const, values)]


def add_profile_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("profiles", "With none of these, a profile is chosen.")
    for flag, kind, metavar, text in _FLAGS:
        group.add_argument(
            flag, action=_KeepOrder, const=kind, dest="profile_flags", default=[], metavar=metavar, help=text
        )


def with_dim_flags_repeated(argv: Sequence[str]) -> list[str]:
    """Turn `--dim a=1 b=2` into `--dim a=1 --dim b=2`. With `nargs`, --dim would take the model too."""
    words: list[str] = []
    for word in argv:
        if _ends_with_dim(words) and not word.startswith("-") and parse_named_ranges(word):
            words.append("--dim")
        words.append(word)
    return words


def _ends_with_dim(words: Sequence[str]) -> bool:
    if len(words) < 2:
        return False
    return words[-2] == "--dim" or words[-1].startswith("--dim=")


def profiles_from_flags(flags: Sequence[_Flag]) -> list[dict[str, Any]] | None:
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


def _group_by_profile(flags: Sequence[_Flag]) -> dict[int, list[_Flag]]:
    """Flags before the first `--profile` belong to profile 0."""
    flags_by_profile: dict[int, list[_Flag]] = {}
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


def _read_profile(index: int, flags: Sequence[_Flag]) -> dict[str, Any]:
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
            shapes[kind] = parse_shape(text)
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
