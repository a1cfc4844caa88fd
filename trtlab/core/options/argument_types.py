"""The types of the arguments that `explore`, `build`, `convert` and `advise` share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

#: A list, or one text with commas between its items.
Names = str | Iterable[str] | None
#: The same, where an item may also be a member of one of TensorRT's enums.
Flags = str | Iterable[Any] | None
#: A dict from names or wildcards to types, or one type for all.
TypesByName = str | Mapping[str, Any] | None
#: A function of (builder, network, config), or "file.py:function".
Configure = Callable[[Any, Any, Any], object] | str | None
