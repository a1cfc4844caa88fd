"""What a log says of shapes: the optimisation profiles, the I/O tensors, and the shape that ran."""

from __future__ import annotations

import re

from trtlab.core.dims.shapes import Dims, Shape, TensorSpec, parse_shape
from trtlab.core.dtypes import canonical
from trtlab.formats.trtexec.log.overrides import correct_shapes
from trtlab.formats.trtexec.options import DIMS, parse_dims
from trtlab.formats.trtexec.record import DimsRange, Record, dynamic_as_none

_NAME = r"(.{1,1000}?)"
#: Older versions print "Created input binding for x ...", and newer ones "Input binding for x ...".
_BINDING = re.compile(
    rf"^(?:Created (input|output)|(Input|Output)) binding for {_NAME} with dimensions {DIMS}?"
    r"(?: and type (\w+))?(?: is created\.)? *$",
    re.M,
)
#: In these three, the first group is "shape" for a shape tensor.
_SET_SHAPE = re.compile(rf"^Set (?:shape of input|input (shape)) tensor {_NAME} to: {DIMS} *$", re.M)
_SET_RANGE = re.compile(
    rf"^Set (?:shape of input|input (shape)) tensor {_NAME} for optimization profile (\d{{1,4}}) to: "
    rf"MIN={DIMS} OPT={DIMS} MAX={DIMS} *$",
    re.M,
)
_ENGINE_RANGE = re.compile(
    rf"^Model (input) {_NAME} \(profile (\d{{1,4}})\): min={DIMS}, opt={DIMS}, max={DIMS} *$", re.M
)
_MAX_SHAPES_FLAG_LENGTH = 5000


def read_shapes(record: Record, messages: str) -> None:
    """Fill in the record's ranges, I/O tensors and shape. Each step overrules the one before it."""
    if not record.shape:
        record.shape = _parse_shapes_flag(record.flags.get("shapes", ""))
    asked = dict(record.shape)
    _read_ranges(record, messages)
    _read_set_shapes(record, messages)
    _read_bindings(record, messages)
    correct_shapes(record, messages, asked)


def _parse_shapes_flag(value: str) -> Shape:
    """The inputs that `--shapes` names, without wildcards and dims too large to be real."""
    if not value or len(value) >= _MAX_SHAPES_FLAG_LENGTH:
        return {}
    try:
        given = parse_shape(value.replace("'", ""))
    except ValueError:
        return {}
    shape = {}
    for name, dims in given.items():
        if "*" not in name and all(abs(dim) < 10**18 for dim in dims):
            shape[name] = dims
    return shape


def _read_ranges(record: Record, messages: str) -> None:
    lines = _ENGINE_RANGE.findall(messages) + _SET_RANGE.findall(messages)
    for kind, name, profile, low, opt, high in lines:
        ranges = record.ranges.setdefault(int(profile), {})
        ranges[name] = DimsRange(parse_dims(low), parse_dims(opt), parse_dims(high))
        if kind == "shape":
            record.shape_tensors.add(name)


def _read_set_shapes(record: Record, messages: str) -> None:
    for kind, name, dims in _SET_SHAPE.findall(messages):
        record.shape[name] = parse_dims(dims)
        if kind == "shape":
            record.shape_tensors.add(name)


def _read_bindings(record: Record, messages: str) -> None:
    """A shape tensor is given by its values. For any other input, the dims that were bound are what ran."""
    bound_shape = {}
    for old_mode, new_mode, name, printed_dims, dtype in _BINDING.findall(messages):
        dims = parse_dims(printed_dims or "scalar")
        spec = TensorSpec(name, canonical(dtype), dynamic_as_none(dims))
        if old_mode == "output" or new_mode == "Output":
            record.outputs[name] = spec
            continue
        record.inputs[name] = spec
        given = record.shape.get(name, dims)
        if _is_bound_as_shape_tensor(given, dims):
            record.shape_tensors.add(name)
        if name in record.shape_tensors:
            bound_shape[name] = given
        else:
            bound_shape[name] = dims
    if bound_shape:
        record.shape = bound_shape


def _is_bound_as_shape_tensor(given: Dims, bound: Dims) -> bool:
    """Whether N given numbers were bound as a vector of N. With N = 1 it could be an overridden shape."""
    return given != bound and bound == (len(given),) and len(given) != 1
