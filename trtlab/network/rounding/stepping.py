"""Running a model node by node in FP32, with each tensor rounded as the converted model would hold it.

The converted model itself will not do: ONNX Runtime's CPU provider computes most FP16 operators in FP32 and
drops the casts between them, which hides faults. A run also loads nothing anew when other nodes are kept,
shows every tensor, and holds only those that a later node reads.
"""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from trtlab.core.errors import InputError
from trtlab.network.conversion.retyping import stored_weights
from trtlab.network.conversion.type_plan import NodeTypes, TypePlan
from trtlab.network.feeds import Feeds
from trtlab.network.rounding.control_flow import run_control_flow
from trtlab.network.rounding.float_formats import FORMATS, TF32_BITS, is_fp32, rounded, with_bits
from trtlab.network.rounding.program import Program, Step

#: Their results are among their inputs' values, so they need no rounding of their own.
COPYING_OPERATORS = frozenset(
    {"Concat", "Expand", "Flatten", "Gather", "MaxPool", "Relu", "Reshape", "Slice", "Split", "Squeeze"}
    | {"Tile", "Transpose", "Unsqueeze"}
)
#: FP32 has 24. Two kernels for one operator differ by about this much.
_BLURRED_BITS = 22
#: A float attribute holds whole numbers up to here.
_SEED_LIMIT = 2**24
#: In `Arithmetic.quantizers`, this position goes with the name of an output of the model.
MODEL_OUTPUT = -1

#: Gets each step that has a kernel, those in bodies too, with its inputs and its outputs.
Watcher = Callable[[Step, list[Any], list[Any]], None]


class Arithmetic(NamedTuple):
    """How a run computes. The default is FP32 throughout, even where the model itself has 16 bits."""

    plan: TypePlan | None = None
    #: Whether FP32 products read their operands as TF32.
    tf32: bool = False
    #: Whether every result loses its last bits, to show how sensitive the FP32 model is.
    blurred: bool = False
    #: Runs with the same seed draw the same random numbers.
    seed: int = 0
    #: What quantizes a node's input, by the node's name and the input's position. See `MODEL_OUTPUT`.
    quantizers: Mapping[tuple[str, int], Callable[[Any], Any]] = {}


