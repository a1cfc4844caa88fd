"""The layer list of the verbose log."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from trtlab.core.dims.shapes import Dims, format_dims
from trtlab.core.layers import Layer, Tensor


def describe_layers(title: str, layers: Sequence[Layer], dims: Mapping[str, Dims] | None = None) -> str:
    """A layer list for the verbose log, a line for each. `dims` stand in for the dynamic ones."""

    def tensors(items: Sequence[Tensor]) -> str:
        texts = []
        for tensor in items:
            known = (dims or {}).get(tensor.name, tensor.dims)
            facts = (None if known is None else format_dims(known), tensor.dtype, tensor.format)
            texts.append(f"{tensor.name} [{', '.join(filter(None, facts))}]")
        return ", ".join(texts) or "nothing"

    lines = [
        f"  profile {layer.profile}: {layer.name}"
        + (f" ({layer.type}): {tensors(layer.inputs)} -> {tensors(layer.outputs)}" if layer.type else "")
        for layer in layers
    ]
    return "\n".join([title, *lines])
