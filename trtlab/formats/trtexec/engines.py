"""Whether two records can be of one engine. Nothing in the files identifies one, so this seeks conflicts."""

from __future__ import annotations

from collections.abc import Iterable

from trtlab.core.suffixes import KERNEL_SUFFIX, marked_profile
from trtlab.formats.trtexec.record import LayerProfile, Listing, Record, path_parts

#: Below this share of matching names, a profile is another engine's. Above it, the misses get a notice.
_MATCHING_SHARE = 0.5
#: The builder and the inspector list nearly the same layers, outside fused subgraphs.
_LISTED_SHARE = 0.9
_BUILD_OPTIONS = ("Precision", "Sparsity", "BuilderOptimizationLevel", "Memory Pools", "Workspace", "DLACore")
_BUILD_FLAGS = frozenset({"fp16", "bf16", "int8", "fp8", "int4", "best", "noTF32", "stronglyTyped"})


def first_conflict(some: Iterable[Record], others: Iterable[Record]) -> str | None:
    """A reason why two sets of records are not of one engine, or None."""
    others = list(others)
    return next(filter(None, (_conflict(one, other) for one in some for other in others)), None)


def _conflict(one: Record, other: Record) -> str | None:
    if _gave_nothing(one) or _gave_nothing(other):
        return None
    if difference := _named_difference(one, other) or _layer_difference(one, other):
        return f"{one.label} and {other.label} {difference}"
    for timed, listed in ((one, other), (other, one)):
        if timed.profile and listed.listing and (miss := _mismatch(timed.profile, listed.listing)):
            return f"{timed.label} is a profile of another engine than {listed.label} ({miss})"
    return None


def _gave_nothing(record: Record) -> bool:
    """A failed attempt brings no figure that could be mixed up."""
    has_figures = record.is_timed or record.listing or record.memory.profile_bytes
    return record.status == "FAILED" and not has_figures


def _named_difference(one: Record, other: Record) -> str | None:
    if one.engine and other.engine:
        first, second = path_parts(one.engine), path_parts(other.engine)
        # An engine is often built in one place and run in another.
        shared = min(len(first), len(second)) if bool(one.loaded_engine) == bool(other.loaded_engine) else 1
        if first[-shared:] != second[-shared:]:
            return f'name different engine files ("{one.engine}" and "{other.engine}")'
    if one.model and other.model:
        if path_parts(one.model)[-1] != path_parts(other.model)[-1]:
            return "are builds of different models"
        if one.kind == other.kind and not (one.loaded_engine or other.loaded_engine):
            if one.ranges != other.ranges:
                return "are builds for different shapes"
            if _build_settings(one) != _build_settings(other):
                return "are builds with different settings"
    here, there = one.environment, other.environment
    if here.version and there.version and here.version.split(".")[:3] != there.version.split(".")[:3]:
        return f"come from different versions ({here.version} and {there.version})"
    if one.is_timed and other.is_timed and here.device and there.device and here.device != there.device:
        return f"ran on different GPUs ({here.device} and {there.device})"
    return None


def _build_settings(record: Record) -> tuple[object, ...]:
    return (*map(record.options.get, _BUILD_OPTIONS), _BUILD_FLAGS.intersection(record.flags))


def _layer_difference(one: Record, other: Record) -> str | None:
    if one.listing and other.listing:
        first, second = one.listing, other.listing
        if first.from_builder != second.from_builder:
            some, others = _outside_subgraphs(first.names), _outside_subgraphs(second.names)
            differ = len(some & others) < _LISTED_SHARE * max(len(some), len(others))
        elif first.from_builder:
            differ = _outside_subgraphs(first.names) != _outside_subgraphs(second.names)
        else:
            differ = first.names != second.names
        if differ:
            return "list different layers"
        # A log is often kept from another build than the export beside it. That gets only a notice.
        if one.kind == other.kind and differ_in_tactics(first, second):
            return "list the same layers with different tactics, as two builds do"
    elif one.profile and other.profile and not (one.listing or other.listing):
        names = one.profile.names, other.profile.names
        is_comparable = marked_profile("\n".join(names[0])) == marked_profile("\n".join(names[1]))
        if is_comparable and len(names[0] & names[1]) < _MATCHING_SHARE * min(map(len, names)):
            return "time different layers"
    return None


def differ_in_tactics(one: Listing, other: Listing) -> bool:
    """Whether two detailed lists of the same layers come from different builds."""
    if not (one.is_detailed and other.is_detailed):
        return False
    first, second = ([(layer.type, layer.tactic) for layer in item.layers] for item in (one, other))
    return first != second


def _outside_subgraphs(names: frozenset[str]) -> frozenset[str]:
    """The names that are the same whether a fused subgraph is listed as one layer or as its kernels."""
    return frozenset(
        name for name in names if not name.startswith("{ForeignNode[") and not KERNEL_SUFFIX.search(name)
    )


def _mismatch(profile: LayerProfile, listing: Listing) -> str | None:
    names = _outside_subgraphs(profile.names) if listing.from_builder else profile.names
    matched = len(names & listing.names)
    if matched >= _MATCHING_SHARE * len(names):
        return None
    return f"{matched:,} of its {len(names):,} layer names match"
