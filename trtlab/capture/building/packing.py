"""Packing the user's `configure` function for the worker."""

from __future__ import annotations

import importlib.util
import io
import linecache
import marshal
import site
import symtable
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from trtlab.capture.shared.user_function import UserFunction
from trtlab.core.errors import InputError, did_you_mean, first_line
from trtlab.core.options.special_kinds import Function, function_name, split_function_path
from trtlab.formats.source import read_head, user_path

_MOST_MEBIBYTES = 64
#: Later versions of the format depend on reference counts, so the same function would miss the cache.
_REPEATABLE_MARSHAL = 2


def pack_function(given: Any) -> UserFunction | None:
    """Check a function or "file.py:function", and refuse one that could not run in the worker."""
    if given is None:
        return None
    given = Function().check("configure", given)
    name = function_name(given)
    if callable(given):
        return _pickled(given, name)
    file_and_function = split_function_path(given)
    assert file_and_function is not None
    path, attribute = file_and_function
    code = _read_python_file(path)
    _check_defined(attribute, code, path)
    return UserFunction(name, code, user_path(path).absolute(), attribute)


def _read_python_file(path: str) -> bytes:
    most_bytes = _MOST_MEBIBYTES << 20
    content = read_head(path, most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f'"{path}" is over {_MOST_MEBIBYTES} MiB, which is the limit for a Python file.')
    return content


def _check_defined(attribute: str, code: bytes, path: str) -> None:
    """Refuse a file that does not compile or lacks the function. The file is not run here."""
    try:
        source = importlib.util.decode_source(code)
        symbols = symtable.symtable(source, path, "exec").get_symbols()
    except (SyntaxError, ValueError) as error:
        raise InputError(f'The file "{path}" of configure is not valid Python: {error}.') from None
    names = [symbol.get_name() for symbol in symbols if symbol.is_local()]
    may_come_from_star_import = b"import *" in code
    if attribute not in names and not may_come_from_star_import:
        raise InputError(f'"{path}" defines no "{attribute}" for configure.{did_you_mean(attribute, names)}')


def _pickled(function: Any, name: str) -> UserFunction:
    import cloudpickle

    sources = {}

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            """Keep each function's file name, which cloudpickle may drop, for the user's line in an error."""
            if not isinstance(value, CodeType):
                return super().reducer_override(value)
            sources[value.co_filename] = linecache.getlines(value.co_filename)
            return marshal.loads, (marshal.dumps(value, _REPEATABLE_MARSHAL),)

    stream = io.BytesIO()
    try:
        with _own_module_by_value(function):
            Pickler(stream).dump(function)
    except Exception as error:  # noqa: BLE001 (an object's own pickling can raise anything)
        raise InputError(
            f'configure runs in a worker process, and "{name}" cannot be sent there: '
            f"{first_line(str(error)).rstrip('.')}. Create that object inside the function, "
            'or give the function as "file.py:function".'
        ) from None
    return UserFunction(name, stream.getvalue(), sources=sources)


@contextmanager
def _own_module_by_value(function: Any) -> Iterator[None]:
    """Have a function from a module of the user's pickled with its code and globals, as they are now.

    By name alone, the worker would import the file, which may since have been edited.
    """
    import cloudpickle

    module = _users_module_of(function)
    if module is None or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _users_module_of(function: Any) -> ModuleType | None:
    """The module that defines a function, unless that is an installed one or has no file."""
    function = getattr(function, "func", function)  # That of a functools.partial.
    name = getattr(function, "__module__", "")
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None)
    if module is None or file is None or module.__name__ != name:
        return None
    installed = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    if any(Path(file).is_relative_to(folder) for folder in installed):
        return None
    return module
