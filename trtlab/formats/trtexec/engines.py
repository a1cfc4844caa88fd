"""Decide whether records can be of one engine. No file identifies its engine, so this looks for conflicts."""

from __future__ import annotations

from collections.abc import Sequence

from trtlab.core.suffixes import KERNEL_SUFFIX, marked_profile
from trtlab.formats.trtexec.record import LayerProfile, Listing, Record, file_name, path_parts

#: Below this share of matching names, a profile is another engine's. Above it, the misses get a notice.
_MIN_PROFILE_MATCH = 0.5
#: The builder and the inspector list nearly the same layers, outside fused subgraphs.
_MIN_LISTING_MATCH = 0.9
_BUILD_OPTIONS = ("Precision", "Sparsity", "BuilderOptimizationLevel", "Memory Pools", "Workspace", "DLACore")
_BUILD_FLAGS = ("fp16", "bf16", "int8", "fp8", "int4", "best", "noTF32", "stronglyTyped")


def first_conflict(records: Sequence[Record], others: Sequence[Record]) -> str | None:
    """A reason why two sets of records are not of one engine, or None."""
    for record in records:
        for other in others:
            conflict = _conflict(record, other)
            if conflict:
                return conflict
    return None


def differ_in_tactics(one: Listing, other: Listing) -> bool:
    """Whether two detailed lists of the same layers come from different builds."""
    if not one.is_detailed or not other.is_detailed:
        return False
    return _types_and_tactics(one) != _types_and_tactics(other)


def _types_and_tactics(listing: Listing) -> list[tuple[str | None, str | None]]:
    return [(layer.type, layer.tactic) for layer in listing.layers]


def _conflict(one: Record, other: Record) -> str | None:
    if _failed_without_figures(one) or _failed_without_figures(other):
        return None
    for find_difference in (
        _engine_difference,
        _build_difference,
        _environment_difference,
        _layer_difference,
    ):
        difference = find_difference(one, other)
        if difference:
            return f"{one.label} and {other.label} {difference}"
    return _profile_mismatch(one, other) or _profile_mismatch(other, one)


def _failed_without_figures(record: Record) -> bool:
    """Such an attempt fits any engine, since it brings no figure that could be mixed up."""
    has_figures = record.is_timed or record.listing or record.memory.profile_bytes
    return record.status == "FAILED" and not has_figures


def _engine_difference(one: Record, other: Record) -> str | None:
    if not one.engine or not other.engine:
        return None
    parts = path_parts(one.engine)
    other_parts = path_parts(other.engine)
    if bool(one.loaded_engine) == bool(other.loaded_engine):
        compared = min(len(parts), len(other_parts))
    else:
        compared = 1  # An engine is often built in one folder and run from another.
    if parts[-compared:] != other_parts[-compared:]:
        return f'name different engine files ("{one.engine}" and "{other.engine}")'
    return None


def _build_difference(one: Record, other: Record) -> str | None:
    if not one.model or not other.model:
        return None
    if file_name(one.model) != file_name(other.model):
        return "are builds of different models"
    if one.kind != other.kind or one.loaded_engine or other.loaded_engine:
        return None
    if one.ranges != other.ranges:
        return "are builds for different shapes"
    options_differ = any(one.options.get(key) != other.options.get(key) for key in _BUILD_OPTIONS)
    flags_differ = any((flag in one.flags) != (flag in other.flags) for flag in _BUILD_FLAGS)
    if options_differ or flags_differ:
        return "are builds with different settings"
    return None


def _environment_difference(one: Record, other: Record) -> str | None:
    version = one.environment.version
    other_version = other.environment.version
    # A fourth number is the build's, which not every source prints.
    if version and other_version and version.split(".")[:3] != other_version.split(".")[:3]:
        return f"come from different versions ({version} and {other_version})"
    device = one.environment.device
    other_device = other.environment.device
    if one.is_timed and other.is_timed and device and other_device and device != other_device:
        return f"ran on different GPUs ({device} and {other_device})"
    return None


def _layer_difference(one: Record, other: Record) -> str | None:
    if one.listing and other.listing:
        if _list_different_layers(one.listing, other.listing):
            return "list different layers"
        # A log is often kept from another build than the export beside it. That gets only a notice.
        if one.kind == other.kind and differ_in_tactics(one.listing, other.listing):
            return "list the same layers with different tactics, as two builds do"
    if one.listing or other.listing:
        return None
    if one.profile and other.profile and _time_different_layers(one.profile, other.profile):
        return "time different layers"
    return None


def _list_different_layers(one: Listing, other: Listing) -> bool:
    if not one.from_builder and not other.from_builder:
        return one.names != other.names
    names = _outside_subgraphs(one.names)
    other_names = _outside_subgraphs(other.names)
    if one.from_builder and other.from_builder:
        return names != other_names
    return len(names & other_names) < _MIN_LISTING_MATCH * max(len(names), len(other_names))


def _time_different_layers(one: LayerProfile, other: LayerProfile) -> bool:
    if marked_profile("\n".join(one.names)) != marked_profile("\n".join(other.names)):
        return False  # Two optimisation profiles of one engine have different layers.
    return len(one.names & other.names) < _MIN_PROFILE_MATCH * min(len(one.names), len(other.names))


def _outside_subgraphs(names: frozenset[str]) -> frozenset[str]:
    """The names that are the same whether a fused subgraph is listed as one layer or as its kernels."""
    return frozenset(
        name for name in names if not name.startswith("{ForeignNode[") and not KERNEL_SUFFIX.search(name)
    )


def _profile_mismatch(timed: Record, listed: Record) -> str | None:
    """A conflict if too few of the layers that one record timed are among those that the other lists."""
    if not timed.profile or not listed.listing:
        return None
    names = timed.profile.names
    if listed.listing.from_builder:
        names = _outside_subgraphs(names)
    matched = len(names & listed.listing.names)
    if matched >= _MIN_PROFILE_MATCH * len(names):
        return None
    return (
        f"{timed.label} is a profile of another engine than {listed.label} "
        f"({matched:,} of its {len(names):,} layer names match)"
    )
