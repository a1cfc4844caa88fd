"""One study from the records of all files."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from trtlab.core.environment import Environment
from trtlab.core.study_data import EngineMemory, Imported, StudyData
from trtlab.core.version import __version__
from trtlab.formats.trtexec.layer_choice import best_listing, listing_notices
from trtlab.formats.trtexec.measurements import measure, one_for_each_shape
from trtlab.formats.trtexec.record import Record, path_parts
from trtlab.formats.trtexec.run_shapes import at_shape, shapes_of
from trtlab.formats.trtexec.runs import Run, group_runs, one_engine
from trtlab.formats.trtexec.signature import listed_io, profiles_of, signature

#: trtexec prints its build options, at their defaults, even when it only loads an engine.
_RUN_OPTIONS = frozenset({
    "Load engine", "Device", "DLACore", "Batch", "Iterations", "Duration", "Sleep time", "Idle time",
    "Streams", "Inference Streams", "ExposeDMA", "Data transfers", "Spin-wait", "Multithreading",
    "CUDA Graph", "Separate profiling", "Persistent Cache Ratio", "Optimization Profile Index",
    "Weight Streaming Budget", "Averages", "Percentile", "Percentiles", "Profile",
})  # fmt: skip
_FILE_OPTION = re.compile(r"Model|.* engine|.*[Ff]ile|.*Path")
_FOLDERS = re.compile(r"(?<!\S)\S*[/\\]")


def assemble(records: Sequence[Record], name: str) -> StudyData:
    """`name` is the study's if no file names the model or the engine."""
    runs, notices = one_engine(group_runs(records))
    kept = {record for run in runs for record in run}
    records = [record for record in records if record in kept]
    listing = best_listing(records)
    layers = listing.layers if listing else ()
    listed = listed_io(listing, [name for record in records for name in (*record.shape, *record.outputs)])
    timed = [measure(run, listing) for run in runs if any(record.is_timed for record in run)]
    shapes = shapes_of([item.run for item in timed], records, listing, listed.shape)
    inputs, outputs, ranges = signature(records, listed, list(filter(None, shapes)))
    for item, shape in zip(timed, shapes, strict=True):
        if shape:
            at_shape(item, shape, inputs, outputs, layers, listed)
    measurements, measured_notices = one_for_each_shape(timed)
    profiles = profiles_of(ranges, inputs)
    notices = [*(notice for record in records for notice in record.notices), *notices, *measured_notices]
    notices += listing_notices(listing, records)
    builds = [record for record in records if record.memory != EngineMemory() or record.scratch_bytes]
    if len({record.path for record in builds if record.build_seconds}) > 1:
        notices.append(
            "The engine was built more than once, with the same settings. Builds can choose different "
            "tactics, so build once with --saveEngine and time it with --loadEngine."
        )
    count = max(len(profiles), layers[-1].profile + 1 if layers else 0)
    scratch = builds[-1].scratch_bytes[-count:] if builds else ()
    named = [record.model for record in records] + [record.engine for record in records]
    return StudyData(
        name=path_parts(next(filter(None, named), name))[-1],
        environment=_environment(runs),
        trtlab_version=__version__,
        inputs=inputs,
        outputs=outputs,
        profiles=profiles,
        layers=layers,
        memory=_memory(builds, count),
        measurements=measurements,
        notices=tuple(dict.fromkeys(notices)),
        imported=Imported(
            files=tuple(sorted({record.path.name for record in records})),
            status=_status(records),
            options=_options(records),
            build_seconds=next(filter(None, (record.build_seconds for record in reversed(records))), None),
            scratch_bytes=scratch[-1] if scratch else None,
            profile_scratch_bytes=scratch if len(scratch) >= count else (),
        ),
    )


def _environment(runs: Sequence[Run]) -> Environment:
    """The version from any file, and the device from a run that was timed, before any other."""
    ordered = sorted(
        runs, key=lambda run: (not any(item.is_timed for item in run), run[0].status == "FAILED")
    )
    found = [record.environment for run in ordered for record in run]
    runtime = next((item for item in found if item.version), Environment())
    device = next((item for item in found if item.device), Environment())
    return replace(device, backend=runtime.backend, version=runtime.version)


def _memory(builds: Sequence[Record], profiles: int) -> EngineMemory:
    """The last build's totals. More of them than there are profiles come from earlier builds in its log."""
    if not builds:
        return EngineMemory()
    memory = builds[-1].memory
    own = memory.profile_bytes[-profiles:] if profiles else memory.profile_bytes
    context = max((size for size in own if size is not None), default=None)
    return replace(memory, context_bytes=context, profile_bytes=own if len(own) >= profiles else ())


def _status(records: Sequence[Record]) -> str | None:
    """Each log's last word counts, and the study has failed if any log has."""
    last = set({record.path: record.status for record in records if record.kind == "log"}.values())
    return next((status for status in ("FAILED", "PASSED") if status in last), None)


def _options(records: Sequence[Record]) -> dict[str, str]:
    """The options on which all runs agree. A run that only built has no say in those of inference."""
    values: dict[str, set[str]] = {}
    working = [record for record in records if record.status != "FAILED"] or records
    any_timed = any(record.is_timed and record.options for record in working)
    for record in working:
        for key, value in record.options.items():
            if (record.is_timed or not any_timed) if key in _RUN_OPTIONS else not record.loaded_engine:
                short = path_parts(value)[-1] if _FILE_OPTION.fullmatch(key) else _FOLDERS.sub("", value)
                values.setdefault(key, set()).add(short)
    return {key: found.pop() for key, found in values.items() if len(found) == 1}
