"""Readable names for the dims of example tensors. Dims that look like one and the same share a name."""

from __future__ import annotations

import re
from collections.abc import Mapping

from trtlab.core.dims.shapes import Dims, Shape, TensorSpec

#: The length of a decoder's attention mask, which spans the past and the new tokens.
TOTAL = "total_sequence"
#: A prefix for inputs that have a length of their own, as a translator's source and target do.
_SIDE = re.compile(r"(decoder|encoder|src|source|tgt|target|memory|query|context)[_.]|(src|tgt|memory)$")
_AUDIO = re.compile(r"audio|wav|input_values|input_features|(^|_)mel")


def named_inputs(example: Shape, dtypes: Mapping[str, str]) -> tuple[TensorSpec, ...]:
    """The inputs with a name for every dim."""
    sizes: dict[str, int] = {}
    dims_of = {}
    # A mask takes its names from the inputs that it covers, so those come first.
    for name in sorted(example, key=_is_mask):
        dims = example[name]
        if _is_mask(name):
            roles = _mask_roles(name, dims, sizes)
        else:
            roles = _roles(name, dims, is_float=dtypes[name].startswith(("FP", "BF")))
        names = []
        for index, (role, size) in enumerate(zip(roles, dims, strict=True)):
            if not role or role in example:
                role = f"{name}_{index}"
            elif sizes.get(role, size) != size:
                role = own_name(name, role)
            sizes[role] = size
            names.append(role)
        dims_of[name] = tuple(names)
    return tuple(TensorSpec(name, dtypes[name], dims_of[name]) for name in example)


def own_name(input_name: str, role: str) -> str:
    """A name for an input's dim that differs from the others of its role."""
    return re.sub(r"\W", "_", f"{input_name}_{role}")


def _is_mask(name: str) -> bool:
    return "mask" in name.lower()


def _roles(name: str, dims: Dims, is_float: bool) -> list[str]:
    """What each dim stands for, judged by the input's name and rank. An unknown one is empty."""
    name = name.lower()
    rank = len(dims)
    sequence = _sequence_name(name)
    if rank == 0:
        return []
    if dims == (1,) and is_float:
        return [""]  # It is more likely a setting, such as a voice's speed, than a batch of one.
    if rank == 4 and re.search("past|cache", name):
        return ["batch", "heads", "past", "head_size"]
    if rank == 2 and is_float and _AUDIO.search(name):
        return ["batch", "samples"]
    if rank == 2 and is_float:
        return ["batch", "features"]
    if rank == 3 and _AUDIO.search(name):
        return ["batch", "channels", "frames"]
    if rank <= 3:
        return ["batch", sequence, "features"][:rank]
    if rank == 4 and dims[3] in (1, 3, 4) and dims[1] > 4:
        return ["batch", "height", "width", "channels"]
    if rank == 4:
        return ["batch", "channels", "height", "width"]
    if rank == 5:
        return ["batch", "channels", "depth", "height", "width"]
    return ["batch", *[""] * (rank - 1)]


def _sequence_name(name: str) -> str:
    side = _SIDE.match(name)
    if side is None:
        return "sequence"
    return f"{side[1] or side[2]}_sequence"


def _mask_roles(name: str, dims: Dims, sizes: Mapping[str, int]) -> list[str]:
    """Each dim of a mask is named after another input's dim of the same size."""
    sequence = _sequence_name(name.lower())
    if len(dims) == 2 and "past" in sizes and dims[1] == sizes["past"] + sizes.get(sequence, -1):
        return ["batch", TOTAL]
    if len(dims) >= 3 and dims[-2:] == (sizes.get("height"), sizes.get("width")):
        return ["batch", *[""] * (len(dims) - 3), "height", "width"]
    lengths = [sequence, *(role for role in sizes if role.endswith(("sequence", "samples", "frames")))]
    roles = []
    for index, size in enumerate(dims):
        candidates = lengths
        if index == 0:
            candidates = ["batch", *lengths]
        elif size == 1 and len(dims) > 2:
            candidates = []  # It is broadcast.
        roles.append(next((role for role in candidates if sizes.get(role) == size), ""))
    return roles
