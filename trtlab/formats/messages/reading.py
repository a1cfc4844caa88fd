"""Find the warnings and errors in a log, whichever program wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from trtlab.core.study.messages import Message
from trtlab.formats.messages.grouping import group_messages

#: A tag stands this near the start of its line, after any timestamp and container name.
_TAG_REACH = 400
_MAX_LINES = 12
_LEVEL = r"(VERBOSE|DEBUG|INFO|WARNING|WARN|ERROR|INTERNAL[ _]ERROR|CRITICAL|FATAL|BUG|UNKNOWN)"
_LETTER = r"([VIWEF])"
_ERROR_CODE = r"Error Code \d{1,2}: [A-Z]"
#: How the ONNX parser's errors start: as `parser.get_error` words them, and as TensorRT 7 prints them.
_PARSER_ERROR = (
    r"In node -?\d{1,9} (?:\(\w|with name: )|\(\w{1,60}\): (?:MODEL_DESERIALIZE|REFIT)_FAILED: "
    r"|While parsing node number \d|ERROR: \S{1,300} In function \w"
)
_TENSORRTS_WORDS = re.compile(rf"{_ERROR_CODE}|{_PARSER_ERROR}|Could not find any implementation for node")
#: Polygraphy's letter can follow the name of its logger, or a colour code that it printed as a list.
_POLYGRAPHY_TAG = (
    r"(?:(?<!\S)|(?<=:Polygraphy:)|(?<=m'\])|(?<=\[''\]))\[([VIWEF!XSU])\](?= |$)"
    r"(?: \(\d\d:\d\d:\d\d(?: [AP]M)?\))?(?: \[\S{1,200}\.py:\d+\])?"
)
#: Whose message it is, and how each program marks one. Each pattern has one group, which is the level.
_TAGS = (
    ("TensorRT", rf"\[{_LETTER}\] \[TRT\]"),  # trtexec
    ("TensorRT", rf"\[TRT\] \[{_LETTER}\]"),  # trt.Logger from 8.2
    ("TensorRT", rf"\[TensorRT\] {_LEVEL}:"),  # trt.Logger before it
    # DeepStream, and a logger that hands on to Python's logging
    ("TensorRT", rf"{_LEVEL}\]?(?::\w{{1,40}}:|: | - | )\[TRT\](?! \[[VIWEF]\]):?"),
    ("TensorRT", rf"{_LETTER}\d{{4}} [\d:.]{{8,16}} +\d+ (?:logging\.cc|helper\.h):\d+\]"),  # Triton, Paddle
    ("TensorRT", rf"{_LEVEL}: ?\[?(?i:torch.tensorrt) [\w \[]{{0,30}}Conversion Context\](?::| -)"),
    ("Torch-TensorRT", rf"{_LEVEL}: \[(?:Torch-TensorRT|TRTorch)[\w -]{{0,40}}\] -"),
    ("Torch-TensorRT", rf"{_LEVEL}:torch_tensorrt[\w.]{{0,100}}:"),
    ("TensorRT", rf"(?:\[\w:onnxruntime:[^\]]{{0,200}}\] )?\[[\d-]{{10}} [\d:]{{8}} +{_LEVEL}\]"),
    ("ONNX Runtime", rf"\[{_LETTER}:onnxruntime:[^\]]{{0,200}}\]"),
    ("TensorRT-LLM", rf"\[TRT-LLM\] \[{_LETTER}\]"),
    ("TensorRT-LLM", rf"\[TensorRT-LLM\] ?\[{_LEVEL}\]"),
    ("trtexec", rf"\[\d\d/\d\d/\d{{4}}-[\d:]{{8}}\] \[{_LETTER}\](?! \[TRT\])"),
    (None, _POLYGRAPHY_TAG),  # Polygraphy, or trtexec with no timestamps
    (None, r"(?<!\S)\[(ERROR)\]:?"),
    # Errors that are printed as they are, with no level.
    ("TensorRT", rf"()(?={_PARSER_ERROR}|{_ERROR_CODE})"),
    (None, r"^()(?=Assertion failed: |Could not open file \S{1,300}\.onnx$)"),
)
_ANY_TAG = re.compile("|".join(pattern for _, pattern in _TAGS))
#: Every tag of a warning or an error holds one of these, so most lines need no closer look.
#: Each starts with a plain character, which lets the search skip all others and makes it far faster.
_MAY_BE_TAGGED = re.compile(
    r"\[[WEF!][\]:]|WARN|ERROR|CRITICAL|FATAL|BUG\]|W\d{4} \d|E\d{4} \d|F\d{4} \d|In node |Error Code"
    r"|While parsing node|FAILED: |Assertion failed|Could not open"
)
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
#: Where in TensorRT's own source a message was logged, which is of no use to a user.
_SOURCE_LOCATION = re.compile(r" In \S{1,200} at (?:/|[A-Z]:)\S{1,300}:\d+")
#: Lines that are logged on their own but only go on with the message before them.
_FOLLOW_UP = re.compile(
    r"\s*(?:If this is not the desired behavior|Check verbose logs for the list|Try decreasing the workspace"
    r"|The built TensorRT engine contains operations|The specified --useCudaGraph flag has been ignored"
    r"|Add --separateProfileRun|Add --noDataTransfers|If not already in use|If you are using --noCudaGraph"
    r"|Consider removing --includeDataTransfers|Explicit batch dim is automatically"
    r"|Please ensure interface function|Is getPluginName)"
)
#: What is never part of a message: trtexec's banner, a Python traceback, and a line with its own timestamp.
_STARTS_ANEW = re.compile(r"&&&& |Traceback \(most recent|\[\d\d/\d\d/\d{4}-|\s*\[[VIX]\] |\s*File \"")
#: A line of an ONNX node, which the parser prints after its error.
_NODE_FIELD = re.compile(r"(?:input|output|name|op_type|domain|doc_string): |attribute \{|\}$")
#: The parser gives its reason on the line after this.
_INVALID_NODE = "Invalid Node - "


class _Tagged(NamedTuple):
    #: None for a line of information.
    severity: str | None
    source: str | None
    text: str
    #: False for an error that is known only by its words.
    has_level: bool


def read_messages(log: str, stripped: str | None = None) -> tuple[Message, ...]:
    """A log's warnings and errors, grouped and counted.

    `stripped` is the same log, line for line, without timestamps and container names. It lets a message
    keep its further lines where each line has such a prefix.
    """
    return group_messages(each_message(log, stripped))


def each_message(log: str, stripped: str | None = None) -> Iterator[Message]:
    """Every warning and error in a log, in order."""
    for _, message in numbered_messages(log, stripped):
        yield message


def numbered_messages(log: str, stripped: str | None = None) -> Iterator[tuple[int, Message]]:
    """Every warning and error, after the index of its first line."""
    lines = log_lines(log)
    bare_lines = lines
    if stripped is not None and stripped.count("\n") == log.count("\n"):
        bare_lines = log_lines(stripped)
    index = 0
    while index < len(lines):
        first = index
        index += 1
        if not _MAY_BE_TAGGED.search(lines[first], 0, _TAG_REACH):
            continue
        tagged = _read_tag(lines[first])
        if tagged is None or tagged.severity is None:
            continue
        parts = [tagged.text.strip()]
        while index < len(lines) and len(parts) < _MAX_LINES:
            further = _further_line(parts, lines[index], bare_lines[index])
            if further is None:
                break
            parts.append(further.strip())
            index += 1
        text = "\n".join(parts).strip()
        if text:
            yield first, logged_message(tagged.severity, text, tagged.source)


def logged_message(severity: str, text: str, source: str | None = "TensorRT") -> Message:
    """A message of this text, less what is of no use in it."""
    text = _SOURCE_LOCATION.sub("", text).strip().removeprefix("* ")
    if source == "trtexec" and text.startswith("Error["):  # Its error recorder prints TensorRT's errors so.
        source = "TensorRT"
    if source is None and _TENSORRTS_WORDS.search(text):
        source = "TensorRT"
    return Message(severity, text, source)


def log_lines(log: str) -> list[str]:
    """The lines without colours. Only a newline ends one, since layers' names hold other separators."""
    return _COLOUR.sub("", log).replace("\r\n", "\n").split("\n")


