import psutil
import pytest

from tests.widgets.frontend import kernel
from tests.widgets.walkthrough import drive_lab, workers


@pytest.mark.slow
def test_a_sitting_on_the_cpu(tmp_path):
    assert drive_lab(tmp_path, "cpu").source.startswith("CPU, not TensorRT")


@pytest.mark.slow
@pytest.mark.parametrize("killed", [False, True])
def test_the_worker_ends_with_the_kernel(tmp_path, killed):
    with kernel(tmp_path) as front:
        front.run("import os, trtlab\nlab = trtlab.Lab(trtlab.sample_model('resnet'))")
        front.run("lab.build({'batch': 1}, backend='cpu', iterations=2);")
        pid = front.value("os.getpid()")
        [worker] = workers(pid)
        if killed:
            psutil.Process(pid).kill()
        else:
            front.run("exit()")

        def has_ended():
            try:
                return worker.status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        front.until(has_ended)
