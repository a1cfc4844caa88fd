"""The usual way out for a node that TensorRT refuses, from its operator and the runtime's reason."""

from __future__ import annotations

import re

from trtlab.core.diagnosis.blockers import Blocker

#: The reason where the parser says only "false".
UNSUPPORTED = "The operator is not supported"
SPLIT_AT_SIZE = "Export the parts before and after that size as two models, or give the size as an input."
REPORT_IT = "Try another precision, optimisation level or TensorRT, and report it to NVIDIA."

#: The runtime lacks the operator altogether, whatever the node's inputs are.
_LACKS_OPERATOR = re.compile(
    rf"^{UNSUPPORTED}$|^Op type \S+ is not supported"
    r"|Plugin (?:was )?not found|not found in (?:the )?plugin registry"
)
_GENERAL = "Export the model without it or with another opset, or use a newer TensorRT."
_OUTSIDE = "Compute it outside the engine, write it with other operators, or try another TensorRT."
_DYNAMIC_QUANTIZATION = "TensorRT takes only Q/DQ nodes. Give the float model, and build it in INT8."
_CONTAINER = "TensorRT has no sequences or optionals. Export with plain tensors in place of lists and None."
_DATA_DEPENDENT = (
    "Its data decides the size of its output. Keep the size fixed with a mask (torch.where, not x[mask]), "
    "or run this module outside the engine."
)
_TRANSFORM = "Write the transform as a Conv or MatMul with fixed weights, or compute it outside the engine."
#: For an operator that the runtime lacks.
_BY_OPERATOR = {
    **dict.fromkeys(("NonZero", "Unique", "Compress"), _DATA_DEPENDENT),
    **dict.fromkeys(("DFT", "STFT", "MelWeightMatrix"), _TRANSFORM),
    **dict.fromkeys(("DynamicQuantizeLinear", "MatMulInteger", "ConvInteger"), _DYNAMIC_QUANTIZATION),
    "NonMaxSuppression": "End the model at its boxes and scores, and suppress outside the engine.",
    "Multinomial": "End the model at its probabilities, and sample outside the engine.",
}
#: The first whose pattern is in the reason applies.
_BY_REASON = (
    (
        r"input was not registered",
        "It reads a tensor that nothing writes. Export the model again, or mend the script that edited it.",
    ),
    (
        r"topologically",
        "Sort the nodes, as onnx-graphsurgeon's toposort does, and give every output a name of its own.",
    ),
    (
        r"ConditionalOutputLayer|IRecurrenceLayer",
        "Both branches of an If, and every trip of a Loop, must give the same shape. Fold the constants, or "
        "export without it: squeeze(dim) on a dynamic dim makes an If.",
    ),
    (
        r"zero.?point|[Ss]ymmetric|shiftIsAllZeros",
        "TensorRT takes only symmetric quantization. Quantize again with zero points of 0.",
    ),
    (
        r"UINT8|UInt8",
        "TensorRT takes UINT8 only at the model's inputs and outputs. Cast to a float or INT32 at once, and "
        "quantize to symmetric INT8.",
    ),
    (
        r"an initializer|build-time constant|dynamic axes",
        "That input must be a constant. Fold the constants (polygraphy surgeon sanitize --fold-constants), "
        "or export with a fixed value.",
    ),
    (
        r"same input types|incompatible types|must have (?:the )?same type",
        "Cast its inputs to one type. A model that was converted by another tool often lacks such a Cast.",
    ),
    (
        r"is a shape tensor and must|isInFlight|data.dependent|\bDDS\b",
        f"Data decides a tensor's size here. {SPLIT_AT_SIZE}",
    ),
    (
        r"nbdims_bias",
        "The builder fails to fuse this with the 1-D Conv before it, as where zeros_like is added to its "
        "output. Export without that sum, or try another TensorRT.",
    ),
    (r"MAX_DIMS", "TensorRT's tensors have at most 8 dims. Merge some dims before this node."),
    (r"K exceeds the maximum", "Lower K to that limit, or sort outside the engine."),
    (
        r"must match|conformable|reshape (?:would change|changes) volume",
        "Its inputs' dims do not fit each other. The cpu backend shows whether the model itself runs.",
    ),
    (
        r"data type|import initiali?zer",
        "Export with types that TensorRT has, such as FP32, FP16, INT32 and BOOL.",
    ),
)


def lacks_operator(reason: str) -> bool:
    """Whether the parser's reason holds for every node of that operator."""
    return _LACKS_OPERATOR.search(reason) is not None


def input_blocker(name: str, reason: str) -> Blocker:
    """The row for an input of the model that the parser refuses."""
    advice = "Give that input at most 8 dims, and a type that TensorRT has, such as FP32 or INT32."
    return Blocker("parser", None, None, None, f'The input "{name}": {reason}', advice)


def parser_way_out(reason: str, op: str = "", domain: str = "", *, is_call: bool = False) -> str:
    """`is_call` says that the node calls one of the model's local functions."""
    if not lacks_operator(reason):
        return way_out_by_reason(reason) or _GENERAL
    if is_call:
        return "This TensorRT reads no local functions. Inline them with onnx.inliner, or use 10 or later."
    if op.startswith("QLinear") or op in ("QGemm", "QAttention", "DynamicQuantizeMatMul", "MatMulNBits"):
        return _DYNAMIC_QUANTIZATION
    if domain.startswith("com.microsoft"):
        return "It is ONNX Runtime's own operator. Give the model as it was before that runtime optimised it."
    if op == "ATen" or domain.startswith("org.pytorch"):
        return "PyTorch left its own operator in the model. Export with a later opset, or with dynamo=True."
    if not _is_standard(op, domain):
        return _about_custom_operator(reason)
    if "Sequence" in op or op.startswith("Optional"):
        return _CONTAINER
    return _BY_OPERATOR.get(op, _OUTSIDE)


def builder_way_out(reason: str, *, is_quantized: bool, is_sized_by_data: bool) -> str:
    """The two facts are about the small subgraph that fails."""
    known = way_out_by_reason(reason)
    if known:
        return known
    if is_sized_by_data:
        return f"Data decides a tensor's size here. {SPLIT_AT_SIZE}"
    if is_quantized:
        return "Keep it in FP32 so that it is not quantized, build in FP16, or try a newer TensorRT."
    return f"The parser took it, and the builder then failed. {REPORT_IT}"


def way_out_by_reason(reason: str) -> str | None:
    """The way out that the runtime's words alone tell, if they do."""
    for pattern, way_out in _BY_REASON:
        if re.search(pattern, reason):
            return way_out
    return None


def _is_standard(op: str, domain: str) -> bool:
    """Whether ONNX defines the operator. The parser looks for a plugin for any that it lacks, even these."""
    import onnx.defs  # It is slow to import.

    if domain == "ai.onnx":
        domain = ""
    return bool(onnx.defs.has(op, domain))


def _about_custom_operator(reason: str) -> str:
    if "not supported in TensorRT-RTX" in reason:
        return (
            "It is a custom operator, and this TensorRT-RTX takes no plugin for it. Export it as standard "
            "operators, or use TensorRT with its plugin."
        )
    return "It is a custom operator. Give its plugin, or export it as standard operators."
