"""TensorRT's INT8 calibration cache: a header, then a line for each tensor with its scale's bits in hex."""

from __future__ import annotations

import codecs
import re
import struct
from pathlib import Path
from typing import NamedTuple

from trtlab.core.errors import InputError
from trtlab.formats.source import open_checked

#: A model with a million tensors would need less.
_MAX_BYTES = 256 << 20
_HEADER = re.compile(r"TRT-\d+-(?P<algorithm>\w+)")
_SCALE_BITS = re.compile(r"[0-9a-fA-F]{1,8}")
_REMEDY = "Copy it again, or calibrate again."


class CalibrationCache(NamedTuple):
    #: Such as "EntropyCalibration2".
    algorithm: str
    #: By the tensor's name. A tensor's range is 127 times its scale.
    scales: dict[str, float]
    #: What TensorRT is to read: the file, without what an editor or Windows may have added to it.
    content: bytes


def read_calibration_cache(path: Path) -> CalibrationCache:
    text = _read_text(path)
    header, *lines = [line.rstrip() for line in text.lstrip().split("\n")]
    match = _HEADER.fullmatch(header)
    if match is None:
        raise InputError(
            f'"{path.name}" is not a calibration cache, whose first line is like '
            '"TRT-8601-EntropyCalibration2". Give the file that a TensorRT calibrator wrote. '
            "Arrays go in calibration, and a timing cache in timing_cache."
        )

    scales = {}
    for number, line in enumerate(lines, start=2):
        if not line:
            continue
        name, separator, bits = line.rpartition(": ")
        # TensorRT writes no leading zeros, but no real scale is so small that it has any.
        is_cut_short = number == len(lines) + 1 and 0 < len(bits.lstrip("0")) < 8
        if not separator or not _SCALE_BITS.fullmatch(bits) or is_cut_short:
            raise InputError(
                f'The calibration cache "{path.name}" is damaged: line {number} is {line!r:.80}, and not a '
                f"tensor's name with its scale in 8 hex digits. {_REMEDY}"
            )
        (scales[name],) = struct.unpack(">f", bytes.fromhex(bits.zfill(8)))
    if not scales:
        raise InputError(f'The calibration cache "{path.name}" holds no scales. {_REMEDY}')
    content = "".join(f"{line}\n" for line in [header, *lines] if line)
    return CalibrationCache(match["algorithm"], scales, content.encode())


def _read_text(path: Path) -> str:
    with open_checked(path, 64) as (head, file):
        content = head
        if b"TRT-" in head.replace(b"\0", b""):  # Any other file is refused by its first bytes.
            content += file.read(_MAX_BYTES)
    if len(content) > _MAX_BYTES:
        raise InputError(f'"{path.name}" is over {_MAX_BYTES >> 20} MiB, which no calibration cache is.')
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    return content.decode("utf-8-sig", errors="replace")
