"""Findings in one profile's layers: conversions, FP32 leftovers, and kernels that miss tensor cores."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from trtlab.analysis.findings import roles
from trtlab.analysis.findings.finding import Finding, count_of, count_with_verb, major_version
from trtlab.analysis.findings.message_rules import fallback_finding
from trtlab.analysis.findings.profile_layers import CHANNEL_MULTIPLES, ProfileLayers
from trtlab.core.study.layers import Layer
from trtlab.core.study.study_data import StudyData

_HALF_PRECISIONS = frozenset({"FP16", "BF16"})
_LOW_PRECISIONS = roles.QUANTIZED | _HALF_PRECISIONS
_FLOAT_TYPES = _HALF_PRECISIONS | {"FP32"}
#: The tactics that are known to use plain CUDA cores. Most names, and all of TensorRT-RTX's, do not tell.
_CUDA_CORE_TACTIC = re.compile(r"[shi]cudnn|_[sh]gemm|ffma|_simt|^sm[56]\d_(?!.*HMMA)|^sm70_.*_i8")
_PARTIAL_SAVING = "A better kernel would save a part of their time."
_MAX_LISTED_CHANNEL_COUNTS = 8


def layer_findings(data: StudyData, profile: int, layers: Sequence[Layer]) -> list[Finding]:
    """Run every layer rule on one profile. Each rule gives at most one finding."""
    profile_layers = ProfileLayers(data, profile, layers)
    findings = [
        _find_reformats(profile_layers),
        _find_unfused_qdq(profile_layers),
        _find_converting_slices(profile_layers),
        _find_fp32_layers(profile_layers),
        _find_float_outputs(profile_layers),
        _find_misaligned_channels(profile_layers),
        _find_cuda_core_kernels(profile_layers),
        fallback_finding(profile_layers),
    ]
    return [finding for finding in findings if finding is not None]


def _find_reformats(profile: ProfileLayers) -> Finding | None:
    orders = profile.inner_conversions("reformat")
    casts = [order for order in orders if roles.changes_type(profile.layers[order])]
    if not profile.is_timed:
        # A change of layout usually buys a faster kernel, so only its measured time can speak against it.
        orders = casts
    if len(casts) >= len(orders) / 2:
        advice = "Run the layers on both sides in one precision, so that nothing is converted between them."
    else:
        advice = (
            "See which neighbour needs another layout or type: often a plugin, a reshape, a concatenation "
            "or an odd channel count. The builder accepts a reformat where it buys a faster kernel."
        )
    conversions = profile.describe_conversions(orders)
    return profile.make_finding(
        "reformat",
        orders,
        title=f"{count_of(len(orders), 'reformat layer')} inside the engine",
        evidence=f"Copies: {conversions}. Those of the engine's inputs and outputs are not counted.",
        advice=advice,
    )


def _find_unfused_qdq(profile: ProfileLayers) -> Finding | None:
    orders = profile.inner_conversions("qdq")
    return profile.make_finding(
        "unfused_qdq",
        orders,
        title=f"{count_of(len(orders), 'Q/DQ layer')} not fused",
        evidence=f"Each is a pass over memory of its own: {profile.describe_conversions(orders)}.",
        advice=(
            "Move each Q/DQ pair to where it can fuse: after the activation, and on both inputs of a "
            "residual add. Give pairs that read one tensor the same scale, and remove those that feed no "
            "quantized layer."
        ),
    )


def _find_converting_slices(profile: ProfileLayers) -> Finding | None:
    orders = profile.inner_conversions("slice")
    return profile.make_finding(
        "slice_conversion",
        orders,
        title=f"{count_with_verb(len(orders), 'slice', 'convert')} the data type",
        evidence=f"Conversions: {profile.describe_conversions(orders)}.",
        advice="Keep one precision on both sides of the slice; in a quantized model, one scale too.",
    )


def _find_fp32_layers(profile: ProfileLayers) -> Finding | None:
    """Layers that run in FP32, in an engine that was built for a lower precision or uses one."""
    requested = _requested_precision(profile.data)
    used = {profile.layers[order].precision for order in profile.convs_and_gemms}
    if not any(precision in used or precision in requested for precision in _LOW_PRECISIONS):
        return None
    orders = [order for order in range(len(profile.layers)) if _is_fp32_leftover(profile, order)]
    type_counts = Counter(profile.layers[order].type for order in orders)
    types = ", ".join(f"{count} {layer_type}" for layer_type, count in type_counts.most_common(4))
    return profile.make_finding(
        "fp32_layers",
        orders,
        title=f"{count_with_verb(len(orders), 'layer', 'run')} in FP32 in a low-precision engine",
        evidence=f"Types: {types}. {_PARTIAL_SAVING}",
        advice=_fp32_advice(profile, requested, is_quantized=bool(used & roles.QUANTIZED)),
    )


def _requested_precision(data: StudyData) -> str:
    """The precision that the build asked for, in capitals: ours, such as "FP16", or trtexec's "FP32+FP16"."""
    if data.build is not None:
        settings = data.build.settings
        flags_set = [flag for flag in settings.builder_flags if not flag.startswith("-")]
        return "+".join([settings.precision.upper(), *data.build.precision_flags, *flags_set])
    if data.imported is not None:
        return data.imported.options.get("Precision", "")
    return ""


def _is_fp32_leftover(profile: ProfileLayers, order: int) -> bool:
    layer = profile.layers[order]
    if layer.precision != "FP32" or roles.input_type(layer) != "FP32" or roles.output_type(layer) != "FP32":
        return False
    if layer.is_idle or profile.conversion_kinds[order] or profile.is_optimised_away(order):
        return False
    if roles.is_conv_or_gemm(layer):
        return True
    return profile.is_timed and order in profile.inner_layers


