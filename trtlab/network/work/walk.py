"""One walk through a listing at one shape, which finds each tensor's dims and each node's FLOPs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from onnx import TensorProto

from trtlab.core.dims.shapes import Dims
from trtlab.network.work.flops import count_flops
from trtlab.network.work.listing import Body, ListedNode, Listing
from trtlab.network.work.output_dims import infer_outputs
from trtlab.network.work.tensors import RULE_ERRORS, Call, Known, agree, completed, from_type, in_common
from trtlab.network.work.values import with_values

#: Arithmetic on so few known values is on dims. The host does it when the shape is set, and not in a run.
_MAX_SHAPE_VALUES = 8
_TRUE = Known(TensorProto.BOOL, (), (True,))

_Result = tuple[tuple[Known, ...], int | None]


class Walk:
    """`known` has an entry for each of the listing's tensors, and `flops` one for each of its nodes.

    `observed` has the dims that a real run gave some tensors. They fill in where data decides a size.
    """

    def __init__(self, listing: Listing, inputs: Sequence[Known], observed: Mapping[str, Dims]) -> None:
        self._listing = listing
        self._observed = observed
        # Repeated blocks ask the same questions, so most nodes' results are found here.
        self._results: dict[object, _Result] = {}
        self._named_dims = _named_dims(listing, inputs)
        self.known = [tensor.stored for tensor in listing.tensors]
        self.flops: list[int | None] = [None] * len(listing.nodes)
        self._run(listing.main, inputs)

    def _run(self, body: Body, inputs: Sequence[Known]) -> list[Known]:
        for index, known in zip(body.inputs, inputs, strict=False):
            self.known[index] = known
        for index in body.nodes:
            node = self._listing.nodes[index]
            if node.operator == "Constant":
                self.flops[index] = 0
            else:
                self.flops[index] = self._visit(node)
        return [self.known[index] for index in body.outputs]

    def _visit(self, node: ListedNode) -> int | None:
        """Store what is known of the node's outputs, and give its FLOPs."""
        inputs: list[Known | None] = []
        for index in node.inputs:
            if index is None:
                inputs.append(None)
            else:
                inputs.append(self.known[index])
        call = Call(node.proto, tuple(inputs))
        if node.bodies:
            outputs, flops = self._visit_bodies(node, call)
        else:
            outputs, flops = self._infer(node, call)

        if any(output.elements is None for output in outputs):
            pairs = zip(node.outputs, outputs, strict=True)
            outputs = tuple(self._fill_in(node, index, output) for index, output in pairs)
            if flops is None and not node.bodies:
                flops = count_flops(call._replace(outputs=outputs))
        for index, output in zip(node.outputs, outputs, strict=True):
            if index is not None:
                self.known[index] = output
        if node.is_constant:
            return 0
        return flops

    def _infer(self, node: ListedNode, call: Call) -> _Result:
        attributes = tuple(attribute.SerializeToString() for attribute in node.proto.attribute)
        left_out = tuple(index is None for index in node.outputs)
        question = (node.operator, attributes, call.inputs, left_out)
        if question not in self._results:
            call = call._replace(outputs=infer_outputs(call, self._listing.opsets))
            outputs = with_values(call)
            flops = count_flops(call)
            if outputs and all(_is_shape_value(output) for output in outputs):
                flops = 0
            self._results[question] = (outputs, flops)
        return self._results[question]

    def _fill_in(self, node: ListedNode, index: int | None, known: Known) -> Known:
        """Add what a run or the model's own declaration says, as for a plugin's output."""
        if index is None or known.elements is not None:
            return known
        tensor = self._listing.tensors[index]
        observed = self._observed.get(tensor.name)
        if observed is not None and node.inside is None and min(observed, default=0) >= 0:
            known = completed(known, Known(dims=observed))
        if tensor.declared is None:
            return known
        declared = from_type(tensor.declared, self._named_dims)
        # Fixed dims in a dynamic model may be those of the export, from before its inputs were made dynamic.
        may_be_stale = self._is_dynamic and from_type(tensor.declared).elements is not None
        if known.dims is None and not may_be_stale and self._declarations_hold:
            return completed(known, declared)
        return completed(known, Known(declared.element_type))

    @cached_property
    def _is_dynamic(self) -> bool:
        inputs = [self._listing.tensors[index].declared for index in self._listing.main.inputs]
        return any(declared is None or from_type(declared).elements is None for declared in inputs)

    @cached_property
    def _declarations_hold(self) -> bool:
        """Whether the declared dims fit those found so far."""
        for tensor, known in zip(self._listing.tensors, self.known, strict=True):
            if tensor.declared is not None and not agree(known, from_type(tensor.declared, self._named_dims)):
                return False
        return True

    def _visit_bodies(self, node: ListedNode, call: Call) -> _Result:
        """The holder itself has no FLOPs if all of its bodies' are known, and else has unknown ones."""
        try:
            outputs = _CONTROL_FLOW[node.operator](self, node, call)
        except RULE_ERRORS:
            outputs = []
            for body in node.bodies.values():
                self._repeat(body, None)
        outputs += [Known()] * len(node.outputs)
        flops: int | None = 0
        for body in node.bodies.values():
            if any(self.flops[index] is None for index in body.nodes):
                flops = None
        return tuple(outputs[: len(node.outputs)]), flops

    def _repeat(self, body: Body, times: int | None) -> None:
        """Scale a body's FLOPs by how often it runs, which may be unknown."""
        for index in body.nodes:
            flops = self.flops[index]
            if times == 0 or flops == 0:
                self.flops[index] = 0
            elif times is None or flops is None:
                self.flops[index] = None
            else:
                self.flops[index] = flops * times
            for inner in self._listing.nodes[index].bodies.values():
                self._repeat(inner, times)

    def _if(self, node: ListedNode, call: Call) -> list[Known]:
        then_branch = node.bodies["then_branch"]
        else_branch = node.bodies["else_branch"]
        then_outputs = self._run(then_branch, ())
        else_outputs = self._run(else_branch, ())
        condition = call.input(0).values
        if condition is None:
            self._repeat(then_branch, None)
            self._repeat(else_branch, None)
            return [in_common(*pair) for pair in zip(then_outputs, else_outputs, strict=True)]
        if condition[0]:
            self._repeat(else_branch, 0)
            return then_outputs
        self._repeat(then_branch, 0)
        return else_outputs

    def _loop(self, node: ListedNode, call: Call) -> list[Known]:
        body = node.bodies["body"]
        carried = [call.input(index) for index in range(2, len(call.inputs))]
        counter = Known(TensorProto.INT64, ())
        carried, outputs = self._run_trips(body, [counter, _TRUE], carried, [], first_carried_output=1)

        trips = None
        never_breaks = not call.has_input(1) or call.input(1).values == outputs[0].values == (True,)
        if never_breaks and call.has_input(0) and call.input(0).values is not None:
            trips = max(0, int(call.input(0).array().item()))
        self._repeat(body, trips)
        return carried + [_stacked(output, trips, 0) for output in outputs[1 + len(carried) :]]

    def _scan(self, node: ListedNode, call: Call) -> list[Known]:
        body = node.bodies["body"]
        scanned_count = call.attribute("num_scan_inputs")
        carried_count = len(call.inputs) - scanned_count
        trips = None
        slices = []
        for number, axis in enumerate(call.attribute("scan_input_axes", [0] * scanned_count)):
            scanned = call.input(carried_count + number)
            if scanned.dims is None:
                slices.append(scanned)
                continue
            dims = list(scanned.dims)
            trips = dims.pop(axis)
            slices.append(Known(scanned.element_type, tuple(dims)))
        carried = [call.input(index) for index in range(carried_count)]
        carried, outputs = self._run_trips(body, [], carried, slices, first_carried_output=0)
        self._repeat(body, trips)

        collected = outputs[carried_count:]
        axes = call.attribute("scan_output_axes", [0] * len(collected))
        return carried + [_stacked(output, trips, axis) for output, axis in zip(collected, axes, strict=True)]

    def _run_trips(
        self,
        body: Body,
        before: list[Known],
        carried: list[Known],
        after: list[Known],
        first_carried_output: int,
    ) -> tuple[list[Known], list[Known]]:
        """What holds on every trip for the carried tensors, and for the body's outputs.

        A dim that changes from one trip to the next becomes unknown, and the body is walked again.
        """
        while True:
            outputs = self._run(body, [*before, *carried, *after])
            pairs = zip(carried, outputs[first_carried_output:], strict=False)
            lasting = [in_common(given, returned) for given, returned in pairs]
            if lasting == carried:
                return carried, outputs
            carried = lasting


_CONTROL_FLOW = {"If": Walk._if, "Loop": Walk._loop, "Scan": Walk._scan}


def _is_shape_value(known: Known) -> bool:
    return known.values is not None and len(known.values) <= _MAX_SHAPE_VALUES


def _stacked(known: Known, trips: int | None, axis: int) -> Known:
    """A loop's output that collects a tensor from each trip."""
    if known.dims is None:
        return Known(known.element_type)
    dims = list(known.dims)
    dims.insert(axis % (len(dims) + 1), trips)
    return Known(known.element_type, tuple(dims))


def _named_dims(listing: Listing, inputs: Sequence[Known]) -> dict[str, int]:
    """The size of each symbolic dim of the inputs, less any name that stands for several sizes."""
    sizes: dict[str, set[int]] = {}
    for index, known in zip(listing.main.inputs, inputs, strict=True):
        declared = listing.tensors[index].declared
        if declared is None:
            continue
        for dim, size in zip(declared.tensor_type.shape.dim, known.dims or (), strict=False):
            if dim.dim_param.isidentifier() and dim.dim_param != "None" and size is not None:
                sizes.setdefault(dim.dim_param, set()).add(size)
    return {name: min(found) for name, found in sizes.items() if len(found) == 1}
