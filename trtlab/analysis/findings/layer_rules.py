"""Findings in one profile's layers: conversions, FP32 leftovers, and kernels that miss tensor cores."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from trtlab.analysis.findings import roles
from trtlab.analysis.findings.finding import LEAST_SHARE, Finding, in_ms, some
from trtlab.analysis.scaling import timed_layers
from trtlab.analysis.selection import select
from trtlab.core.layers import Layer
from trtlab.core.study_data import StudyData

#: The multiple of channels that tensor cores want. For FP32 it is TF32's.
_ALIGNMENT = {"FP32": 4, "FP16": 8, "BF16": 8, "INT8": 16, "FP8": 16}
_LOW = roles.QUANTIZED | {"FP16", "BF16"}
_IDLE = frozenset({"NoOp", "Constant", "shape_call", "signal", "wait", "TrainStation"})
#: Only kernels known to use plain CUDA cores count: most names, and all of TensorRT-RTX's, do not tell.
_PLAIN_KERNEL = re.compile(r"[shi]cudnn|_[sh]gemm|ffma|_simt|^sm[56]\d_(?!.*HMMA)|^sm70_.*_i8")
_PARTLY = "A better kernel would save a part of their time."


def layer_findings(data: StudyData, profile: int, layers: Sequence[Layer]) -> Iterator[Finding]:
    case = _Case(data, profile, layers)
    for rule in (_reformats, _qdq, _slices, _fp32, _float_outputs, _misaligned, _plain_kernels):
        yield from rule(case)


class _Case:
    """A profile's layers, with their times at opt or at the shape that stands in for it."""

    def __init__(self, data: StudyData, profile: int, layers: Sequence[Layer]) -> None:
        self.data, self.profile = data, profile
        timed = tuple(item for item in data.measurements if item.profile == profile and item.layer_times)
        self.at = select(replace(data, measurements=timed), profile) if timed else None
        times = list(timed_layers(data, self.at).values()) if self.at else []
        self.total = sum(item.ms for item in times)
        self.is_listed = bool(layers)
        self.layers = layers or [item.layer for item in times]
        self.ms = {item.order if layers else place: item.ms for place, item in enumerate(times)}
        self.math = [order for order, layer in enumerate(self.layers) if roles.is_math(layer)]
        self.kinds = list(map(roles.conversion_kind, self.layers))

    @cached_property
    def inner(self) -> set[int]:
        """The layers with real work on both sides. A conversion elsewhere serves the engine's I/O."""
        if all(layer.type is None for layer in self.layers):
            working = [
                order for order, kind in enumerate(self.kinds) if kind is None and self.ms.get(order) != 0
            ]
            # Names do not tell constants from work, so the outermost conversions may serve the I/O too.
            converting = [order for order, kind in enumerate(self.kinds) if kind]
            edges = converting[:1] + [n for n in converting[-1:] if "Output" in self.layers[n].name]
            return set(range(working[0] + 1, working[-1])).difference(edges) if working else set()

        def works(layer: Layer) -> bool:
            return layer.type not in _IDLE and roles.conversion_kind(layer) is None

        return roles.after(self.layers, works) & roles.before(self.layers, works)

    @cached_property
    def after_math(self) -> set[int]:
        return roles.after(self.layers, roles.is_math)

    @cached_property
    def capability(self) -> float | None:
        found = re.fullmatch(r"\d+\.\d+", self.data.environment.compute_capability or "")
        return float(found[0]) if found else None

    def has_tensor_cores(self, precision: str | None) -> bool:
        if precision == "FP32":
            if self.data.build is not None:
                return self.data.build.settings.tf32 and (self.capability or 0) >= 8
            return self._shows_tf32
        return self.capability is None or self.capability >= (7.2 if precision == "INT8" else 7)

    @cached_property
    def _shows_tf32(self) -> bool:
        return any("tf32" in (layer.tactic or "") for layer in self.layers)

    @cached_property
    def misaligned(self) -> dict[int, list[int]]:
        """The odd channel counts by layer. The data sets those of the first input and the last output."""
        found, before_math = {}, roles.before(self.layers, roles.is_math) if self.math else set()
        for order in self.math:
            layer = self.layers[order]
            channels, multiple = roles.channels_of(layer), _ALIGNMENT.get(layer.precision or "")
            if channels and multiple and self.has_tensor_cores(layer.precision):
                free = (order in self.after_math, order in before_math)
                if not roles.is_convolution(layer):  # Its weights may be stored either way round.
                    free = (all(free), all(free))
                if odd := [n for n, is_free in zip(channels, free, strict=True) if is_free and n % multiple]:
                    found[order] = odd
        return found

    def converting(self, kind: str) -> list[int]:
        """Inner conversions of a kind, less those that were timed at 0 and so were optimised away."""
        found = [order for order, each in enumerate(self.kinds) if each == kind and self.ms.get(order) != 0]
        return [order for order in found if order in self.inner]

    def changes(self, orders: Sequence[int]) -> str:
        """Such as `6 FP32 to FP16, 2 layout only`."""
        counts = Counter(_change(self.layers[order]) for order in orders)
        return ", ".join(f"{count} {change}" for change, count in counts.most_common())

    def report(
        self, kind: str, orders: Sequence[int], title: str, evidence: str, advice: str
    ) -> Iterator[Finding]:
        """One finding for these layers, unless their measured time shows that they do not matter."""
        known = [self.ms[order] for order in orders if order in self.ms]
        cost = sum(known) if known and self.total > 0 else None
        share = None if cost is None else cost / self.total
        if not orders or (share is not None and share < LEAST_SHARE):
            return
        timing = "No time was measured for this."
        if cost is not None:
            subject = "It takes" if len(orders) == 1 else "They take"
            timing = f"{subject} {in_ms(cost)} of all layers' {in_ms(self.total)}."
        worst = sorted(orders, key=lambda order: -self.ms.get(order, 0))
        layers = tuple((order if self.is_listed else None, self.layers[order].name) for order in worst)
        yield Finding(
            kind, title, f"{timing} {evidence}", advice, self.profile, self.at, layers, cost, None, share
        )


