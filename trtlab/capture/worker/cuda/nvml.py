"""Clocks, throttling and other processes, from NVML. Where it is absent, as on Jetson, all is unknown."""

from __future__ import annotations

import os
import warnings
from typing import Any

from trtlab.core.measurements import DeviceState

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import pynvml

_THROTTLE_BITS = {"power": 0x04 | 0x80, "temperature": 0x20 | 0x40, "hardware slowdown": 0x08}


class Nvml:
    def __init__(self, pci_bus_id: str | None) -> None:
        self._ask("nvmlInit")
        self._device = self._ask("nvmlDeviceGetHandleByPciBusId", pci_bus_id.encode()) if pci_bus_id else None
        self._earlier = set(self._processes())
        self._pid: int | None = None

    def own_bytes(self) -> int | None:
        """This process's GPU memory, or None if NVML does not show which process is this one.

        In a container NVML gives the host's process ids, so ours is the one that came since this was made.
        """
        processes = self._processes()
        if self._pid is None:
            new = set(processes) - self._earlier
            self._pid = os.getpid() if os.getpid() in new else new.pop() if len(new) == 1 else -1
        return processes.get(self._pid) or None

    def driver_version(self) -> str | None:
        version = self._ask("nvmlSystemGetDriverVersion")
        return None if version is None else str(version)

    def max_sm_clock_mhz(self) -> int | None:
        clock: int | None = self._ask_device("nvmlDeviceGetMaxClockInfo", pynvml.NVML_CLOCK_SM)
        return clock

    def state(self) -> DeviceState:
        sm_clock = self._ask_device("nvmlDeviceGetClockInfo", pynvml.NVML_CLOCK_SM)
        reasons = self._ask_device("nvmlDeviceGetCurrentClocksThrottleReasons") or 0
        # In a container NVML gives other process ids than ours, so they are counted and not matched. This
        # process is on the GPU, so an empty list means that NVML cannot see processes at all.
        processes = self._ask_device("nvmlDeviceGetComputeRunningProcesses")
        return DeviceState(
            sm_clock_mhz=sm_clock,
            memory_clock_mhz=self._ask_device("nvmlDeviceGetClockInfo", pynvml.NVML_CLOCK_MEM),
            temperature_c=self._ask_device("nvmlDeviceGetTemperature", pynvml.NVML_TEMPERATURE_GPU),
            throttled=tuple(reason for reason, bits in _THROTTLE_BITS.items() if reasons & bits),
            other_processes=len(processes) - 1 if processes else None,
        )

    def _processes(self) -> dict[int, int | None]:
        found = self._ask_device("nvmlDeviceGetComputeRunningProcesses") or ()
        return {process.pid: process.usedGpuMemory for process in found}

    def _ask_device(self, function: str, *arguments: Any) -> Any:
        return None if self._device is None else self._ask(function, self._device, *arguments)

    @staticmethod
    def _ask(function: str, *arguments: Any) -> Any:
        try:
            return getattr(pynvml, function)(*arguments)
        except pynvml.NVMLError:
            return None
