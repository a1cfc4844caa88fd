"""Checking that an export holds for all the shapes that are asked for.

PyTorch traces one path through `forward`, and notes what it assumed of the dims on the way, such as
`sequence <= 512`. The ONNX model keeps none of that, and would quietly give wrong answers elsewhere. Many
assumptions are harmless, such as `batch != 1` for a choice of strides. So where one fails, the traced graph
is run beside the module itself.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from trtlab.core.dims.axes import find_axes, shape_at
from trtlab.core.dims.shapes import Place, Shape, TensorSpec, format_shape
from trtlab.core.errors import InputError
from trtlab.formats.samples.arrays import as_array
from trtlab.network.feeds import make_feeds
from trtlab.network.pytorch.borrowing import borrowed
from trtlab.network.pytorch.detection import module_name
from trtlab.network.pytorch.failures import line_of, short_reason
from trtlab.network.pytorch.flat_module import INNER, FlatModule, as_tensor
from trtlab.network.pytorch.source_lines import Line, own_line

#: The relative error up to which two runs agree. A module may take a fused path that rounds differently.
_TOLERANCE = 1e-3
_HALF_TOLERANCE = 5e-2


class _Assumption(NamedTuple):
    #: A SymPy condition on the exporter's symbols.
    condition: Any
    line: Line | None


class Trace:
    """A `torch.export.ExportedProgram`, and what it assumed of its inputs' dims."""

    def __init__(self, program: Any, flat: FlatModule) -> None:
        self._program = program
        self._flat = flat
        self._name = module_name(getattr(flat, INNER))
        nodes = {node.name: node for node in program.graph.nodes}
        fakes = [nodes[name].meta["val"] for name in program.graph_signature.user_inputs]
        self._environment = fakes[0].fake_mode.shape_env
        #: Each input dim as a number, or as a SymPy expression of the exporter's symbols.
        self.dims: dict[Place, Any] = {}
        for name, fake in zip(flat.input_names, fakes, strict=True):
            for index, size in enumerate(fake.shape):
                self.dims[Place(name, index)] = _expression(size)

    def check_dynamic(self, shapes: Sequence[Shape]) -> None:
        """Refuse an export in which PyTorch fixed a dim that must take another size."""
        for place, size in self.dims.items():
            if not isinstance(size, int):
                continue
            others = [place.size_in(shape) for shape in shapes if place.size_in(shape) != size]
            if not others:
                continue
            raise InputError(
                f'{self._name} fixes dimension {place.dim_index} of "{place.input_name}" at {size}'
                f"{_at(self._line_that_fixed(size))}, so it cannot be {others[0]}. Give that dim one size, or "
                "change the module: it must take sizes from `.shape`, with no int(), len() or loop over them."
            )

    def check_assumptions(
        self, inputs: Sequence[TensorSpec], needed: Sequence[Shape], example: Mapping[str, Any]
    ) -> None:
        """Refuse an export that differs from the module at a needed shape, or between those."""
        probes = sorted([*needed, *_mixed_shapes(inputs, needed)], key=_element_count)
        values = [self._symbol_values(shape) for shape in probes]
        checked: list[Shape] = []
        for assumption in self._assumptions():
            breaking = [shape for shape, each in zip(probes, values, strict=True) if _fails(assumption, each)]
            if not breaking or any(shape in checked for shape in breaking):
                continue
            # The smallest is the quickest. If the module refuses it, the user has to know only if it is needed.
            for shape in [breaking[0], *(shape for shape in breaking[1:] if shape in needed)]:
                if self._compare(inputs, shape, example, assumption, is_needed=shape in needed):
                    checked.append(shape)
                    break

    def _assumptions(self) -> Iterator[_Assumption]:
        environment = self._environment
        for asserts in environment.deferred_runtime_asserts.values():
            for each in asserts:
                lines = [Line(frame.filename, frame.lineno) for frame in each.stack.summary()]
                yield _Assumption(each.expr, own_line(lines))
        for guard in environment.guards:
            yield _Assumption(guard.expr, _line_at(guard.sloc))
        for symbol, bounds in self._program.range_constraints.items():
            places = environment.var_to_range_sloc.get(symbol)
            if places is not None:
                yield _Assumption(symbol >= bounds.lower, _line_at(places.lower))
                yield _Assumption(symbol <= bounds.upper, _line_at(places.upper))

    def _symbol_values(self, shape: Shape) -> dict[Any, int]:
        values = {}
        for place, size in self.dims.items():
            if not isinstance(size, int):
                values[size] = place.size_in(shape)
        for symbol, replacement in self._environment.replacements.items():
            values[symbol] = replacement.xreplace(values)
        return values

    def _line_that_fixed(self, size: int) -> Line | None:
        for symbol, replacement in self._environment.replacements.items():
            if replacement == size:
                return _line_at(self._environment.replacements_slocs.get(symbol))
        return None

    def _compare(
        self,
        inputs: Sequence[TensorSpec],
        shape: Shape,
        example: Mapping[str, Any],
        assumption: _Assumption,
        is_needed: bool,
    ) -> bool:
        """Run the module and the traced graph at a shape, and say whether the module took it."""
        given = {name: as_array(tensor) for name, tensor in example.items() if tensor.numel()}
        feeds = make_feeds(inputs, shape, given)

        def fresh_tensors() -> list[Any]:
            torch.manual_seed(0)
            return [as_tensor(feeds[name]).to(tensor.device) for name, tensor in example.items()]

        try:
            with borrowed(self._flat, to_run=True):
                expected = list(self._flat(*fresh_tensors()).values())
        except Exception as error:
            if not is_needed or isinstance(error, torch.OutOfMemoryError):
                return False
            raise InputError(
                f"{self._name} itself fails at {format_shape(shape)}{_at(line_of(error))}, with "
                f"{short_reason(error)}\nKeep the profile to the shapes that it takes."
            ) from error
        try:
            is_same = _agree(expected, self._run_graph(fresh_tensors()))
        except (RuntimeError, IndexError, ValueError, ZeroDivisionError):
            is_same = False
        if is_same:
            return True
        raise InputError(
            f"The export of {self._name} would be wrong at {format_shape(shape)}. PyTorch followed only the "
            f"path for {self._in_words(assumption.condition, inputs)}{_at(assumption.line)}. "
            "Keep the profile to that side, or use torch.cond there."
        )

    def _run_graph(self, tensors: list[Any]) -> list[Any]:
        """Run the graph without the checks of its inputs' dims that the program would make."""
        program = self._program
        stored = {**program.state_dict, **program.constants}
        signature = program.graph_signature
        arguments = []
        for spec in signature.input_specs:
            if spec.kind.name == "USER_INPUT":
                arguments.append(tensors.pop(0))
            else:
                arguments.append(stored[spec.target])
        with torch.no_grad():
            results = zip(signature.output_specs, program.graph_module(*arguments), strict=True)
        return [result for spec, result in results if spec.kind.name == "USER_OUTPUT"]

    def _in_words(self, condition: Any, inputs: Sequence[TensorSpec]) -> str:
        """A condition with our names for the dims, such as `batch != 1`."""
        names = {}
        for spec in inputs:
            for index, dim in enumerate(spec.dims):
                names[str(self.dims[Place(spec.name, index)])] = str(dim)
        text = str(condition)
        if condition.is_Relational:
            text = f"{condition.lhs} {condition.rel_op} {condition.rhs}"
        return re.sub(r"\bs\d+\b", lambda symbol: names.get(symbol[0], symbol[0]), text)


