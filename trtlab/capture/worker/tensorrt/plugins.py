"""Loading a user's plugins into the worker. They are code, and run with the user's rights."""

from __future__ import annotations

import ctypes
import importlib.util
import sys
from pathlib import Path
from typing import Any

from trtlab.core.errors import InputError


def load_plugin(trt: Any, path: Path) -> Any:
    """Register the plugins of a shared library or a Python file. Keep the result while they are used."""
    try:
        return _run_python(path) if path.suffix == ".py" else _load_library(trt, path)
    except Exception as error:  # noqa: BLE001 (a plugin may raise anything)
        raise InputError(
            f'The plugin "{path}" does not load ({type(error).__name__}: {error}). '
            f"It must be made for this runtime, {trt.__name__} {trt.__version__}, and find what it needs."
        ) from None


def _run_python(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"trtlab_plugin_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    return module


def _load_library(trt: Any, path: Path) -> Any:
    """Most libraries register their plugins as they load. One with an entry point waits to be asked."""
    library = ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)
    waits = hasattr(library, "getCreators") or hasattr(library, "getPluginCreators")
    if waits:
        # This fails harmlessly for a library that has both registered them and has the entry point.
        trt.get_plugin_registry().load_library(str(path))
    return library
