"""Work out which files come from one run of trtexec, and which runs from one engine.

An exported file joins the run that has the same figures, names it in an --export flag, has a similar name, or
is the only run in its folder.
"""

from __future__ import annotations

import math
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from trtlab.core.errors import InputError, quoted
from trtlab.formats.trtexec.engines import first_conflict
from trtlab.formats.trtexec.latency import DEFAULT_WARMUP_MS, measurement_from_trace
from trtlab.formats.trtexec.record import Record, file_name, first_stated

#: The records of one run, the most authoritative first: its log, then its metadata, times, profile, layers.
Run = list[Record]

#: The printed option and the flag with which a log names each kind of export.
_EXPORT_OPTIONS = {
    "times": ("Export timing to JSON file", "exportTimes"),
    "profile": ("Export profile to JSON file", "exportProfile"),
    "layers": ("", "exportLayerInfo"),
}
#: Punctuation, and the words in a file's name that tell only its kind. Torch-TensorRT misspells one.
_KIND_WORDS = re.compile(
    r"(?<![a-z])(?:export|trtexec|profil(?:e|ing)|prof|tim(?:es?|ings?)|trace|graph|layers?|info|inspector"
    r"|information|engine|execution|exectuion|metadata|build|run|logs?|out|json|txt|gz)+(?![a-z])|[\W_]"
)
_WARMUP_OPTION = re.compile(r"\+ (\d{1,12}(?:\.\d{1,9})?)ms warm up")
_WARMUP_FLAG = re.compile(r"(\d{1,12}(?:\.\d{1,9})?)")
_MAX_ENGINES_LISTED = 20


class _Evidence(NamedTuple):
    """The signs that a run wrote an exported file. They compare as a tuple, so the strongest is first."""

    is_inside_log: bool
    figures_agree: bool
    is_named_by_log: bool
    is_in_same_folder: bool
    has_like_name: bool
    is_only_pair: bool

    @property
    def is_enough(self) -> bool:
        """Any sign will do, except that sharing a folder only breaks ties."""
        return any(self._replace(is_in_same_folder=False))


def records_of(runs: Sequence[Run]) -> list[Record]:
    records = []
    for run in runs:
        records += run
    return records


def is_timed(run: Run) -> bool:
    return any(record.is_timed for record in run)


def stated_warmup_ms(run: Run) -> float | None:
    """How long the run warmed up, if its options or its command line tell."""
    for record in run:
        match = _WARMUP_OPTION.search(record.options.get("Duration", ""))
        if match is None:
            match = _WARMUP_FLAG.fullmatch(record.flags.get("warmUp", ""))
        if match:
            return float(match[1])
        if record.flags:
            return DEFAULT_WARMUP_MS
    return None


def warmup_ms(run: Run) -> float:
    """How long the run warmed up, taking trtexec's default if nothing tells."""
    stated = stated_warmup_ms(run)
    if stated is None:
        return DEFAULT_WARMUP_MS
    return stated


def group_runs(records: Sequence[Record]) -> list[Run]:
    """Join each exported file to the run that wrote it. One that fits several equally is a run of its own."""
    _mark_copies(records)
    runs = [[record] for record in records if record.kind == "log"]
    for kind in ("metadata", "times", "profile", "layers"):
        exports = [record for record in records if record.kind == kind]
        joinable_exports = exports
        if kind == "metadata":
            joinable_exports = [record for record in exports if _ran_inference([record])]
        # A run that only built can have exported its layers, and nothing else.
        joinable_runs = runs
        if kind != "layers":
            joinable_runs = [run for run in runs if _ran_inference(run)]
        joined = _join_exports(joinable_exports, joinable_runs)
        runs += [[record] for record in exports if record not in joined]
    return _without_copies(runs)


def _mark_copies(records: Sequence[Record]) -> None:
    originals: list[Record] = []
    for record in records:
        record.original = next(filter(record.states_the_same, originals), None)
        if record.original is None:
            originals.append(record)


