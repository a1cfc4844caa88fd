"""An ONNX file's bytes less its large weights, which protobuf would take a second for each GB to read.

This walks the wire format, since no parser can be told to skip a field.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf.message import DecodeError

#: By field number, where the weights lie in a message: in an inner message, or for None in the field itself.
_Fields = dict[int, Any]
_TENSOR: _Fields = {4: None, 9: None}  # float_data, raw_data
_ATTRIBUTE: _Fields = {5: _TENSOR}  # t
_NODE: _Fields = {5: _ATTRIBUTE}  # attribute
_GRAPH: _Fields = {1: _NODE, 5: _TENSOR}  # node, initializer
_MODEL: _Fields = {7: _GRAPH}  # graph

#: A smaller field is copied whole.
_LARGE_BYTES = 64 << 10

# Protobuf's wire types.
_VARINT = 0
_LENGTH_DELIMITED = 2
_FIXED_BYTES = {1: 8, 5: 4}


def outline_bytes(path: Path) -> bytes:
    """The serialized model with its large tensors left empty. A damaged file raises DecodeError."""
    with path.open("rb") as file:
        return _copy_message(file, path.stat().st_size, _MODEL)


def _copy_message(file: BinaryIO, end: int, weight_fields: _Fields) -> bytes:
    """The message from the file's position to `end`, less its large weights."""
    parts = []
    while file.tell() < end:
        tag = _read_varint(file)
        field_number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            value = _encode_varint(_read_varint(file))
        elif wire_type in _FIXED_BYTES:
            value = file.read(_FIXED_BYTES[wire_type])
        elif wire_type == _LENGTH_DELIMITED:
            content = _copy_delimited_field(file, end, field_number, weight_fields)
            value = _encode_varint(len(content)) + content
        else:
            raise DecodeError
        parts.append(_encode_varint(tag))
        parts.append(value)
    if file.tell() > end:
        raise DecodeError
    return b"".join(parts)


def _copy_delimited_field(file: BinaryIO, end: int, field_number: int, weight_fields: _Fields) -> bytes:
    """The content of a field that begins with its length, less any large weights in it."""
    size = _read_varint(file)
    field_end = file.tell() + size
    if field_end > end:
        raise DecodeError
    if size < _LARGE_BYTES or field_number not in weight_fields:
        return file.read(size)
    inner_fields = weight_fields[field_number]
    if inner_fields is None:
        file.seek(field_end)
        return b""
    return _copy_message(file, field_end, inner_fields)


def _read_varint(file: BinaryIO) -> int:
    """Read an integer of up to ten bytes, each with 7 bits of it and a top bit that says more follow."""
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise DecodeError


def _encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append((value & 0x7F) | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
