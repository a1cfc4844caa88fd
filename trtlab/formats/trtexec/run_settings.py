"""The settings with which a run was timed, and those in which the runs of a sweep differ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from trtlab.formats.trtexec.record import Record

#: The printed options that change a run's times, with our words for them.
_TIMING_OPTIONS = {
    "CUDA Graph": "CUDA graph",
    "Data transfers": "transfers",
    "Inference Streams": "streams",
    "Streams": "streams",
    "Spin-wait": "spin wait",
    "Multithreading": "threads",
    "ExposeDMA": "exposed DMA",
    "Idle time": "idle time",
    "Weight Streaming Budget": "weight streaming",
    "Persistent Cache Ratio": "persistent cache",
    "Batch": "implicit batch",
}
_SWITCHES = {"Enabled": "on", "Disabled": "off"}


def run_options(run: Sequence[Record]) -> dict[str, str]:
    """A run's printed options. Where an excerpt lacks them, its command line stands in."""
    options = _options_from_flags(run[0])
    for record in reversed(run):
        options.update(record.options)
    return options


def _options_from_flags(log: Record) -> dict[str, str]:
    major, _, _ = (log.environment.version or "").partition(".")
    if not log.flags or log.environment.backend != "tensorrt" or not major.isdecimal():
        return {}
    if int(major) >= 11:  # It reversed both defaults.
        graph = "noCudaGraph" not in log.flags
        transfers = "includeDataTransfers" in log.flags
    else:
        graph = "useCudaGraph" in log.flags
        transfers = "noDataTransfers" not in log.flags
    words = {True: "Enabled", False: "Disabled"}
    return {
        "CUDA Graph": words[graph],
        "Data transfers": words[transfers],
        "Streams": log.flags.get("infStreams") or log.flags.get("streams") or "1",
    }


def timing_settings(options: Mapping[str, str], is_profiled: bool) -> dict[str, str]:
    """The settings that change a run's times, in our words."""
    settings: dict[str, str] = {}
    for option, name in _TIMING_OPTIONS.items():
        if option in options:
            settings.setdefault(name, _SWITCHES.get(options[option], options[option]))
    if is_profiled:
        settings["profiler"] = "on"
    elif "Profile" in options:
        settings["profiler"] = "off"
    return settings


def difference_labels(runs: Sequence[Mapping[str, str]]) -> list[str]:
    """A label for each run, of the settings in which the runs differ. The list is empty if they agree."""
    values: dict[str, set[str]] = {}
    for settings in runs:
        for name, value in settings.items():
            values.setdefault(name, set()).add(value)
    differing = [name for name in values if len(values[name]) > 1]
    if not differing:
        return []
    return [", ".join(f"{name} {settings.get(name, 'unknown')}" for name in differing) for settings in runs]
