"""What the rules about layers need to know of one profile, and how they report on its layers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from trtlab.analysis.findings import roles
from trtlab.analysis.findings.finding import LEAST_SHARE, Finding, in_ms
from trtlab.analysis.selection import select
from trtlab.analysis.time.scaling import timed_layers
from trtlab.core.layers import Layer
from trtlab.core.study_data import StudyData

#: The multiple of channels that tensor cores want. For FP32 it is TF32's.
ALIGNMENT = {"FP32": 4, "FP16": 8, "BF16": 8, "INT8": 16, "FP8": 16}


class Case:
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
            return layer.type not in roles.IDLE and roles.conversion_kind(layer) is None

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
            channels, multiple = roles.channels_of(layer), ALIGNMENT.get(layer.precision or "")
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
