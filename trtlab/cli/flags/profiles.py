"""The flags that spell optimisation profiles. As in trtexec, each belongs to the `--profile=N` before it."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

from trtlab.core.dims.ranges import parse_named_ranges
from trtlab.formats.trtexec.command.profiles import PROFILE_FLAG_KINDS, profiles_from_flags

__all__ = ["add_profile_flags", "profiles_from_flags", "with_dim_flags_repeated"]

#: Each flag's spelling, metavar and help.
_FLAGS = (
    ("--profile", "N", "start profile N, counting from 0; the flags after it belong to it"),
    ("--minShapes", "SPEC", "such as ids:1x8,mask:1x8; for a shape tensor, its values"),
    ("--optShapes", "SPEC", "the shapes to optimise for"),
    ("--maxShapes", "SPEC", "the largest shapes"),
    ("--dim", "NAME=MIN:OPT:MAX", "ranges by symbolic dim, such as batch=1:8:32,sequence=16:64:128"),
)


class _KeepOrder(argparse.Action):
    """Collects all these flags in one list, in the order in which they were given."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        namespace.profile_flags = [*namespace.profile_flags, (self.const, values)]


def add_profile_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("profiles", "With none of these, a profile is chosen.")
    for flag, metavar, text in _FLAGS:
        kind = PROFILE_FLAG_KINDS[flag]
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
