"""The end of a worker's log, as an error quotes it."""

from __future__ import annotations

from collections import deque

_LINES = 30
_LINE_LENGTH = 500
#: A crash dumps the Python stack and, from Python 3.14, the C stack. Whole, either would fill the tail and
#: push out the runtime's last messages. The innermost frames come first and say where it crashed.
_FRAMES = 8
_STACK_TITLE = "(most recent call first):"


class LogTail:
    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=_LINES)
        self._frames: int | None = None

    def add(self, line: str) -> None:
        if self._frames is not None and line.startswith("  "):
            self._frames += 1
            if self._frames > _FRAMES + 1:
                return
            if self._frames > _FRAMES:
                line = "  ..."
        else:
            self._frames = 0 if line.endswith(_STACK_TITLE) else None
        self._lines.append(line[:_LINE_LENGTH])

    def __str__(self) -> str:
        return "\n".join(self._lines)
