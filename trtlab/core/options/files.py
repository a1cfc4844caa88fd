"""Which files the options name."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from trtlab.core.options.special_kinds import split_function_path


def files_read(options: Mapping[str, Any]) -> list[Any]:
    """The files that a job with these arguments reads besides its model. No output may replace one."""
    given: list[Any] = []
    for name in ("inputs", "calibration", "calibration_cache", "plugins"):
        value = options.get(name)
        if isinstance(value, list | tuple):
            given += value
        elif isinstance(value, Mapping):  # Those of trtexec's --loadInputs are by input name.
            given += value.values()
        else:
            given.append(value)
    configure = options.get("configure")
    if isinstance(configure, str | os.PathLike):
        in_file = split_function_path(str(configure).strip())
        if in_file is not None:
            given.append(in_file[0])
    return [path for path in given if isinstance(path, str | os.PathLike)]
