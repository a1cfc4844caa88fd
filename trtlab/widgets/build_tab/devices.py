"""The machine's GPUs, found by another process so that CUDA is never started in the kernel."""

from __future__ import annotations

import json
import subprocess
import sys

import msgspec

from trtlab.capture.shared.driver import Driver

_PROBE = (
    "import sys; sys.path[:1] = []; import json; sys.path[:] = json.loads(sys.argv[1]);"
    "import msgspec; from trtlab.capture.shared.driver import probe;"
    "print(msgspec.json.encode(probe()).decode())"
)


def find_devices() -> Driver | None:
    """None if that cannot be told. A build then says what is wrong."""
    command = [sys.executable, "-c", _PROBE, json.dumps(list(map(str, sys.path)))]
    try:
        answer = subprocess.run(command, capture_output=True, timeout=60, check=True)
        return msgspec.json.decode(answer.stdout, type=Driver)
    except (OSError, subprocess.SubprocessError, msgspec.MsgspecError):
        return None
