"""Matching a user's example data to the arguments of `forward`.

Each tensor in the arguments becomes an input of the ONNX model, named after its argument: `ids`, or `past.0`
for one inside a list. Any other value is a constant of the export.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Any, NamedTuple

from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.network.pytorch.detection import is_array, is_script, module_name

#: With these, a model computes its training loss too.
_LABELS = re.compile(r"(\w+_)?labels?|targets?|(start|end)_positions")
#: What a `forward` that takes the whole dict calls its argument.
_DICT_NAMES = ("batch", "data", "features", "inputs", "sample")
_PLAIN_TYPES = (bool, int, float, str, type(None))


class _Argument(NamedTuple):
    #: Where a sample holds it. None is the whole sample.
    key: str | int | None
    #: What its inputs are named after.
    name: str
    #: The keyword that passes it, or None to pass it by position.
    keyword: str | None = None


class ForwardCall:
    """How `forward` is called. The first sample that `tensors_in` gets sets that, and is the example.

    `is_exact` says that a tuple holds only arguments, where a DataLoader's would end with labels.
    """

    def __init__(self, module: Any, is_exact: bool) -> None:
        self._module_name = module_name(module)
        self._parameters = _forward_parameters(module)
        self._is_exact = is_exact
        self._first: Any = None
        self._arguments: list[_Argument] = []
        #: The first sample's tensors, by input name.
        self.example: dict[str, Any] = {}
        #: Sentences about the parts of a sample that are not passed.
        self.notices: list[str] = []

    def tensors_in(self, sample: Any) -> dict[str, Any]:
        """A sample's tensors, by input name."""
        sample = self._unwrapped(sample)
        if not self.example:
            self._learn_from(sample)
        first = self._leaves(self._first)
        try:
            leaves = self._leaves(sample)
        except (LookupError, TypeError):
            leaves = {}
        if leaves.keys() != first.keys():
            raise InputError(f"It must hold {quoted(first)}, as the first sample does.")
        for name, value in leaves.items():
            if name not in self.example and (is_array(value) or value != first[name]):
                raise InputError(
                    f'"{name}" is {value!r:.40}, and was {first[name]!r:.40} in the first sample. '
                    "Only tensors can change after an export, so make it a tensor or keep it the same."
                )
        return {name: leaves[name] for name in self.example}

    def run(self, module: Any, tensors: Mapping[str, Any]) -> Any:
        """Call the module with these tensors, by input name, in place of the first sample's."""

        def fill(name: str, value: Any) -> Any:
            if is_array(value):
                return tensors[name]
            return value

        positional = []
        keywords = {}
        for argument in self._arguments:
            value = _map_leaves(_pick(self._first, argument.key), argument.name, fill)
            if argument.keyword is None:
                positional.append(value)
            else:
                keywords[argument.keyword] = value
        return module(*positional, **keywords)

    def how_to_give(self) -> str:
        """A sentence on the inputs that this module needs."""
        names = self._named()
        if not names:
            return "Give inputs as a tuple of the tensors that forward takes."
        return f'Its forward takes {quoted(names)}. Give them like inputs={{"{names[0]}": tensor}}.'

    def _unwrapped(self, sample: Any) -> Any:
        """An .npz file's unnamed arrays as a tuple, and a loader's `(arguments, labels)` as one dict."""
        if isinstance(sample, Mapping) and sample and list(sample) == list(range(len(sample))):
            return tuple(sample.values())
        if not isinstance(sample, list | tuple) or not sample or not isinstance(sample[0], Mapping):
            return sample
        needed = self._required() or self._named()[:1]
        if not needed or any(name not in sample[0] for name in needed):
            return sample  # The dict is itself the first argument.
        # The other items stay as keys, so that the notice of what is not passed names them.
        return {**sample[0], **{f"item {index}": None for index in range(1, len(sample))}}

    def _learn_from(self, sample: Any) -> None:
        self._first = sample
        if isinstance(sample, Mapping):
            self._arguments = self._match_keys(sample)
        elif is_array(sample):
            self._arguments = [_Argument(None, self._positional_names(1)[0])]
        elif isinstance(sample, list | tuple):
            self._arguments = self._match_positions(len(sample))
        else:
            raise InputError(f"inputs holds a {type(sample).__name__}. {self.how_to_give()}")
        self._check_nothing_is_missing()
        self.example = {name: value for name, value in self._leaves(sample).items() if is_array(value)}
        if not self.example:
            raise InputError('inputs holds no tensor. A tokenizer needs return_tensors="pt" to give them.')

    def _match_keys(self, sample: Mapping[str, Any]) -> list[_Argument]:
        required = self._required()
        keys = [key for key in sample if key in required or not _LABELS.fullmatch(str(key))]
        named = self._named()
        if not any(key in named for key in keys):
            arguments = self._match_other_names(sample, keys)
        else:
            arguments = self._match_own_names(sample, keys)
        passed = [argument.key for argument in arguments]
        left_out = [key for key in sample if key not in passed]
        if left_out and None not in passed:
            unused = [name for name in named if name not in sample]
            suggestion = did_you_mean(left_out[0], unused)
            self.notices.append(f"Not passed to {self._module_name}: {quoted(left_out)}.{suggestion}")
        return arguments

    def _match_own_names(self, sample: Mapping[str, Any], keys: Sequence[str]) -> list[_Argument]:
        """The leading arguments go by position, since that is all that most hooks see."""
        arguments = []
        for name in self._named(Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
            if name not in keys:
                break
            arguments.append(_Argument(name, name))
        by_position = [argument.key for argument in arguments]
        named = self._named()
        takes_any_keyword = bool(self._named(Parameter.VAR_KEYWORD))
        for key in keys:
            is_tensor_or_switch = is_array(sample[key]) or isinstance(sample[key], bool)
            if key not in by_position and (key in named or (takes_any_keyword and is_tensor_or_switch)):
                arguments.append(_Argument(key, key, keyword=key))
        return arguments

    def _match_other_names(self, sample: Mapping[str, Any], keys: Sequence[str]) -> list[_Argument]:
        """No key is an argument's name. That will do where only one match is possible."""
        tensor_keys = [key for key in keys if is_array(sample[key])]
        required = self._required()
        if len(required) == 1:
            annotation = str(self._parameters[required[0]].annotation).lower()
            is_named_like_dict = required[0] in _DICT_NAMES and len(tensor_keys) > 1
            if "dict" in annotation or "mapping" in annotation or is_named_like_dict:
                return [_Argument(None, "")]
        if self._named(Parameter.VAR_KEYWORD) and not required:
            return self._match_own_names(sample, keys)
        takes_any_number = bool(self._named(Parameter.VAR_POSITIONAL)) and not required
        if takes_any_number or (len(required) <= 1 and len(tensor_keys) == 1):
            return [_Argument(key, str(key)) for key in tensor_keys]
        raise InputError(f"inputs has {quoted(sample)}, but no argument's name. {self.how_to_give()}")

    def _match_positions(self, count: int) -> list[_Argument]:
        """A DataLoader's sample ends with labels, so of such a one only what is required is passed."""
        if self._is_exact or self._named(Parameter.VAR_POSITIONAL):
            names = self._positional_names(count)
        else:
            names = self._positional_names(min(count, max(len(self._required()), 1)))
        if len(names) < count:
            self.notices.append(
                f"Of each sample's {count} values, {self._module_name} got only {quoted(names)}. "
                "To pass more, give dicts by argument name."
            )
        return [_Argument(index, name) for index, name in enumerate(names)]

    def _positional_names(self, count: int) -> list[str]:
        names = self._named(Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
        for name in self._named(Parameter.VAR_POSITIONAL):
            names += [f"{name}_{index}" for index in range(count)]
        if not names:
            raise InputError(f"{self._module_name} takes no argument by position. {self.how_to_give()}")
        return names[:count]

    def _check_nothing_is_missing(self) -> None:
        keywords = [argument.keyword for argument in self._arguments]
        by_position = self._named()[: keywords.count(None)]
        missing = [name for name in self._required() if name not in (*by_position, *keywords)]
        if missing:
            raise InputError(f"inputs has nothing for {quoted(missing)}. {self.how_to_give()}")

    def _leaves(self, item: Any) -> dict[str, Any]:
        leaves: dict[str, Any] = {}
        for argument in self._arguments:
            _map_leaves(_pick(item, argument.key), argument.name, leaves.setdefault)
        for name, value in leaves.items():
            is_torch_setting = type(value).__module__ == "torch"  # Such as a dtype or a device.
            if not (is_array(value) or isinstance(value, _PLAIN_TYPES) or is_torch_setting):
                raise InputError(
                    f'"{name}" in inputs is a {type(value).__name__}, and an engine takes only tensors. '
                    f"Wrap {self._module_name} in a module whose forward makes it from tensors."
                )
        return leaves

    def _named(self, *kinds: Any) -> list[str]:
        """The names of the parameters of these kinds, or with none, of all but `*args` and `**kwargs`."""
        kinds = kinds or (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        return [name for name, parameter in self._parameters.items() if parameter.kind in kinds]

    def _required(self) -> list[str]:
        return [name for name in self._named() if self._parameters[name].default is Parameter.empty]


def _forward_parameters(module: Any) -> Mapping[str, Parameter]:
    if not is_script(module):
        return inspect.signature(module.forward).parameters
    parameters = {}
    for argument in module.forward.schema.arguments[1:]:
        name = argument.name
        default = None if argument.has_default_value() else Parameter.empty
        parameters[name] = Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default)
    return parameters


def _pick(sample: Any, key: str | int | None) -> Any:
    if key is None:
        return sample
    if is_array(sample):
        raise TypeError("A lone tensor has no parts.")
    return sample[key]


def _map_leaves(value: Any, name: str, function: Callable[[str, Any], Any]) -> Any:
    """A copy of nested dicts, lists and tuples, with `function(name, leaf)` in place of each leaf."""
    prefix = f"{name}." if name else ""
    if isinstance(value, Mapping):
        return {key: _map_leaves(item, f"{prefix}{key}", function) for key, item in value.items()}
    if not isinstance(value, list | tuple):
        return function(name, value)
    items = [_map_leaves(item, f"{prefix}{index}", function) for index, item in enumerate(value)]
    if hasattr(value, "_fields"):
        return type(value)(*items)
    return type(value)(items)
