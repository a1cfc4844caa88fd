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
        if path.suffix == ".py":
            return _import_python_file(path)
        return _load_library(trt, path)
    except Exception as error:  # noqa: BLE001 (a plugin may raise anything)
        raise InputError(
            f'The plugin "{path}" does not load ({type(error).__name__}: {error}). '
            f"It must be made for this runtime, {trt.__name__} {trt.__version__}, and find what it needs."
        ) from None


def _import_python_file(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"trtlab_plugin_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    return module


def _load_library(trt: Any, path: Path) -> Any:
    """Load a library. Most register their plugins as they load, but some need the registry to ask."""
    library = ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)
    has_entry_point = hasattr(library, "getCreators") or hasattr(library, "getPluginCreators")
    if has_entry_point:
        # This fails harmlessly if the library has registered its plugins already.
        trt.get_plugin_registry().load_library(str(path))
    return library
