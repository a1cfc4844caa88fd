"""Progress bars, notices and the verbose log, on stderr or in a notebook."""

from __future__ import annotations

import logging
import sys
from typing import Any

from trtlab.capture.shared.events import Listener, Progress
from trtlab.core.errors import printable

_LOGGER = logging.getLogger("trtlab")
#: Deeper phases of a build come and go too fast to read.
_DEEPEST_BAR = 3


class Console(Listener):
    """The runtime's log and the inspector's views also go to the `trtlab` logger, at DEBUG."""

    def __init__(self, progress: bool = True, verbose: bool = False) -> None:
        self._shows_progress, self._prints_log = progress, verbose
        self.verbose = verbose or _LOGGER.isEnabledFor(logging.DEBUG)
        self._in_notebook = "ipykernel" in sys.modules
        self._has_bars = self._in_notebook or sys.stderr.isatty()
        self._bars: dict[int, Any] = {}
        self._announced: set[str] = set()

    def progress(self, progress: Progress) -> None:
        if not self._shows_progress or progress.depth > _DEEPEST_BAR:
            return
        if self._has_bars:
            self._draw(progress)
        elif progress.depth == 0 and progress.phase not in self._announced:
            self._announced.add(progress.phase)
            self._write(progress.phase + (f" ({progress.total})" if progress.total else "") + "...")

    def notice(self, text: str) -> None:
        self._write(f"Notice: {text}")

    def log(self, line: str) -> None:
        _LOGGER.debug("%s", line)
        if self._prints_log:
            self._write(line)

    def detail(self, text: str) -> None:
        self.log(text)

    def _draw(self, progress: Progress) -> None:
        """One bar for each depth, reused from phase to phase, and all cleared when the outermost ends."""
        from tqdm.auto import tqdm

        if progress.finished and progress.depth == 0:
            while self._bars:
                bar = self._bars.popitem()[1]
                bar.n = bar.total or bar.n  # A notebook keeps an unfinished bar on show, as a failure.
                bar.close()
            return
        counts = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} " if progress.total else ""
        if progress.depth not in self._bars:
            self._bars[progress.depth] = tqdm(
                total=progress.total, leave=False, bar_format="{desc} " + counts + "[{elapsed}]"
            )
        bar = self._bars[progress.depth]
        if bar.desc != progress.phase:
            bar.set_description_str(progress.phase, refresh=False)
            bar.reset(progress.total)
        bar.update(progress.done - bar.n)

    def _write(self, text: str) -> None:
        if self._bars and not self._in_notebook:
            next(iter(self._bars.values())).write(printable(text), file=sys.stderr)
        else:
            print(printable(text), file=sys.stderr, flush=True)
