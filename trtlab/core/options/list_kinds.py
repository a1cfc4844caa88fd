"""The kinds of option that take several values: as a list or a dict, or as text with commas between them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from trtlab.core.errors import InputError, did_you_mean
from trtlab.core.options.checks import enum_name, one_of
from trtlab.core.options.declaration import Kind

#: trtexec's words for TensorRT's DataType and TensorFormat.
DATA_TYPES = ("fp32", "fp16", "bf16", "fp8", "int8", "int4", "int32", "int64", "uint8", "bool")
TENSOR_FORMATS = (
    *("chw", "chw2", "chw4", "chw16", "chw32", "cdhw32"),
    *("hwc", "hwc8", "hwc16", "dhwc", "dhwc8", "dla_linear", "dla_hwc4"),
)
TACTIC_SOURCES = ("cublas", "cublas_lt", "cudnn", "edge_mask_convolutions", "jit_convolutions")

#: The names that TensorRT, NumPy and PyTorch have for those types.
_TYPE_SYNONYMS = {"float": "fp32", "float32": "fp32", "half": "fp16", "float16": "fp16", "bfloat16": "bf16"}
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
#: One item of a text. A comma between quotes or brackets belongs to the item.
_ITEM = re.compile(r"""(?:'[^'\n]*'|"[^"\n]*"|\[[^\[\]\n]*\]|\([^()\n]*\)|\{[^{}\n]*\}|[^,\r\n])+""")
_NEEDS_QUOTES = re.compile(r"""[,'"\[\](){}]|^\s|\s$""")
_ITEMS_SHOWN = 3
_LONGEST_ITEM_SHOWN = 60


@dataclass
class ListKind(Kind):
    """Several values, stored as a tuple. Its flag may be repeated."""

    #: What stands for one item in `--help`.
    metavar: str
    #: An item's place says which tensor it is for.
    goes_by_position: ClassVar[bool] = False

    def check(self, name: str, value: Any) -> Any:
        if value is None:
            return ()
        return self.check_items(name, self.items_of(name, value))

    def items_of(self, name: str, value: Any) -> list[Any]:
        """The items of a text or a list, unchecked. Any other value is one item."""
        if isinstance(value, str):
            return list(split_items(value))
        if isinstance(value, Mapping | bytes):
            raise InputError(f"{name} takes a text or a list of texts, not {value!r:.60}.")
        if isinstance(value, set | frozenset):
            return sorted(value, key=str)
        if isinstance(value, Iterable):
            return list(value)
        return [value]

    def check_items(self, name: str, items: list[Any]) -> tuple[Any, ...]:
        raise NotImplementedError

    def item_texts(self, value: Any) -> list[str]:
        """Each item of a checked value, as it is typed."""
        return list(value)

    def as_text(self, value: Any) -> str:
        """A checked value as one text, which `check` reads back. It suits a flag or a text box."""
        return ", ".join(self.item_texts(value))

    def as_argument(self, value: Any) -> Any:
        return list(value)

    def format(self, value: Any) -> str:
        texts = self.item_texts(value)
        shown = ", ".join(_shortened(text) for text in texts[:_ITEMS_SHOWN])
        if len(texts) > _ITEMS_SHOWN:
            shown += f" and {len(texts) - _ITEMS_SHOWN} more"
        if len(texts) > 1:
            return f"[{shown}]"
        return shown


class Patterns(ListKind):
    """Names or wildcards, whose case counts. An item of a list is taken whole, even if it has a comma."""

    def items_of(self, name: str, value: Any) -> list[Any]:
        if isinstance(value, str):
            return [_unquoted(item) for item in split_items(value)]
        return super().items_of(name, value)

    def check_items(self, name: str, items: list[Any]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_pattern(name, item) for item in items))

    def item_texts(self, value: Any) -> list[str]:
        return [_quoted_if_needed(pattern) for pattern in value]


class TensorFormats(ListKind):
    """trtexec's I/O specs: formats joined by "+", with or without a type before them, like "fp16:chw16"."""

    goes_by_position = True

    def check_items(self, name: str, items: list[Any]) -> tuple[str, ...]:
        return tuple(self._spec(name, text) for text in _texts(name, items))

    def _spec(self, name: str, text: str) -> str:
        data_type, colon, formats = text.rpartition(":")
        if not colon and formats.lower() in DATA_TYPES:
            raise InputError(f'{name} needs a format after the type "{text}", such as "{text}:chw".')
        words = [word.strip().lower() for word in formats.split("+")]
        words = ["chw" if word == "linear" else word for word in words]
        spec = "+".join(one_of(f"{name} format", word, TENSOR_FORMATS) for word in words)
        if colon:
            return f"{_data_type(name, data_type, DATA_TYPES)}:{spec}"
        return spec


class BuilderFlags(ListKind):
    """Names from TensorRT's BuilderFlag and PreviewFeature. "-NAME" clears one. They are stored sorted."""

    def check_items(self, name: str, items: list[Any]) -> tuple[str, ...]:
        return tuple(text.removeprefix("+") for text in _changes(name, _signed_names(name, items)))


class TacticSources(ListKind):
    """Changes to TensorRT's default tactic sources, such as "-CUDNN" and "+CUBLAS", stored sorted."""

    def check_items(self, name: str, items: list[Any]) -> tuple[str, ...]:
        signed = []
        for sign, word in _signed_names(name, items):
            source = one_of("tactic source", word.replace("CUBLASLT", "CUBLAS_LT"), TACTIC_SOURCES).upper()
            if not sign:
                raise InputError(
                    f'{name} lists changes to the default set. Write "+{source}" to add this source, '
                    f'or "-{source}" to take it out.'
                )
            signed.append((sign, source))
        return _changes(name, signed)


