"""Recognising a serialized engine by its content."""

from __future__ import annotations

import re

#: A plan starts with one letter and "trt": `ptrt` and `ftrt` for TensorRT, `vtrt` for TensorRT-RTX.
_MAGIC = re.compile(rb"[a-z]trt\x00")
#: How much of a file's start `engine_offset` needs.
HEAD_BYTES = 1 << 20


def engine_offset(head: bytes) -> int | None:
    """Where the plan starts in a file that begins with `head`, or None if it is no engine.

    Ultralytics puts a four-byte length and a JSON description before the plan.
    """
    if _MAGIC.match(head):
        return 0
    description_end = 4 + int.from_bytes(head[:4], "little")
    if head[4:5] == b"{" and _MAGIC.match(head, description_end):
        return description_end
    return None


def engine_backend(head: bytes) -> str:
    """Which backend built the plan that starts with `head`: "rtx" or "tensorrt"."""
    if head.startswith(b"vtrt"):
        return "rtx"
    return "tensorrt"
