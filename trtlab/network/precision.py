"""Converting a model's precision, for runtimes that take their types from the model."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

import onnx
from onnx import TensorProto

from trtlab.core.errors import InputError
from trtlab.network.conversion.retyping import apply_plan
from trtlab.network.conversion.type_plan import TypePlan
from trtlab.network.graph import with_inferred_types
from trtlab.network.model_file import load_external_data, read_model, write_model
from trtlab.network.tidying import tidy_model

#: The types that a Cast at the model's inputs and outputs can make.
ONNX_TYPES = {
    "FP32": TensorProto.FLOAT,
    "FP16": TensorProto.FLOAT16,
    "BF16": TensorProto.BFLOAT16,
    "INT64": TensorProto.INT64,
    "INT32": TensorProto.INT32,
    "UINT8": TensorProto.UINT8,
    "BOOL": TensorProto.BOOL,
}
#: Before this version of the format, every initializer had to be an input too.
_IR_WITH_PLAIN_WEIGHTS = 4
#: The first in which a Cast takes BF16.
_CAST_OPSET = 13


def convert_to_half(
    source: Path,
    target: Path,
    precision: str = "fp16",
    kept: Collection[str] = (),
    io_types: Mapping[str, str] | None = None,
) -> None:
    """Write an "fp16" or "bf16" copy of a model of any size. With "fp32", only the other two apply.

    The `kept` nodes, as `find_kept_nodes` names them, compute in FP32. The inputs and outputs keep their
    types, but for those in `io_types`.
    """
    model = read_for_conversion(source)
    plan = plan_types(model, precision, kept, io_types or {})
    load_external_data(model, source)
    apply_plan(model, plan)
    write_model(model, target)


def read_for_conversion(source: Path) -> onnx.ModelProto:
    """The model as a `TypePlan` needs it: tidy, and with its tensors' types. External data is not loaded."""
    model = with_inferred_types(tidy_model(read_model(source)))
    _drop_weights_from_inputs(model)
    _import_standard_operators(model)
    return model


def plan_types(
    model: onnx.ModelProto, precision: str, kept: Collection[str], io_types: Mapping[str, str]
) -> TypePlan:
    """The types that `convert_to_half` gives to a model from `read_for_conversion`."""
    io_codes = {name: ONNX_TYPES[data_type] for name, data_type in io_types.items()}
    plan = TypePlan(model, ONNX_TYPES[precision.upper()], kept, io_codes)
    if precision == "bf16" and TensorProto.FLOAT16 in plan.original.values():
        raise InputError("The model is already in FP16, so it cannot become BF16. Give its FP32 export.")
    return plan


def _drop_weights_from_inputs(model: onnx.ModelProto) -> None:
    """Old exporters list the weights as inputs too, where they would keep their type."""
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    for index in reversed(range(len(graph.input))):
        if graph.input[index].name in weights:
            del graph.input[index]
    model.ir_version = max(model.ir_version, _IR_WITH_PLAIN_WEIGHTS)


def _import_standard_operators(model: onnx.ModelProto) -> None:
    """A model that is all plugins need not import ONNX's own operators, and the casts are such."""
    if not any(opset.domain in ("", "ai.onnx") for opset in model.opset_import):
        model.opset_import.add(domain="", version=_CAST_OPSET)
