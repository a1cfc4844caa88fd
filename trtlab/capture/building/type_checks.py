"""Checking the options that name nodes and tensors against the model, before any runtime is started."""

from __future__ import annotations

import re
from pathlib import Path

from trtlab.capture.shared.model_changes import choose_types
from trtlab.capture.source import Source
from trtlab.core.errors import InputError, quoted
from trtlab.core.options.settings import BuildSettings
from trtlab.formats.calibration_cache import read_calibration_cache

#: The names that the parser makes up for the tensors between the layers of one node.
_MADE_UP = re.compile(r"\(Unnamed |ONNXTRT_|tmp_weight")
#: What the parser puts after a weight's name for its layer's output, and after a name that is taken.
_PARSER_SUFFIX = re.compile(r"(_\d+)?(_output)?$")
_PRODUCTS = ("Conv", "ConvTranspose", "MatMul", "Gemm")


def check_types(source: Source, settings: BuildSettings, calibration_cache: Path | None) -> list[str]:
    """Refuse a pattern that matches nothing, and a cache that is not the model's. Gives any notices."""
    if source.is_engine:
        return []
    choose_types(source.path, settings)
    if calibration_cache is None:
        return []
    return check_calibration_cache(source, calibration_cache)


def check_calibration_cache(source: Source, path: Path) -> list[str]:
    """TensorRT would build with another model's cache, and leave every layer that has no scale in floats."""
    from trtlab.network.graph import all_nodes, defined_tensors
    from trtlab.network.model_file import read_model

    scales = read_calibration_cache(path).scales
    model = read_model(source.path, weights=False)
    tensors = set(defined_tensors(model.graph))
    nodes = list(all_nodes(model.graph))
    for function in model.functions:
        nodes += all_nodes(function)
    for node in nodes:
        tensors.update([node.name, *node.input, *node.output])

    named = [name for name in scales if not _MADE_UP.match(name)]
    foreign = [name for name in named if tensors.isdisjoint(_model_names(name))]
    # A part has the whole model's cache, which was checked as the part was cut out.
    if not named or (source.part is None and 2 * len(foreign) > len(named)):
        raise InputError(
            f'The calibration cache "{path.name}" is for another model: "{source.name}" lacks '
            f"{len(foreign or scales)} of its {len(scales)} tensors, such as {quoted(foreign or scales, 3)}. "
            "Calibrate this export, since each export names its tensors anew."
        )

    products = [node for node in model.graph.node if node.op_type in _PRODUCTS and node.input]
    unscaled = [node.input[0] for node in products if node.input[0] not in scales]
    if not unscaled:
        return []
    return [
        f"The calibration cache has no scale for the input of {len(unscaled)} of the {len(products)} "
        f"convolutions and matrix products ({quoted(unscaled, 3)}), so those cannot run in INT8. "
        "It may be cut short, or from another version of the model."
    ]


def _model_names(name: str) -> list[str]:
    """What the model may call a tensor of the parsed network."""
    return [name, name.removesuffix("_output"), _PARSER_SUFFIX.sub("", name, count=1)]
