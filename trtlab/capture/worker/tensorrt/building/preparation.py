"""The build settings that decide the model and the kind of network: precision, typing and forced sparsity.

Settings that only set something in the builder config belong in `apply_settings`, in config.py.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from trtlab.capture.shared.model_changes import TypeChoices, change_model, choose_types
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.building.network_typing import (
    NetworkTyping,
    choose_typing,
    flags_met_by_model,
)
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.errors import SetupError
from trtlab.core.options.settings import BuildSettings

if TYPE_CHECKING:
    from trtlab.network.conversion.parsed_names import ParsedNames


class PreparedModel(NamedTuple):
    """The ONNX file to parse, and how to build it in the wanted precision."""

    model: Path
    #: See `Build.route`.
    route: str
    typing: NetworkTyping
    #: The user's settings, less the builder flags whose work the model does.
    settings: BuildSettings
    choices: TypeChoices
    #: For finding the kept nodes' layers. None if no node is kept, or the model itself keeps them.
    names: ParsedNames | None = None


def prepare_model(api: Api, request: BuildRequest) -> PreparedModel:
    """Choose the typing, and change the model to suit it. Any copies go beside the plan."""
    settings = request.settings
    typing = choose_typing(
        request, has_strong_types=api.has_strong_types, has_precision_flags=api.has_precision_flags
    )
    for flag in typing.precision_flags:
        if not hasattr(api.trt.BuilderFlag, flag):
            raise SetupError(f"TensorRT {api.trt.__version__} has no {flag}. Use TensorRT 10 or later.")

    choices = choose_types(request.model, settings)
    changed = change_model(request, choices, strongly_typed=typing.strongly_typed)
    if typing.strongly_typed:
        flags = tuple(flag for flag in settings.builder_flags if flag not in flags_met_by_model(request))
        settings = replace(settings, builder_flags=flags)
        return PreparedModel(changed.path, changed.route, typing, settings, choices)

    route = changed.route
    allowed = {*typing.precision_flags, *settings.builder_flags}.difference(request.quantized)
    if route == "as_is" and allowed & {"FP16", "BF16", "INT8"}:
        route = "builder_flag"
    if not choices.kept_nodes:
        return PreparedModel(changed.path, route, typing, settings, choices)
    # It brings onnx, which is slow to import.
    from trtlab.network.conversion.parsed_names import parsed_names

    names = parsed_names(changed.path, request.target.with_suffix(".tidy.onnx"))
    return PreparedModel(names.model, route, typing, settings, choices, names)
