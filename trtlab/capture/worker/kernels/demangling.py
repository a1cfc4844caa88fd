"""Readable names for C++ kernels."""

from __future__ import annotations

import ctypes
import sys
from functools import cache


@cache
def demangled(name: str) -> str:
    """A mangled name as C++ writes it, through the C++ library that TensorRT itself needs on Linux."""
    if sys.platform != "linux" or not name.startswith("_Z"):
        return name
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    address = demangle(name.encode(), None, None, None)
    if not address:
        return name
    readable = ctypes.string_at(address).decode(errors="replace")
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return readable
