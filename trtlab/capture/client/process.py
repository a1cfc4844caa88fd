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
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Concatenate, ParamSpec, TypeVar, cast

from trtlab.capture.client.log_tail import LogTail
from trtlab.capture.client.termination import STOP_SIGNALS
from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.protocol import WorkerCalls
from trtlab.core.errors import CancelledError, RunError, SetupError
from trtlab.core.monitor import MemoryMonitor

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

#: A plain subprocess, unlike multiprocessing, starts from a notebook, an unguarded script or a daemon.
#: It keeps the real stdout for its answers, so that whatever libraries print goes to the log, and it takes
#: its parent's import path in place of the working directory.
_BOOTSTRAP = (
    "import os, sys;"
    "answers = os.dup(1);"
    "os.dup2(2, 1);"
    "sys.path[:1] = [];"
    "import json;"
    "sys.path[:] = json.loads(sys.argv[1]);"
    "from trtlab.capture.worker.main import main;"
    "main(answers, sys.argv[2] == 'verbose')"
)
#: Unless told so, ONNX Runtime 1.32 reports its use to its makers, and trtlab's users never chose it.
_NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}
#: The kinds of message that end a call. Every other kind is the name of a method of `Listener`.
_ENDINGS = ("result", "error", "exit")


class WorkerProcess:
    """Runs one call at a time. The listener hears of its progress on the calling thread.

    Anything that cuts a call short, such as Ctrl-C, ends the worker.
    """

    def __init__(self, listener: Listener, monitor: MemoryMonitor) -> None:
        self._listener = listener
        self._monitor = monitor
        self._held_bytes = 0
        self._held_lock = threading.Lock()
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._tail = LogTail()
        self._stopped = False
        started: Future[subprocess.Popen[bytes]] = Future()
        threading.Thread(target=self._supervise, args=(started,), name="trtlab worker", daemon=True).start()
        self._process = started.result()

    @property
    def alive(self) -> bool:
        return not self._stopped and self._process.poll() is None

    @property
    def calls(self) -> WorkerCalls:
        """The worker's methods. Each waits for its result."""
        return cast(WorkerCalls, _RemoteCalls(self))

    def begin(
        self,
        method: Callable[Concatenate[WorkerCalls, _Arguments], _Result],
        /,
        *arguments: _Arguments.args,
        **keywords: _Arguments.kwargs,
    ) -> Callable[[], _Result]:
        """Begin a method of `WorkerCalls`. Gives a function that waits for it: call that before the next."""
        if self._stopped:
            raise CancelledError("The work was cancelled, and its worker process has ended.")
        assert self._process.stdin is not None
        call = (method.__name__, arguments, keywords)
        with self._stop_if_interrupted(), suppress(OSError, ValueError):  # The wait reports a dead worker.
            self._process.stdin.write(pickle.dumps(call, pickle.HIGHEST_PROTOCOL))
            self._process.stdin.flush()
        return self._wait_for_result

    def stop(self) -> None:
        """End the worker at once, which alone frees all of its GPU memory. Any thread may call this."""
        self._stopped = True
        self._process.kill()
        self._messages.put(("exit", None))
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=1.2)
        self._count_all_as_freed()

    # On the calling thread.

    def _wait_for_result(self) -> Any:
        with self._stop_if_interrupted():
            kind, value = self._wait_for_ending()
        if kind == "result":
            return value
        if kind == "exit":
            self._messages.put((kind, value))  # Any later call must end in the same way.
            if self._stopped:
                raise CancelledError("The work was cancelled.")
            death = RunError(_cause_of_death(value), str(self._tail))
            if -value in STOP_SIGNALS:
                # Slurm and systemd signal each process of a job, so this one's own signal may be on its way.
                time.sleep(1)
            else:
                death._exit_code = value
            raise death
        if isinstance(value, RunError):
            self._drain_log()
            value.log = str(self._tail)
        raise value

    def _wait_for_ending(self) -> tuple[str, Any]:
        """Pass the worker's reports to the listener until the call ends."""
        while True:
            try:
                # On Windows, Ctrl-C does not end a wait that has no timeout.
                kind, value = self._messages.get(timeout=0.2)
            except queue.Empty:
                continue
            if kind in _ENDINGS:
                return kind, value
            getattr(self._listener, kind)(value)

    def _drain_log(self) -> None:
        """The log has a pipe of its own, so its last lines can arrive just after the answer."""
        while True:
            try:
                kind, value = self._messages.get(timeout=0.05)
            except queue.Empty:
                return
            if kind != "log":
                self._messages.put((kind, value))
                return
            self._listener.log(value)

    @contextmanager
    def _stop_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.stop()
            raise

    # On the threads that read the worker's pipes.

    def _supervise(self, started: Future[subprocess.Popen[bytes]]) -> None:
        """Start the worker and read its answers. Linux kills it when the thread that started it ends."""
        try:
            process = _spawn(self._listener.verbose)
        except OSError as error:
            started.set_exception(SetupError(f'Cannot start a worker with "{sys.executable}": {error}.'))
            return
        started.set_result(process)
        assert process.stdin is not None and process.stdout is not None
        log_reader = threading.Thread(
            target=self._read_log, args=(process.stderr,), name="trtlab log", daemon=True
        )
        log_reader.start()
        try:
            self._read_answers(process.stdout)
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=5)
        except Exception as error:  # noqa: BLE001 (unpickling can raise anything)
            advice = "If trtlab was upgraded meanwhile, restart Python."
            unreadable = RunError(f"The worker's answer cannot be read ({error!r}). {advice}")
            self._messages.put(("error", unreadable))
        finally:
            process.kill()
            code = process.wait()
            self._count_all_as_freed()
            log_reader.join(timeout=1)
            with suppress(OSError):
                process.stdin.close()
            self._messages.put(("exit", code))

    def _read_answers(self, stdout: IO[bytes]) -> None:
        with stdout, suppress(EOFError, pickle.UnpicklingError):
            while True:
                kind, value = pickle.load(stdout)
                if kind == "allocated":
                    self._count_allocation(value)
                else:
                    self._messages.put((kind, value))

    def _read_log(self, stderr: IO[bytes]) -> None:
        with stderr:
            for raw in stderr:
                line = raw.decode(errors="replace").rstrip()
                if line and not line.startswith("Extension modules:"):
                    self._tail.add(line)
                    self._messages.put(("log", line))

    # On any thread: this process's memory monitor mirrors the worker's allocations.

    def _count_allocation(self, change: int) -> None:
        with self._held_lock:
            if self._stopped:  # A report can arrive after the worker's end has freed everything.
                self._set_held_bytes(0)
            else:
                self._set_held_bytes(self._held_bytes + change)

    def _count_all_as_freed(self) -> None:
        with self._held_lock:
            self._set_held_bytes(0)

    def _set_held_bytes(self, held_bytes: int) -> None:
        change = held_bytes - self._held_bytes
        self._held_bytes = held_bytes
        if change > 0:
            self._monitor.add(change)
        else:
            self._monitor.subtract(min(-change, self._monitor.current_bytes))