@dataclass
class TypesByName(ListKind):
    """A type for each name or wildcard: a dict, or text like "conv1:fp32". A type alone is for "*".

    It is stored as (name, type) pairs, in the order given.
    """

    types: Sequence[str] = DATA_TYPES
    #: A name may have a type for each of its layer's outputs, like "fp16+int32".
    one_for_each_output: bool = False

    def items_of(self, name: str, value: Any) -> list[Any]:
        if isinstance(value, Mapping):
            return list(value.items())
        return super().items_of(name, value)

    def check_items(self, name: str, items: list[Any]) -> tuple[tuple[str, str], ...]:
        types: dict[str, str] = {}
        for item in items:
            pattern, given = self._pair(name, item)
            data_type = self._types(name, given)
            if types.setdefault(pattern, data_type) != data_type:
                raise InputError(f'{name} gives "{pattern}" both {types[pattern]} and {data_type}. Keep one.')
        return tuple(types.items())

    def item_texts(self, value: Any) -> list[str]:
        if _is_one_for_all(value):
            return [value[0][1]]
        return [f"{_quoted_if_needed(pattern)}:{data_type}" for pattern, data_type in value]

    def as_argument(self, value: Any) -> Any:
        if _is_one_for_all(value):
            return value[0][1]
        return dict(value)

    def _pair(self, name: str, item: Any) -> tuple[str, Any]:
        if isinstance(item, tuple | list) and len(item) == 2:
            return _pattern(name, item[0]), item[1]
        if isinstance(item, str) and ":" in item:
            pattern, _, data_type = item.rpartition(":")
            return _pattern(name, _unquoted(pattern.strip())), data_type
        if isinstance(item, str) and enum_name(item.partition("+")[0]).lower() not in (
            *DATA_TYPES,
            *_TYPE_SYNONYMS,
        ):
            hint = did_you_mean(item.lower(), self.types)
            raise InputError(f'{name} takes a type, or a name and a type, like "{item}:fp16".{hint}')
        return "*", item

    def _types(self, name: str, given: Any) -> str:
        parts = [given]
        if self.one_for_each_output and isinstance(given, str):
            parts = given.split("+")
        elif self.one_for_each_output and isinstance(given, tuple | list) and given:
            parts = list(given)
        return "+".join(_data_type(name, part, self.types) for part in parts)


def split_items(text: str) -> list[str]:
    """Split text at its commas and line ends, except within quotes or brackets. The quotes stay."""
    text = text.removeprefix("\ufeff").translate(_PLAIN_QUOTES)
    items = [item.strip() for item in _ITEM.findall(text)]
    return [item for item in items if item]


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    return text


def _quoted_if_needed(text: str) -> str:
    if not _NEEDS_QUOTES.search(text):
        return text
    if "'" in text:
        return f'"{text}"'
    return f"'{text}'"


def _shortened(text: str) -> str:
    """Cut a long name at its start, since its end tells it from its neighbours."""
    if len(text) <= _LONGEST_ITEM_SHOWN:
        return text
    return "…" + text[1 - _LONGEST_ITEM_SHOWN :]


def _pattern(name: str, item: Any) -> str:
    if not isinstance(item, str) or not item.strip():
        raise InputError(f'{name} takes names or wildcards, such as "*/norm/*", not {item!r:.60}.')
    return str(item)


def _texts(name: str, items: list[Any]) -> list[str]:
    """Items that are words, each of which may itself be a text with commas or a member of an enum."""
    texts = []
    for item in items:
        if isinstance(item, str):
            texts += [_unquoted(text) for text in split_items(item)]
        elif isinstance(getattr(item, "name", None), str):
            texts.append(item.name)
        else:
            raise InputError(f"{name} takes names, not {item!r:.60}.")
    return texts


def _data_type(name: str, given: Any, types: Sequence[str]) -> str:
    word = enum_name(given).lower()
    return one_of(f"{name} type", _TYPE_SYNONYMS.get(word, word), types)


def _signed_names(name: str, items: list[Any]) -> list[tuple[str, str]]:
    """Each item's sign, which may be empty, and its name as TensorRT's Python spells it."""
    signed = []
    for text in " ".join(_texts(name, items)).split():
        sign = ""
        if text[0] in "+-–−":  # A document may have turned the minus into a dash.
            sign = "+" if text[0] == "+" else "-"
        word = enum_name(text[len(sign) :]).upper().replace("-", "_")
        if not re.fullmatch(r"[A-Z][A-Z0-9_]*", word):
            raise InputError(f'"{text}" in {name} is not a name as TensorRT spells them.')
        signed.append((sign, word))
    return signed


def _changes(name: str, signed: list[tuple[str, str]]) -> tuple[str, ...]:
    """Each name once, after its sign, in the order of the names."""
    signs: dict[str, str] = {}
    for sign, word in signed:
        sign = sign or "+"
        if signs.setdefault(word, sign) != sign:
            raise InputError(f"{name} turns {word} both on and off. Keep one.")
    return tuple(signs[word] + word for word in sorted(signs))


def _is_one_for_all(pairs: Sequence[tuple[str, str]]) -> bool:
    return len(pairs) == 1 and pairs[0][0] == "*"
