"""Giving the network's inputs and outputs their types and formats, as trtexec's I/O format flags do."""

from __future__ import annotations

from typing import Any

from trtlab.capture.shared.model_changes import TypeChoices
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.dtypes import canonical
from trtlab.core.errors import InputError, SetupError


def set_io_types(api: Api, log: Log, network: Any, choices: TypeChoices, strongly_typed: bool) -> None:
    """A strongly typed network has its types from the converted model, and takes only the formats."""
    for tensor in io_tensors(network):
        if tensor.name in choices.io_types and not strongly_typed:
            _set_type(api, log, tensor, choices.io_types[tensor.name])
        if tensor.name in choices.io_formats:
            _set_formats(api, log, tensor, choices.io_formats[tensor.name])


def io_tensors(network: Any) -> list[Any]:
    inputs = [network.get_input(index) for index in range(network.num_inputs)]
    return inputs + [network.get_output(index) for index in range(network.num_outputs)]


def data_type(api: Api, name: str) -> Any:
    """The member of `DataType` for our name of a type, such as "fp16"."""
    members = api.trt.DataType.__members__
    for member_name, member in members.items():
        if canonical(member_name) == name.upper():
            return member
    raise SetupError(f"TensorRT {api.trt.__version__} has no type {name.upper()}. Use TensorRT 10 or later.")


def _set_type(api: Api, log: Log, tensor: Any, name: str) -> None:
    wanted = data_type(api, name)
    log.clear()
    tensor.dtype = wanted
    if log.messages("E"):
        raise InputError(f'TensorRT cannot hold "{tensor.name}" as {name}: {log.cause()}.')


def _set_formats(api: Api, log: Log, tensor: Any, names: tuple[str, ...]) -> None:
    mask = 0
    for name in names:
        if not hasattr(api.trt.TensorFormat, name):
            raise SetupError(f"TensorRT {api.trt.__version__} has no format {name}. Choose another.")
        mask |= 1 << int(getattr(api.trt.TensorFormat, name))
    log.clear()
    tensor.allowed_formats = mask
    if log.messages("E"):
        raise InputError(f'TensorRT cannot hold "{tensor.name}" as {"+".join(names)}: {log.cause()}.')
