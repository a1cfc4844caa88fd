"""A suspect in words: its kind, the figures that show it, and the way out."""

from __future__ import annotations

import math

from trtlab.capture.worker.faults.model_map import MappedNode
from trtlab.capture.worker.faults.probing import Birth
from trtlab.capture.worker.faults.pruning import Nodes
from trtlab.capture.worker.faults.suspects import Suspect, Suspects
from trtlab.capture.worker.faults.trials import Trials
from trtlab.core.diagnosis.faults import Cause
from trtlab.network.rounding.float_formats import FloatFormat

_OVERFLOW = "Keep in FP32 every node that holds the large values, or scale them down in the model."
_UNDERFLOW = "Keep in FP32 every node that holds the tiny values, or scale them up in the model."
_BF16 = " BF16 has FP32's range, with fewer digits."
_INPUT = "Keep its readers in FP32, and the input too, or scale the data before it is given."
_CONSTANT = "Keep the nodes that read the constant in FP32, or give the model one that fits."
_MASK = "Keep the masking and its softmax in FP32, or mask with a value such as -10,000."
_PHASE = "Keep the phase in FP32, with what it is computed from, or wrap it to one turn as it grows."
_DIGITS = "Keep these values in FP32, with what they are computed from, or take their offset out earlier."
_MAGNIFIER = "Keep it in FP32, with the nodes that compute its inputs."
_DECISION = "Keep it in FP32, with the nodes that compute its inputs. Near ties can flip in any precision."
_SPREAD = "Keep in FP32 the nodes whose rounding the outputs feel most."
_PERIODIC = ("Sin", "Cos", "Tan", "Mod")
#: Values from here on count as large, where the digits after the point run out.
_LARGE = 32
#: A node made values large if they are this many times those of its inputs.
_GROWTH = 4


def figure(value: float) -> str:
    """Such as "4.1e6", "65,504", "0.25" and "6e-8"."""
    size = abs(value)
    if 100 <= size < 1e6:
        return f"{value:,.0f}"
    if size == 0 or 1e-3 <= size < 100:
        return f"{value:.3g}"
    digits, _, exponent = f"{value:.1e}".partition("e")
    return f"{digits.removesuffix('.0')}e{int(exponent)}"


def error_words(error: float) -> str:
    """Such as "an error of 0.34"."""
    if math.isinf(error):
        return "NaNs, infinities or other dims"
    return f"an error of {error:.2g}"


