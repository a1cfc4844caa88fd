"""Reading the layers of an INetworkDefinition."""

from __future__ import annotations

from typing import Any


def network_layers(network: Any) -> list[Any]:
    return [network.get_layer(index) for index in range(network.num_layers)]


def layer_inputs(layer: Any) -> list[Any]:
    """Without the optional ones that are left out."""
    tensors = [layer.get_input(index) for index in range(layer.num_inputs)]
    return [tensor for tensor in tensors if tensor is not None]


def layer_outputs(layer: Any) -> list[Any]:
    """Without the optional ones that are left out."""
    tensors = [layer.get_output(index) for index in range(layer.num_outputs)]
    return [tensor for tensor in tensors if tensor is not None]
