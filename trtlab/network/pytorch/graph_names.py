"""Giving an exported graph the names that its user knows: of dims, modules, weights and source lines."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import onnx_ir as ir
from msgspec.structs import replace

from trtlab.core.dims.axes import dynamic_dims
from trtlab.core.dims.shapes import Place, TensorSpec
from trtlab.network.pytorch.flat_module import INNER
from trtlab.network.pytorch.source_lines import lines_in, own_line
from trtlab.network.work.origins import CLASS_HIERARCHY, NAME_SCOPES, SOURCE_LINE, STACK_TRACE

_SYMBOL = re.compile(r"\bs\d+\b")


def traced_inputs(planned: Sequence[TensorSpec], traced: Mapping[Place, Any]) -> tuple[TensorSpec, ...]:
    """The planned inputs, with what the exporter found: dims that are fixed, equal or sums of others."""
    names = _symbol_names(planned, traced)
    inputs = []
    for spec in planned:
        dims: list[int | str | None] = []
        for index, planned_dim in enumerate(spec.dims):
            size = traced[Place(spec.name, index)]
            if isinstance(size, int):
                dims.append(size)
            elif names.keys() >= set(_SYMBOL.findall(str(size))):
                dims.append(_with_names(str(size), names))
            else:
                dims.append(planned_dim)
        inputs.append(replace(spec, dims=tuple(dims)))
    return tuple(inputs)


def name_dims(model: ir.Model, inputs: Sequence[TensorSpec], traced: Mapping[Place, Any]) -> None:
    """Replace the exporter's symbols, such as `s77`, in every tensor's shape."""
    names = _symbol_names(inputs, traced)
    for value in _values(model):
        if value.shape is None:
            continue
        dims: list[int | str | None] = []
        for dim in value.shape:
            if isinstance(dim, int):
                dims.append(dim)
            else:
                dims.append(dim.value and _with_names(dim.value, names))
        value.shape = ir.Shape(dims)
    for value, spec in zip(model.graph.inputs, inputs, strict=True):
        value.shape = ir.Shape(spec.dims)


def name_origins(model: ir.Model) -> None:
    """Leave on each node only its modules and its source line, and take our wrapper out of all names.

    The exporter's other notes hold local paths, and differ from run to run, which would defeat the cache.
    """
    labels: dict[str, str | None] = {}
    for node in model.graph.all_nodes():
        notes = dict(node.metadata_props)
        node.metadata_props.clear()
        if NAME_SCOPES in notes:
            scopes = ast.literal_eval(notes[NAME_SCOPES])
            classes = ast.literal_eval(notes.get(CLASS_HIERARCHY, "[]"))
            if INNER in scopes[1:2]:
                scopes = ["", *(_without_wrapper(scope) for scope in scopes[2:])]
                classes = classes[1:]
            node.metadata_props[NAME_SCOPES] = repr(scopes)
            node.metadata_props[CLASS_HIERARCHY] = repr(classes)
        trace = notes.get(STACK_TRACE, "")
        if trace not in labels:
            line = own_line(lines_in(trace))
            labels[trace] = line and line.label
        label = labels[trace]
        if label:
            node.metadata_props[SOURCE_LINE] = label

    model.graph.metadata_props.clear()
    taken = {value.name for value in _values(model)}
    for value in list(_values(model)):
        value.metadata_props.clear()
        name = _without_wrapper(value.name or "")
        if name not in taken:
            value.name = name


def _without_wrapper(name: str) -> str:
    return name.removeprefix(f"{INNER}.")


def _symbol_names(inputs: Sequence[TensorSpec], traced: Mapping[Place, Any]) -> dict[str, str]:
    """Our name for each of the exporter's symbols. Dims that either of us ties get the first one's name."""
    names: dict[str, str] = {}
    for dim in dynamic_dims(inputs):
        symbols = [str(traced[place]) for place in dim.places if _SYMBOL.fullmatch(str(traced[place]))]
        name = next((names[symbol] for symbol in symbols if symbol in names), dim.name)
        for symbol in symbols:
            names.setdefault(symbol, name)
    return names


def _with_names(text: str, names: Mapping[str, str]) -> str:
    return _SYMBOL.sub(lambda symbol: names.get(symbol[0], symbol[0]), text)


def _values(model: ir.Model) -> Iterator[ir.Value]:
    for graph in model.graphs():
        yield from graph.inputs
        yield from graph.initializers.values()
        for node in graph:
            yield from node.outputs
