"""What the user asks of a build and of a measurement."""

from __future__ import annotations

import numbers
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from trtlab.core.errors import InputError, did_you_mean, quoted

BACKENDS = ("auto", "tensorrt", "rtx", "cpu")
BUILD_PRECISIONS = ("fp32", "fp16", "bf16", "int8", "fp8")
SPARSITIES = ("enable", "force")


class BuildSettings(Struct, frozen=True, omit_defaults=True):
    """Builder settings. None leaves the runtime's own default."""

    precision: str = "fp32"
    workspace_bytes: int | None = None
    optimization_level: int | None = None
    tf32: bool = True
    strongly_typed: bool = False
    #: "enable" uses sparse kernels where the weights are 2:4, and "force" first prunes them so.
    sparsity: str | None = None

    def changed(self) -> list[str]:
        """The names, as the user writes them, of the settings that are not at their default."""
        default = BuildSettings()
        names = [name for name in self.__struct_fields__ if getattr(self, name) != getattr(default, name)]
        return [name.removesuffix("_bytes") for name in names]


class MeasureSettings(Struct, frozen=True, omit_defaults=True):
    """How to measure each shape."""

    transfers: bool = False
    cuda_graph: bool = False
    #: An exact number of timed runs. None samples until the median is stable.
    iterations: int | None = None
    layer_timing: bool = True
    #: Someone is waiting for this one shape, so sample for a fifth of a second and not up to a second.
    brief: bool = False


def build_settings(
    precision: Any = "fp32",
    workspace: Any = None,
    optimization_level: Any = None,
    tf32: bool = True,
    strongly_typed: bool = False,
    sparsity: Any = None,
) -> BuildSettings:
    """Check a user's builder options."""
    level = optimization_level
    return BuildSettings(
        precision=one_of("precision", precision, BUILD_PRECISIONS),
        workspace_bytes=None if workspace is None else size_in_bytes("workspace", workspace),
        optimization_level=None if level is None else whole_number("optimization_level", level, 0, 5),
        tf32=bool(tf32),
        strongly_typed=bool(strongly_typed),
        sparsity=one_of("sparsity", "enable" if sparsity is True else sparsity, SPARSITIES)
        if sparsity
        else None,
    )


def one_of(option: str, value: Any, choices: Sequence[str]) -> str:
    """Check a word, in any case, against the valid ones."""
    word = str(value).lower()
    if word not in choices:
        raise InputError(f'Unknown {option} "{value}".{did_you_mean(word, choices)} Use {quoted(choices)}.')
    return word


def whole_number(option: str, value: Any, low: int, high: int) -> int:
    """Check a count or an index."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise InputError(f"{option} must be a whole number from {low} to {high}, not {value!r}.")
    return int(value)


def size_in_bytes(option: str, value: Any) -> int:
    """Check a number of bytes, or a text with a unit."""
    if not isinstance(value, str):
        return whole_number(f"{option}, in bytes,", value, 0, 2**62)
    size = re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?)\s*(?:([KMG])(?:i?B)?|B)\s*", value, re.I)
    if size is None:
        raise InputError(
            f'Cannot read the {option} size "{value}". Give a number with a unit, such as 512MiB or 2GiB.'
        )
    scale = 1 << (10 * " KMG".index((size[2] or " ").upper()))
    return whole_number(f"{option}, in bytes,", int(float(size[1]) * scale), 0, 2**62)
