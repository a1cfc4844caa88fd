"""trtexec's shape flags, whose meaning depends on the `--profile=N` before them."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import Any

from trtlab.core.dims.shapes import parse_shape
from trtlab.core.errors import InputError

#: Where a missing flag takes its shapes from, as in trtexec.
_STAND_INS = {"min": ("min", "opt", "max"), "opt": ("opt", "max", "min"), "max": ("max", "opt", "min")}


class _InOrder(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        namespace.shape_flags = [*namespace.shape_flags, (self.const, values)]


def add_shape_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("profiles", "With none of these, a profile is chosen.")

    def add(flag: str, kind: str, metavar: str, text: str) -> None:
        group.add_argument(
            flag, action=_InOrder, const=kind, dest="shape_flags", default=[], metavar=metavar, help=text
        )

    add("--profile", "profile", "N", "start profile N, counting from 0; the flags after it belong to it")
    add("--minShapes", "min", "SPEC", "such as ids:1x8,mask:1x8; for a shape tensor, its values")
    add("--optShapes", "opt", "SPEC", "the shapes to optimise for")
    add("--maxShapes", "max", "SPEC", "the largest shapes")
    add(
        "--dim",
        "dim",
        "NAME=MIN:OPT:MAX",
        "a symbolic dim's range, such as batch=1:8:32; repeat for each dim",
    )


def profiles_from_flags(flags: Sequence[tuple[str, str]]) -> list[dict[str, Any]] | None:
    """The `profiles` argument that the flags spell, or None if there are none."""
    groups: dict[int, list[tuple[str, str]]] = {}
    current = 0
    for kind, value in flags:
        if kind != "profile":
            groups.setdefault(current, []).append((kind, value))
            continue
        if not re.fullmatch(r"\d{1,4}", value):
            raise InputError(f'--profile takes a number from 0, not "{value}".')
        current = int(value)
        if current in groups:
            raise InputError(
                f"Profile {current} is given twice. Put each --profile=N before its shape flags."
            )
        groups[current] = []
    for index in range(len(groups)):
        if not groups.get(index):
            raise InputError(
                f"Profile {index} has no shapes. Number profiles from 0, each with its shape flags after it."
            )
    return [_profile(index, groups[index]) for index in range(len(groups))] or None


def _profile(index: int, flags: Sequence[tuple[str, str]]) -> dict[str, Any]:
    ends, profile = {}, {}
    for kind, value in flags:
        name, _, sizes = value.rpartition("=")
        if kind in ends or (kind == "dim" and name in profile):
            flag = f"--dim {name}" if kind == "dim" else f"--{kind}Shapes"
            raise InputError(f"Profile {index} has {flag} twice. Start another with --profile={index + 1}.")
        if kind != "dim":
            ends[kind] = parse_shape(value)
        elif name and re.fullmatch(r"-?\d+([:,]-?\d+[:,]-?\d+)?", sizes):
            numbers = [int(size) for size in re.split("[:,]", sizes)]
            profile[name] = numbers[0] if len(numbers) == 1 else tuple(numbers)
        else:
            raise InputError(f'Cannot read --dim "{value}". Write NAME=MIN:OPT:MAX, such as batch=1:8:32.')
    shapes: dict[str, Any] = {}
    for name in dict.fromkeys(name for shape in ends.values() for name in shape):
        for kind, shape in ends.items():
            if name not in shape:
                raise InputError(
                    f'Profile {index}: --{kind}Shapes lacks "{name}". Name it in each shape flag.'
                )
        shapes[name] = tuple(
            next(ends[kind][name] for kind in order if kind in ends) for order in _STAND_INS.values()
        )
    return shapes | profile
