"""Remove what stands before the message on each line of a log: timestamps, container names and tags."""

from __future__ import annotations

import re

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_DATE = r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d/\d\d/\d{4})"
_TIMESTAMP = rf"(?:{_DATE}[-T_ ])?{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
_MONTH_DAY = r"[A-Z][a-z]{2} [ \d]\d"
#: What a container, a CI job, a scheduler or a logging library puts before each line.
_WRAPPERS = (
    rf"\[{_TIMESTAMP}\]:?",  # trtexec
    rf"(?:{_MONTH_DAY} |{_DATE}T){_CLOCK}\S{{0,6}} [\w.-]{{1,64}} [\w.-]{{1,64}}(?:\[\d+\])?:",  # journalctl
    rf"(?:{_MONTH_DAY} )?{_TIMESTAMP}(?: std(?:out|err) [FP]| \||:)?",  # CI, ts, Kubernetes
    rf"[IWEF]\d{{4}}(?:\d{{4}})? {_CLOCK} +\d+ [\w.-]{{1,64}}:\d+\]",  # glog
    r"[\w.-]{1,80} {1,40}\|(?= |$)",  # docker compose
    r"\[pod/[^\]\n]{1,200}\]",  # kubectl logs --prefix
    r"\[ {0,8}\d+\.\d+\]",  # seconds since the start
    r"#\d+ \d+\.\d+(?= |$)",  # docker build
    r"\[\d+,\d+\]<std(?:out|err)>:",  # mpirun
    r"\[rank\d+\]:",  # torchrun
    r" {0,4}\d{1,4}:(?= |$)",  # srun
    r"\(\w{1,64} pid=\d+[^)\n]{0,40}\)",  # Ray
    r"[A-Z]{4,8}:torch_tensorrt \[TensorRT Conversion Context\]:",
    r"(?:- [\w.]{1,64} )?(?:- )?\[?(?:DEBUG|INFO|WARNING)\]?(?::[\w.]{1,64}:|:| -)?(?![\w])",  # logging
    r">(?= |$)",  # a quotation in Markdown or mail
)
_WRAPPER = "|".join(_WRAPPERS)
#: The tags of TensorRT's loggers, such as `[I] [TRT]`, and of those that hand on its messages.
_TAGS = (
    r"\[TensorRT\] (?:VERBOSE|INFO|WARNING|ERROR):",  # trt.Logger before 8.2
    r"\[TRT\]:",  # DeepStream
    r"\[(?:[VIWEFX]|TRT|TensorRT)\]",
    r"\[Torch-TensorRT TorchScript Conversion Context\] -",
)
_TAG = rf"[ \t]{{0,8}}(?:{'|'.join(_TAGS)}) ?"
_KNOWN_PREFIX = re.compile(rf"^(?:(?:{_WRAPPER})[ \t]?){{0,6}}(?:{_TAG}){{0,3}}", re.M)
#: Text that trtexec writes only at the start of a line, so that whatever precedes it is a prefix.
_LINE_START = re.compile(rf'&&&& [A-Z]|\[\d\d/\d\d/\d{{4}}-{_CLOCK}\] |\{{"Layers"|, \{{ "(?:name|start)')
_MAX_PREFIX_LENGTH = 300


def strip_prefixes(text: str) -> str:
    """Leave only the message on each line. No line is added or removed."""
    text = _strip_unknown_prefix(text)
    lines = _KNOWN_PREFIX.sub("", text).split("\n")
    return "\n".join([line.rstrip(" \t") for line in lines])


def outer_prefix(text: str) -> str | None:
    """A pattern for what another program put before trtexec's lines, if any did. It may be of any form."""
    prefix = _first_prefix(text)
    if not prefix.strip() or "[I]" in prefix:
        return None
    return _pattern_like(prefix)


def _first_prefix(text: str) -> str:
    """What stands before the first line whose real start is known."""
    line_start = _LINE_START.search(text)
    if line_start is None:
        return ""
    end = line_start.start()
    start = text.rfind("\n", 0, end) + 1
    if end - start > _MAX_PREFIX_LENGTH:
        return ""
    return text[start:end]


def _strip_unknown_prefix(text: str) -> str:
    """Learn a prefix of any form from a line whose real start is known. Remove it if most lines have it."""
    prefix = _first_prefix(text)
    if not prefix or _KNOWN_PREFIX.fullmatch(prefix):
        return text
    stripped, stripped_lines = re.subn(f"(?m)^{_pattern_like(prefix)}", "", text)
    if 2 * stripped_lines > text.count("\n"):
        return stripped
    return text


def _pattern_like(prefix: str) -> str:
    """A regular expression for this prefix with any other numbers and spacing."""
    if prefix.isspace():
        return prefix
    pattern = ""
    for token in re.findall(r"\d+|\s+|.", prefix.rstrip()):
        if token.isdigit():
            pattern += r"\d+"
        elif token.isspace():
            pattern += r"[ \t]+"
        else:
            pattern += re.escape(token)
    return pattern + r"[ \t]?"
