"""The Q/DQ pairs of a quantized model, as functions that round what the float model's nodes read."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trtlab.network.rounding.program import Program, Step

#: They read a tensor's dims and not its values.
_READ_ONLY_DIMS = ("Shape", "Size")
#: What ONNX Runtime's quantizer puts after the name of a model's output, for its value before the pair.
_BEFORE_PAIR = "_QuantizeLinear_Input"


class Pair:
    """A QuantizeLinear and its DequantizeLinear, with constant scales."""

    def __init__(self, quantize: Step, dequantize: Step, program: Program) -> None:
        self._steps = (quantize, dequantize)
        self._weights = program.weights
        self._rounded_weight: Any = None
        self.node_names = (quantize.name, dequantize.name)
        #: The float tensor that it rounds.
        self.tensor = quantize.inputs[0].removesuffix(_BEFORE_PAIR)
        self.is_of_weight = quantize.inputs[0] in program.weights

    def __call__(self, value: Any) -> Any:
        """The value after both nodes."""
        if self._rounded_weight is not None:
            return self._rounded_weight
        for step in self._steps:
            assert step.kernel is not None
            constants = [self._weights.get(name) if name else None for name in step.inputs[1:]]
            (value,) = step.kernel.run([value, *constants])
        if self.is_of_weight:
            self._rounded_weight = value
        return value

    def scales(self, rank: int) -> NDArray[Any] | None:
        """The scales, with dims that broadcast to a tensor of this rank. None if they are by blocks."""
        quantize = self._steps[0]
        scales: NDArray[Any] = np.abs(self._weights.get(quantize.inputs[1]))
        attributes = {attribute.name: attribute.i for attribute in quantize.node.attribute}
        if attributes.get("block_size"):
            return None
        if scales.size == 1:
            return scales.reshape(())
        dims = [1] * rank
        dims[attributes.get("axis", 1)] = -1
        return scales.reshape(dims)


class Read(NamedTuple):
    """One input of one node, which comes through a pair."""

    node: str
    position: int
    pair: Pair


class Quantization(NamedTuple):
    """Where a model is quantized."""

    #: By the reading node's name.
    reads: dict[str, list[Read]]
    #: The pairs that give outputs of the model, by the output's name.
    outputs: dict[str, Pair]
    #: How many weights are stored quantized, so that their float values are gone.
    stored_weights: int
    #: How many other DequantizeLinear nodes are in no `Pair`, as where the scale is computed.
    other_nodes: int


def find_quantization(program: Program) -> Quantization:
    """The pairs of a model that has Q/DQ nodes, and their readers."""
    writers = {name: step for step in program.steps for name in step.outputs}
    dequantizers = [step for step in program.steps if step.op.endswith("DequantizeLinear")]
    pairs = {}
    for dequantize in dequantizers:
        quantize = writers.get(dequantize.inputs[0])
        # A pair right after another is left, since keeping its reader would not get past both.
        if quantize is not None and _is_pair(quantize, dequantize, program):
            earlier = writers.get(quantize.inputs[0])
            if earlier is None or earlier.op != "DequantizeLinear":
                pairs[dequantize.outputs[0]] = Pair(quantize, dequantize, program)

    reads = defaultdict(list)
    for step in program.steps:
        for position, name in enumerate(step.inputs):
            if name in pairs and step.op not in _READ_ONLY_DIMS:
                reads[step.name].append(Read(step.name, position, pairs[name]))
    outputs = {name: pairs[name] for name in program.main.outputs if name in pairs}
    stored = sum(step.inputs[0] in program.weights for step in dequantizers)
    return Quantization(dict(reads), outputs, stored, len(dequantizers) - len(pairs) - stored)


def _is_pair(quantize: Step, dequantize: Step, program: Program) -> bool:
    if (quantize.op, dequantize.op) != ("QuantizeLinear", "DequantizeLinear"):
        return False
    constants = [name for name in (*quantize.inputs[1:], *dequantize.inputs[1:]) if name]
    return all(name in program.weights for name in constants)