def _expression(size: Any) -> Any:
    if isinstance(size, int):
        return size
    if size.node.expr.is_number:
        return int(size.node.expr)
    return size.node.expr


def _fails(assumption: _Assumption, values: Mapping[Any, int]) -> bool:
    """A condition that also depends on the data has no answer here, and does not fail."""
    try:
        return str(assumption.condition.subs(values)) == "False"
    except (ZeroDivisionError, AssertionError):
        return True


def _mixed_shapes(inputs: Sequence[TensorSpec], needed: Sequence[Shape]) -> Iterator[Shape]:
    """The first needed shape, with one axis at a time at its ends, at 1, and one step from its own size."""
    axes = find_axes(inputs)
    usual = {axis.name: axis.places[0].size_in(needed[0]) for axis in axes}
    for axis in axes:
        sizes = [axis.places[0].size_in(shape) for shape in needed]
        for size in sorted({min(sizes), max(sizes), 1, usual[axis.name] - 1, usual[axis.name] + 1}):
            if min(sizes) <= size <= max(sizes):
                yield shape_at(inputs, usual | {axis.name: size})


def _element_count(shape: Shape) -> int:
    return sum(math.prod(dims) for dims in shape.values())


def _agree(expected: Sequence[Any], actual: Sequence[Any]) -> bool:
    if [each.shape for each in expected] != [each.shape for each in actual]:
        return False
    for wanted, got in zip(expected, actual, strict=True):
        tolerance = _TOLERANCE
        if wanted.dtype in (torch.float16, torch.bfloat16) or wanted.is_cuda:
            tolerance = _HALF_TOLERANCE  # On a GPU, PyTorch computes FP32 convolutions in TF32.
        wanted = wanted.double().nan_to_num(0, 0, 0)
        got = got.double().nan_to_num(0, 0, 0)
        if (wanted - got).norm() > tolerance * wanted.norm():
            return False
    return True


def _line_at(location: Any) -> Line | None:
    """The user's line in one of the exporter's locations."""
    frame = getattr(location, "framework_loc", None)
    if frame is None or isinstance(frame, str):
        return None
    return own_line([Line(frame.filename, frame.lineno)])


def _at(line: Line | None) -> str:
    if line is None:
        return ""
    return f" ({line.with_code})"