def without_tag(line: str) -> str:
    """A line's text, less its tag and all before it."""
    tagged = _read_tag(line)
    if tagged is None:
        return line.strip()
    return tagged.text.strip()


@lru_cache(maxsize=1)  # The line that ends one message is read again, as the start of the next.
def _read_tag(line: str) -> _Tagged | None:
    """Split a line at its first tag. A later one is part of the text."""
    tag = _ANY_TAG.search(line, 0, _TAG_REACH)
    if tag is None:
        return None
    assert tag.lastindex is not None
    source, _ = _TAGS[tag.lastindex - 1]
    level = tag[tag.lastindex]
    return _Tagged(_severity(level), source, line[tag.end() :].removeprefix(" "), has_level=bool(level))


def _severity(level: str) -> str | None:
    if level in ("V", "I", "X", "S", "U", "VERBOSE", "DEBUG", "INFO", "UNKNOWN"):
        return None
    if level.startswith("W"):
        return "warning"
    return "error"


def _further_line(parts: list[str], line: str, bare_line: str) -> str | None:
    """The line's text if it goes on with the message whose lines so far are `parts`."""
    tagged = _read_tag(line)
    if tagged is not None and tagged.has_level:
        if tagged.severity is not None and _FOLLOW_UP.match(tagged.text):
            return tagged.text
        return None
    if not bare_line.strip() or _STARTS_ANEW.match(bare_line):
        return None
    if _INVALID_NODE in parts[-1] and not bare_line.startswith("In node "):
        return bare_line
    if tagged is not None and " In function " not in parts[-1]:
        return None
    is_indented = bare_line[0] in " \t"
    is_unfinished = parts[-1].endswith(":") or _has_open_bracket(parts)
    if is_indented or is_unfinished or _FOLLOW_UP.match(bare_line) or _NODE_FIELD.match(bare_line):
        return bare_line
    return None


def _has_open_bracket(parts: list[str]) -> bool:
    return sum(part.count("(") - part.count(")") for part in parts) > 0
