"""The layer list of the verbose log."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from trtlab.core.dims.shapes import Dims, format_dims
from trtlab.core.study.layers import Layer, Tensor


def describe_layers(title: str, layers: Sequence[Layer], dims: Mapping[str, Dims] | None = None) -> str:
    """A title, and a line for each layer. The real `dims`, by tensor name, replace the dynamic ones."""
    real_dims = dims or {}
    lines = [title]
    for layer in layers:
        line = f"  profile {layer.profile}: {layer.name}"
        if layer.type:
            inputs = _describe_tensors(layer.inputs, real_dims)
            outputs = _describe_tensors(layer.outputs, real_dims)
            line += f" ({layer.type}): {inputs} -> {outputs}"
        lines.append(line)
    return "\n".join(lines)


def _describe_tensors(tensors: Sequence[Tensor], real_dims: Mapping[str, Dims]) -> str:
    if not tensors:
        return "nothing"
    return ", ".join(_describe_tensor(tensor, real_dims.get(tensor.name, tensor.dims)) for tensor in tensors)


def _describe_tensor(tensor: Tensor, dims: Dims | None) -> str:
    facts = [tensor.dtype, tensor.format]
    if dims is not None:
        facts.insert(0, format_dims(dims))
    known = ", ".join(fact for fact in facts if fact)
    return f"{tensor.name} [{known}]"
