"""Where a study's figures come from."""

from __future__ import annotations

from msgspec import Struct

RUNTIME_NAMES = {"tensorrt": "TensorRT", "rtx": "TensorRT-RTX", "cpu": "ONNX Runtime"}


class Environment(Struct, frozen=True, omit_defaults=True):
    """The runtime and the device. It holds no host name and no path."""

    #: "tensorrt", "rtx" or "cpu".
    backend: str = "tensorrt"
    version: str | None = None
    device: str | None = None
    compute_capability: str | None = None
    device_memory_bytes: int | None = None
    max_sm_clock_mhz: int | None = None
    driver: str | None = None
    #: The newest CUDA version that the driver supports.
    cuda: str | None = None
    cuda_binding: str | None = None
    platform: str | None = None
    cpu_threads: int | None = None
    #: The runtime ran, but says that it does not support this GPU.
    unsupported_device: bool = False

    @property
    def is_cpu(self) -> bool:
        return self.backend == "cpu"

    @property
    def runtime(self) -> str:
        """The runtime's name and version, such as `TensorRT 10.3.0`."""
        name = RUNTIME_NAMES.get(self.backend, self.backend)
        version = self.version or "(version unknown)"
        return f"{name} {version}"

    @property
    def label(self) -> str:
        """The runtime and the device in one line, which is shown with every figure."""
        if self.is_cpu:
            return f"CPU, not TensorRT: {self.runtime} on {self.device or 'an unknown CPU'}"
        label = f"{self.runtime} on {self.device or 'an unknown GPU'}"
        if self.unsupported_device:
            label += ", outside its support matrix"
        return label
