from itertools import cycle
from types import SimpleNamespace

import pytest

from trtlab.capture.worker.cuda.nvml import Nvml
from trtlab.capture.worker.cuda.sharing import events_are_delayed


@pytest.mark.parametrize(
    ("round_trips_us", "is_busy"),
    [([7], False), ([7] * 300 + [187], False), ([145], True), ([2400], True), ([7] * 300 + [2000], True)],
)
def test_delayed_events_show_a_busy_neighbour(round_trips_us, is_busy):
    """The times are an H100's, beside idle, busy and intermittent processes."""
    round_trips = cycle(round_trips_us)
    seconds = [0.0]

    def synchronize():
        seconds[0] += next(round_trips) / 1e6

    cuda = SimpleNamespace(event=object, record=lambda _: None, synchronize=synchronize)
    assert events_are_delayed(cuda, lambda: seconds[0]) == is_busy


@pytest.mark.parametrize(
    ("earlier", "working", "expected"),
    [
        ([-7], [], False),
        ([-7], [-8], False),
        ([-7], [-7], True),
        ([-7], [-8, -9], False),  # The last has ended, as the worker that built the engine has.
        ([], [-8], False),  # Two are new, so ours is not known.
        ([], [-7, -8], True),
    ],
)
def test_our_own_work_is_not_taken_for_another_in_a_container(monkeypatch, earlier, working, expected):
    running = list(earlier)

    def query(_, function, *arguments):
        if function == "nvmlDeviceGetProcessUtilization":
            return [SimpleNamespace(pid=pid, smUtil=50) for pid in working]
        return [SimpleNamespace(pid=pid, usedGpuMemory=1) for pid in running]

    monkeypatch.setattr(Nvml, "_query", query)
    nvml = Nvml(None)
    running[:] = [-7, -8]
    nvml.own_bytes()
    assert nvml.saw_others_work(0) == expected
