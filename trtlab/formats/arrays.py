"""Read the values of a model's inputs from an .npz file."""

from __future__ import annotations

import os
import zipfile
from typing import Any

from trtlab.core.errors import InputError
from trtlab.formats.source import read_head, user_path

_ADVICE = "Write it with numpy.savez(path, NAME=array, ...), one numeric array for each input."


def read_if_path(given: Any) -> Any:
    """The file's arrays by name, if `given` is a path. Anything else is returned as it is."""
    if not isinstance(given, str | os.PathLike):
        return given
    if not read_head(given).startswith(b"PK"):
        raise InputError(f'"{given}" is not an .npz file. {_ADVICE}')
    import numpy as np

    try:
        with np.load(user_path(given), allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f'Cannot read the arrays in "{given}" ({error}). {_ADVICE}') from None
