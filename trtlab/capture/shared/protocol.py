"""What the worker is asked, and what it answers with."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from msgspec import Struct

from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.layers import Layer
from trtlab.core.measurements import Measurement
from trtlab.core.settings import BuildSettings
from trtlab.core.study_data import EngineMemory


class BuildRequest(Struct, frozen=True):
    name: str
    model: Path
    inputs: tuple[TensorSpec, ...]
    profiles: tuple[Profile, ...]
    settings: BuildSettings
    #: Where the plan goes. Its folder also takes a converted model.
    target: Path
    timing_cache: Path | None = None
    #: Build the engine that tells its tensors' dims, and not the one to measure.
    traced: bool = False
    #: The types of the model's own Q/DQ nodes.
    quantized: tuple[str, ...] = ()
    #: The inputs whose data decides some tensor's size.
    sizing: tuple[str, ...] = ()
    #: If there are any, the model is quantized to INT8 on these batches.
    calibration: tuple[dict[str, Any], ...] = ()


class Loaded(Struct, frozen=True):
    """What a runtime tells of a model or engine that it has loaded."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    profiles: tuple[Profile, ...]
    layers: tuple[Layer, ...]
    memory: EngineMemory


class Measured(Struct, frozen=True):
    measurement: Measurement
    #: The whole layer list, if running at this shape told more of it.
    layers: tuple[Layer, ...] | None = None
