"""The user's `configure` function, in a form that any executor can send to another machine."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from trtlab.core.errors import InputError
from trtlab.core.options.special_kinds import function_name, split_function_path
from trtlab.workflows.many.file_bundle import FileBundle, bundle_file


class SentFunction(NamedTuple):
    """A function's file and its name there, or else its pickle.

    A process pool's own pickle refuses a lambda, and cannot find a function that a notebook defined.
    """

    #: What stands for the function in a build's key.
    key: str
    file: FileBundle | None = None
    name: str = ""
    pickled: bytes = b""

    def unpack(self, folder: Path) -> Any:
        """The function as `explore` takes it."""
        if self.file is not None:
            return f"{self.file.unpack(folder)}:{self.name}"
        return cloudpickle.loads(self.pickled)


def sent_function(function: Any) -> SentFunction:
    if not callable(function):
        in_file = split_function_path(str(function).strip())
        assert in_file is not None, "The grid has checked it"
        path, name = in_file
        file = bundle_file(path)
        return SentFunction(f"{file.digest}:{name}", file, name)
    try:
        return SentFunction(f"function {id(function)}", pickled=cloudpickle.dumps(function))
    except Exception as error:  # noqa: BLE001 - Any object that the function uses can raise its own.
        raise InputError(
            f"{function_name(function)} cannot be sent to a worker: {error}. Make what it uses inside it."
        ) from None
