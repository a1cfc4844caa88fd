"""What a command line has to know of a build."""

from __future__ import annotations

from dataclasses import dataclass

from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.environment import Environment
from trtlab.core.options.settings import BuildSettings
from trtlab.core.study.part import PartOrigin
from trtlab.core.study.study_data import Build

HALF_PRECISIONS = ("fp16", "bf16")


class NoCommandError(Exception):
    """No command line builds this engine. The message is the reason, as a clause."""


@dataclass(frozen=True)
class Recipe:
    """A model, a runtime and a build. For a build that is only planned, give `Build(settings, route="")`."""

    #: The ONNX file, as the command is to name it.
    model: str
    environment: Environment
    build: Build
    profiles: tuple[Profile, ...] = ()
    #: With the types that they have in the engine.
    inputs: tuple[TensorSpec, ...] = ()
    outputs: tuple[TensorSpec, ...] = ()
    weight_streaming_budget: int | str | None = None
    #: Set if the engine is of a part of `model`. The profiles, inputs and outputs above are the part's.
    part: PartOrigin | None = None

    @property
    def settings(self) -> BuildSettings:
        return self.build.settings

    @property
    def release(self) -> int:
        """TensorRT's major version. TensorRT-RTX has the flags of 11, and so has an unknown version."""
        major = (self.environment.version or "").partition(".")[0]
        if self.environment.backend == "rtx" or not major.isdecimal():
            return 11
        return int(major)

    @property
    def is_strongly_typed(self) -> bool:
        if self.build.strongly_typed is not None:
            return self.build.strongly_typed
        return self.release >= 11 or self.settings.strongly_typed or self.settings.weight_streaming

    @property
    def is_quantized_here(self) -> bool:
        """Whether trtlab added Q/DQ nodes to the model, or took some out."""
        if self.build.route:
            return self.build.route == "quantized"
        return self.settings.precision == "int8" and self.build.calibration_cache is None

    @property
    def builder_flags(self) -> list[str]:
        """The user's builder flags, and those that the precision and the model's Q/DQ nodes call for."""
        flags = [*self.build.precision_flags, *self.settings.builder_flags]
        if self.settings.precision not in ("fp32", "best"):
            flags.insert(0, self.settings.precision.upper())
        if self.build.calibration_cache is not None:
            flags.append("INT8")
        return list(dict.fromkeys(flags))


def specs_by_tensor(specs: tuple[str, ...], tensors: tuple[TensorSpec, ...]) -> list[tuple[TensorSpec, str]]:
    """Pair each input, or each output, with its item of `input_formats` or `output_formats`."""
    if len(specs) == 1:
        specs *= len(tensors)
    if not tensors or len(specs) != len(tensors):
        raise NoCommandError("the types of the engine's inputs and outputs are not known")
    return list(zip(tensors, specs, strict=True))
