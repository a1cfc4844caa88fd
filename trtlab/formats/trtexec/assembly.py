"""Combine the records of all files into one study."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from trtlab.core.environment import Environment
from trtlab.core.study.study_data import EngineMemory, Imported, StudyData
from trtlab.core.version import __version__
from trtlab.formats.messages.grouping import group_messages
from trtlab.formats.messages.notices import message_notices
from trtlab.formats.trtexec.layer_choice import best_listing, listing_notices
from trtlab.formats.trtexec.measurements import merge_by_shape, read_timed_run
from trtlab.formats.trtexec.placement import place_layers
from trtlab.formats.trtexec.record import Record, file_name, first_stated
from trtlab.formats.trtexec.run_shapes import apply_shape, find_run_shapes
from trtlab.formats.trtexec.runs import Run, group_runs, is_timed, records_of, select_engine
from trtlab.formats.trtexec.signature import find_listed_io, find_signature, make_profiles

#: The printed options that govern inference. All others are taken to govern the build.
_INFERENCE_OPTIONS = {
    "Load engine",
    "Device",
    "DLACore",
    "Batch",
    "Iterations",
    "Duration",
    "Sleep time",
    "Idle time",
    "Streams",
    "Inference Streams",
    "ExposeDMA",
    "Data transfers",
    "Spin-wait",
    "Multithreading",
    "CUDA Graph",
    "Separate profiling",
    "Persistent Cache Ratio",
    "Optimization Profile Index",
    "Weight Streaming Budget",
    "Averages",
    "Percentile",
    "Percentiles",
    "Profile",
}
#: Options whose whole value is a path.
_PATH_OPTION = re.compile(r"Model|.* engine|.*[Ff]ile|.*Path")
#: The folders of a path within any other value.
_FOLDERS = re.compile(r"(?<!\S)\S*[/\\]")
_REBUILT_NOTICE = (
    "The engine was built more than once, with the same settings. Builds can choose different "
    "tactics, so build once with --saveEngine and time it with --loadEngine."
)


def assemble(records: Sequence[Record], default_name: str) -> StudyData:
    """Make the study. It gets `default_name` if no file names the model or the engine."""
    runs, engine_notices = select_engine(group_runs(records))
    selected = set(records_of(runs))
    records = [record for record in records if record in selected]

    listing = best_listing(records)
    layers, placement_notices = place_layers(listing, records)
    listed_io = find_listed_io(listing, _stated_io_names(records))

    timed_runs = [read_timed_run(run, listing) for run in runs if is_timed(run)]
    shapes = find_run_shapes([timed.run for timed in timed_runs], records, listing, listed_io.shape)
    signature = find_signature(records, listed_io, [shape for shape in shapes if shape])
    for timed, shape in zip(timed_runs, shapes, strict=True):
        if shape:
            apply_shape(timed, shape, signature, layers, listed_io)
    measurements, measurement_notices = merge_by_shape(timed_runs)

    profiles = make_profiles(signature)
    profile_count = len(profiles)
    if layers:
        profile_count = max(profile_count, layers[-1].profile + 1)
    builds = [record for record in records if record.memory != EngineMemory() or record.scratch_bytes]

    notices = []
    for record in records:
        notices += record.notices
    notices += engine_notices
    notices += measurement_notices
    if listing or not layers:
        notices += listing_notices(listing, records)
    notices += placement_notices
    messages = group_messages(chain.from_iterable(record.messages for record in records))
    notices += message_notices(messages)
    build_logs = {record.path for record in builds if record.build_seconds}
    if len(build_logs) > 1:
        notices.append(_REBUILT_NOTICE)

    return StudyData(
        name=_study_name(records, default_name),
        environment=_environment(runs),
        trtlab_version=__version__,
        inputs=signature.inputs,
        outputs=signature.outputs,
        profiles=profiles,
        layers=layers,
        memory=_memory(builds, profile_count),
        measurements=measurements,
        notices=tuple(dict.fromkeys(notices)),  # Each one once, in order.
        messages=messages,
        imported=_imported(records, builds, profile_count),
    )


def _stated_io_names(records: Sequence[Record]) -> list[str]:
    names: list[str] = []
    for record in records:
        names.extend(record.shape)
        names.extend(record.outputs)
    return names


def _study_name(records: Sequence[Record], default_name: str) -> str:
    model = first_stated(record.model for record in records)
    engine = first_stated(record.engine for record in records)
    return file_name(model or engine or default_name)


def _environment(runs: Sequence[Run]) -> Environment:
    """The version and the device, each from the first record that states it. Timed runs come first."""
    ordered_runs = sorted(runs, key=lambda run: (not is_timed(run), run[0].status == "FAILED"))
    with_version = Environment()
    with_device = Environment()
    for record in records_of(ordered_runs):
        if record.environment.version and not with_version.version:
            with_version = record.environment
        if record.environment.device and not with_device.device:
            with_device = record.environment
    return replace(with_device, backend=with_version.backend, version=with_version.version)


def _memory(builds: Sequence[Record], profile_count: int) -> EngineMemory:
    """The last build's totals. If there are more than profiles, the first come from earlier builds."""
    if not builds:
        return EngineMemory()
    memory = builds[-1].memory
    profile_bytes = memory.profile_bytes
    if profile_count:
        profile_bytes = profile_bytes[-profile_count:]
    context_bytes = max((size for size in profile_bytes if size is not None), default=None)
    if len(profile_bytes) < profile_count:
        profile_bytes = ()  # It is not known which profiles the figures belong to.
    return replace(memory, context_bytes=context_bytes, profile_bytes=profile_bytes)