def _fp32_advice(profile: ProfileLayers, requested: str, *, is_quantized: bool) -> str:
    build = profile.data.build
    if build is not None and build.kept_nodes:
        return "keep_fp32 holds some nodes in FP32. Keep only those that accuracy needs, and compare."
    requests_half = any(precision in requested for precision in _HALF_PRECISIONS)
    if not requests_half and not any(layer.precision in _HALF_PRECISIONS for layer in profile.layers):
        return f"Quantize them too, or let what is not quantized run in FP16 ({_fp16_option(profile.data)})."
    if is_quantized:
        return "Put Q/DQ pairs around them, so that they run quantized, and check the accuracy."

    builder_chose_types = "FP32+" in requested
    if build is not None:
        builder_chose_types = build.route == "builder_flag"
    if not builder_chose_types:
        return (
            "If the model itself keeps them in FP32, convert them and check the accuracy. "
            "Norms and softmax often need FP32."
        )
    cause = "The builder keeps FP32 where it timed that as faster, or has no other kernel."
    if build is not None and build.optimization_level is not None and build.optimization_level < 3:
        remedy = f"At optimisation level {build.optimization_level} it tries few kernels: build at 3 or more."
    else:
        remedy = "To force the type, build strongly typed (TensorRT 10 and later), and compare the two."
    return f"{cause} {remedy}"


def _fp16_option(data: StudyData) -> str:
    """How to ask for FP16. TensorRT 11, TensorRT-RTX and a strongly typed build have no flag for it."""
    if data.imported is None:
        return 'precision="fp16"'
    major = major_version(data)
    has_flag = data.environment.backend != "rtx" and major is not None and major <= 10
    if has_flag and "STRONGLYTYPED" not in _requested_precision(data).upper().replace(" ", ""):
        return "trtexec's --fp16, or in the model"
    return 'convert the model, as trtlab\'s precision="fp16" does'


def _find_float_outputs(profile: ProfileLayers) -> Finding | None:
    """Quantized convolutions that write floats, although a later quantized convolution reads the result."""
    writing_floats = []
    for order in profile.convs_and_gemms:
        layer = profile.layers[order]
        if _is_quantized_convolution(layer) and roles.output_type(layer) in _FLOAT_TYPES:
            writing_floats.append(order)
    if not writing_floats:
        return None
    quantized_again = roles.upstream_of(profile.layers, _is_quantized_convolution)
    orders = [order for order in writing_floats if order in quantized_again]
    finding = profile.make_finding(
        "float_output",
        orders,
        title=f"{count_with_verb(len(orders), 'quantized convolution', 'write')} floats",
        evidence=(
            f"They write 2 to 4 times the bytes ({profile.describe_conversions(orders)}), which a later "
            "layer quantizes again. What that adds to their time was not measured."
        ),
        advice="Add a Q/DQ pair after the convolution's activation or residual add, and check the accuracy.",
    )
    if finding is None:
        return None
    # The convolutions have to run anyway, so their time is not what the floats cost.
    return finding._replace(cost_ms=None, share=None, kernel_cost_ms=None, kernel_share=None)


def _is_quantized_convolution(layer: Layer) -> bool:
    return roles.is_convolution(layer) and roles.input_type(layer) in roles.QUANTIZED


def _find_misaligned_channels(profile: ProfileLayers) -> Finding | None:
    orders = list(profile.misaligned_channels)
    counts: set[int] = set()
    for layer_counts in profile.misaligned_channels.values():
        counts.update(layer_counts)
    listed_counts = [str(count) for count in sorted(counts)[:_MAX_LISTED_CHANNEL_COUNTS]]
    if len(counts) > _MAX_LISTED_CHANNEL_COUNTS:
        listed_counts.append("…")

    precisions = sorted({profile.layers[order].precision or "" for order in orders})
    multiples = " and ".join(
        f"{CHANNEL_MULTIPLES[name]} in {name.replace('FP32', 'TF32')}" for name in precisions
    )
    return profile.make_finding(
        "channel_alignment",
        orders,
        title=f"{count_of(len(orders), 'layer')} with channel counts that tensor cores must pad",
        evidence=f"Channel counts: {', '.join(listed_counts)}. {_PARTIAL_SAVING}",
        advice=f"Use multiples of {multiples}. Padding the weights with zeros keeps the results.",
    )


def _find_cuda_core_kernels(profile: ProfileLayers) -> Finding | None:
    orders = [order for order in profile.convs_and_gemms if _misses_tensor_cores(profile, order)]
    if not orders:
        return None
    example = profile.layers[orders[0]].tactic or ""
    return profile.make_finding(
        "no_tensor_cores",
        orders,
        title=f"{count_with_verb(len(orders), 'low-precision layer', 'run')} without tensor cores",
        evidence=f"The builder chose kernels for plain CUDA cores, such as {example[:60]}. {_PARTIAL_SAVING}",
        advice=(
            "With under 32 channels a plain kernel can be the fastest. Otherwise try a larger workspace, a "
            "higher optimisation level, or a larger opt batch."
        ),
    )


def _misses_tensor_cores(profile: ProfileLayers, order: int) -> bool:
    """Whether a layer runs on plain CUDA cores with no evident reason.

    Matrix-vector products, grouped convolutions, the first convolution and misaligned channels have one.
    """
    layer = profile.layers[order]
    tactic = layer.tactic or ""
    if layer.precision not in _LOW_PRECISIONS or not _CUDA_CORE_TACTIC.search(tactic) or "gemv" in tactic:
        return False
    if roles.is_convolution(layer):
        is_first = order not in profile.after_conv_or_gemm
        if is_first or roles.may_be_grouped(layer):
            return False
    return profile.has_tensor_cores(layer.precision) and order not in profile.misaligned_channels
