"""Models and a grid of settings as a list of builds, each with a label and a key of its content."""

from __future__ import annotations

import hashlib
import inspect
import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from trtlab.api import explore
from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.core.settings import BACKENDS, build_settings, one_of

#: These name a file or a device of one machine, or one job's console.
_NOT_OPTIONS = ("model", "device", "save_engine", "timing_cache", "progress", "verbose")
_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(explore).parameters.items()
    if name not in _NOT_OPTIONS
}
_BUILD_OPTIONS = tuple(inspect.signature(build_settings).parameters)


class Plan(NamedTuple):
    label: str
    model: str
    #: The grid's values for this build, as the frame shows them.
    shown: dict[str, Any]
    options: dict[str, Any]


def named_models(models: Any) -> dict[str, Any]:
    """Each model under its given name, or else its file's. Namesakes keep their folders."""
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    else:
        is_one = isinstance(models, str | bytes | os.PathLike) or not isinstance(models, Iterable)
        listed = [models] if is_one else list(models)
        names = list(map(_name, listed))
        counts = Counter(names)
        named = {}
        for place, (name, model) in enumerate(zip(names, listed, strict=True)):
            if counts[name] > 1:
                name = f"{Path(model).absolute().parent.name}/{name}" if is_path(model) else name
            named[f"{name} #{place}" if name in named else name] = model
    if not named:
        raise InputError("explore_many was given no model. Give a path, a list of them, or a dict by name.")
    return named


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _name(model: Any) -> str:
    if is_path(model):
        return Path(model).name.encode(errors="replace").decode()
    return (model.graph.name if isinstance(model, onnx.ModelProto) else "") or "model"


def plans_of(names: Iterable[str], grid: Any, fixed: Mapping[str, Any]) -> list[Plan]:
    """Every model with every setting. A mistake in any of them is refused before the first build."""
    names, fixed = list(names), {name: _settled(value) for name, value in fixed.items()}
    cells = _cells(grid)
    for cell in cells:
        _check(cell, fixed)
    distinct: dict[str, dict[str, int]] = {}
    plans: dict[str, Plan] = {}
    for model, cell in itertools.product(names, cells):
        shown = {name: _shown(value, distinct.setdefault(name, {})) for name, value in cell.items()}
        words = [str(value) if name == "precision" else f"{name}={value}" for name, value in shown.items()]
        label = ", ".join([model] * (len(names) > 1 or not words) + words)
        plans[label] = Plan(label, model, shown, fixed | cell)
    return list(plans.values())


def _cells(grid: Any) -> list[dict[str, Any]]:
    example = 'such as {"precision": ["fp32", "fp16"]}'
    if grid is None:
        return [{}]
    if isinstance(grid, Mapping):
        axes = {}
        for name, values in grid.items():
            is_list = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
            axes[name] = list(map(_settled, values)) if is_list else []
            if not axes[name]:
                raise InputError(f'The grid needs a list of values for "{name}", {example}.')
        return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    cells = list(grid) if isinstance(grid, Iterable) else []
    if not cells or not all(isinstance(cell, Mapping) for cell in cells):
        raise InputError(f"A grid is a dict of lists, {example}, or a list with a dict for each build.")
    return [{name: _settled(value) for name, value in cell.items()} for cell in cells]


def _settled(value: Any) -> Any:
    """A generator would serve only the first build."""
    if isinstance(value, Iterator):
        return list(value)
    return value.item() if isinstance(value, np.generic) else value


def _check(cell: Mapping[str, Any], fixed: Mapping[str, Any]) -> None:
    for name in (*cell, *fixed):
        if name not in _DEFAULTS:
            hint = did_you_mean(name, _DEFAULTS)
            raise InputError(f'explore_many has no setting "{name}".{hint} It takes {quoted(_DEFAULTS, 40)}.')
        if name in cell and name in fixed:
            raise InputError(f'"{name}" is in the grid and is an argument too. Give it once.')
    options = {**fixed, **cell}
    build_settings(**{name: options[name] for name in _BUILD_OPTIONS if name in options})
    one_of("backend", options.get("backend", "auto"), BACKENDS)


def _shown(value: Any, seen: dict[str, int]) -> Any:
    """A plain value as it is, and any other, such as a list of profiles, by its place among its kind."""
    if is_path(value):
        return str(value)
    if value is None or isinstance(value, int | float):
        return value
    return f"#{seen.setdefault(repr(_canonical(value)), len(seen))}"


def key_of(content: str, options: Mapping[str, Any]) -> str:
    """A digest of a model's content and of the settings that decide its figures."""
    facts = {name: _canonical(value) for name, value in sorted(options.items()) if name != "cache"}
    changed = {name: fact for name, fact in facts.items() if fact != _DEFAULTS[name]}
    return hashlib.sha256(repr((content, changed)).encode()).hexdigest()[:20]


def _canonical(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {str(name): _canonical(value[name]) for name in sorted(value, key=str)}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array.dtype.name, array.shape, hashlib.sha256(array.tobytes()).hexdigest()
    if isinstance(value, Iterable):
        return list(map(_canonical, value))
    return repr(value)
