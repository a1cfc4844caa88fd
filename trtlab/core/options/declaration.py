"""How an option is declared, and how a declaration is read. The options themselves are in settings.py."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec

from trtlab.core.dtypes import format_bytes
from trtlab.core.errors import InputError
from trtlab.core.options.checks import one_of, size_in_bytes, whole_number

_Settings = TypeVar("_Settings", bound=msgspec.Struct)
#: A switch may come as text, from `--grid` or a configuration file, and bool("no") is True.
_SWITCH_WORDS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0", ""), False),
}


class Kind:
    """What an option takes. That decides its check, the form of its flag and its control in the lab.

    This base class checks nothing. It suits values, such as files, that only the model can be checked with.
    """

    def check(self, name: str, value: Any) -> Any:
        return value

    def format(self, value: Any) -> str:
        """A checked value, as people read it."""
        return str(value)

    def as_argument(self, value: Any) -> Any:
        """A checked value, as a user would write it in Python."""
        return value


class Switch(Kind):
    """On or off. Its flags turn it away from its default."""

    def check(self, name: str, value: Any) -> Any:
        if not isinstance(value, str):
            return bool(value)
        word = value.strip().lower()
        if word not in _SWITCH_WORDS:
            raise InputError(f"{name} is True or False, not {value!r:.60}.")
        return _SWITCH_WORDS[word]


@dataclass
class SwitchOrModel(Switch):
    """A switch that the path of an ONNX model turns on too. `model_flag` takes that path."""

    model_flag: str
    model_help: str

    def check(self, name: str, value: Any) -> Any:
        return value


@dataclass
class Choice(Kind):
    """One of a few words, in any case."""

    #: Each word, with its label in the lab.
    labels: Mapping[str, str]
    #: For a choice that can be off: the word that True stands for. False then stands for None.
    true_means: str | None = None

    def check(self, name: str, value: Any) -> Any:
        if self.true_means is not None:
            if not value or str(value).lower() == "disable":  # trtexec's word.
                return None
            if value is True:
                return self.true_means
        return one_of(name, value, list(self.labels))


@dataclass
class WholeNumber(Kind):
    """A count or an index, from `low` to `high`."""

    low: int
    high: int

    @property
    def has_few_values(self) -> bool:
        return self.high - self.low < 10

    def check(self, name: str, value: Any) -> Any:
        return whole_number(name, value, self.low, self.high)


class Size(Kind):
    """A number of bytes, or a text such as "2GiB"."""

    def check(self, name: str, value: Any) -> Any:
        return size_in_bytes(name, value)

    def format(self, value: Any) -> str:
        return format_bytes(value)


@dataclass
class File(Kind):
    """A file's path. From Python, it may be the data itself."""

    #: What stands for the path in `--help`.
    metavar: str

    @property
    def holds_arrays(self) -> bool:
        return ".npz" in self.metavar


@dataclass
class Name(Kind):
    """The name of something in the model, which only the model can be asked for."""

    #: What stands for it in `--help`.
    metavar: str

    def check(self, name: str, value: Any) -> Any:
        if not isinstance(value, str) or not value.strip():
            raise InputError(f'{name} takes one name, such as "decoder", not {value!r:.60}.')
        return value.strip()


class PluginFiles(Kind):
    """The paths of one or more plugins."""


class Shapes(Kind):
    """One or more input shapes."""


@dataclass(frozen=True, eq=False)
class Option:
    """Marks a field of a settings struct as an option. The field gives its name, type and default."""

    kind: Kind
    #: Its spellings on the command line: ours, and then trtexec's.
    flags: tuple[str, ...]
    #: What it does, for `--help`. A switch says what it does when it is on.
    help: str
    #: Its label in the lab, and its name in the "Build:" line. Without one, the lab does not offer it.
    title: str = ""
    #: What its empty text box shows in the lab.
    placeholder: str = ""
    #: Few users need it, so the lab folds it away.
    rare: bool = False
    #: Flags that each stand for one value, as `--fp16` does.
    shortcuts: Mapping[str, Any] = field(default_factory=dict)
    #: The "Build:" line's words for some values. Any other, but the default, follows the title.
    phrases: Mapping[Any, str] = field(default_factory=dict)
    #: It names a file or a device of one machine, so `explore_many` does not take it.
    local_only: bool = False
    #: What it sets in TensorRT's IBuilderConfig, by TensorRT's own name. At the default, nothing is set.
    builder_flag: str = ""
    config_attribute: str = ""
    memory_pool: str = ""


class Argument(NamedTuple):
    """An option as users give it: a keyword argument of `trtlab.explore`."""

    name: str
    #: The struct's field. That of a size ends in `_bytes`, which the name does not.
    field: str
    default: Any
    option: Option

    def check(self, value: Any) -> Any:
        """The value as the struct holds it. A wrong one raises InputError."""
        if value is None and self.default is None:
            return None
        return self.option.kind.check(self.name, value)

    def is_default(self, value: Any) -> bool:
        if self.default is None:
            return value is None  # The value may be an array, which compares by element.
        return bool(value == self.default)

    def phrase(self, value: Any) -> str | None:
        """A checked value in the words of the "Build:" line, or None if it goes without saying."""
        option = self.option
        if option.phrases and value in option.phrases:
            return option.phrases[value]
        if self.is_default(value):
            return None
        name = option.title or self.name
        if name[1].islower():  # "Workspace" loses its capital, and "DLA core" keeps it.
            name = name[0].lower() + name[1:]
        if value is True:
            return name
        if value is False:
            return f"{name} off"
        return f"{name} {option.kind.format(value)}"


@cache
def arguments_of(*structs: type[msgspec.Struct]) -> tuple[Argument, ...]:
    """The options that these settings structs declare, in their order."""
    arguments = []
    for struct in structs:
        annotations = get_type_hints(struct, include_extras=True)
        for struct_field in msgspec.structs.fields(struct):
            for option in getattr(annotations[struct_field.name], "__metadata__", ()):
                name = struct_field.name.removesuffix("_bytes")
                arguments.append(Argument(name, struct_field.name, struct_field.default, option))
    return tuple(arguments)


def check_settings(struct: type[_Settings], given: Mapping[str, Any]) -> _Settings:
    """Fill a settings struct from keyword arguments, checking each. Other arguments are passed over."""
    values = {}
    for argument in arguments_of(struct):
        if argument.name in given:
            values[argument.field] = argument.check(given[argument.name])
    return struct(**values)


def changed_arguments(settings: msgspec.Struct) -> list[tuple[Argument, Any]]:
    """Each option of a settings struct that is not at its default, with its value."""
    changed = []
    for argument in arguments_of(type(settings)):
        value = getattr(settings, argument.field)
        if not argument.is_default(value):
            changed.append((argument, value))
    return changed
