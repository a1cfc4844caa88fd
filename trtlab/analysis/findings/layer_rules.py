"""Findings in one profile's layers: conversions, FP32 leftovers, and kernels that miss tensor cores."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from trtlab.analysis.findings import roles
from trtlab.analysis.findings.finding import Finding, some
from trtlab.analysis.findings.profile_layers import ALIGNMENT, Case
from trtlab.core.layers import Layer
from trtlab.core.study_data import StudyData

_LOW = roles.QUANTIZED | {"FP16", "BF16"}
#: Only kernels known to use plain CUDA cores count: most names, and all of TensorRT-RTX's, do not tell.
_PLAIN_KERNEL = re.compile(r"[shi]cudnn|_[sh]gemm|ffma|_simt|^sm[56]\d_(?!.*HMMA)|^sm70_.*_i8")
_PARTLY = "A better kernel would save a part of their time."


def layer_findings(data: StudyData, profile: int, layers: Sequence[Layer]) -> Iterator[Finding]:
    case = Case(data, profile, layers)
    for rule in (_reformats, _qdq, _slices, _fp32, _float_outputs, _misaligned, _plain_kernels):
        yield from rule(case)


def _reformats(case: Case) -> Iterator[Finding]:
    orders = case.converting("reformat")
    casts = [order for order in orders if len(set(roles.types_of(case.layers[order])) - {None}) == 2]
    # A change of layout usually buys a faster kernel, so only its measured time can speak against it.
    orders = orders if case.total > 0 else casts
    advice = (
        "Run the layers on both sides in one precision, so that nothing is converted between them."
        if 2 * len(casts) >= len(orders)
        else "See which neighbour needs another layout or type: often a plugin, a reshape, a concatenation "
        "or an odd channel count. The builder accepts a reformat where it buys a faster kernel."
    )
    evidence = f"Copies: {case.changes(orders)}. Those of the engine's inputs and outputs are not counted."
    title = f"{some(len(orders), 'reformat layer')} inside the engine"
    return case.report("reformat", orders, title, evidence, advice)


def _qdq(case: Case) -> Iterator[Finding]:
    orders = case.converting("qdq")
    return case.report(
        "unfused_qdq", orders, f"{some(len(orders), 'Q/DQ layer')} not fused",
        f"Each is a pass over memory of its own: {case.changes(orders)}.",
        "Move each Q/DQ pair to where it can fuse: after the activation, and on both inputs of a residual "
        "add. Give pairs that read one tensor the same scale, and remove those that feed no quantized layer.",
    )  # fmt: skip


def _slices(case: Case) -> Iterator[Finding]:
    orders = case.converting("slice")
    return case.report(
        "slice_conversion", orders, f"{some(len(orders), 'slice', 'convert')} the data type",
        f"Conversions: {case.changes(orders)}.",
        "Keep one precision on both sides of the slice; in a quantized model, one scale too.",
    )  # fmt: skip


def _fp32(case: Case) -> Iterator[Finding]:
    build, imported = case.data.build, case.data.imported
    used = {case.layers[order].precision for order in case.math} & _LOW
    asked = (
        build.settings.precision.upper()
        if build
        else imported.options.get("Precision", "")
        if imported
        else ""
    )
    if not used and not any(precision in asked for precision in _LOW):
        return iter(())
    orders = [
        order
        for order, layer in enumerate(case.layers)
        if layer.precision == "FP32" and roles.types_of(layer) == ("FP32", "FP32")
        and layer.type not in roles.IDLE and case.kinds[order] is None and case.ms.get(order) != 0
        and (roles.is_math(layer) or (case.total > 0 and order in case.inner))
    ]  # fmt: skip
    halves = "FP16" in asked or "BF16" in asked or any(x.precision in ("FP16", "BF16") for x in case.layers)
    if not halves:
        advice = (
            "Quantize them too, or let what is not quantized run in FP16 (trtexec's --fp16, or in the model)."
        )
    elif used & roles.QUANTIZED:
        advice = "Put Q/DQ pairs around them, so that they run quantized, and check the accuracy."
    elif (build and build.route == "builder_flag") or "FP32+" in asked:
        advice = "The builder keeps FP32 where it timed that as faster, or has no other kernel. "
        if build and build.optimization_level is not None and build.optimization_level < 3:
            advice += (
                f"At optimisation level {build.optimization_level} it tries few kernels: build at 3 or more."
            )
        else:
            advice += "To force the type, build strongly typed (TensorRT 10 and later), and compare the two."
    else:
        advice = "If the model itself keeps them in FP32, convert them and check the accuracy."
        advice += " Norms and softmax often need FP32."
    counts = Counter(case.layers[order].type for order in orders)
    listed = ", ".join(f"{count} {kind}" for kind, count in counts.most_common(4))
    title = f"{some(len(orders), 'layer', 'run')} in FP32 in a low-precision engine"
    return case.report("fp32_layers", orders, title, f"Types: {listed}. {_PARTLY}", advice)


def _float_outputs(case: Case) -> Iterator[Finding]:
    def is_quantized(layer: Layer) -> bool:
        return roles.is_convolution(layer) and roles.types_of(layer)[0] in roles.QUANTIZED

    floats = ("FP32", "FP16", "BF16")
    orders = [
        n for n in case.math if is_quantized(case.layers[n]) and roles.types_of(case.layers[n])[1] in floats
    ]
    quantized_again = roles.before(case.layers, is_quantized) if orders else set()
    orders = [order for order in orders if order in quantized_again]
    found = case.report(
        "float_output", orders, f"{some(len(orders), 'quantized convolution', 'write')} floats",
        f"They write 2 to 4 times the bytes ({case.changes(orders)}), which a later layer quantizes again. "
        "What that adds to their time was not measured.",
        "Add a Q/DQ pair after the convolution's activation or residual add, and check the accuracy.",
    )  # fmt: skip
    return (finding._replace(cost_ms=None, share=None) for finding in found)


def _misaligned(case: Case) -> Iterator[Finding]:
    odd = case.misaligned
    counts = sorted({count for each in odd.values() for count in each})
    precisions = sorted({case.layers[order].precision or "" for order in odd})
    wanted = " and ".join(f"{ALIGNMENT[name]} in {name.replace('FP32', 'TF32')}" for name in precisions)
    return case.report(
        "channel_alignment", list(odd),
        f"{some(len(odd), 'layer')} with channel counts that tensor cores must pad",
        f"Channel counts: {', '.join(map(str, counts[:8]))}{', …' * (len(counts) > 8)}. {_PARTLY}",
        f"Use multiples of {wanted}. Padding the weights with zeros keeps the results.",
    )  # fmt: skip


def _plain_kernels(case: Case) -> Iterator[Finding]:
    def misses(order: int) -> bool:
        layer, tactic = case.layers[order], case.layers[order].tactic or ""
        if layer.precision not in _LOW or not _PLAIN_KERNEL.search(tactic) or "gemv" in tactic:
            return False
        if roles.is_convolution(layer) and (roles.is_grouped(layer) or order not in case.after_math):
            return False
        return case.has_tensor_cores(layer.precision) and order not in case.misaligned

    orders = list(filter(misses, case.math))
    example = case.layers[orders[0]].tactic if orders else ""
    return case.report(
        "no_tensor_cores", orders, f"{some(len(orders), 'low-precision layer', 'run')} without tensor cores",
        f"The builder chose kernels for plain CUDA cores, such as {example!s:.60}. {_PARTLY}",
        "With under 32 channels a plain kernel can be the fastest. Otherwise try a larger workspace, a "
        "higher optimisation level, or a larger opt batch.",
    )  # fmt: skip
