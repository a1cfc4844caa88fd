"""Recognising PyTorch's objects without importing it, and checking that it can export."""

from __future__ import annotations

import re
import sys
from importlib.util import find_spec
from typing import Any

from trtlab.core.errors import SetupError

_OLDEST_TORCH = (2, 9)
_INSTALL = 'Run `pip install "trtlab[torch]"`'
_BY_HAND = "export the module with torch.onnx.export and give the file"


def is_module(value: Any) -> bool:
    """Whether it is a `torch.nn.Module`. Whoever has one has imported PyTorch."""
    module_class = getattr(sys.modules.get("torch.nn"), "Module", None)
    return module_class is not None and isinstance(value, module_class)


def is_array(value: Any) -> bool:
    """Whether it is a PyTorch tensor or a NumPy array."""
    for library, name in (("torch", "Tensor"), ("numpy", "ndarray")):
        array_class = getattr(sys.modules.get(library), name, None)
        if array_class is not None and isinstance(value, array_class):
            return True
    return False


def unwrapped(module: Any) -> Any:
    """The module inside `DataParallel`, `DistributedDataParallel` and `torch.compile`."""
    nn = sys.modules["torch.nn"]
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    if type(module).__name__ == "OptimizedModule":
        return unwrapped(module._orig_mod)
    return module


def is_script(module: Any) -> bool:
    """Whether it comes from `torch.jit.script`, `torch.jit.trace` or `torch.jit.load`."""
    return isinstance(module, sys.modules["torch.jit"].ScriptModule)


def module_name(module: Any) -> str:
    """The name of the module's class, which names its study."""
    module = unwrapped(module)
    if is_script(module):
        return str(module.original_name)
    return type(module).__name__


def check_exporter() -> None:
    """Refuse an installation that cannot export."""
    version = str(sys.modules["torch"].__version__)
    release = tuple(int(number) for number in re.findall(r"\d+", version)[:2])
    if release < _OLDEST_TORCH:
        oldest = ".".join(str(number) for number in _OLDEST_TORCH)
        raise SetupError(
            f"Exporting a module needs PyTorch {oldest} or later, and this is {version}. "
            f"{_INSTALL}, or {_BY_HAND}."
        )
    if find_spec("onnxscript") is None:
        raise SetupError(f"PyTorch's exporter needs onnxscript, which is not installed. {_INSTALL}.")
