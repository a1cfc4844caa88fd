"""The end of a worker's log, as an error quotes it."""

from __future__ import annotations

from collections import deque

_MOST_LINES = 30
_LONGEST_LINE = 500
#: A crash dumps the Python stack and, from Python 3.14, the C stack. Whole, either would fill the tail and
#: push out the runtime's last messages. The innermost frames come first and say where it crashed.
_MOST_FRAMES = 8
_STACK_TITLE = "(most recent call first):"


class LogTail:
    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=_MOST_LINES)
        self._in_stack = False
        self._frames = 0

    def add(self, line: str) -> None:
        if self._in_stack and line.startswith("  "):
            self._frames += 1
        else:
            self._in_stack = line.endswith(_STACK_TITLE)
            self._frames = 0

        if self._frames <= _MOST_FRAMES:
            self._lines.append(line[:_LONGEST_LINE])
        elif self._frames == _MOST_FRAMES + 1:
            self._lines.append("  ...")

    def __str__(self) -> str:
        return "\n".join(self._lines)
