"""The machine's GPUs, found by another process so that CUDA is never started in the kernel."""

from __future__ import annotations

import json
import subprocess
import sys

import msgspec

from trtlab.capture.shared.driver import Driver

#: Prints the driver's answer as JSON. It takes the kernel's `sys.path` as its argument, and first drops the
#: working folder from its own, so that a file there cannot stand in for `json`.
_PROBE_SCRIPT = (
    "import sys; sys.path[:1] = []; import json; sys.path[:] = json.loads(sys.argv[1]);"
    "import msgspec; from trtlab.capture.shared.driver import probe;"
    "print(msgspec.json.encode(probe()).decode())"
)


def find_devices() -> Driver | None:
    """The CUDA driver and its GPUs, or None if the probe fails. A build then says what is wrong."""
    import_path = json.dumps([str(folder) for folder in sys.path])
    command = [sys.executable, "-c", _PROBE_SCRIPT, import_path]
    try:
        answer = subprocess.run(command, capture_output=True, timeout=60, check=True)
        return msgspec.json.decode(answer.stdout, type=Driver)
    except (OSError, subprocess.SubprocessError, msgspec.MsgspecError):
        return None
