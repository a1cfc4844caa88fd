"""Rewriting an export from opset 18, the oldest that PyTorch writes, to 17, the newest of TensorRT 8.6.

ONNX's own converter cannot go down for Split, Pad or Resize.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import NDArray

EXPORTED_OPSET = 18
LOWERED_OPSET = 17
_PAST_ANY_RANK = 1000
#: The attributes that are new in opset 18, with the value that means what opset 17 does.
_NEW_ATTRIBUTES: dict[str, dict[str, object]] = {
    "Resize": {"antialias": 0, "axes": None, "keep_aspect_ratio_policy": "stretch"},
    "LpPool": {"ceil_mode": 0, "dilations": None},
}

_Edit = Callable[[], None]


def lower_opset(model: ir.Model) -> None:
    """Go down to opset 17 if every node can. Otherwise leave the model as it is."""
    if model.functions or model.opset_imports.get("") != EXPORTED_OPSET:
        return
    edits = []
    for node in model.graph.all_nodes():
        if node.domain or onnx.defs.get_schema(node.op_type, EXPORTED_OPSET).since_version <= LOWERED_OPSET:
            continue
        edit = _edit_for(node)
        if edit is None:
            return
        edits.append(edit)
    for edit in edits:
        edit()
    model.opset_imports[""] = LOWERED_OPSET
    for node in list(model.graph.all_nodes()):
        if node.op_type == "Shape" and not node.domain and node.attributes:
            _slice_the_whole_shape(node)


def _slice_the_whole_shape(node: ir.Node) -> None:
    """TensorRT 8.6 ignores a Shape's `start` and `end`, so a Slice takes their place."""
    assert node.graph is not None
    bounds = []
    for bound, default in (("start", 0), ("end", _PAST_ANY_RANK)):
        value = np.array([node.attributes.get_int(bound, default)], np.int64)
        bounds.append(_add_constant(node, bound, value))
    whole = ir.node("Shape", node.inputs, name=f"{node.name}_whole", metadata_props=dict(node.metadata_props))
    whole.outputs[0].name = f"{node.name}_all_dims"
    node.graph.insert_before(node, whole)
    node.op_type = "Slice"
    node.attributes.clear()
    node.resize_inputs(3)
    for index, operand in enumerate([whole.outputs[0], *bounds]):
        node.replace_input_with(index, operand)


def _add_constant(node: ir.Node, purpose: str, value: NDArray[np.int64]) -> ir.Value:
    assert node.graph is not None
    name = f"{node.name}_{purpose}"
    constant = ir.Value(name=name, const_value=ir.tensor(value, name=name))
    node.graph.register_initializer(constant)
    return constant


def _edit_for(node: ir.Node) -> _Edit | None:
    """What turns a node into its form in opset 17, or None if it has none."""
    operator = node.op_type
    if operator.startswith("Reduce"):
        return _reduce_edit(node)
    if operator == "Split":
        return _split_edit(node)
    if operator == "Pad" and _operand(node, 3) is None:
        return partial(node.resize_inputs, min(len(node.inputs), 3))
    if operator.startswith("Scatter") and _attribute(node, "reduction") not in ("max", "min"):
        return partial(_remove_attributes, node)
    if operator in _NEW_ATTRIBUTES:
        new = _NEW_ATTRIBUTES[operator]
        if all(_attribute(node, name) in (None, default) for name, default in new.items()):
            return partial(_remove_attributes, node, *new)
    return None


def _reduce_edit(node: ir.Node) -> _Edit | None:
    """The axes are an input in opset 18, and an attribute in 17."""
    axes = []
    operand = _operand(node, 1)
    if operand is not None:
        constant = ir.convenience.get_const_tensor(operand)
        if constant is None:
            return None
        axes = constant.numpy().reshape(-1).tolist()
    if not axes and _attribute(node, "noop_with_empty_axes"):
        return None

    def edit() -> None:
        node.resize_inputs(1)
        _remove_attributes(node, "noop_with_empty_axes")
        if axes:
            node.attributes.add(ir.AttrInt64s("axes", axes))

    return edit


def _split_edit(node: ir.Node) -> _Edit | None:
    """Opset 18 can split into a number of parts with a smaller last one. 17 needs their sizes for that."""
    if "num_outputs" not in node.attributes:
        return partial(_remove_attributes, node)
    data = node.inputs[0]
    if data is None or data.shape is None:
        return None
    length = data.shape[node.attributes.get_int("axis", 0)]
    if not isinstance(length, int):
        return None
    count = len(node.outputs)
    part = -(-length // count)
    sizes = np.array([*[part] * (count - 1), length - part * (count - 1)], np.int64)

    def edit() -> None:
        node.resize_inputs(2)
        node.replace_input_with(1, _add_constant(node, "sizes", sizes))
        _remove_attributes(node, "num_outputs")

    return edit


def _operand(node: ir.Node, index: int) -> ir.Value | None:
    if index < len(node.inputs):
        return node.inputs[index]
    return None


def _attribute(node: ir.Node, name: str) -> object:
    if name in node.attributes:
        return node.attributes[name].value
    return None


def _remove_attributes(node: ir.Node, *names: str) -> None:
    for name in names:
        node.attributes.pop(name, None)
