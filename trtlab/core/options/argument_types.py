"""The types of the arguments that `explore`, `build`, `convert` and `advise` share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import onnx
    import torch

FilePath = str | os.PathLike[str]
Model: TypeAlias = "FilePath | onnx.ModelProto | torch.nn.Module"
Profiles = Sequence[Mapping[str, Any]] | Mapping[str, Any] | None
#: Arrays by input name, many such samples, or the .npz file or the folder that holds them.
Data = FilePath | Mapping[str, Any] | Iterable[Any] | None
#: The same, or a function from a shape to arrays.
Inputs = Data | Callable[[dict[str, tuple[int, ...]]], Mapping[str, Any]]
#: A list, or one text with commas between its items.
Names = str | Iterable[str] | None
#: The same, where an item may also be a member of one of TensorRT's enums.
Flags = str | Iterable[Any] | None
#: A dict from names or wildcards to types, or one type for all.
TypesByName = str | Mapping[str, Any] | None
#: A function of (builder, network, config), or "file.py:function".
Configure = Callable[[Any, Any, Any], object] | str | None