class Witness:
    """Each evidence goes on from its node's name."""

    def __init__(self, trials: Trials, suspects: Suspects) -> None:
        self._map = trials.map
        self._weights = trials.program.weights
        self._suspects = suspects
        self._ranges = suspects.statistics.ranges

    def cause(self, suspect: Suspect) -> Cause:
        if suspect.kind == "too_small":
            return self._too_small(suspect)
        if suspect.kind == "digits":
            return self._lost_digits(suspect)
        if suspect.kind == "decision":
            return self._decision(suspect)
        if suspect.kind == "gain":
            evidence = (
                f"turns an error of {suspect.input_error:.2g} in its inputs into {error_words(suspect.error)}"
            )
            return _cause("lost_digits", suspect.node, evidence, _MAGNIFIER)
        return self._too_large(suspect)

    def spread_cause(self, name: str, rest: Nodes, error: float) -> Cause:
        """For the `error` that is left when the other causes are mended, and that keeping `rest` removes."""
        float_format = self._suspects.format
        evidence = (
            f"is one of {len(rest)} nodes to keep for their digits, though no single node is at fault: the "
            f"rounding to {float_format.name}'s {float_format.bits} significant bits adds up to "
            f"{error_words(error)}"
        )
        return _cause("lost_digits", self._map.nodes[name], evidence, _SPREAD, self._map.in_order(rest))

    def _too_large(self, suspect: Suspect) -> Cause:
        tensor = suspect.tensors[0]
        float_format = self._format(tensor)
        value = self._extreme(tensor)
        limit = f"{float_format.name} ends at {figure(float_format.largest)}"
        node = self._node_at(tensor, suspect)
        if tensor in self._weights or node.op == "ConstantOfShape":
            clipped = figure(math.copysign(float_format.largest, value))
            evidence = f"has the constant {figure(value)}, which {float_format.name} clips to {clipped}"
            if suspect.kind == "mask":
                evidence += ", so masked scores no longer vanish or become infinite"
                return _cause("clipped_constant", node, evidence, _MASK)
            return _cause("clipped_constant", node, evidence, _CONSTANT)
        if tensor in self._map.inputs:
            evidence = f'reads the input "{tensor}", which reaches {figure(value)}, and {limit}'
            return _cause("overflow", node, evidence, _INPUT)
        evidence = f"reaches {figure(value)}, and {limit}"
        peak = max(suspect.tensors, key=lambda name: self._ranges[name].max_abs)
        if self._ranges[peak].max_abs > _GROWTH * abs(value):
            evidence += f". The values after it grow to {figure(self._extreme(peak))}"
        return _cause("overflow", node, evidence, _OVERFLOW + self._other_format(float_format))

    def _too_small(self, suspect: Suspect) -> Cause:
        smallest: dict[str, float] = {}
        for name in self._map.in_order({*suspect.nodes, suspect.node.name}):
            smallest |= self._suspects.births.get(name, Birth()).out_of_range
        tensor = next(name for name in suspect.tensors if name in smallest)
        node = self._node_at(tensor, suspect)
        float_format = self._format(tensor)
        largest = self._ranges[tensor].max_abs
        if tensor in self._weights and largest < float_format.smallest:
            evidence = (
                f"has the constant {figure(self._extreme(tensor))}, which {float_format.name} raises to "
                f"{figure(float_format.smallest)}, its smallest value"
            )
            return _cause("clipped_constant", node, evidence, _CONSTANT)

        values = f"values down to {figure(smallest[tensor])}"
        if self._ranges[tensor].rms < float_format.smallest_normal:
            values = f"values of about {figure(self._ranges[tensor].rms)}"
        verb = "gives"
        if tensor not in node.outputs:
            verb = "reads"
        evidence = (
            f"{verb} {values}, and {float_format.name} loses digits below "
            f"{figure(float_format.smallest_normal)} and ends at {figure(float_format.smallest)}"
        )
        return _cause("underflow", node, evidence, _UNDERFLOW + self._other_format(float_format))

    def _lost_digits(self, suspect: Suspect) -> Cause:
        magnifier = suspect.node
        floats = [name for name in magnifier.inputs if name in self._ranges]
        computed = [name for name in floats if name not in self._weights]
        tensor = max(computed or floats, key=self._size)
        float_format = self._format(tensor)
        size = self._size(tensor)
        apart = f"where {float_format.name}'s values are {figure(float_format.spacing(size))} apart"
        advice = _DIGITS
        if magnifier.op in _PERIODIC:
            advice = _PHASE
        if size < _LARGE or tensor not in self._map.writer:
            evidence = f"turns the rounding of its inputs alone into {error_words(suspect.error)}"
            if size:
                evidence += f". They reach {figure(size)}, {apart}"
            return _cause("lost_digits", magnifier, evidence, _MAGNIFIER)

        origin = self._origin(tensor)
        subject = "reaches"
        if max(map(self._size, origin.outputs)) < size * 0.99:
            subject = "starts values that reach"
        evidence = (
            f'{subject} {figure(size)}, {apart}. "{magnifier.name}" turns that rounding alone into '
            f"{error_words(suspect.error)}"
        )
        return _cause("lost_digits", origin, evidence, advice)

    def _decision(self, suspect: Suspect) -> Cause:
        node = suspect.node
        tensor = max((name for name in node.inputs if name in self._ranges), key=self._size)
        float_format = self._format(tensor)
        size = self._size(tensor)
        evidence = (
            f"decides otherwise once its input is rounded, which gives {error_words(suspect.error)}. The "
            f"input reaches {figure(size)}, where {float_format.name}'s values are "
            f"{figure(float_format.spacing(size))} apart"
        )
        return _cause("lost_digits", node, evidence, _DECISION)

    def _origin(self, tensor: str) -> MappedNode:
        """The node that first makes this tensor's values about as large as they are."""
        size = self._size(tensor)
        node = self._map.writer[tensor]
        while not node.is_product:
            earlier = [name for name in node.inputs if name in self._map.writer]
            large = [name for name in earlier if self._size(name) * _GROWTH >= size]
            if not large:
                break
            node = self._map.writer[max(large, key=self._size)]
        return node

    def _node_at(self, tensor: str, suspect: Suspect) -> MappedNode:
        """The tensor's writer, or else its first reader in the chain."""
        if tensor in self._map.writer:
            return self._map.writer[tensor]
        readers = [node for node in self._map.readers.get(tensor, ()) if node.name in suspect.nodes]
        return next(iter(readers), suspect.node)

    def _size(self, tensor: str) -> float:
        """Its largest magnitude, masked scores aside."""
        if tensor not in self._ranges:
            return 0.0
        if self._suspects.statistics.is_mask(tensor):
            return self._ranges[tensor].highest
        return self._ranges[tensor].max_abs

    def _extreme(self, tensor: str) -> float:
        return max(self._ranges[tensor].highest, self._ranges[tensor].lowest, key=abs)

    def _format(self, tensor: str) -> FloatFormat:
        return self._suspects.formats.get(tensor, self._suspects.format)

    def _other_format(self, float_format: FloatFormat) -> str:
        if float_format.name == "FP16":
            return _BF16
        return ""


def _cause(kind: str, node: MappedNode, evidence: str, advice: str, cure: tuple[str, ...] = ()) -> Cause:
    return Cause(kind, node.name, node.op, node.module, evidence, advice, cure)