def _change(layer: Layer) -> str:
    source, result = roles.types_of(layer)
    if source is None or result is None:
        return "of unknown types"
    if source != result:
        return f"{source} to {result}"
    return "for a concatenation" if roles.origin_of(layer) == "CONCAT" else "of layout only"


def _reformats(case: _Case) -> Iterator[Finding]:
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


def _qdq(case: _Case) -> Iterator[Finding]:
    orders = case.converting("qdq")
    return case.report(
        "unfused_qdq", orders, f"{some(len(orders), 'Q/DQ layer')} not fused",
        f"Each is a pass over memory of its own: {case.changes(orders)}.",
        "Move each Q/DQ pair to where it can fuse: after the activation, and on both inputs of a residual "
        "add. Give pairs that read one tensor the same scale, and remove those that feed no quantized layer.",
    )  # fmt: skip


def _slices(case: _Case) -> Iterator[Finding]:
    orders = case.converting("slice")
    return case.report(
        "slice_conversion", orders, f"{some(len(orders), 'slice', 'convert')} the data type",
        f"Conversions: {case.changes(orders)}.",
        "Keep one precision on both sides of the slice; in a quantized model, one scale too.",
    )  # fmt: skip


def _fp32(case: _Case) -> Iterator[Finding]:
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
        and layer.type not in _IDLE and case.kinds[order] is None and case.ms.get(order) != 0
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


def _float_outputs(case: _Case) -> Iterator[Finding]:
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


def _misaligned(case: _Case) -> Iterator[Finding]:
    odd = case.misaligned
    counts = sorted({count for each in odd.values() for count in each})
    precisions = sorted({case.layers[order].precision or "" for order in odd})
    wanted = " and ".join(f"{_ALIGNMENT[name]} in {name.replace('FP32', 'TF32')}" for name in precisions)
    return case.report(
        "channel_alignment", list(odd),
        f"{some(len(odd), 'layer')} with channel counts that tensor cores must pad",
        f"Channel counts: {', '.join(map(str, counts[:8]))}{', …' * (len(counts) > 8)}. {_PARTLY}",
        f"Use multiples of {wanted}. Padding the weights with zeros keeps the results.",
    )  # fmt: skip


def _plain_kernels(case: _Case) -> Iterator[Finding]:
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
