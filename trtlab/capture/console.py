"""Progress bars, notices and the verbose log, on stderr or in a notebook."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from trtlab.capture.shared.events import Listener, Progress
from trtlab.core.errors import printable

_LOGGER = logging.getLogger("trtlab")
#: Deeper phases of a build come and go too fast to read.
_DEEPEST_BAR = 3
#: The list of each `hold_notices` that is in force, for every thread's consoles.
_HOLDERS: list[list[str]] = []


@contextmanager
def hold_notices() -> Iterator[list[str]]:
    """Within this, consoles print no notices, and add them to the list that it yields."""
    _HOLDERS.append([])
    try:
        yield _HOLDERS[-1]
    finally:
        _HOLDERS.pop()


def print_to_stderr(text: str) -> None:
    """A terminal that has hung up, or a log on a full disk, must not cost the work."""
    with suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


class Console(Listener):
    """The runtime's log and the inspector's views also go to the `trtlab` logger, at DEBUG."""

    def __init__(self, progress: bool = True, verbose: bool = False) -> None:
        self._shows_progress = progress
        self._prints_log = verbose
        self.verbose = verbose or _LOGGER.isEnabledFor(logging.DEBUG)
        self._in_notebook = "ipykernel" in sys.modules
        self._has_bars = self._in_notebook or sys.stderr.isatty()
        self._bars: dict[int, Any] = {}
        self._announced: set[str] = set()

    def progress(self, progress: Progress) -> None:
        if not self._shows_progress or progress.depth > _DEEPEST_BAR:
            return
        if self._has_bars:
            with suppress(OSError):
                self._draw(progress)
        elif progress.depth == 0:
            self._announce(progress)

    def notice(self, text: str) -> None:
        if _HOLDERS:
            _HOLDERS[-1].append(text)
        else:
            self._write(f"Notice: {text}")

    def log(self, line: str) -> None:
        _LOGGER.debug("%s", line)
        if self._prints_log:
            self._write(line)

    def detail(self, text: str) -> None:
        self.log(text)

    def _announce(self, progress: Progress) -> None:
        """Where no bar can be drawn, as in a log file, each phase gets one line."""
        if progress.phase in self._announced:
            return
        self._announced.add(progress.phase)
        if progress.total:
            self._write(f"{progress.phase} ({progress.total})...")
        else:
            self._write(f"{progress.phase}...")

    def _draw(self, progress: Progress) -> None:
        """One bar for each depth, reused from phase to phase, and all cleared when the outermost ends."""
        if progress.finished and progress.depth == 0:
            self._close_bars()
            return
        if progress.depth not in self._bars:
            self._bars[progress.depth] = _new_bar(progress.total)
        bar = self._bars[progress.depth]
        if bar.desc != progress.phase:
            bar.set_description_str(progress.phase, refresh=False)
            bar.reset(progress.total)
        bar.update(progress.done - bar.n)

    def _close_bars(self) -> None:
        while self._bars:
            _, bar = self._bars.popitem()
            if bar.total:
                bar.n = bar.total  # A notebook keeps an unfinished bar on show, as a failure.
            bar.close()

    def _write(self, text: str) -> None:
        if self._bars and not self._in_notebook:
            any_bar = next(iter(self._bars.values()))
            with suppress(OSError):
                any_bar.write(printable(text), file=sys.stderr)  # It writes above all the bars.
        else:
            print_to_stderr(text)


def _new_bar(total: int | None) -> Any:
    from tqdm.auto import tqdm

    if total:
        layout = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} [{elapsed}]"
    else:
        layout = "{desc} [{elapsed}]"
    return tqdm(total=total, leave=False, bar_format=layout)