def _imported(records: Sequence[Record], builds: Sequence[Record], profile_count: int) -> Imported:
    """The facts that only a study read from files has."""
    imported = Imported(
        files=tuple(sorted({record.path.name for record in records})),
        status=_status(records),
        options=_agreed_options(records),
        command=_command(records),
        build_seconds=first_stated(record.build_seconds for record in reversed(records)),
    )
    if not builds or not builds[-1].scratch_bytes:
        return imported
    scratch = builds[-1].scratch_bytes
    if profile_count:
        scratch = scratch[-profile_count:]
    if len(scratch) < profile_count:
        return replace(imported, scratch_bytes=scratch[-1])
    return replace(imported, scratch_bytes=scratch[-1], profile_scratch_bytes=scratch)


def _command(records: Sequence[Record]) -> tuple[str, ...]:
    """The arguments of the last run that built the engine, or else ran it. A failed run comes second."""
    ranked = sorted(records, key=lambda record: (not record.loaded_engine, record.status != "FAILED"))
    return first_stated(record.arguments for record in reversed(ranked)) or ()


def _status(records: Sequence[Record]) -> str | None:
    """A log's status is that of its last run, and the study has failed if any log has."""
    status_by_log = {record.path: record.status for record in records if record.kind == "log"}
    for status in ("FAILED", "PASSED"):
        if status in status_by_log.values():
            return status
    return None


def _agreed_options(records: Sequence[Record]) -> dict[str, str]:
    """The options on which all runs agree. Failed runs count only if every run failed."""
    counted = [record for record in records if record.status != "FAILED"]
    if not counted:
        counted = list(records)
    has_timed_options = any(record.is_timed and record.options for record in counted)
    values_by_key: dict[str, set[str]] = {}
    for record in counted:
        for key, value in record.options.items():
            if _option_applies(key, record, has_timed_options):
                values_by_key.setdefault(key, set()).add(_without_folders(key, value))
    return {key: values.pop() for key, values in values_by_key.items() if len(values) == 1}


def _option_applies(key: str, record: Record, has_timed_options: bool) -> bool:
    if key in _INFERENCE_OPTIONS:
        # A run that only built has no say, unless no timed run printed its options.
        return record.is_timed or not has_timed_options
    # trtexec prints its build options, at their defaults, even when it only loads an engine.
    return not record.loaded_engine


def _without_folders(key: str, value: str) -> str:
    if _PATH_OPTION.fullmatch(key):
        return file_name(value)
    return _FOLDERS.sub("", value)
