"""Clocks, throttling and other processes, from NVML. Where it is absent, as on Jetson, all is unknown."""

from __future__ import annotations

import os
import warnings
from typing import Any

from trtlab.core.study.measurements import DeviceState

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import pynvml

#: The bits of `nvmlClocksThrottleReasons` that each reason covers.
_THROTTLE_BITS = {"power": 0x04 | 0x80, "temperature": 0x20 | 0x40, "hardware slowdown": 0x08}
#: Stands for our process id where NVML's list does not show which it is.
_UNKNOWN_PID = -1


class Nvml:
    """One GPU as NVML sees it. Make it before this process opens the GPU."""

    def __init__(self, pci_bus_id: str | None) -> None:
        _call("nvmlInit")
        self._device = None
        if pci_bus_id:
            self._device = _call("nvmlDeviceGetHandleByPciBusId", pci_bus_id.encode())
        self._earlier_pids = set(self._bytes_by_pid())
        self._pid: int | None = None

    def own_bytes(self) -> int | None:
        """This process's GPU memory, or None if NVML does not show which process is this one."""
        bytes_by_pid = self._bytes_by_pid()
        if self._pid is None:
            self._pid = _own_pid(set(bytes_by_pid) - self._earlier_pids)
        return bytes_by_pid.get(self._pid) or None

    def driver_version(self) -> str | None:
        version = _call("nvmlSystemGetDriverVersion")
        if version is None:
            return None
        return str(version)

    def max_sm_clock_mhz(self) -> int | None:
        clock: int | None = self._query("nvmlDeviceGetMaxClockInfo", pynvml.NVML_CLOCK_SM)
        return clock

    def state(self) -> DeviceState:
        """The GPU's clocks, temperature, throttling and other users, as they are now."""
        sm_clock = self._query("nvmlDeviceGetClockInfo", pynvml.NVML_CLOCK_SM)
        reasons = self._query("nvmlDeviceGetCurrentClocksThrottleReasons") or 0
        # In a container NVML gives other process ids than ours, so they are counted and not matched. This
        # process is on the GPU, so an empty list means that NVML cannot see processes at all.
        processes = self._query("nvmlDeviceGetComputeRunningProcesses")
        other_processes = None
        if processes:
            other_processes = len(processes) - 1
        return DeviceState(
            sm_clock_mhz=sm_clock,
            memory_clock_mhz=self._query("nvmlDeviceGetClockInfo", pynvml.NVML_CLOCK_MEM),
            temperature_c=self._query("nvmlDeviceGetTemperature", pynvml.NVML_TEMPERATURE_GPU),
            throttled=tuple(reason for reason, bits in _THROTTLE_BITS.items() if reasons & bits),
            other_processes=other_processes,
        )

    def saw_others_work(self, since: float) -> bool:
        """Whether NVML has sampled work of another running process after the Unix time `since`."""
        samples = self._query("nvmlDeviceGetProcessUtilization", int(since * 1e6)) or ()
        working = {sample.pid for sample in samples if sample.smUtil}
        working &= self._bytes_by_pid().keys()
        if self._pid in (None, _UNKNOWN_PID):
            return len(working) > 1
        return bool(working - {self._pid})

    def has_mps_clients(self) -> bool:
        return bool(self._query("nvmlDeviceGetMPSComputeRunningProcesses"))

    def _bytes_by_pid(self) -> dict[int, int | None]:
        processes = self._query("nvmlDeviceGetComputeRunningProcesses") or ()
        return {process.pid: process.usedGpuMemory for process in processes}

    def _query(self, function: str, *arguments: Any) -> Any:
        """Call one of NVML's functions on this GPU. None if it fails."""
        if self._device is None:
            return None
        return _call(function, self._device, *arguments)


def _call(function: str, *arguments: Any) -> Any:
    """Call one of NVML's functions by name. None if it fails."""
    try:
        return getattr(pynvml, function)(*arguments)
    except pynvml.NVMLError:
        return None


def _own_pid(new_pids: set[int]) -> int:
    """Which of the processes that are new on the GPU is this one.

    In a container NVML gives the host's process ids, so ours is known only if it is the only new one.
    """
    if os.getpid() in new_pids:
        return os.getpid()
    if len(new_pids) == 1:
        return new_pids.pop()
    return _UNKNOWN_PID
