"""A measurement from the files of one run, and one for each shape from all runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from trtlab.core.dims.shapes import format_shape
from trtlab.core.errors import InputError, quoted
from trtlab.core.measurements import Measurement, Method
from trtlab.core.suffixes import KERNEL_SUFFIX, marked_profile
from trtlab.formats.trtexec.latency import DEFAULT_WARMUP_MS, sampled
from trtlab.formats.trtexec.record import LayerProfile, Listing, Record
from trtlab.formats.trtexec.runs import Run, warmup_ms


@dataclass
class Timed:
    """A run's measurement, with where its two parts come from and what to know about each."""

    run: Run
    measurement: Measurement
    latency_from: Record | None
    layers_from: Record | None
    #: The profiler was on while the whole engine was timed.
    is_profiled: bool = False
    latency_notices: list[str] = field(default_factory=list)
    layer_notices: list[str] = field(default_factory=list)


def measure(run: Run, listing: Listing | None) -> Timed:
    """All that one run measured, still without its shape."""
    options = {key: value for record in reversed(run) for key, value in record.options.items()}
    traced = next((record for record in run if record.trace), None)
    printed = next((record for record in run if record.summary), None)
    # The exported profile comes after the log. It has more digits, and keeps the layers of 0 ms.
    profiled = next((record for record in reversed(run) if record.profile), None)
    timed = Timed(run, Measurement(), traced or printed, profiled)
    if traced and traced.trace:
        warmup = warmup_ms(run)
        timed.measurement = sampled(traced.trace, DEFAULT_WARMUP_MS if warmup is None else warmup)
        if warmup is None and timed.measurement.warmup_rows:
            timed.latency_notices.append(
                f"The first {timed.measurement.warmup_rows:,} rows of {traced.label} are left out as "
                "warm-up, taking trtexec's default of 200 ms. If --warmUp was set, add the run's log."
            )
    item = timed.measurement
    if printed and (summary := printed.summary):
        item = replace(item, printed=summary, throughput_qps=summary.throughput_qps or item.throughput_qps)
    index = options.get("Optimization Profile Index") or run[0].flags.get("useProfile", "")
    item = replace(item, profile=int(index) if index.isdecimal() and len(index) < 5 else 0)
    if profiled and profiled.profile:
        profile = _profile_index(profiled.profile, listing, item.profile)
        item = replace(item, profile=profile, layer_times=profiled.profile.rows)
        timed.layer_notices += _unmatched(profiled, item, listing)
    if timed.latency_from:
        item = replace(item, method=_method(options, run[0].warmup_runs))
        _note_conditions(timed, timed.latency_from, options)
    timed.measurement = item
    return timed


def one_for_each_shape(runs: Sequence[Timed]) -> tuple[tuple[Measurement, ...], list[str]]:
    """Runs at one shape complete each other. Where they measured the same thing, one is kept."""
    groups: dict[tuple[int, str], list[Timed]] = {}
    for timed in runs:
        item = timed.measurement
        groups.setdefault((item.profile, format_shape(item.shape or {})), []).append(timed)
    merged, notices = [], []
    for (_, shape), group in groups.items():
        whole = [(timed, timed.latency_from) for timed in group if timed.latency_from]
        whole.sort(key=lambda pair: (not pair[0].is_profiled, bool(pair[0].measurement.compute_ms)))
        layered = [(timed, timed.layers_from) for timed in group if timed.layers_from]
        for what, found in (("latency", whole), ("layer times", layered)):
            notices += _repeats(what, shape, found)
        item = (whole or layered)[-1][0].measurement
        notices += whole[-1][0].latency_notices if whole else []
        if layered:
            item = replace(item, layer_times=layered[-1][0].measurement.layer_times)
            notices += layered[-1][0].layer_notices
        merged.append(item)
        if not shape and len(groups) > 1:
            files = quoted(dict.fromkeys(record.path for timed in group for record in timed.run))
            notices.append(f"Nothing tells the shape at which {files} ran. Add that run's log.")
    merged.sort(key=lambda item: (item.profile, list((item.shape or {}).values())))
    return tuple(merged), notices


