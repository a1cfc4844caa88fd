"""Which layers of an engine for the DLA run there, and which on the GPU."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from trtlab.core.layers import Layer
from trtlab.formats.trtexec.record import Listing, Record, first_stated

_HEADING = "Layers Running on DLA"
#: Early versions of TensorRT 8 print no type.
_PLACED_LAYER = re.compile(r"^\[(Dla|Gpu)Layer\] (?:([A-Z][A-Z\d_]{1,40}): )?(.+)", re.M)
_FALLBACK_WARNINGS = ("Switching this layer's device type to GPU", "DLA, falling back to GPU")


def read_placement(record: Record, messages: str) -> None:
    """Read the builder's last lists of layers by device. Jetsons print them for GPU builds too: not those."""
    start = messages.rfind(_HEADING)
    if start < 0:
        return
    layers = []
    for device, layer_type, name in _PLACED_LAYER.findall(messages, start):
        if device == "Dla":
            layers.append(Layer(name, type="DLA", device="DLA"))
        else:
            layers.append(Layer(name, type=layer_type or None, device="GPU"))
    uses_dla = any(layer.device == "DLA" for layer in layers)
    if uses_dla or _asks_for_dla(record) or any(warning in messages for warning in _FALLBACK_WARNINGS):
        record.placement = tuple(layers)


def _asks_for_dla(record: Record) -> bool:
    core = record.options.get("DLACore") or record.flags.get("useDLACore", "")
    return core[:1].isdecimal()


def place_layers(listing: Listing | None, records: Sequence[Record]) -> tuple[tuple[Layer, ...], list[str]]:
    """The study's layers, each with its device if the engine is for the DLA, and the notices about that."""
    placement = first_stated(record.placement for record in reversed(records)) or ()
    notices = []
    if listing is None:
        layers = placement
        if placement:
            notices.append(
                "The layers come from the build log's lists by device, which have no tensors or reformats "
                "and are not in running order. For more, add --exportLayerInfo."
            )
    else:
        layers = listing.layers
        has_types = all(layer.type for layer in layers)
        is_for_dla = any(map(_asks_for_dla, records)) or any(layer.type == "DLA" for layer in layers)
        if placement or (has_types and is_for_dla):
            layers = _with_devices(layers, placement)
    if layers and all(layer.device == "GPU" for layer in layers):
        notices.append("The DLA was asked for but ran nothing: all layers, and so all times, are the GPU's.")
    return layers, notices


def _with_devices(layers: Sequence[Layer], placement: Sequence[Layer]) -> tuple[Layer, ...]:
    on_dla = {layer.name for layer in placement if layer.device == "DLA"}
    placed = []
    for layer in layers:
        if layer.type == "DLA" or layer.name in on_dla:
            placed.append(replace(layer, device="DLA"))
        else:
            placed.append(replace(layer, device="GPU"))
    return tuple(placed)