def _without_copies(runs: Sequence[Run]) -> list[Run]:
    """Drop each run that only repeats another's files, as a second download or a backup does."""
    kept: dict[Record, set[Record]] = {}
    for run in sorted(runs, key=lambda run: (-len(run), _path_length(run[0]))):
        contents = {record.content for record in run}
        if not any(contents <= others for others in kept.values()):
            kept[run[0]] = contents
    return [run for run in runs if run[0] in kept]


def _path_length(record: Record) -> int:
    """A copy's name is nearly always longer than its original's."""
    return len(str(record.path))


def _ran_inference(run: Run) -> bool:
    """Whether the run executed the engine, as far as can be told, and did not only build it."""
    if is_timed(run):
        return True
    log = run[0]
    if log.status == "FAILED" or log.options.get("Skip inference") == "Enabled":
        return False
    if "buildOnly" in log.flags or "skipInference" in log.flags:
        return False
    return bool(log.flags) or "Duration" in log.options


def _join_exports(exports: Sequence[Record], runs: Sequence[Run]) -> set[Record]:
    """Append each export to the run that it fits best, and return the exports that found one.

    Pairs are tried from the strongest evidence down. An export or a run that is in two equally good pairs is
    ambiguous, and joins nothing. Copies count as one.
    """
    pairs_by_evidence = _find_pairs(exports, runs)
    joined = set()
    decided_exports: set[Record] = set()
    decided_runs: set[int] = set()
    for evidence in sorted(pairs_by_evidence, reverse=True):
        pairs = []
        for export, run_index in pairs_by_evidence[evidence]:
            is_decided = export in decided_exports or run_index in decided_runs
            if not is_decided and not first_conflict([export], runs[run_index]):
                pairs.append((export, run_index))
        runs_per_export: dict[Record, set[Record]] = {}
        exports_per_run: dict[int, set[Record]] = {}
        for export, run_index in pairs:
            runs_per_export.setdefault(export, set()).add(runs[run_index][0].content)
            exports_per_run.setdefault(run_index, set()).add(export.content)
        pairs.sort(key=lambda pair: (_path_length(pair[0]), _path_length(runs[pair[1]][0])))
        for export, run_index in pairs:
            is_clear = len(runs_per_export[export]) == 1 and len(exports_per_run[run_index]) == 1
            if is_clear and export not in joined and run_index not in decided_runs:
                runs[run_index].append(export)
                joined.add(export)
                decided_runs.add(run_index)
        decided_exports.update(runs_per_export)
        decided_runs.update(exports_per_run)
    return joined


def _find_pairs(exports: Sequence[Record], runs: Sequence[Run]) -> dict[_Evidence, list[tuple[Record, int]]]:
    """Each export with the index of each run that may have written it, grouped by the evidence."""
    logs = [run[0] for run in runs]
    exports_per_folder = _count_per_folder(exports)
    runs_per_folder = _count_per_folder(logs)
    is_only_pair_overall = len({export.content for export in exports}) == 1
    is_only_pair_overall &= len({log.content for log in logs}) == 1
    pairs: dict[_Evidence, list[tuple[Record, int]]] = {}
    for export in exports:
        folder = export.path.parent
        folder_has_one_pair = exports_per_folder[folder] == 1 and runs_per_folder[folder] == 1
        for run_index, run in enumerate(runs):
            figures_agree = _figures_agree(export, run)
            if figures_agree is False:
                continue
            is_in_same_folder = run[0].path.parent == folder
            evidence = _Evidence(
                is_inside_log=any(
                    record.path == export.path and record.line == export.line for record in run
                ),
                figures_agree=bool(figures_agree),
                is_named_by_log=_is_named_by_log(export, run[0]),
                is_in_same_folder=is_in_same_folder,
                has_like_name=any(_have_like_names(record, export) for record in run),
                is_only_pair=is_only_pair_overall or (is_in_same_folder and folder_has_one_pair),
            )
            if evidence.is_enough:
                pairs.setdefault(evidence, []).append((export, run_index))
    return pairs


def _count_per_folder(records: Sequence[Record]) -> Counter[PurePath]:
    distinct = {(record.path.parent, record.content) for record in records}
    return Counter(folder for folder, _ in distinct)