class _RemoteCalls:
    """Has each method of `WorkerCalls`, and runs it in the worker."""

    def __init__(self, process: WorkerProcess) -> None:
        self._process = process

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(WorkerCalls, name)

        def call(*arguments: Any, **keywords: Any) -> Any:
            wait_for_result = self._process.begin(method, *arguments, **keywords)
            return wait_for_result()

        return call


def _spawn(verbose: bool) -> subprocess.Popen[bytes]:
    import_path = [str(folder) for folder in sys.path]
    import_path.append(str(Path(__file__).parents[3]))  # The folder that holds this very trtlab.
    mode = "verbose" if verbose else "quiet"
    return subprocess.Popen(
        [sys.executable, "-u", "-c", _BOOTSTRAP, json.dumps(import_path), mode],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=_NO_TELEMETRY | os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
        start_new_session=True,
    )


def _cause_of_death(code: int) -> str:
    """A negative exit code is the number of the signal that ended the process."""
    if code >= 0:
        return f"The worker process ended with exit code {code}."
    try:
        name = signal.Signals(-code).name
    except ValueError:
        name = f"signal {-code}"
    if -code in STOP_SIGNALS:
        return f"The worker process was stopped from outside ({name})."
    if name == "SIGKILL":
        return "The worker process was killed (SIGKILL), most often because the machine ran out of memory."
    return f"The worker process crashed ({name}). Another optimisation level or runtime version may avoid it."
