"""Treat SIGTERM and SIGHUP, as from `timeout`, Slurm or a closed terminal, like Ctrl-C.

By default they end Python at once, with nothing saved and nothing cleaned up. Here they raise `Terminated`
in the main thread. The process must still end, so one that catches the exception and carries on is ended
after a time of grace, or as soon as it starts more work.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NoReturn

from trtlab.core.errors import Terminated
from trtlab.formats.scratch import remove_open_folders

#: Windows has no SIGHUP.
STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
_GRACE_SECONDS = 10


class _Handler:
    def __init__(self, grace_seconds: float) -> None:
        self._grace_seconds = grace_seconds
        #: A shell's exit code for the signal, once one has come.
        self.exit_code: int | None = None

    def __call__(self, number: int, _frame: object) -> None:
        if self.exit_code is not None:  # `timeout` sends its signal twice, and saving must not be cut short.
            return
        self.exit_code = 128 + number
        deadline = threading.Timer(self._grace_seconds, exit_now, [self.exit_code])
        deadline.daemon = True
        deadline.start()
        sys.excepthook = partial(_exit_quietly_if_terminated, sys.excepthook)
        terminated = Terminated(f"Stopped by {signal.Signals(number).name}.")
        terminated.code = self.exit_code
        raise terminated


def _exit_quietly_if_terminated(
    usual_hook: Callable[..., object], kind: type[BaseException], error: BaseException, traceback: object
) -> None:
    """Python 3.14 prints an uncaught KeyboardInterrupt even if it is a SystemExit too, and drops its code."""
    if isinstance(error, Terminated):
        sys.exit(error.code)
    usual_hook(kind, error, traceback)


@contextmanager
def stop_signals_as_interrupt(grace_seconds: float = _GRACE_SECONDS) -> Iterator[None]:
    """Within this, SIGTERM and SIGHUP raise `Terminated`. It serves as a decorator too.

    A signal that the program handles itself, or ignores as under `nohup`, is left alone. So is every signal
    outside the main thread, where Python lets no handler be set.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    for earlier in map(signal.getsignal, STOP_SIGNALS):
        if isinstance(earlier, _Handler) and earlier.exit_code is not None:
            exit_now(earlier.exit_code)

    handler = _Handler(grace_seconds)
    try:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, handler)
        yield
    finally:
        for number in STOP_SIGNALS:
            if handler.exit_code is None and signal.getsignal(number) is handler:
                signal.signal(number, signal.SIG_DFL)


def exit_now(code: int) -> NoReturn:
    """End the process from any thread. Its workers die with it."""
    try:
        remove_open_folders()
        # On a thread of its own, since a full pipe would block the flush for ever.
        flusher = threading.Thread(target=_flush_stdout, daemon=True)
        flusher.start()
        flusher.join(timeout=1)
    finally:
        os._exit(code)


def _flush_stdout() -> None:
    with suppress(OSError, ValueError, AttributeError):
        sys.stdout.flush()


def _restore_defaults() -> None:
    """A forked child, such as a process pool's, is not inside its parent's call."""
    for number in STOP_SIGNALS:
        if isinstance(signal.getsignal(number), _Handler):
            signal.signal(number, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restore_defaults)
