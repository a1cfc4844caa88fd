"""The values of trtexec's flags, in trtexec's own units. A value that cannot be read raises InputError."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fractions import Fraction

from trtlab.core.dims.shapes import Shape, parse_shape
from trtlab.core.errors import InputError, quoted

MEBIBYTE = 2**20
USE_CONFIGURE = "Set it in a `configure` function."

#: trtexec's name of each preview feature, and its name in `PreviewFeature`.
PREVIEW_FEATURES = {
    "fasterDynamicShapes0805": "FASTER_DYNAMIC_SHAPES_0805",
    "disableExternalTacticSourcesForCore0805": "DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805",
    "profileSharing0806": "PROFILE_SHARING_0806",
    "aliasedPluginIO1003": "ALIASED_PLUGIN_IO_10_03",
    "runtimeActivationResize": "RUNTIME_ACTIVATION_RESIZE_10_10",
    "multiDeviceRuntime": "MULTIDEVICE_RUNTIME_10_16",
}
PRECISION_CONSTRAINTS = {"obey": "OBEY_PRECISION_CONSTRAINTS", "prefer": "PREFER_PRECISION_CONSTRAINTS"}
HARDWARE_LEVELS = {"ampere+": "ampere+", "sameComputeCapability": "same_compute_capability"}

_OTHER_POOLS = ("dlaSRAM", "dlaLocalDRAM", "dlaGlobalDRAM", "tacticSharedMem")
_SIZE = re.compile(r"(?P<number>\d{1,18}(?:\.\d{0,30})?)\s*(?:(?P<unit>[BKMG])|(?P<prefix>[KMG])i?B)?", re.I)
_UNIT_BYTES = {"B": 1, "K": 2**10, "M": MEBIBYTE, "G": 2**30}


def whole_number(text: str) -> int:
    if not re.fullmatch(r"[-+]?\d{1,18}", text):
        raise InputError("It takes a whole number.")
    return int(text)


def comma_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def one_item(text: str) -> list[str]:
    return [text]


def shape(text: str) -> Shape:
    """Read `ids:8x64,mask:8x64`. A name with nothing after its colon is a scalar."""
    text = re.sub(r"\s{80,}", " ", text)  # `parse_shape` is slow on a long run of spaces.
    return parse_shape(re.sub(r":(?=,|$)", ":scalar", text))


def mebibytes(text: str) -> int:
    """A size in bytes, from a number of MiB or a number with a unit."""
    return _size(text, "M")


def workspace_in_pools(text: str) -> int | None:
    """The workspace limit in `--memPoolSize`, in bytes. trtlab has an option for no other pool."""
    workspace = None
    for pool, size in values_by_name(text).items():
        if pool in _OTHER_POOLS:
            raise InputError(f"trtlab has no option for the {pool} pool. {USE_CONFIGURE}")
        _choose(pool, ["workspace", *_OTHER_POOLS])
        workspace = mebibytes(size)
    return workspace


def streaming_budget(text: str) -> str | int:
    """`--weightStreamingBudget`: -1 for automatic, the share that stays on the GPU, or a size in bytes."""
    if text == "-1":
        return "auto"
    if text.endswith("%"):
        return text
    return _size(text, "B")


def values_by_name(text: str) -> dict[str, str]:
    """Read `name:value,name:value`. A name may hold colons, and may be in single quotes."""
    pairs = {}
    for entry in comma_list(text):
        name, _, value = entry.rpartition(":")
        if not name or not value:
            raise InputError(f'Write NAME:VALUE in place of "{entry}".')
        pairs[name.replace("'", "")] = value
    return pairs


def files_by_name(text: str) -> dict[str, str]:
    """Read `name:file,name:file`, where a file may start with a Windows drive."""
    drives_hidden = re.sub(r"(?<=:[A-Za-z]):(?=[\\/])", "\0", text)
    return {name: path.replace("\0", ":") for name, path in values_by_name(drives_hidden).items()}


def tactic_sources(text: str) -> list[str]:
    return [change.upper().replace("CUBLASLT", "CUBLAS_LT") for change in _signed_names(text)]


def preview_features(text: str) -> list[str]:
    """The changes as `builder_flags` takes them."""
    names = []
    for change in _signed_names(text):
        name = PREVIEW_FEATURES[_choose(change[1:], PREVIEW_FEATURES)]
        if change.startswith("-"):
            names.append(f"-{name}")
        elif name != "PROFILE_SHARING_0806":  # Every build here has it.
            names.append(name)
    return names


def precision_constraints(text: str) -> list[str]:
    return [PRECISION_CONSTRAINTS[_choose(text, PRECISION_CONSTRAINTS)]]


def hardware_level(text: str) -> str:
    return HARDWARE_LEVELS[_choose(text, HARDWARE_LEVELS)]


def sparsity(text: str) -> str:
    return _choose(text, ["enable", "force"])


def graph_strategy(text: str) -> bool:
    """Whether tensorrt_rtx would run the engine as a CUDA graph."""
    return _choose(text, ["disable", "wholeGraph"]) == "wholeGraph"


def _size(text: str, default_unit: str) -> int:
    size = _SIZE.fullmatch(text)
    if size is None:
        raise InputError(f'Cannot read the size "{text}". Give a number, and B, K, M or G if you like.')
    unit = size["unit"] or size["prefix"] or default_unit
    return int(Fraction(size["number"]) * _UNIT_BYTES[unit.upper()])


def _signed_names(text: str) -> list[str]:
    changes = comma_list(text)
    for change in changes:
        if not change.startswith(("+", "-")):
            raise InputError(f'Put + or - before "{change}".')
    return changes


def _choose(word: str, choices: Iterable[str]) -> str:
    """The choice that a word is, in any case."""
    for choice in choices:
        if choice.lower() == word.lower():
            return choice
    raise InputError(f'"{word}" is not one of {quoted(choices)}.')
