"""The parent's end of a worker process."""

from __future__ import annotations

import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trtlab.capture.client.log_tail import LogTail
from trtlab.capture.shared.events import Listener
from trtlab.core.errors import CancelledError, RunError, SetupError
from trtlab.core.monitor import MemoryMonitor

#: A plain subprocess, unlike multiprocessing, starts from a notebook, an unguarded script or a daemon.
_BOOTSTRAP = (
    "import os, sys; answers = os.dup(1); os.dup2(2, 1); sys.path[:1] = [];"
    "import json; sys.path[:] = json.loads(sys.argv[1]);"
    "from trtlab.capture.worker.main import main; main(answers, sys.argv[2] == 'verbose')"
)
#: Unless told so, ONNX Runtime 1.32 reports its use to its makers, and trtlab's users never chose it.
_QUIET = {"ORT_DISABLE_TELEMETRY": "1"}


class WorkerProcess:
    """Runs one call at a time. The listener hears of its progress on the calling thread."""

    def __init__(self, listener: Listener, monitor: MemoryMonitor) -> None:
        self._listener, self._monitor = listener, monitor
        self._held_bytes, self._held_lock = 0, threading.Lock()
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._tail = LogTail()
        self._stopped = False
        started: Future[subprocess.Popen[bytes]] = Future()
        threading.Thread(target=self._own, args=(started,), name="trtlab worker", daemon=True).start()
        self._process = started.result()

    @property
    def alive(self) -> bool:
        return not self._stopped and self._process.poll() is None

    def call(self, method: str, *arguments: Any) -> Any:
        """Run a method of `Service`. Anything that cuts the wait short, such as Ctrl-C, ends the worker."""
        self.send(method, *arguments)
        return self.result()

    def send(self, method: str, *arguments: Any) -> None:
        """Begin a call. Its `result` must be taken before the next."""
        if self._stopped:
            raise CancelledError("The work was cancelled, and its worker process has ended.")
        assert self._process.stdin is not None
        with self._stopping_if_cut(), suppress(OSError, ValueError):  # `result` reports a dead worker.
            self._process.stdin.write(pickle.dumps((method, arguments), pickle.HIGHEST_PROTOCOL))
            self._process.stdin.flush()

    def result(self) -> Any:
        with self._stopping_if_cut():
            kind, value = self._wait()
        if kind == "result":
            return value
        if kind == "exit":
            self._messages.put((kind, value))
            if self._stopped:
                raise CancelledError("The work was cancelled.")
            raise RunError(_cause_of_death(value), str(self._tail))
        if isinstance(value, RunError):
            self._drain_log()
            value.log = str(self._tail)
        raise value

    def stop(self) -> None:
        """End the worker at once, which alone frees all of its GPU memory. Any thread may call this."""
        self._stopped = True
        self._process.kill()
        self._messages.put(("exit", None))
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=1.2)
        self._count(None)

    @contextmanager
    def _stopping_if_cut(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.stop()
            raise

    def _count(self, change: int | None) -> None:
        """Mirror the worker's allocations in this process's monitor. None is its end, which frees all."""
        with self._held_lock:
            change = -self._held_bytes if change is None or self._stopped else change
            self._held_bytes += change
            if change > 0:
                self._monitor.add(change)
            else:
                self._monitor.subtract(min(-change, self._monitor.current_bytes))

    def _wait(self) -> tuple[str, Any]:
        while True:
            with suppress(queue.Empty):  # On Windows, Ctrl-C does not end a wait that has no timeout.
                kind, value = self._messages.get(timeout=0.2)
                if kind in ("result", "error", "exit"):
                    return kind, value
                getattr(self._listener, kind)(value)

    def _drain_log(self) -> None:
        """The log has a pipe of its own, so its last lines can arrive just after the answer."""
        with suppress(queue.Empty):
            while (message := self._messages.get(timeout=0.05))[0] == "log":
                self._listener.log(message[1])
            self._messages.put(message)

    def _own(self, started: Future[subprocess.Popen[bytes]]) -> None:
        """Start the worker and read its answers. Linux kills it when the thread that started it ends."""
        path = [*map(str, sys.path), str(Path(__file__).parents[3])]
        mode = "verbose" if self._listener.verbose else "quiet"
        try:
            process = subprocess.Popen(
                [sys.executable, "-u", "-c", _BOOTSTRAP, json.dumps(path), mode],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=_QUIET | os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
                start_new_session=True,
            )
        except OSError as error:
            started.set_exception(SetupError(f'Cannot start a worker with "{sys.executable}": {error}.'))
            return
        started.set_result(process)
        log_reader = threading.Thread(target=self._read_log, args=(process,), name="trtlab log", daemon=True)
        log_reader.start()
        assert process.stdout is not None and process.stdin is not None
        try:
            with process.stdout, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    kind, value = pickle.load(process.stdout)
                    if kind == "allocated":
                        self._count(value)
                    else:
                        self._messages.put((kind, value))
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=5)
        except Exception as error:  # noqa: BLE001 (unpickling can raise anything)
            advice = "If trtlab was upgraded meanwhile, restart Python."
            self._messages.put(
                ("error", RunError(f"The worker's answer cannot be read ({error!r}). {advice}"))
            )
        finally:
            process.kill()
            code = process.wait()
            self._count(None)
            log_reader.join(timeout=1)
            with suppress(OSError):
                process.stdin.close()
            self._messages.put(("exit", code))

    def _read_log(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stderr is not None
        with process.stderr:
            for raw in process.stderr:
                line = raw.decode(errors="replace").rstrip()
                if line and not line.startswith("Extension modules:"):
                    self._tail.add(line)
                    self._messages.put(("log", line))


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"The worker process ended with exit code {code}."
    name = next((item.name for item in signal.Signals if item == -code), f"signal {-code}")
    if name == "SIGKILL":
        return "The worker process was killed (SIGKILL), most often because the machine ran out of memory."
    return f"The worker process crashed ({name}). Another optimisation level or runtime version may avoid it."
