"""Which layers of an engine for the DLA run there, and which on the GPU."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from trtlab.core.study.layers import Layer
from trtlab.formats.trtexec.record import Listing, Record, first_stated

_HEADING = "Layers Running on DLA"
#: Early versions of TensorRT 8 print no type.
_PLACED_LAYER = re.compile(r"^\[(Dla|Gpu)Layer\] (?:([A-Z][A-Z\d_]{1,40}): )?(.+)", re.M)
#: TensorRT 7 lists each device's layers on one line.
_TRT7_LISTS = re.compile(r"Layers running on DLA: *\n(?:(.*)\n)?-+ Layers running on GPU: *\n(.*)")
#: A name there can hold commas within brackets, as `{conv,relu}` and `PWN(a, b)` do.
_BRACKET_OR_COMMA = re.compile(r"[(){}]|,(?= |$)")
#: Jetsons can print the first for a GPU build too.
_ALL_FALL_BACK = "All dla layers are falling back to GPU"
_NOTHING_FITS_DLA = "no layer in the network can run on DLA"
_RAN_NOTHING_NOTICE = "The DLA was asked for but ran nothing: all layers, and so all times, are the GPU's."
_FALLBACK_WARNINGS = (
    "Switching this layer's device type to GPU",
    "DLA, falling back to GPU",
    "Switching to GPU",
)


def read_placement(record: Record, messages: str) -> None:
    """Read the builder's last lists of layers by device. Jetsons print them for GPU builds too: not those."""
    layers = _listed_layers(messages) or _trt7_listed_layers(record, messages)
    ran_nothing = _NOTHING_FITS_DLA in messages or (_asks_for_dla(record) and _ALL_FALL_BACK in messages)
    if ran_nothing and not layers:
        record.notices.append(_RAN_NOTHING_NOTICE)
    uses_dla = any(layer.device == "DLA" for layer in layers)
    if uses_dla or _asks_for_dla(record) or any(warning in messages for warning in _FALLBACK_WARNINGS):
        record.placement = tuple(layers)


def _listed_layers(messages: str) -> list[Layer]:
    start = messages.rfind(_HEADING)
    if start < 0:
        return []
    layers = []
    for device, layer_type, name in _PLACED_LAYER.findall(messages, start):
        if device == "Dla":
            layers.append(Layer(name, type="DLA", device="DLA"))
        else:
            layers.append(Layer(name, type=layer_type or None, device="GPU"))
    return layers


def _trt7_listed_layers(record: Record, messages: str) -> list[Layer]:
    start = messages.rfind("Layers running on DLA:")
    if start < 0:
        return []
    lists = _TRT7_LISTS.match(messages, start)
    if lists is None or any(map(_is_broken_list, lists.groups(""))):
        record.notices.append(
            f"The lists of layers by device in {record.label} are cut off or wrapped, so they are left out. "
            "Redirect the output to a file."
        )
        return []
    on_dla, on_gpu = lists.groups("")
    layers = [Layer(name, type="DLA", device="DLA") for name in _trt7_names(on_dla)]
    layers += [Layer(name, device="GPU") for name in _trt7_names(on_gpu)]
    return layers


def _is_broken_list(line: str) -> bool:
    return ", " in line and not line.endswith(",") and not line.startswith("[MemUsage")


def _trt7_names(line: str) -> list[str]:
    """A comma follows each name. With no names, the line can be the log's next message."""
    if not line.endswith(","):
        return []
    names = []
    start = 0
    depth = 0
    for mark in _BRACKET_OR_COMMA.finditer(line):
        if mark[0] in "({":
            depth += 1
        elif mark[0] in ")}":
            depth = max(depth - 1, 0)
        elif depth == 0 or mark.end() == len(line):
            names.append(
                line[start : mark.start()].strip().removeprefix("[DlaLayer] ").removeprefix("[GpuLayer] ")
            )
            start = mark.end()
    return names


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
        notices.append(_RAN_NOTHING_NOTICE)
    if any(map(_waits_for_dla, records)):
        notices.append(
            'The profiler can count the time of a subgraph on the DLA in the "from nvm" layer that waits for '
            "it, so such a layer need not be a slow copy."
        )
    return layers, notices


def _waits_for_dla(record: Record) -> bool:
    """Whether the layers that fetch the DLA's outputs take longer than the subgraphs seem to."""
    if record.profile is None:
        return False
    rows = record.profile.rows
    waiting_ms = sum(row.average_ms or 0 for row in rows if row.name.endswith(" from nvm"))
    return waiting_ms > sum(row.average_ms or 0 for row in rows if row.name.startswith("{"))


def _with_devices(layers: Sequence[Layer], placement: Sequence[Layer]) -> tuple[Layer, ...]:
    on_dla = {layer.name for layer in placement if layer.device == "DLA"}
    placed = []
    for layer in layers:
        if layer.type == "DLA" or layer.name in on_dla:
            placed.append(replace(layer, device="DLA"))
        else:
            placed.append(replace(layer, device="GPU"))
    return tuple(placed)
