import subprocess
import sys
import time

import pynvml
import pytest

import trtlab
from tests import models
from trtlab.capture.runner import Runner
from trtlab.core.options.settings import BuildSettings

pytestmark = pytest.mark.gpu

#: Holds a CUDA context, and starts to work when it is sent a line.
NEIGHBOUR = """
from cuda.bindings import driver
from trtlab.capture.worker.cuda.with_bindings import CudaBindings
cuda = CudaBindings(0)
address = cuda.allocate(1 << 28)
print("idle", flush=True)
input()
print("busy", flush=True)
while True:
    for _ in range(10):
        driver.cuMemsetD32Async(address, 1, 1 << 26, cuda.stream)
    cuda.synchronize()
"""


def print_nvml(label):
    calls = {"ComputeRunningProcesses": (), "MPSComputeRunningProcesses": (), "ProcessUtilization": (0,)}
    for name, arguments in calls.items():
        try:
            pynvml.nvmlInit()
            answer = getattr(pynvml, f"nvmlDeviceGet{name}")(pynvml.nvmlDeviceGetHandleByIndex(0), *arguments)
        except pynvml.NVMLError as error:
            answer = [error]
        print(label, name, *answer)


def test_only_a_busy_process_counts_as_another_on_the_gpu(backend):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    settings = BuildSettings(optimization_level=0)
    with (
        subprocess.Popen([sys.executable, "-c", NEIGHBOUR], **pipes) as neighbour,
        Runner(models.relu(), None, settings, shapes=[{"batch": 1}], backend=backend) as runner,
    ):
        try:
            assert neighbour.stdout.readline() == "idle\n"
            runner.open()
            idle = runner.measure({"batch": 1}).measurements[-1].state
            print_nvml(f"idle: {idle}")
            print(file=neighbour.stdin, flush=True)
            assert neighbour.stdout.readline() == "busy\n"
            time.sleep(0.3)
            busy = runner.measure({"batch": 1}).measurements[-1].state
            print_nvml(f"busy: {busy}")
            study = trtlab.explore(
                models.relu(), shapes=[{"batch": 1}], backend=backend, optimization_level=0
            )
        finally:
            neighbour.kill()
    if idle.other_processes is None:
        pytest.skip("NVML cannot see processes here")
    assert idle.other_processes == 0
    assert busy.other_processes >= 1
    assert any("Another process" in notice for notice in study.notices)
