"""Choose a study's list of layers when its files hold several, and give the notices about that list."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from trtlab.core.dims.shapes import Dims
from trtlab.core.study.layers import Tensor
from trtlab.core.suffixes import PROFILE_MARK
from trtlab.formats.inspector import layer_notices
from trtlab.formats.trtexec.engines import differ_in_tactics
from trtlab.formats.trtexec.listings import add_builder_details
from trtlab.formats.trtexec.record import Listing, Record, first_stated

_NO_LAYERS_NOTICE = (
    "These files have layer times but no list of layers, so types, precisions and tensors are missing. "
    "Write one to a file of its own with trtexec --exportLayerInfo=layers.json, from an engine built with "
    "--profilingVerbosity=detailed. Both need TensorRT 8.2 or later."
)
_FROM_BUILDER_NOTICE = (
    "The layers' types and tensors come from the verbose build log, which has no weights, formats or ONNX "
    "nodes, and shows a fused subgraph as one layer. For more, build with --profilingVerbosity=detailed and "
    "add --exportLayerInfo."
)
_OTHER_PROFILES_NOTICE = (
    "No dim is dynamic in this list of several profiles' layers. If it was exported with a shape bound, "
    "TensorRT 8 gave wrong dims for every profile but the one in use. Export it with --skipInference "
    "(--buildOnly before 8.6)."
)


def best_listing(records: Sequence[Record]) -> Listing | None:
    """The most detailed list of layers. An exported file is preferred to a log."""
    exports_first = sorted(records, key=lambda record: record.kind == "log")
    listings = [record.listing for record in exports_first if record.listing]
    detailed = [listing for listing in listings if listing.is_detailed]
    if detailed:
        best = detailed[0]
        for other in detailed[1:]:
            if not differ_in_tactics(best, other):
                best = _merge_listings(best, other)
        return best
    from_builder = first_stated(listing for listing in listings if listing.from_builder)
    names_only = first_stated(listing for listing in listings if not listing.from_builder)
    if names_only and from_builder:
        return add_builder_details(names_only, from_builder)
    return names_only or from_builder


def _merge_listings(listing: Listing, other: Listing) -> Listing:
    """Merge two exports of one engine, which may have been made at different shapes."""
    layers = []
    for layer, other_layer in zip(listing.layers, other.layers, strict=True):
        inputs = _merge_tensors(layer.inputs, other_layer.inputs)
        outputs = _merge_tensors(layer.outputs, other_layer.outputs)
        layers.append(replace(layer, inputs=inputs, outputs=outputs))
    return Listing(tuple(layers), bindings=listing.bindings or other.bindings)


def _merge_tensors(tensors: tuple[Tensor, ...], others: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    if tensors == others or len(tensors) != len(others):
        return tensors
    merged = []
    for tensor, other in zip(tensors, others, strict=True):
        dims = _merge_dims(tensor.dims, other.dims)
        merged.append(Tensor(tensor.name, dims, tensor.dtype or other.dtype, tensor.format or other.format))
    return tuple(merged)


def _merge_dims(dims: Dims | None, others: Dims | None) -> Dims | None:
    """A dim in which two exports differ is dynamic."""
    if not dims or not others or len(dims) != len(others):
        return dims
    return tuple(dim if dim == other else -1 for dim, other in zip(dims, others, strict=True))


def listing_notices(listing: Listing | None, records: Sequence[Record]) -> list[str]:
    """What a user must know about the list that `best_listing` chose from these records."""
    if listing is None:
        if any(record.profile for record in records):
            return [_NO_LAYERS_NOTICE]
        return []
    notices = []
    if listing.from_builder:
        notices.append(_FROM_BUILDER_NOTICE)
    else:
        notices += layer_notices(listing.layers)
    for record in records:
        if record.kind == "log" and record.listing and differ_in_tactics(listing, record.listing):
            notices.append(
                f"{record.label} lists the same layers as the exported file with other tactics, so it is of "
                "another build. The layers here are the exported ones."
            )
    has_several_profiles = any(PROFILE_MARK.search(name) for name in listing.bindings)
    if has_several_profiles and _has_only_static_dims(listing):
        notices.append(_OTHER_PROFILES_NOTICE)
    return notices


def _has_only_static_dims(listing: Listing) -> bool:
    """Whether the layers' inputs have dims, and none of them is dynamic."""
    sizes: set[int] = set()
    for layer in listing.layers:
        for tensor in layer.inputs:
            sizes.update(tensor.dims or ())
    return bool(sizes) and min(sizes) >= 0
