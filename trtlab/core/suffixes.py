"""What TensorRT appends to the names of layers and tensors."""

from __future__ import annotations

import re

#: Past profile 0, most names carry their profile's index.
PROFILE_MARK = re.compile(r" ?\[profile (\d{1,4})\]")
#: A kernel of a fused subgraph ends in the subgraph's number, and then its own.
KERNEL_SUFFIX = re.compile(r"_myl(\d+)_\d+$")
_EITHER = re.compile(f"{PROFILE_MARK.pattern}|{KERNEL_SUFFIX.pattern}")


def in_profile(name: str, profile: int) -> str:
    """What a profile's layers call one of the engine's inputs or outputs."""
    return f"{name} [profile {profile}]" if profile else name


def without_profile(name: str) -> str:
    return PROFILE_MARK.sub("", name) if "[" in name else name


def without_suffixes(name: str) -> str:
    """The part of a layer's name that is the same in every profile and subgraph."""
    return _EITHER.sub("", name)


def marked_profile(text: str) -> int:
    """The profile that the first mark in some names gives, or 0."""
    start = text.find("[profile ")
    found = None if start < 0 else PROFILE_MARK.search(text, start)
    return int(found[1]) if found else 0
