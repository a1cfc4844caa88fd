"""Runs of the float model in which some nodes read quantized values, as they do in the engine."""

from __future__ import annotations

import time
from collections.abc import Iterable

from trtlab.capture.shared.protocol import FaultRequest
from trtlab.capture.worker.faults.int8.pairs import Pair, find_quantization
from trtlab.capture.worker.faults.trials import Trials
from trtlab.core.diagnosis.faults import worst_error
from trtlab.core.errors import InputError
from trtlab.network.conversion.unquantizing import leave_unquantized
from trtlab.network.quantization import QUANTIZED_OPERATORS, quantize_to_int8
from trtlab.network.rounding.float_formats import FORMATS
from trtlab.network.rounding.program import Program
from trtlab.network.rounding.stepping import MODEL_OUTPUT, Arithmetic


class QuantizedTrials(Trials):
    """The model is calibrated once, as a build does it. Its scales do not depend on what is kept."""

    def __init__(self, request: FaultRequest) -> None:
        started = time.monotonic()
        #: Whether the model came with its Q/DQ nodes. Its float model is then the one with them bypassed.
        self.has_own_pairs = bool(request.quantized)
        quantized = request.model
        if not self.has_own_pairs:
            if not request.calibration:
                raise InputError("INT8 needs calibration data, or a model with Q/DQ nodes.")
            quantized = request.scratch / "search.int8.onnx"
            quantize_to_int8(request.model, quantized, request.calibration)
        self.quantization = find_quantization(Program(quantized))
        self.reads = self.quantization.reads

        float_model = request.model
        if self.has_own_pairs:
            float_model = request.scratch / "search.float.onnx"
            names = {name for reads in self.reads.values() for read in reads for name in read.pair.node_names}
            leave_unquantized(request.model, float_model, names)
        super().__init__(request, float_model)
        self._started = started
        has_half_types = any(element_type in FORMATS for element_type in self.program.types.values())
        self._has_16_bits = has_half_types or bool(self._choices.io_types)
        #: The nodes that read quantized values, less those that the user keeps, in the order of running.
        self.readers = self.map.in_order(node for node, _ in self.quantizers(()) if node in self.map.nodes)

    def arithmetic(self, kept: Iterable[str] = ()) -> Arithmetic:
        plan = None
        if self._has_16_bits:
            nodes = self.given | self.map.with_bodies(kept)
            plan = self.program.plan("fp32", nodes, self._choices.io_types)
        return Arithmetic(plan, quantizers=self.quantizers(kept))

    def quantizers(self, kept: Iterable[str]) -> dict[tuple[str, int], Pair]:
        """The pair before each input of a node, and each output of the model, with these nodes kept."""
        kept = self.given | self.map.with_bodies(kept)
        reads = [read for node, reads in self.reads.items() if node not in kept for read in reads]
        if self.has_own_pairs:
            reads = [read for read in reads if not kept.issuperset(read.pair.node_names)]
            return {(read.node, read.position): read.pair for read in reads}

        # Calibration gives a tensor a pair only for a product's sake, and then all of its readers use it.
        made = {read.pair for read in reads if self.is_product(read.node)}
        quantizers = {(read.node, read.position): read.pair for read in reads if read.pair in made}
        for name, pair in self.quantization.outputs.items():
            if pair in made:
                quantizers[name, MODEL_OUTPUT] = pair
        return quantizers

    def is_product(self, node: str) -> bool:
        """Whether it is one of those that gain from being quantized."""
        if self.has_own_pairs:
            return self.map.nodes[node].is_product
        return self.map.nodes[node].op in QUANTIZED_OPERATORS

    def sensitivity(self, node: str) -> float:
        """The outputs' error if only this node reads quantized values."""
        quantizers = {(node, read.position): read.pair for read in self.reads[node]}
        return worst_error(self.errors_of(Arithmetic(quantizers=quantizers))) or 0.0
