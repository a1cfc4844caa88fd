"""How long Ctrl-C takes to end a build and a measurement, beside killing an idle process.

    python benchmarks/interrupt_time.py [--backend tensorrt|rtx|cpu]

The time runs from the signal until the call has raised and its worker is gone. The target is 2 s.
"""

from __future__ import annotations

import argparse
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from bench import MODELS

import trtlab
from trtlab.capture.shared.backends import installed_runtimes


def seconds_to_stop(work: Callable[[Callable[[float], None]], object]) -> float:
    """`work` gets a function that sends Ctrl-C after a delay."""
    sent: list[float] = []

    def interrupt() -> None:
        sent.append(time.perf_counter())
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    with suppress(KeyboardInterrupt):
        work(lambda delay: threading.Timer(delay, interrupt).start())
        raise SystemExit("The work ended before it was interrupted.")
    psutil.wait_procs(psutil.Process().children())
    return time.perf_counter() - sent[0]


def idle(interrupt_in: Callable[[float], None]) -> None:
    interrupt_in(0.5)
    subprocess.run([sys.executable, "-c", "import time; time.sleep(60)"], check=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", default="auto")
    backend = parser.parse_args().backend
    signal.signal(signal.SIGINT, signal.default_int_handler)
    options = {"precision": "fp16", "progress": False, "cache": False}
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "bert-base.onnx")
        model.write_bytes(MODELS["bert-base"]().SerializeToString())

        def build(interrupt_in: Callable[[float], None]) -> None:
            interrupt_in(6)
            trtlab.build(model, Path(folder, "x.engine"), **options, backend=backend.replace("cpu", "auto"))

        def measure(interrupt_in: Callable[[float], None]) -> None:
            def inputs(_: object) -> dict[str, object]:
                interrupt_in(3)
                return {}

            trtlab.explore(
                model, shapes="ids:8x128", inputs=inputs, iterations=10**6, backend=backend, **options
            )

        jobs = {"an idle process": idle, "a measurement": measure}
        if installed_runtimes():
            jobs["a build"] = build
        times = {name: seconds_to_stop(job) for name, job in jobs.items()}
    for name, seconds in times.items():
        print(f"{name}: {seconds:.2f} s")
    return 0 if max(times.values()) < 2 else 1


if __name__ == "__main__":
    sys.exit(main())
