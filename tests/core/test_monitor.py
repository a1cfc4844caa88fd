import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import trtlab


def test_add_says_whether_it_set_a_new_peak():
    monitor = trtlab.MemoryMonitor(3)
    assert [monitor.add(1024), monitor.add(0)] == [True, False]
    monitor.subtract(1000)
    assert [monitor.add(1000), monitor.add(512)] == [False, True]
    monitor.subtract(1024)
    assert (monitor.current_bytes, monitor.peak_bytes) == (512, 1536)
    assert str(monitor) == "Device 3: 512 B in use, peak 1.50 KiB"
    monitor.reset_peak()
    assert monitor.peak_bytes == 512


def test_it_cannot_go_below_zero():
    monitor = trtlab.MemoryMonitor()
    for call in (lambda: monitor.subtract(1), lambda: monitor.add(-1)):
        with pytest.raises(trtlab.InputError):
            call()
    assert monitor.current_bytes == 0


def test_each_device_has_one_of_its_own():
    assert trtlab.memory_monitor(7) is trtlab.memory_monitor(7) is not trtlab.memory_monitor(8)


def test_threads_lose_no_count():
    monitor = trtlab.MemoryMonitor()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            peaks = sum(pool.map(lambda _: sum(monitor.add(3) for _ in range(2000)), range(8)))
            list(pool.map(lambda _: [monitor.subtract(2) for _ in range(2000)], range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert (peaks, monitor.peak_bytes, monitor.current_bytes) == (16000, 48000, 16000)