class Run:
    """One run on one sample. Its steps raise `NodeFailed` where ONNX Runtime does."""

    def __init__(
        self, program: Program, feeds: Feeds, arithmetic: Arithmetic, watch: Watcher | None = None
    ) -> None:
        self._program = program
        self._arithmetic = arithmetic
        self._plan = arithmetic.plan
        self._watch = watch
        #: By the tensor's name, its value in each 16-bit type that it exists in, and under None in any other.
        self._values: dict[str, dict[int | None, Any]] = {}
        self._draws: Counter[str] = Counter()
        for name in program.main.inputs:
            array = feeds[name]
            if program.types.get(name) in FORMATS:
                array = array.astype(np.float32)
            self._write_as_planned(name, array)

    def steps(self) -> Iterator[Step]:
        """Run the main graph's steps. Each is given once it has run, while `value` has its outputs."""
        for step in self._program.main.steps:
            self._run_step(step)
            yield step
            for name in step.frees:
                self._values.pop(name, None)

    def value(self, name: str) -> Any:
        """The tensor as it was written. If it exists in several types, this is the narrowest."""
        versions = self._values[name]
        return versions[max(versions, key=lambda element_type: element_type or 0)]

    def outputs(self) -> dict[str, Any]:
        """The model's outputs, once all steps have run."""
        io_types = {}
        if self._plan is not None:
            io_types = self._plan.io
        outputs = {name: self._read(name, io_types.get(name)) for name in self._program.main.outputs}
        return {name: self._quantized(name, MODEL_OUTPUT, value) for name, value in outputs.items()}

    def _quantized(self, reader: str, position: int, value: Any) -> Any:
        quantize = self._arithmetic.quantizers.get((reader, position))
        if quantize is None:
            return value
        return quantize(value)

    def _run_step(self, step: Step) -> None:
        for types in self._types_of(step):
            inputs = [self._read(*pair) for pair in zip(step.inputs, types.inputs, strict=False)]
            inputs += [self._read(name, None) for name in step.inputs[len(inputs) :]]
            if self._arithmetic.quantizers:
                inputs = [self._quantized(step.name, *pair) for pair in enumerate(inputs)]
            if step.kernel is None:
                outputs = run_control_flow(step, inputs, partial(self._run_body, step))
            else:
                outputs = self._run_kernel(step, inputs, types)
            for name, value, element_type in zip(step.outputs, outputs, types.outputs, strict=True):
                if name:
                    self._values.setdefault(name, {})[_narrow(element_type)] = value

    def _types_of(self, step: Step) -> list[NodeTypes]:
        """A node that only supplies a value runs once for each type that the value is read in."""
        for name in step.outputs:  # A body's last trip has left them.
            self._values.pop(name, None)
        if self._plan is None:
            return [NodeTypes([], [None] * len(step.outputs))]
        return self._plan.nodes[step.name]

    def _run_kernel(self, step: Step, inputs: list[Any], types: NodeTypes) -> list[Any]:
        assert step.kernel is not None
        if self._arithmetic.tf32 and step.kernel.is_product and types.outputs[0] not in FORMATS:
            inputs[:2] = [_with_bits(value, TF32_BITS) for value in inputs[:2]]
        seed = 0
        if step.kernel.is_random:
            self._draws[step.name] += 1
            draw = f"{self._arithmetic.seed} {self._draws[step.name]} {step.name}"
            seed = zlib.crc32(draw.encode()) % _SEED_LIMIT
        outputs = step.kernel.run(inputs, seed)

        if self._arithmetic.blurred and step.name not in self._program.shape_nodes:
            outputs = [_with_bits(value, _BLURRED_BITS) for value in outputs]
        if step.op not in COPYING_OPERATORS:
            outputs = round_results(step, outputs, types)
        if self._watch is not None:
            self._watch(step, inputs, outputs)
        return outputs

    def _run_body(self, step: Step, attribute: str, inputs: list[Any]) -> list[Any]:
        body = step.bodies[attribute]
        for name, value in zip(body.inputs, inputs, strict=True):
            self._write_as_planned(name, value)
        for inner_step in body.steps:
            self._run_step(inner_step)
        types: list[int | None] = [None] * len(body.outputs)
        if self._plan is not None:
            types = self._plan.body_outputs[step.name][0]
        return [self._read(*pair) for pair in zip(body.outputs, types, strict=True)]

    def _write_as_planned(self, name: str, value: Any) -> None:
        """For an input of the model or of a body."""
        element_type = None
        if self._plan is not None and name in self._plan.written:
            element_type = _narrow(self._plan.written[name][0])
        self._values[name] = {element_type: round_to(value, element_type)}

    def _read(self, name: str, element_type: int | None) -> Any:
        if not name:
            return None
        if name in self._program.weights:
            return self._program.weights.get(name, element_type)
        if name not in self._values:
            raise InputError(
                f'Nothing writes the tensor "{name}" before it is read: the graph has a cycle, or lacks a '
                "node. Export the model again."
            )
        versions = self._values[name]
        element_type = _narrow(element_type)
        if element_type in versions:
            return versions[element_type]
        widest = versions[min(versions, key=lambda each: each or 0)]
        return round_to(widest, element_type)


def round_results(step: Step, outputs: list[Any], types: NodeTypes) -> list[Any]:
    """A step's outputs as the engine would hold them."""
    first_type = types.outputs[0]
    if step.op == "ConstantOfShape" and first_type in FORMATS:  # Its value is converted as a weight is.
        assert first_type is not None
        return [stored_weights(outputs[0], first_type).astype(np.float32)]
    return [round_to(*pair) for pair in zip(outputs, types.outputs, strict=True)]


def round_to(value: Any, element_type: int | None) -> Any:
    """Any type but FP16 and BF16 leaves the value as it is."""
    if element_type in FORMATS and is_fp32(value):
        return rounded(value, FORMATS[element_type])
    return value


def _with_bits(value: Any, bits: int) -> Any:
    if is_fp32(value):
        return with_bits(value, bits)
    return value


def _narrow(element_type: int | None) -> int | None:
    if element_type in FORMATS:
        return element_type
    return None
