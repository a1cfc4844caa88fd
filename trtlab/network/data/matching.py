"""Which of a sample's values feed which of the model's inputs."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from typing import Any, NamedTuple

from trtlab.core.dims.shapes import TensorSpec, format_dims
from trtlab.core.errors import InputError, quoted
from trtlab.formats.samples.arrays import Sample

_USE_NAMES = "Give each sample as a dict of arrays by input name."


class Matched(NamedTuple):
    #: The sample's values by input name. They are not yet checked.
    values: dict[str, Any]
    #: The names or positions of the values that feed no input.
    left_out: tuple[str | int, ...]
    #: The input that each value with no name was taken for, by its position.
    positions: dict[int, str]


def match_sample(inputs: Sequence[TensorSpec], sample: Sample) -> Matched:
    """Match by name. Where a sample has no names, each value must suit just one input."""
    names = [spec.name for spec in inputs]
    positions = {}
    if sample and not any(isinstance(key, str) for key in sample):
        positions = _match_positions(inputs, sample)
    values = {name: sample[name] for name in names if name in sample}
    values |= {name: sample[position] for position, name in positions.items()}
    left_out = tuple(key for key in sample if key not in values and key not in positions)

    missing = [name for name in names if name not in values]
    for key in left_out:
        near = _near_name(str(key), missing)
        if isinstance(key, str) and near is not None:
            raise InputError(
                f'Data was given for the unknown input "{key}". Did you mean "{near}"? Rename it, or leave '
                f"it out. The inputs are {quoted(names)}."
            )
    if left_out and not values:
        raise InputError(
            f"Data was given for the unknown input {quoted(left_out)}, and for none of the model's. "
            f"The inputs are {quoted(names)}."
        )
    return Matched(values, left_out, positions)


def _near_name(key: str, names: Sequence[str]) -> str | None:
    """The name that a key may be a misspelling or a short form of."""
    by_lower_case = {name.lower(): name for name in names}
    key = key.lower()
    near = difflib.get_close_matches(key, by_lower_case, n=1, cutoff=0.7)
    near += [name for name in by_lower_case if name.endswith(f"_{key}") or key.endswith(f"_{name}")]
    if not near:
        return None
    return by_lower_case[near[0]]


def _match_positions(inputs: Sequence[TensorSpec], sample: Sample) -> dict[int, str]:
    values = {key: value for key, value in sample.items() if isinstance(key, int)}
    if len(inputs) == 1 and len(values) == 1:
        return dict.fromkeys(values, inputs[0].name)
    pairs = []
    for position, value in values.items():
        pairs += [(position, spec.name) for spec in inputs if _suits(spec, value)]
    if not pairs and len(inputs) == 1:
        return {min(values): inputs[0].name}  # Its check says what is wrong with it.
    if not pairs:
        wanted = quoted(f"{spec.name}:{format_dims(spec.dims)}" for spec in inputs)
        raise InputError(f"None of the arrays has the type and dims of an input ({wanted}). {_USE_NAMES}")

    positions = dict(pairs)
    if len(positions) < len(pairs) or len(set(positions.values())) < len(pairs):
        candidates = dict.fromkeys(name for _, name in pairs)
        raise InputError(
            f"The arrays have no names, and their types and dims do not tell which is for "
            f"{quoted(candidates)}. {_USE_NAMES}"
        )
    return positions


def _suits(spec: TensorSpec, value: Any) -> bool:
    """Whether a value has an input's rank and static dims, and is of floats just if the input is."""
    if not hasattr(value, "dtype") or value.ndim != len(spec.dims):
        return False
    takes_floats = (spec.dtype or "FP32").startswith(("FP", "BF"))
    holds_floats = value.dtype.kind not in "iub"
    static_sizes = [
        (size, dim) for size, dim in zip(value.shape, spec.dims, strict=True) if isinstance(dim, int)
    ]
    return takes_floats == holds_floats and all(size == dim for size, dim in static_sizes)
