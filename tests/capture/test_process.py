"""The worker's life: crashes, Ctrl-C, cancelling, and the death of its parent."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import trtlab
from tests import models
from trtlab.capture.client.process import WorkerProcess
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Listener
from trtlab.core.errors import CancelledError
from trtlab.core.monitor import MemoryMonitor
from trtlab.core.options.settings import MeasureSettings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")


def children(pid):
    return [
        int(child)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for child in path.read_text().split()
    ]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split(")")[1].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("number", "message"), [(signal.SIGSEGV, "crashed.*SIGSEGV"), (signal.SIGKILL, "ran out of memory")]
)
def test_a_crash_becomes_an_error_that_keeps_the_shapes_already_measured(number, message):
    before = set(children(os.getpid()))

    def crash_at_four(shape):
        if shape["x"][0] == 4:
            os.kill(*set(children(os.getpid())) - before, number)
        return {}

    with pytest.raises(trtlab.RunError, match=message) as caught:
        trtlab.explore(models.relu(), {"batch": (1, 2, 8)}, backend="cpu", iterations=5, inputs=crash_at_four)
    assert list(caught.value.study.latency.batch) == [1, 2, 3]
    assert number == signal.SIGKILL or "Segmentation fault" in str(caught.value)


def complain_and_crash(depth):
    if depth:
        return list(map(complain_and_crash, [depth - 1]))  # Through C, so that both stacks grow.
    for number in range(40):
        print(f"  complaint {number}", file=sys.stderr)
    return signal.raise_signal(signal.SIGSEGV)


class CrashesOnArrival:
    def __reduce__(self):
        return complain_and_crash, (50,)


def test_a_deep_crash_leaves_room_for_the_runtimes_last_messages():
    worker = WorkerProcess(Listener(), MemoryMonitor())
    with pytest.raises(trtlab.RunError, match="SIGSEGV") as caught:
        worker.calls.infer(CrashesOnArrival())
    lines = caught.value.log.splitlines()
    assert len(lines) == 30
    headline = lines.index("Fatal Python error: Segmentation fault")
    assert lines[headline - 9 : headline] == [f"  complaint {number}" for number in range(31, 40)]
    assert lines[headline + 2].endswith("in complain_and_crash")
    assert lines[-1] == "  ..."


def test_running_out_of_memory_keeps_the_shapes_already_measured():
    model = models.parse("g (float[a, b] x) => (float[a, b] y) { y = Relu(x) }")
    with pytest.raises(trtlab.RunError, match="ran out of memory") as caught:
        trtlab.explore(model, shapes=["x:1x1", "x:100000000x100000000"], backend="cpu", iterations=5)
    assert list(caught.value.study.latency.a) == [1]


def test_another_thread_can_cancel_and_the_thread_that_opened_it_may_end(encoder_path):
    runner = Runner(encoder_path, backend="cpu")
    opener = threading.Thread(target=runner.open)
    opener.start()
    opener.join()
    assert len(runner.measure("ids:1x16", settings=MeasureSettings(iterations=3)).measurements) == 1
    threading.Timer(0.3, runner.close).start()
    with pytest.raises(CancelledError):
        runner.measure("ids:32x256", settings=MeasureSettings(iterations=1_000_000))
    assert not runner.alive


@pytest.fixture
def busy_script(encoder_path, tmp_path):
    """A script with no `__main__` guard, whose second shape would take hours. Gives it and its worker."""
    (tmp_path / "script.py").write_text(
        "import trtlab\n"
        "def inputs(shape):\n"
        "    print(shape['ids'][0], flush=True)\n"
        "    return {}\n"
        "try:\n"
        f"    trtlab.explore({str(encoder_path)!r}, shapes=['ids:1x1', 'ids:64x512'], backend='cpu',\n"
        "                   iterations=3000, inputs=inputs)\n"
        "except KeyboardInterrupt as stop:\n"
        "    print('kept', stop.study.latency.batch.tolist(), flush=True)\n"
    )
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as script:
        assert [script.stdout.readline(), script.stdout.readline()] == ["1\n", "64\n"]
        time.sleep(0.3)
        yield script, children(script.pid)[0]
        script.kill()


@pytest.mark.slow
def test_ctrl_c_ends_the_work_and_keeps_the_shapes_already_measured(busy_script, tmp_path):
    script, worker = busy_script
    script.send_signal(signal.SIGINT)
    assert script.stdout.readline() == "kept [1]\n"
    assert not is_running(worker)
    assert not list(tmp_path.glob("trtlab-*"))


@pytest.mark.slow
def test_the_worker_dies_with_its_parent(busy_script):
    script, worker = busy_script
    script.kill()
    wait_until(lambda: not is_running(worker))
