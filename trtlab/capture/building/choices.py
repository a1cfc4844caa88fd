"""The profiles and calibration data of a build: the user's once checked, or else ones chosen for them."""

from __future__ import annotations

from typing import Any

from trtlab.capture.source import Source
from trtlab.core.dims.default_profile import covering_profile, default_profile
from trtlab.core.dims.profiles import Profile, resolve_profiles, resolve_shapes
from trtlab.core.errors import InputError
from trtlab.formats.arrays import read_if_path
from trtlab.network.feeds import Feeds


def profiles_for(source: Source, profiles: Any, shapes: Any) -> tuple[Profile, ...]:
    """An engine has none until it is loaded. With none given, one is chosen that covers any `shapes`."""
    if source.is_engine:
        if profiles is not None:
            raise InputError(
                f'"{source.name}" is already built, so its profiles are fixed. Leave them out and '
                "list the shapes to measure, or give the ONNX model."
            )
        return ()
    if profiles is not None:
        return resolve_profiles(source.inputs, profiles)
    if shapes is not None:
        listed = resolve_shapes(source.inputs, shapes)
        if listed:
            return (covering_profile(source.inputs, listed),)
    return (default_profile(source.inputs),)


def calibration_for(
    source: Source, precision: str, profiles: tuple[Profile, ...], given: Any
) -> tuple[Feeds, ...]:
    """The batches to quantize on, or none if the model is not to be quantized here."""
    if source.is_engine or precision not in ("int8", "fp8"):
        return ()
    if precision.upper() in source.quantized:
        return ()
    if source.quantized:
        raise InputError(
            f'"{source.name}" is already quantized to {" and ".join(source.quantized)}, so it cannot become '
            f"{precision}. Leave the precision out to build it as it is."
        )
    if precision == "fp8":
        raise InputError(
            f'fp8 needs a model with FP8 Q/DQ nodes, and "{source.name}" has none. Quantize it first.'
        )
    from trtlab.network.quantization import calibration_batches  # It brings onnx, which is slow to import.

    return calibration_batches(source.inputs, profiles[0].opt, read_if_path(given))
