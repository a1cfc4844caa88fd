"""Which list of layers a study gets when its files hold several, and what to know about it."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from trtlab.core.layers import Tensor
from trtlab.core.suffixes import PROFILE_MARK
from trtlab.formats.inspector import layer_notices
from trtlab.formats.trtexec.engines import differ_in_tactics
from trtlab.formats.trtexec.listings import with_details
from trtlab.formats.trtexec.record import Listing, Record

_NO_LAYERS_NOTICE = (
    "These files have layer times but no list of layers, so types, precisions and tensors are missing. "
    "Write one to a file of its own with trtexec --exportLayerInfo=layers.json, from an engine built with "
    "--profilingVerbosity=detailed."
)
_FROM_BUILDER_NOTICE = (
    "The layers' types and tensors come from the verbose build log, which has no weights, formats or ONNX "
    "nodes, and shows a fused subgraph as one layer. For more, build with --profilingVerbosity=detailed and "
    "add --exportLayerInfo."
)
_OTHER_PROFILES_NOTICE = (
    "No dim is dynamic in this list of several profiles' layers. If it was exported with a shape bound, "
    "TensorRT 8 gave wrong dims for every profile but the one in use. Export it with --skipInference."
)


def best_listing(records: Sequence[Record]) -> Listing | None:
    """The one that tells most. A dim in which the exports of several runs differ is dynamic."""
    exported_first = sorted(records, key=lambda record: record.kind == "log")
    listings = [record.listing for record in exported_first if record.listing]
    detailed = [listing for listing in listings if listing.is_detailed]
    if not detailed:
        built = next((listing for listing in listings if listing.from_builder), None)
        names = next((listing for listing in listings if not listing.from_builder), None)
        return with_details(names, built) if names and built else names or built
    best = detailed[0]
    for other in detailed[1:]:
        if not differ_in_tactics(best, other):
            layers = tuple(
                replace(
                    one, inputs=_common(one.inputs, two.inputs), outputs=_common(one.outputs, two.outputs)
                )
                for one, two in zip(best.layers, other.layers, strict=True)
            )
            best = Listing(layers, bindings=best.bindings or other.bindings)
    return best


def listing_notices(listing: Listing | None, records: Sequence[Record]) -> list[str]:
    if listing is None:
        return [_NO_LAYERS_NOTICE] if any(record.profile for record in records) else []
    notices = [_FROM_BUILDER_NOTICE] if listing.from_builder else layer_notices(listing.layers)
    notices += [
        f"{record.label} lists the same layers as the exported file with other tactics, so it is of another "
        "build. The layers here are the exported ones."
        for record in records
        if record.kind == "log" and record.listing and differ_in_tactics(listing, record.listing)
    ]
    if any(map(PROFILE_MARK.search, listing.bindings)):
        dims = {tensor.dims for layer in listing.layers for tensor in layer.inputs if tensor.dims}
        notices += [_OTHER_PROFILES_NOTICE] if dims and min(map(min, dims)) >= 0 else []
    return notices


def _common(own: tuple[Tensor, ...], others: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    if own == others or len(own) != len(others):
        return own
    tensors = []
    for one, two in zip(own, others, strict=True):
        dims = one.dims
        if dims and two.dims and len(dims) == len(two.dims):
            dims = tuple(size if size == other else -1 for size, other in zip(dims, two.dims, strict=True))
        tensors.append(Tensor(one.name, dims, one.dtype or two.dtype, one.format or two.format))
    return tuple(tensors)
