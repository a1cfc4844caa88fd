"""Split a log into its runs, whether or not trtexec's first line was copied with each."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

from trtlab.formats.trtexec.log.prefixes import outer_prefix
from trtlab.formats.trtexec.log.wrapping import unwrap

_RUN_START = re.compile(r"&&&& RUNNING ")
_RUN_END = re.compile(r"&&&& (?:PASSED|FAILED) .*\n?")
_MARGIN = re.compile(
    r"^(?:(?:> ?)+| {4}|\d{4}-\d\d-\d\dT[\d:.]{8,18}Z |#\d+ \d+\.\d+ |[\w.-]{1,80} {1,40}\| )"
)
#: A run prints these before its results.
_SETUP = (
    re.compile(r"=== (?:Model|Inference) Options ==="),
    re.compile(r"nput binding for "),
    re.compile(r"Set shape of input tensor "),
    re.compile(r"Warmup completed \d"),
)
#: A run prints each of these once.
_RESULTS = (
    re.compile(r"=== Performance summary ==="),
    re.compile(r"hroughput: [\d.e+]{1,20} qps"),
    re.compile(r"GPU Compute Time: min = "),
    re.compile(r"=== Profile \(\d"),
    re.compile(r"\(ms\) {1,40}Avg\."),
    _RUN_END,
)


class RunText(NamedTuple):
    """The part of a log that one run wrote."""

    first_line: int
    text: str
    #: The width at which its lines had been wrapped, if they had.
    wrapped_at: int | None = None


def split_runs(text: str) -> list[RunText]:
    """Cut a log before each run but the first, and join any wrapped lines."""
    text = _single_spaced(text)
    banners = [banner.start() for banner in _RUN_START.finditer(text)]
    runs = []
    for line, part in _cut_before_lines(text, banners[1:], 1):
        whole, width = unwrap(_without_margin(part))
        for first_line, run in _cut_before_lines(whole, _starts_without_banner(whole), line):
            runs.append(RunText(first_line, run, width))
    return runs


def _single_spaced(text: str) -> str:
    """A copy from a web page, or between Windows and Unix, can have a blank line after each line."""
    lines = text.strip("\n").split("\n")
    if len(lines) > 2 and not any(lines[1::2]):
        return text.replace("\n\n", "\n")
    return text


def _without_margin(text: str) -> str:
    """Remove what was put before every line after they were wrapped, as by quoting them or by a CI job."""
    lines = text.split("\n")
    margins = [_MARGIN]
    prefix = outer_prefix(text)
    if prefix is not None:
        margins.append(re.compile(f"^{prefix}"))
    for margin in margins:
        if text.strip(" >\n") and all(margin.match(line) for line in lines if line.strip(" >")):
            return "\n".join([margin.sub("", line, count=1) for line in lines])
    return text


def _cut_before_lines(text: str, positions: list[int], line: int) -> list[tuple[int, str]]:
    """Cut before the line at each position. Each part comes with the number of its first line."""
    cuts = [text.rfind("\n", 0, position) + 1 for position in dict.fromkeys(positions)]
    parts = []
    for start, end in pairwise([0, *cuts, len(text)]):
        parts.append((line, text[start:end]))
        line += text.count("\n", start, end)
    return parts


def _starts_without_banner(text: str) -> list[int]:
    """Another run has begun where a result repeats, or where a run is set up after results."""
    markers: list[re.Match[str]] = []
    for pattern in (*_SETUP, *_RESULTS):
        markers += pattern.finditer(text)
    starts = []
    results: dict[re.Pattern[str], re.Match[str]] = {}
    for marker in sorted(markers, key=re.Match.start):
        if marker.re in results or (results and marker.re in _SETUP):
            if _RUN_END in results:
                starts.append(results[_RUN_END].end())
            else:
                starts.append(marker.start())
            results = {}
        if marker.re in _RESULTS:
            results[marker.re] = marker
    return starts
