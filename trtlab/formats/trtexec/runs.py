"""Which files come from one run of trtexec, and which runs from one engine."""

from __future__ import annotations

import math
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from trtlab.core.errors import InputError, quoted
from trtlab.formats.trtexec.engines import first_conflict
from trtlab.formats.trtexec.latency import DEFAULT_WARMUP_MS, sampled
from trtlab.formats.trtexec.record import Kind, Record, path_parts

#: The records of one run, the most authoritative first.
Run = list[Record]

_EXPORTS = {
    "times": ("Export timing to JSON file", "exportTimes"),
    "profile": ("Export profile to JSON file", "exportProfile"),
    "layers": ("", "exportLayerInfo"),
}
_ROLE_WORDS = re.compile(
    r"(?<![a-z])(?:export|trtexec|profil(?:e|ing)|prof|tim(?:es?|ings?)|trace|graph|layers?|info|inspector"
    r"|metadata|build|run|logs?|out|json|txt|gz)+(?![a-z])|[\W_]"
)


def group_runs(records: Sequence[Record]) -> list[Run]:
    """Join each exported file to the run that wrote it. One that fits several equally stays alone."""
    runs = [[record] for record in records if record.kind == "log"]
    kinds: tuple[Kind, ...] = ("metadata", "times", "profile", "layers")
    for kind in kinds:
        waiting = [record for record in records if record.kind == kind]
        hosts = [run for run in runs if kind == "layers" or _ran(run)]
        joining = [record for record in waiting if kind != "metadata" or _ran([record])]
        joined = _join(joining, hosts)
        runs += [[record] for record in waiting if record not in joined]
    return runs


def one_engine(runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """The runs, if they are of one engine, and any notice. Of several in a single file, the last counts."""
    engines: list[list[Run]] = []
    reason = None
    # Those that tell most go first, so that one which fits anywhere can join its neighbours.
    for run in sorted(runs, key=lambda run: not any(item.listing or item.engine for item in run)):
        conflicts = [first_conflict(_records(engine), run) for engine in engines]
        fitting = [engine for engine, conflict in zip(engines, conflicts, strict=True) if conflict is None]
        if fitting:
            max(fitting, key=lambda engine: _nearness(run[0], _records(engine))).append(run)
        else:
            reason = reason or next(iter(conflicts), None)
            engines.append([run])
    if len(engines) == 1:
        return list(runs), []
    paths = {record.path for record in _records(runs)}
    if len(paths) == 1:
        last = max(reversed(engines), key=lambda engine: max(item.line or 0 for item in _records(engine)))
        return last, [
            f'"{paths.pop()}" holds {len(engines)} engines: {reason}. This study is of the last one; '
            "to open another, copy its lines to a file."
        ]
    listed = "".join(f"\n  {number}. {_described(engine)}" for number, engine in enumerate(engines[:20], 1))
    raise InputError(
        f"These files come from {len(engines)} engines: {reason}. A study is of one engine, so give the "
        f"files of one of these:{listed}" + (f"\n  and {len(engines) - 20} more" if len(engines) > 20 else "")
    )


def warmup_ms(run: Run) -> float | None:
    """How long the run warmed up, if it says."""
    for record in run:
        printed = re.search(r"\+ ([\d]{1,12}(?:\.\d{1,9})?)ms warm up", record.options.get("Duration", ""))
        if found := printed or re.fullmatch(r"(\d{1,12}(?:\.\d{1,9})?)", record.flags.get("warmUp", "")):
            return float(found[1])
        if record.flags:
            return DEFAULT_WARMUP_MS
    return None


def _records(runs: Sequence[Run]) -> list[Record]:
    return [record for run in runs for record in run]


def _described(engine: Sequence[Run]) -> str:
    records = _records(engine)
    name = next(filter(None, (record.engine or record.model for record in records)), None)
    files = quoted(sorted({str(record.path) for record in records}), 8)
    return f"{path_parts(name)[-1]}: {files}" if name else files


def _ran(run: Run) -> bool:
    """Whether it ran the engine, as far as can be told, and did not only build it."""
    first = run[0]
    if any(record.is_timed for record in run):
        return True
    skipped = first.options.get("Skip inference") == "Enabled" or first.flags.keys() & {
        "buildOnly",
        "skipInference",
    }
    return bool(first.flags or "Duration" in first.options) and not skipped and first.status != "FAILED"


def _join(records: Sequence[Record], runs: Sequence[Run]) -> set[Record]:
    """Add each record to the run that it fits best, where neither has another as good."""
    files_in = Counter(record.path.parent for record in records)
    runs_in = Counter(run[0].path.parent for run in runs)
    scored: dict[tuple[bool, ...], list[tuple[Record, int]]] = {}
    for record in records:
        folder = record.path.parent
        for index, run in enumerate(runs):
            is_beside = run[0].path.parent == folder
            is_alone = len(records) == len(runs) == 1 or (
                is_beside and files_in[folder] == runs_in[folder] == 1
            )
            agrees = _figures_agree(record, run)
            is_within = any((item.path, item.line) == (record.path, record.line) for item in run)
            is_namesake = any(_stem(item.path.name) == _stem(record.path.name) for item in run)
            evidence = (is_within, bool(agrees), _is_named_by(record, run), is_namesake, is_alone)
            if agrees is not False and any(evidence):
                scored.setdefault((*evidence[:3], is_beside, *evidence[3:]), []).append((record, index))
    joined: set[Record] = set()
    settled: set[Record | int] = set()
    for score in sorted(scored, reverse=True):
        pairs = [
            (record, index)
            for record, index in scored[score]
            if record not in settled and index not in settled and not first_conflict([record], runs[index])
        ]
        rivals = Counter(side for pair in pairs for side in pair)
        for record, index in pairs:
            if rivals[record] == rivals[index] == 1:
                runs[index].append(record)
                joined.add(record)
        settled.update(rivals)
    return joined


def _figures_agree(record: Record, run: Run) -> bool | None:
    """Whether a file repeats figures that the run printed. None if they have none in common."""
    summary = next(filter(None, (item.summary for item in run)), None)
    table = next(filter(None, (item.profile for item in run)), None)
    if record.profile and table and record.profile.runs and table.runs:
        return record.profile.runs == table.runs
    if summary is None or summary.median_ms is None:
        return None
    if record.summary and record.summary.median_ms is not None:
        return record.summary.median_ms == summary.median_ms
    if record.trace:
        warmup = warmup_ms(run)
        if warmup not in record.trace_medians:
            samples = sampled(record.trace, DEFAULT_WARMUP_MS if warmup is None else warmup).compute_ms
            record.trace_medians[warmup] = statistics.median(samples)
        return math.isclose(record.trace_medians[warmup], summary.median_ms, rel_tol=1e-3)
    return None


def _is_named_by(record: Record, run: Run) -> bool:
    exported = run[0].setting(*_EXPORTS[record.kind]) if record.kind in _EXPORTS else None
    return exported is not None and path_parts(exported)[-1] == record.path.name.removesuffix(".gz")


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    """A file's name without the words for its kind: `b8` for both `profile_b8.json` and `b8.log`."""
    return _ROLE_WORDS.sub("", name.lower())


def _nearness(record: Record, others: Sequence[Record]) -> tuple[bool, bool]:
    return max(
        (item.path.parent == record.path.parent, _stem(item.path.name) == _stem(record.path.name))
        for item in others
    )
