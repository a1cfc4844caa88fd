"""Turn a file's bytes into plain text: unzip them, decode them, and remove what a terminal adds."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib

from trtlab.core.errors import InputError
from trtlab.formats.source import MAX_UNZIP_RATIO, unzip_limit

GZIP_MAGIC = b"\x1f\x8b"

#: UTF-16 and UTF-32 are known by their byte order mark. Latin-1 takes the five bytes that Windows-1252
#: leaves undefined, so any bytes decode.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_SAMPLE_BYTES = 4096
#: Control characters that text does not hold. A single NUL is allowed: UTF-16 with no byte order mark has
#: one beside each character.
_BINARY_CHARACTERS = re.compile(r"[\x01-\x06\x0e-\x1a]|\x00{2,}")
_MAX_BINARY_SHARE = 0.02
_TERMINAL_ESCAPE = re.compile(
    r"\x1b(?:"
    r"\[[0-?]{0,40}[ -/]{0,4}[@-~]"  # a colour or a cursor movement
    r"|\][^\x07\x1b\n]{0,400}(?:\x07|\x1b\\)"  # a window title or a link
    r"|\([A-Z]"  # a character set
    r")"
)
#: How a file of Docker's json-file logging driver starts.
DOCKER_LOG_START = '{"log":'


def decode_text(content: bytes) -> str:
    """The text of a file, without its byte order mark.

    NULs are dropped, which also reads UTF-16 with no byte order mark, as far as its characters are Latin-1.
    One encoding holds for the whole file, so an invalid byte in UTF-8 garbles its other non-ASCII characters.
    """
    return _decode(content).removeprefix("\ufeff").replace("\x00", "")


def is_text(head: bytes) -> bool:
    """Whether a file that starts with these bytes is text rather than binary."""
    # A multiple of four bytes ends on a whole code unit of UTF-16 and UTF-32.
    size = min(len(head), _SAMPLE_BYTES) // 4 * 4
    sample = head[:size] or head
    binary_characters = "".join(_BINARY_CHARACTERS.findall(_decode(sample)))
    return len(binary_characters) <= _MAX_BINARY_SHARE * len(sample)


def _decode(content: bytes) -> str:
    from charset_normalizer import from_bytes

    # charset-normalizer normally scores samples of the text as if it were prose. Layer names and colour
    # codes score badly, so valid UTF-8 could lose to another encoding. With empty samples it takes the first
    # encoding that decodes every byte: that of the byte order mark, then UTF-8, then the code pages.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False)
    return str(matches[0])


def gunzip(content: bytes, name: str) -> bytes:
    """The content of a gzip file. One that unzips to more than the limit is refused."""
    limit = unzip_limit(len(content))
    parts = []
    total = 0
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            # Read in parts, since a single read would allocate the whole limit first.
            while total <= limit:
                part = stream.read(1 << 22)
                if not part:
                    break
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


def plain_lines(text: str) -> str:
    """The text with Unix line ends, and without colour codes or Docker's JSON wrapping."""
    if text.startswith(DOCKER_LOG_START):
        text = _unwrap_docker_log(text)
    for line_end in ("\r\r\n", "\r\n", "\r"):
        text = text.replace(line_end, "\n")
    text = _TERMINAL_ESCAPE.sub("", text)
    # Files that were joined have a byte order mark at each join, and a web page's spaces are non-breaking.
    return text.replace("\ufeff", "").replace("\xa0", " ")


def _unwrap_docker_log(text: str) -> str:
    """The messages in lines such as `{"log": "message\\n"}`. Any other text is returned as it is."""
    try:
        messages = "".join(json.loads(line)["log"] for line in text.split("\n") if line.strip())
    except (ValueError, KeyError, TypeError, RecursionError):
        return text
    # A JSON escape can give a NUL, or half of a surrogate pair, which could be neither saved nor printed.
    return messages.replace("\x00", "").encode(errors="replace").decode()
