"""An ONNX file's bytes less its large weights, which protobuf would take a second for each GB to read.

This walks the wire format, since no parser can be told to skip a field.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf.message import DecodeError

#: By field number, where to look inside a message. None is a field to empty.
_TENSOR = {9: None, 4: None}  # raw_data, float_data
_MODEL = {7: {5: _TENSOR, 1: {5: {5: _TENSOR}}}}  # graph: initializer, and node.attribute.t
_LARGE_BYTES = 64 << 10
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def outline_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return _message(file, path.stat().st_size, _MODEL)


def _message(file: BinaryIO, end: int, inside: dict[int, Any]) -> bytes:
    parts: list[bytes] = []
    while file.tell() < end:
        key = _read_varint(file)
        number, kind = divmod(key, 8)
        if kind == _VARINT:
            value = _varint(_read_varint(file))
        elif kind in _FIXED_BYTES:
            value = file.read(_FIXED_BYTES[kind])
        elif kind != _SIZED or (size := _read_varint(file)) > end - file.tell():
            raise DecodeError
        elif size < _LARGE_BYTES or number not in inside:
            value = _varint(size) + file.read(size)
        elif inside[number] is None:
            file.seek(size, 1)
            value = _varint(0)
        else:
            inner = _message(file, file.tell() + size, inside[number])
            value = _varint(len(inner)) + inner
        parts += (_varint(key), value)
    if file.tell() > end:
        raise DecodeError
    return b"".join(parts)


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise DecodeError


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