def _repeats(what: str, shape: str, found: Sequence[tuple[Timed, Record]]) -> list[str]:
    if len(found) < 2:
        return []
    bare = [record.path for timed, record in found if timed.run[0].kind not in ("log", "metadata")]
    if not shape and len(bare) > 1:
        raise InputError(
            f"{quoted(bare)} hold the {what} of {len(bare)} runs, and nothing tells their shapes. "
            "Add the log of each run, which does, or give one run's files."
        )
    others = ", ".join(record.label for _, record in found[:-1][:8])
    return [
        f"{len(found)} runs measured the {what} at {shape or 'a shape that they do not state'}. "
        f"This study has that of {found[-1][1].label}, and leaves out {others}."
    ]


def _method(options: Mapping[str, str], warmup_runs: int | None) -> Method | None:
    if "CUDA Graph" not in options:
        return None
    # Transfers could not be turned off before trtexec printed this option.
    transfers = options.get("Data transfers") != "Disabled"
    return Method("cuda_events", transfers, options["CUDA Graph"] == "Enabled", warmup_runs)


def _note_conditions(timed: Timed, source: Record, options: Mapping[str, str]) -> None:
    """What makes a run's latency other than that of one query on an undisturbed engine."""
    profiler_on = options.get("Profile") == "Enabled" or "Export profile to JSON file" in options
    # From 8.5 trtexec reports no latency at all from a run that it profiles.
    timed.is_profiled = profiler_on and options.get("Separate profiling") == "Disabled"
    if timed.is_profiled:
        timed.latency_notices.append(
            f"The latency in {source.label} was measured with the profiler on, so it is too high. "
            "Add --separateProfileRun."
        )
    streams = options.get("Inference Streams") or options.get("Streams", "1")
    if streams != "1":
        timed.latency_notices.append(
            f"{source.label} ran {streams} streams at once. Its throughput is that of all together, and its "
            "latency includes their competing for the GPU."
        )
    batch = options.get("Batch", "")
    if batch.isdecimal() and batch not in ("0", "1"):
        timed.latency_notices.append(
            f"{source.label} ran with an implicit batch of {batch}, which its shape leaves out. trtexec's "
            "throughput then counts items, not runs."
        )


def _profile_index(profile: LayerProfile, listing: Listing | None, stated: int) -> int:
    """The optimisation profile that ran: the one with most of the timed layers."""
    votes = (
        Counter(layer.profile for layer in listing.layers if layer.name in profile.names) if listing else None
    )
    if not votes:
        return marked_profile("\n".join(row.name for row in profile.rows)) or stated
    return max(votes, key=lambda index: (votes[index], index == stated))


def _unmatched(source: Record, item: Measurement, listing: Listing | None) -> list[str]:
    if listing is None:
        return []
    listed = Counter(layer.name for layer in listing.layers if layer.profile == item.profile)
    timed = Counter(row.name for row in item.layer_times)
    stray, idle = timed - listed, listed - timed
    notices = []
    if stray:
        cause = (
            "The build log does not list the kernels of a fused subgraph; --exportLayerInfo does."
            if listing.from_builder and all(map(KERNEL_SUFFIX.search, stray))
            else "It may come from another build of the model."
        )
        notices.append(
            f"{stray.total():,} of the {timed.total():,} timed layers in {source.label} match no layer of "
            f"the engine by name: {quoted(stray, 3)}. {cause}"
        )
    if idle:
        cause = (
            "trtexec's table leaves out layers of 0 ms" if source.kind == "log" else "they may not have run"
        )
        notices.append(
            f"{idle.total():,} of {listed.total():,} layers have no time in {source.label} ({cause}): "
            f"{quoted(idle, 3)}."
        )
    return notices
