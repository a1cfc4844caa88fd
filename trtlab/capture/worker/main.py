"""The worker process: it takes calls on stdin and answers on stdout. Its stderr is the log.

Messages are pickled. They pass only between this process and the parent that started it.
"""

from __future__ import annotations

import ctypes
import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn

from trtlab.capture.shared.events import Listener, Progress
from trtlab.core.diagnosis.faults import FaultSearch
from trtlab.core.errors import RunError, TrtlabError
from trtlab.core.study.memory import MemorySample
from trtlab.core.study.messages import Message

if TYPE_CHECKING:
    from trtlab.capture.shared.protocol import WorkerCalls

_PR_SET_PDEATHSIG = 1

#: The name of a method of `WorkerCalls`, its arguments and its keywords.
_Call = tuple[str, tuple[Any, ...], dict[str, Any]]


class _ParentPipe(Listener):
    """Sends reports and answers to the parent. TensorRT may call back from several threads."""

    def __init__(self, stream: BinaryIO, verbose: bool) -> None:
        self.verbose = verbose
        self._stream = stream
        self._lock = threading.Lock()

    def send(self, kind: str, value: Any) -> None:
        with self._lock:
            self._stream.write(pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL))
            self._stream.flush()

    def progress(self, progress: Progress) -> None:
        self.send("progress", progress)

    def notice(self, text: str) -> None:
        self.send("notice", text)

    def messages(self, messages: tuple[Message, ...]) -> None:
        self.send("messages", messages)

    def detail(self, text: str) -> None:
        self.send("detail", text)

    def faults(self, search: FaultSearch) -> None:
        self.send("faults", search)

    def allocated(self, change: int) -> None:
        self.send("allocated", change)

    def memory(self, sample: MemorySample) -> None:
        self.send("memory", sample)


def main(answers: int, verbose: bool) -> NoReturn:
    """`answers` is a copy of the original stdout, which libraries' own printing no longer reaches."""
    if sys.platform == "linux":
        # End of input tells of the parent's death too, but only when no library is holding the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    faulthandler.enable(all_threads=False)
    parent = _ParentPipe(os.fdopen(answers, "wb"), verbose)

    # Imported only now, so that a crash in one of its libraries leaves a stack in the log.
    from trtlab.capture.worker.service import Service

    service: WorkerCalls = Service(parent)
    calls: queue.SimpleQueue[_Call] = queue.SimpleQueue()
    threading.Thread(target=_read_calls, args=(_take_stdin(), calls), daemon=True).start()
    while True:
        call = calls.get()
        kind, value = _answer(service, call)
        sys.stderr.flush()
        parent.send(kind, value)


def _answer(service: WorkerCalls, call: _Call) -> tuple[str, Any]:
    method, arguments, keywords = call
    try:
        return "result", getattr(service, method)(*arguments, **keywords)
    except TrtlabError as error:
        return "error", error
    except MemoryError:
        return "error", RunError("The machine ran out of memory. Lower the profile's max shape.")
    except Exception as error:  # noqa: BLE001 (the parent reports it, with this traceback in the log)
        traceback.print_exc()
        return "error", RunError(f"The worker failed with {type(error).__name__}: {error}")


def _take_stdin() -> BinaryIO:
    """The parent's pipe. A user's function that calls `input` or starts a program then finds no input."""
    pipe = os.fdopen(os.dup(0), "rb")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    return pipe


def _read_calls(pipe: BinaryIO, calls: queue.SimpleQueue[_Call]) -> None:
    """Queue the parent's calls, and end the process when the parent goes, even in the middle of a call."""
    try:
        while True:
            calls.put(pickle.load(pipe))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)
