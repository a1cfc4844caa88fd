"""trtexec's arguments, from the command line that a log's first and last lines repeat."""

from __future__ import annotations

import re
from collections.abc import Sequence

from trtlab.formats.trtexec.record import file_name

#: The flags in whose values a slash is a part of a name, and not of a path.
_NAMES_TENSORS_OR_LAYERS = re.compile(r"[Ss]hapes|^--(?:layer|markDebug|decomposable|output$|uffInput)")


def logged_arguments(line: str) -> tuple[str, ...]:
    """The shell has taken the quotes away, so a value can hold spaces, and only the next flag ends it."""
    _, *flags = re.split(r"(?<=\s)(?=--)", line)
    words: list[str] = []
    for flag in flags:
        if "=" in flag:
            words.append(flag.strip().replace('"', ""))
        else:
            words += flag.split()
    return tuple(words)


def without_folders(words: Sequence[str]) -> tuple[str, ...]:
    """A logged command's arguments as a study keeps them: with each path cut to its name."""
    kept = []
    for word in words:
        flag, equals, value = word.partition("=")
        if flag == "--remoteAutoTuningConfig":  # It names a host, and can hold a password.
            value = "ADDRESS"
        elif flag in ("--loadInputs", "--loadRefOutputs", "--saveDebugTensors"):
            value = re.sub(r":[^,]*[/\\]", ":", value)
        elif not flag.startswith("--"):
            flag = file_name(flag)
        elif not _NAMES_TENSORS_OR_LAYERS.search(flag):
            value = file_name(value)
        kept.append(flag + equals + value)
    return tuple(kept)
