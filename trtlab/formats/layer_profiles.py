"""Which optimisation profile each of the inspector's layers belongs to.

The inspector lists all profiles' layers in one list, profile after profile. Past profile 0 a layer's name
usually carries `[profile N]`, but most kernels of a fused subgraph do not. Those end in `_mylK_I`, where K
numbers the subgraph, and a subgraph lies within one profile.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

_MARK = re.compile(r"\[profile (\d{1,4})\]")
_SUBGRAPH = re.compile(r"_myl(\d+)_\d+$")


def assign_profiles(entries: Sequence[Any]) -> list[int]:
    """The profile of each item of the inspector's `Layers`."""
    marks = [_mark(entry) for entry in entries]
    if not any(marks):
        return [0] * len(entries)
    # A subgraph's number can recur in a later profile, so only neighbouring kernels share a mark.
    start = 0
    subgraphs = [_subgraph(entry) for entry in entries]
    for end in range(1, len(entries) + 1):
        if end == len(entries) or subgraphs[end] is None or subgraphs[end] != subgraphs[start]:
            marks[start] = marks[start] or next(filter(None, marks[start:end]), 0)
            start = end
    profiles, current = [], 0
    for mark in marks:
        current = mark or current
        profiles.append(current)
    return profiles


def _subgraph(entry: Any) -> str | None:
    found = _SUBGRAPH.search(entry if isinstance(entry, str) else entry["Name"])
    return found[1] if found else None


def _mark(entry: Any) -> int:
    if isinstance(entry, str):
        names = [entry]
    else:
        names = [entry["Name"]]
        names += [tensor.get("Name", "") for side in ("Inputs", "Outputs") for tensor in entry.get(side, ())]
    found = _MARK.search("\n".join(names))
    return int(found[1]) if found else 0
