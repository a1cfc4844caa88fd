"""Models and a grid of settings as a list of builds, each with a label."""

from __future__ import annotations

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.core.options.conflicts import check_building
from trtlab.formats.samples.reading import open_samples
from trtlab.network.pytorch.detection import is_module
from trtlab.workflows.many.keys import GRID_OPTIONS, is_path
from trtlab.workflows.many.labels import ShownValues, label_word

_SETTINGS = ("profiles", *GRID_OPTIONS)
_EXAMPLE = 'such as {"precision": ["fp32", "fp16"]}'


class BuildPlan(NamedTuple):
    """One build that is to be made."""

    label: str
    #: The model's name.
    model: str
    #: The grid's values for this build, as the frame shows them.
    shown: dict[str, Any]
    #: Its arguments for `explore`.
    options: dict[str, Any]


def named_models(models: Any) -> dict[str, Any]:
    """Each model under the name that the user gave it, or else under its file's."""
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    elif _is_list(models) and not is_module(models):
        named = _name_uniquely(list(models))
    else:
        named = _name_uniquely([models])
    if not named:
        raise InputError("explore_many was given no model. Give a path, a list of them, or a dict by name.")
    if any(is_module(model) for model in named.values()):
        raise InputError(
            "explore_many takes no PyTorch module, since its workers build from files. Export it once with "
            'trtlab.convert(module, "model.onnx", profiles, inputs=example), and give that file.'
        )
    return named


def plans_of(names: Iterable[str], grid: Any, fixed: Mapping[str, Any]) -> list[BuildPlan]:
    """Every model with every setting. A mistake in any of them is refused before the first build."""
    names = list(names)
    reusable = _Reusable()
    fixed = reusable.options(fixed)
    combinations = [reusable.options(combination) for combination in _combinations(grid)]
    for combination in combinations:
        _check(combination, fixed)
    values = {name: ShownValues(GRID_OPTIONS.get(name)) for name in _SETTINGS}
    plans: dict[str, BuildPlan] = {}
    for model, combination in itertools.product(names, combinations):
        shown = {name: values[name].shown(value) for name, value in combination.items()}
        words = [label_word(name, value) for name, value in shown.items()]
        if len(names) > 1 or not words:
            words = [model, *words]
        label = ", ".join(words)
        plans[label] = BuildPlan(label, model, shown, fixed | combination)
    return list(plans.values())


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | os.PathLike)


def _name_uniquely(models: list[Any]) -> dict[str, Any]:
    """Files of one name are told apart by their folders, and failing that by their places in the list."""
    names = [_model_name(model) for model in models]
    counts = Counter(names)
    named: dict[str, Any] = {}
    for place, (name, model) in enumerate(zip(names, models, strict=True)):
        if counts[name] > 1 and is_path(model):
            name = f"{Path(model).absolute().parent.name}/{name}"
        if name in named:
            name = f"{name} #{place}"
        named[name] = model
    return named


def _model_name(model: Any) -> str:
    if is_path(model):
        return Path(model).name.encode(errors="replace").decode()
    if isinstance(model, onnx.ModelProto) and model.graph.name:
        return model.graph.name
    return "model"


def _combinations(grid: Any) -> list[dict[str, Any]]:
    """The grid as a dict of arguments for each build."""
    if grid is None:
        return [{}]
    if isinstance(grid, Mapping):
        value_lists = [_value_list(name, values) for name, values in grid.items()]
        return [dict(zip(grid, values, strict=True)) for values in itertools.product(*value_lists)]
    combinations = []
    if isinstance(grid, Iterable):
        combinations = list(grid)
    if not combinations or not all(isinstance(combination, Mapping) for combination in combinations):
        raise InputError(f"A grid is a dict of lists, {_EXAMPLE}, or a list with a dict for each build.")
    return [dict(combination) for combination in combinations]


def _value_list(name: str, values: Any) -> list[Any]:
    listed = []
    if _is_list(values):
        listed = list(values)
    if not listed:
        raise InputError(
            f'The grid needs a list of values for "{name}", one for each build, {_EXAMPLE}. '
            "Give a value for all builds as an argument."
        )
    return listed


class _Reusable:
    """Turns arguments into values that serve any number of builds. A generator would serve only the first."""

    def __init__(self) -> None:
        #: By `id`, each value that has been turned, and what it became.
        self._turned: dict[int, tuple[Any, Any]] = {}

    def options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._value(name, value) for name, value in options.items()}

    def _value(self, name: str, value: Any) -> Any:
        if id(value) not in self._turned:
            self._turned[id(value)] = (value, _reusable(name, value))
        return self._turned[id(value)][1]


def _reusable(name: str, value: Any) -> Any:
    if name in ("inputs", "calibration") and not is_path(value):
        return open_samples(value, name)
    if isinstance(value, Iterator):
        return list(value)
    if isinstance(value, np.generic):
        return value.item()
    return value


def _check(combination: Mapping[str, Any], fixed: Mapping[str, Any]) -> None:
    for name in (*combination, *fixed):
        if name not in _SETTINGS:
            hint = did_you_mean(name, _SETTINGS)
            raise InputError(f'explore_many has no setting "{name}".{hint} It takes {quoted(_SETTINGS, 60)}.')
        if name in combination and name in fixed:
            raise InputError(f'"{name}" is in the grid and is an argument too. Give it once.')
    check_building({**fixed, **combination})
