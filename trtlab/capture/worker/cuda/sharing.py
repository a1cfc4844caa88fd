"""Telling a process that works on the GPU from one that only holds a CUDA context.

NVML's utilisation cannot do it alone: the GPU's figure holds our own runs, and the figure for each process
comes late and is often unsupported. But processes take turns on a GPU, so another's work delays our events.
"""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter

from msgspec.structs import replace

from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.cuda.nvml import Nvml
from trtlab.core.study.measurements import DeviceState

_WATCH_SECONDS = 0.005
#: On an H100 an event came back in 7 us beside an idle process, and in 145 us or more beside a busy one.
_DELAYED_SECONDS = 100e-6
#: The host alone delays an event now and then.
_MOST_DELAYED_SHARE = 0.2


def without_idle_processes(state: DeviceState, cuda: Cuda, nvml: Nvml, since: float) -> DeviceState:
    """The state with no other processes, if none shows any sign of work after the Unix time `since`.

    Call it when our own work is done. The signs do not say who worked, so one busy process makes all count.
    """
    if not state.other_processes:
        return state
    # Under MPS processes run side by side, so an event on time would prove nothing.
    if nvml.has_mps_clients() or nvml.saw_others_work(since) or events_are_delayed(cuda):
        return state
    return replace(state, other_processes=0)


def events_are_delayed(cuda: Cuda, clock: Callable[[], float] = perf_counter) -> bool:
    """Send events through our empty stream for some milliseconds, and say whether they had to wait."""
    event = cuda.event()
    total_seconds = 0.0
    delayed_seconds = 0.0
    while total_seconds < _WATCH_SECONDS:
        start = clock()
        cuda.record(event)
        cuda.synchronize()
        seconds = clock() - start
        total_seconds += seconds
        if seconds > _DELAYED_SECONDS:
            delayed_seconds += seconds
    return delayed_seconds > _MOST_DELAYED_SHARE * total_seconds
