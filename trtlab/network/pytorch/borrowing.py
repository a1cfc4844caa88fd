"""Making a user's module ready for export, and then putting it back as it was.

The module itself is exported, since a copy would double the memory, and its closures and hooks would still
call the original. Every attribute that is changed, by us or by the exporter, gets its old value back.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch._subclasses import FakeTensor

from trtlab.core.errors import InputError
from trtlab.network.pytorch.detection import is_script, module_name

#: Larger weights are not copied for a run. Few modules write theirs, and the copy might not fit.
_MAX_COPIED_BYTES = 1 << 30

_Container = dict[Any, Any] | list[Any] | set[Any]


@contextmanager
def random_state_kept() -> Iterator[None]:
    """Put back the state of PyTorch's, NumPy's and Python's random generators."""
    gpus = []
    if torch.cuda.is_initialized():
        gpus = list(range(torch.cuda.device_count()))
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        with torch.random.fork_rng(gpus):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def borrowed(module: Any, to_run: bool = False) -> Iterator[None]:
    """Within this the module is in evaluation mode, and has copies of its buffers.

    An export only reads the parameters. A real run may write them, so `to_run` copies those too.
    """
    _check_has_weights(module)
    modules = list(module.modules())
    modes = [each.training for each in modules]
    attributes = _copy_containers(vars(each) for each in modules if not is_script(each))
    helpers = _copy_containers(_helper_attributes(modules))
    try:
        with torch.no_grad():
            _prepare(module, modules, to_run)
            yield
    finally:
        for container, content in attributes:
            _refill(container, content)
        for container, content in helpers:
            if _holds_fake_tensor(container):
                _refill(container, content)
        for each, was_training in zip(modules, modes, strict=True):
            each.training = was_training


def _check_has_weights(module: Any) -> None:
    for name, tensor in chain(module.named_parameters(), module.named_buffers()):
        subject = f'"{name}" of {module_name(module)}'
        if torch.nn.parameter.is_lazy(tensor):
            raise InputError(f"{subject} is lazy, and has no size yet. Run the module once first.")
        if tensor.is_meta:
            raise InputError(f"{subject} is on the meta device, and has no values. Load the weights first.")


def _prepare(module: Any, modules: list[Any], to_run: bool) -> None:
    in_python = [each for each in modules if not is_script(each)]
    copies: dict[int, Any] = {}
    for each in in_python:
        _copy_tensors(each._buffers, copies)
        _copy_tensors(vars(each), copies)
        vars(each).pop("_compiled_call_impl", None)
        if isinstance(each, torch.nn.DataParallel):
            each.device_ids = []  # It then calls its module directly.
        for name, child in each._modules.items():
            if type(child).__name__ == "OptimizedModule":
                each._modules[name] = child._orig_mod

    # A `train` of the module's own may write the weights, as LoRA's does to merge them.
    is_training = any(each.training for each in modules)
    has_own_train = any(type(each).train is not torch.nn.Module.train for each in in_python)
    is_small = sum(each.nbytes for each in module.parameters()) <= _MAX_COPIED_BYTES
    if (to_run and is_small) or (is_training and has_own_train):
        for each in in_python:
            _copy_tensors(each._parameters, copies)
    if is_training:
        module.eval()


def _copy_tensors(tensors: dict[str, Any], copies: dict[int, Any]) -> None:
    """Replace each tensor with a copy. One that is shared, as tied weights are, has one copy."""
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            continue
        if id(tensor) not in copies:
            copy = tensor.detach().clone()
            if isinstance(tensor, torch.nn.Parameter):
                copy = torch.nn.Parameter(copy, tensor.requires_grad)
            copies[id(tensor)] = copy
        tensors[name] = copies[id(tensor)]


def _helper_attributes(modules: list[Any]) -> Iterator[dict[str, Any]]:
    """The attributes of objects that the modules hold, such as a cache of position encodings."""
    for each in modules:
        for value in vars(each).values():
            if hasattr(value, "__dict__") and not isinstance(value, type | ModuleType | torch.nn.Module):
                yield vars(value)


def _copy_containers(roots: Iterable[Any]) -> list[tuple[_Container, _Container]]:
    """Each dict, list and set within these, with a shallow copy of it."""
    copies: dict[int, tuple[_Container, _Container]] = {}
    pending = list(roots)
    while pending:
        value = pending.pop()
        if id(value) in copies:
            continue
        if isinstance(value, dict):
            copies[id(value)] = (value, dict(value))
            pending.extend(value.values())
        elif isinstance(value, list | set):
            copies[id(value)] = (value, list(value))
            pending.extend(value)
    return list(copies.values())


def _refill(container: _Container, content: Any) -> None:
    """A container that has not changed is not touched, since it may be one that refuses changes."""
    if _identities(container) == _identities(content):
        return
    container.clear()
    if isinstance(container, list):
        container.extend(content)
    else:
        container.update(content)


def _identities(container: _Container) -> list[int]:
    if isinstance(container, dict):
        return [id(part) for part in chain(container, container.values())]
    return [id(item) for item in container]


def _holds_fake_tensor(container: _Container) -> bool:
    """The exporter runs `forward` on tensors with no data, and one that is kept would break later runs."""
    values = container.values() if isinstance(container, dict) else container
    return any(isinstance(value, FakeTensor) for value in values)