def _figures_agree(export: Record, run: Run) -> bool | None:
    """Whether an export repeats figures that the run printed. None if they have none in common."""
    run_profile = first_stated(record.profile for record in run)
    if export.profile and run_profile and export.profile.runs and run_profile.runs:
        return export.profile.runs == run_profile.runs
    run_summary = first_stated(record.summary for record in run)
    if run_summary is None or run_summary.median_ms is None:
        return None
    if export.summary and export.summary.median_ms is not None:
        return export.summary.median_ms == run_summary.median_ms
    if export.trace:
        warmup = warmup_ms(run)
        if warmup not in export.trace_medians:
            samples = measurement_from_trace(export.trace, warmup).compute_ms
            export.trace_medians[warmup] = statistics.median(samples)
        return math.isclose(export.trace_medians[warmup], run_summary.median_ms, rel_tol=1e-3)
    return None


def _is_named_by_log(export: Record, log: Record) -> bool:
    if export.kind not in _EXPORT_OPTIONS:
        return False
    option, flag = _EXPORT_OPTIONS[export.kind]
    named = log.named_file(option, flag)
    return named is not None and file_name(named) == export.path.name.removesuffix(".gz")


def _have_like_names(one: Record, other: Record) -> bool:
    return _without_kind_words(one.path.name) == _without_kind_words(other.path.name)


@lru_cache(maxsize=4096)
def _without_kind_words(name: str) -> str:
    """`b8` for both `profile_b8.json` and `b8.log`."""
    # A browser's `b1 (2).log` must not pass for `b12.log`.
    return _KIND_WORDS.sub("", name.lower().replace("(", "copy"))


def select_engine(runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """The runs of the study's engine, and any notice.

    Of several engines in a single file, the last is taken. Several engines in several files are refused.
    """
    engines, conflict = _group_by_engine(runs)
    if len(engines) == 1:
        return list(runs), []
    paths = {record.path for record in records_of(runs)}
    if len(paths) == 1:
        notice = (
            f'"{paths.pop()}" holds {len(engines)} engines: {conflict}. This study is of the last one; '
            "to open another, copy its lines to a file."
        )
        return max(reversed(engines), key=_last_line), [notice]
    message = (
        f"These files come from {len(engines)} engines: {conflict}. A study is of one engine, so give the "
        "files of one of these:"
    )
    for number, engine in enumerate(engines[:_MAX_ENGINES_LISTED], 1):
        message += f"\n  {number}. {_describe_engine(engine)}"
    if len(engines) > _MAX_ENGINES_LISTED:
        message += f"\n  and {len(engines) - _MAX_ENGINES_LISTED} more"
    raise InputError(f"{message}\nTo see them side by side, give each to `trtlab compare`.")


def _group_by_engine(runs: Sequence[Run]) -> tuple[list[list[Run]], str | None]:
    """The runs of each engine, and the first conflict that told two engines apart."""
    engines: list[list[Run]] = []
    reason = None
    # Runs that identify their engine go first, so that one which fits any can join that of its neighbours.
    for run in sorted(runs, key=_identifies_engine, reverse=True):
        conflicts = [first_conflict(records_of(engine), run) for engine in engines]
        fitting = [engine for engine, conflict in zip(engines, conflicts, strict=True) if conflict is None]
        if fitting:
            nearest = max(fitting, key=lambda engine: _nearness(run[0], engine))
            nearest.append(run)
            continue
        if reason is None and conflicts:
            reason = conflicts[0]
        engines.append([run])
    return engines, reason


def _identifies_engine(run: Run) -> bool:
    return any(record.listing or record.engine for record in run)


def _nearness(record: Record, engine: Sequence[Run]) -> tuple[bool, bool]:
    """Whether one of the engine's files is in the record's folder, and then whether it has a like name."""
    folder = record.path.parent
    return max((other.path.parent == folder, _have_like_names(other, record)) for other in records_of(engine))


def _last_line(engine: Sequence[Run]) -> int:
    return max(record.line or 0 for record in records_of(engine))


def _describe_engine(engine: Sequence[Run]) -> str:
    records = records_of(engine)
    files = quoted(sorted({str(record.path) for record in records}), 8)
    name = first_stated(record.engine or record.model for record in records)
    if name:
        return f"{file_name(name)}: {files}"
    return files
