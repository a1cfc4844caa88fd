"""Text as people really save it: zipped, in UTF-16, with colour codes, and with a prefix on each line."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import re
import zlib
from contextlib import suppress

from trtlab.core.errors import InputError
from trtlab.formats.source import MAX_UNZIP_RATIO, unzip_limit

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"),
)  # fmt: skip
_CONTROLS = bytes([*range(7), *range(14, 27)])
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]{0,40}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,400}(?:\x07|\x1b\\)|\([A-Z])")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_DATE = r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d/\d\d/\d{4})"
_STAMP = rf"(?:{_DATE}[-T_ ])?{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
_MONTH_DAY = r"[A-Z][a-z]{2} [ \d]\d"
#: What a container, a CI job, a scheduler or a logging library puts before each line.
_WRAPPER = "|".join((
    rf"\[{_STAMP}\]:?",
    rf"(?:{_MONTH_DAY} |{_DATE}T){_CLOCK}\S{{0,6}} [\w.-]{{1,64}} [\w.-]{{1,64}}(?:\[\d+\])?:",  # journalctl
    rf"(?:{_MONTH_DAY} )?{_STAMP}(?: std(?:out|err) [FP]| \||:)?",
    rf"[IWEF]\d{{4}}(?:\d{{4}})? {_CLOCK} +\d+ [\w.-]{{1,64}}:\d+\]",  # glog
    r"[\w.-]{1,80} {1,40}\|(?= |$)",  # docker compose
    r"\[pod/[^\]\n]{1,200}\]",
    r"\[ {0,8}\d+\.\d+\]",
    r"#\d+ \d+\.\d+(?= |$)",  # docker build
    r"\[\d+,\d+\]<std(?:out|err)>:|\[rank\d+\]:| {0,4}\d{1,4}:(?= |$)",  # mpirun, torchrun, srun
    r"\(\w{1,64} pid=\d+[^)\n]{0,40}\)",
    r"(?:- [\w.]{1,64} )?(?:- )?\[?(?:DEBUG|INFO|WARNING)\]?(?::[\w.]{1,64}:|:| -)?(?![\w])",
    r">(?= |$)",
))  # fmt: skip
_PREFIXES = re.compile(
    rf"^(?:(?:{_WRAPPER})[ \t]?){{0,6}}(?:[ \t]{{0,8}}\[(?:[VIWEF]|TRT|TensorRT)\] ?){{0,3}}", re.M
)
_KNOWN_START = re.compile(rf'&&&& [A-Z]|\[\d\d/\d\d/\d{{4}}-{_CLOCK}\] |\{{"Layers"|, \{{ "(?:name|start)')


def gunzipped(content: bytes, name: str) -> bytes:
    """What a gzip file holds."""
    limit, parts, total = unzip_limit(len(content)), [], 0
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            while total <= limit and (part := stream.read(1 << 22)):
                parts.append(part)
                total += len(part)
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f'"{name}" is a damaged or cut off gzip file ({error}). Copy it again.') from None
    if total > limit:
        raise InputError(
            f'"{name}" unzips to more than the limit of 1 GiB, or of {MAX_UNZIP_RATIO} times its size. '
            "If it really is TensorRT's output, unzip it first."
        )
    return b"".join(parts)


def is_text(head: bytes) -> bool:
    """Whether a file that starts so is text, in any encoding."""
    sample = head[:4096]
    return _wide_encoding(sample) is not None or len(sample.translate(None, _CONTROLS)) >= 0.98 * len(sample)


def as_utf8(content: bytes) -> bytes:
    """The same text in UTF-8 with no byte order mark. Bytes that are not UTF-8 are read as Windows-1252."""
    if encoding := _wide_encoding(content[:4096]):
        content = content.decode(encoding, errors="replace").encode()
    elif not content.isascii():
        text = content.decode(errors="surrogateescape")
        content = re.sub("[\udc80-\udcff]", _from_windows, text).encode()
    return content.removeprefix(codecs.BOM_UTF8)


def plain_lines(text: str) -> str:
    """The text with Unix line ends, and without colour codes or Docker's JSON wrapping."""
    if text.startswith('{"log":'):
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            lines = (json.loads(line)["log"] for line in text.split("\n") if line.strip())
            text = "".join(lines).encode(errors="replace").decode()
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return _ESCAPES.sub("", text).replace("\ufeff", "").replace("\x00", "").replace("\xa0", " ")


def without_prefixes(text: str) -> str:
    """Each line's message alone. Lines keep their numbers."""
    lines = _PREFIXES.sub("", _without_unknown_prefix(text)).split("\n")
    return "\n".join([line.rstrip(" \t") for line in lines])


def _without_unknown_prefix(text: str) -> str:
    """Learn a prefix of any form from a line whose real start is known, and take it off the other lines."""
    found = _KNOWN_START.search(text)
    prefix = text[text.rfind("\n", 0, found.start()) + 1 : found.start()] if found else ""
    if not 0 < len(prefix) <= 300 or _PREFIXES.fullmatch(prefix):
        return text
    parts = re.findall(r"\d+|\s+|.", prefix.rstrip())
    form = "".join(
        r"\d+" if part.isdigit() else r"[ \t]+" if part.isspace() else re.escape(part) for part in parts
    )
    stripped, count = re.subn(rf"(?m)^{form}[ \t]?" if form else rf"(?m)^{prefix}", "", text)
    return stripped if 2 * count > text.count("\n") else text


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _BOMS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > 0.45 * len(head) and min(even, odd) < 0.01 * len(head):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _from_windows(found: re.Match[str]) -> str:
    return bytes([ord(found[0]) - 0xDC00]).decode("cp1252", errors="replace")
