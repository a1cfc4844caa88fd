"""Read one run of a log into a record."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import NamedTuple

from msgspec.structs import replace

from trtlab.core.study.messages import Message
from trtlab.formats.messages.failure import failure_cause, has_failed, only_runs_an_engine
from trtlab.formats.messages.reading import read_messages
from trtlab.formats.messages.topics import topic_of
from trtlab.formats.trtexec.latency import read_summary
from trtlab.formats.trtexec.layer_times import read_profile_table
from trtlab.formats.trtexec.log.arguments import logged_arguments, without_folders
from trtlab.formats.trtexec.log.build import read_last_build
from trtlab.formats.trtexec.log.layers import read_printed_layers
from trtlab.formats.trtexec.log.overrides import correct_settings
from trtlab.formats.trtexec.log.shapes import read_shapes
from trtlab.formats.trtexec.options import read_options
from trtlab.formats.trtexec.placement import read_placement
from trtlab.formats.trtexec.record import Record

#: trtexec's first and last lines: a status, then its command line.
_BANNER = re.compile(r"&&&& (RUNNING|PASSED|FAILED|WAIVED)\b(.*)")
_FLAG = re.compile(r"""\s--(\w+)(?:=("[^"\n]*"|\S*))?""")
_VERSION_LINE = re.compile(r"^ *TensorRT(?P<rtx>-RTX)? version: (?P<version>\d[\d.]{0,20})", re.M)
_BANNER_VERSION = re.compile(r"\[TensorRT(?P<rtx>-RTX)? v(?P<version>\d{4,6})\]")
_ULTRALYTICS_VERSION = re.compile(r"starting export with TensorRT(?P<rtx>-RTX)? (?P<version>\d[\d.]{0,20})")
#: The lines under a heading such as `=== Build Options ===`.
_OPTIONS_SECTION = re.compile(
    r"^ *=== (?:\w+ Options|Device Information) ===\n((?:(?! *===|TensorRT\S* version:).+\n)*)", re.M
)


class _Banner(NamedTuple):
    status: str
    command_line: str


def read_log(path: PurePath, line: int | None, messages: str, tagged: str) -> Record:
    """Read one run. `messages` has its lines without their prefixes, and `tagged` has them as printed."""
    record = Record("log", path, line)
    stripped = messages
    banners = [_Banner(*groups) for groups in _BANNER.findall(messages)]
    is_trtexec = bool(banners)
    is_cut = is_trtexec and banners[-1].status == "RUNNING"
    if is_trtexec:
        record.flags = _parse_flags(banners[0].command_line)
        record.arguments = without_folders(logged_arguments(banners[0].command_line))
    if is_trtexec and not is_cut:
        record.status = banners[-1].status

    if is_cut:
        # Drop the unfinished last line, which can end in the middle of a number.
        messages = messages[: messages.rfind("\n") + 1]
    else:
        messages += "\n"

    read_options(record, _printed_options(messages))
    _read_version(record, messages)
    read_shapes(record, messages)
    correct_settings(record, messages)
    if not is_cut or "Memory" in messages.rpartition("[GpuLayer]")[2]:  # The lists are whole.
        read_placement(record, messages)
    last_build_start = read_last_build(record, messages, is_trtexec)
    read_printed_layers(record, messages[last_build_start:], is_cut)
    read_profile_table(record, messages)
    read_summary(record, messages)

    if "The e2e network timing is not reported" in messages:
        record.notices.append(
            f"{record.label} has no latency, since the profiler was on. Add --separateProfileRun to get both."
        )
    logged = read_messages(tagged, stripped)
    if _is_from_tensorrt(record, tagged) or any(map(_is_about_tensorrt, logged)):
        record.messages = logged
    _note_ending(record, tagged, stripped, is_cut)
    return record


def _parse_flags(command_line: str) -> dict[str, str]:
    """Each `--name=value` by its name. A flag with no value gets an empty one."""
    return {name: value.strip("\"'") for name, value in _FLAG.findall(command_line)}


def _printed_options(messages: str) -> list[tuple[str, str]]:
    """The key and value of each line in trtexec's sections of options and device information."""
    options = []
    for section in _OPTIONS_SECTION.findall(messages):
        for line in section.split("\n"):
            key, colon, value = line.partition(":")
            if colon:
                options.append((key.strip(), value.strip()))
    return options


def _read_version(record: Record, messages: str) -> None:
    match = (
        _VERSION_LINE.search(messages)
        or _BANNER_VERSION.search(messages)
        or _ULTRALYTICS_VERSION.search(messages)
    )
    if match is None:
        return
    backend = "tensorrt"
    if match["rtx"] or "tensorrt_rtx" in messages[:300]:
        backend = "rtx"
    version = _dotted_version(match["version"].rstrip("."))
    record.environment = replace(record.environment, version=version, backend=backend)


def _dotted_version(version: str) -> str:
    """`8001` is 8.0.1, and `101601` is 10.16.1. A version that has dots is returned as it is."""
    if not version.isdigit() or len(version) < 4:
        return version
    if len(version) == 4:
        major, rest = divmod(int(version), 1000)
    else:
        major, rest = divmod(int(version), 10000)
    minor, patch = divmod(rest, 100)
    return f"{major}.{minor}.{patch}"


def _note_ending(record: Record, tagged: str, stripped: str, is_cut: bool) -> None:
    """Say so if the run failed or its log is cut off, with the cause."""
    if record.status == "FAILED":
        cause = failure_cause(tagged, stripped)
        record.notices.insert(0, f"The trtexec run in {record.label} FAILED. {cause}")
    elif is_cut:
        notice = (
            f"{record.label} is cut off before trtexec's last line: the run crashed or was stopped, or only "
            "part of the log was copied."
        )
        if not record.is_timed or has_failed(tagged):
            notice += f" {failure_cause(tagged, stripped)}"
        record.notices.append(notice)
    elif (
        not record.status and not record.is_timed and _is_from_tensorrt(record, tagged) and has_failed(tagged)
    ):
        record.status = "FAILED"
        subject = "The build"
        if only_runs_an_engine(tagged):
            subject = "The program that ran the engine"
        record.notices.insert(0, f"{subject} in {record.label} FAILED. {failure_cause(tagged, stripped)}")


def _is_from_tensorrt(record: Record, tagged: str) -> bool:
    """Any program can print a traceback or "[ERROR]", which alone makes no build log."""
    return not record.is_empty or "[TRT]" in tagged or "[TensorRT]" in tagged


def _is_about_tensorrt(message: Message) -> bool:
    """Polygraphy's tags do not name TensorRT, but the words may be known."""
    topic = topic_of(message)
    return bool(message.source) or (topic is not None and not topic.routine)
