"""Filling in TensorRT's IBuilderConfig: the user's settings, the profiles and the timing cache."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trtlab.capture.shared.events import Listener
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError
from trtlab.core.options.declaration import changed_arguments
from trtlab.core.options.settings import BuildSettings


def configure(api: Api, config: Any, settings: BuildSettings, precision_flags: Sequence[str]) -> None:
    """Set what every build needs, then the precision flags that `prepare_model` chose, then the settings."""
    trt = api.trt
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED  # Or the inspector would give only names.
    api.share_profiles(config)
    for flag in precision_flags:
        config.set_flag(getattr(trt.BuilderFlag, flag))
    apply_settings(trt, config, settings)


def apply_settings(trt: Any, config: Any, settings: BuildSettings) -> None:
    """Set in the builder config what each option declares. An option at its default sets nothing.

    An option that changes the model or the network, as `precision` does, is applied in preparation.py.
    """
    for argument, value in changed_arguments(settings):
        option = argument.option
        if option.builder_flag:
            flag = getattr(trt.BuilderFlag, option.builder_flag)
            if value:
                config.set_flag(flag)
            else:
                config.clear_flag(flag)
        if option.memory_pool:
            config.set_memory_pool_limit(getattr(trt.MemoryPoolType, option.memory_pool), value)
        if option.config_attribute:
            setattr(config, option.config_attribute, value)


def add_profiles(
    builder: Any, network: Any, config: Any, inputs: Sequence[TensorSpec], profiles: Sequence[Profile]
) -> None:
    """Add an IOptimizationProfile for each of ours."""
    specs = {spec.name: spec for spec in inputs}
    for profile_index, shapes in enumerate(profiles):
        profile = builder.create_optimization_profile()
        for input_index in range(network.num_inputs):
            tensor = network.get_input(input_index)
            _set_input_range(profile, tensor, specs[tensor.name], shapes)
        if config.add_optimization_profile(profile) < 0:
            raise InputError(
                f"TensorRT refused profile {profile_index}. Check it against the model's inputs."
            )


def attach_timing_cache(api: Api, log: Log, listener: Listener, config: Any, path: Path | None) -> Any:
    """Give the config the timing cache at `path`. Returns it, or None if none is to be written afterwards."""
    if path is None:
        return None
    if api.compiles_at_run_time:
        listener.notice("TensorRT-RTX times no tactics as it builds, so the timing cache was not used.")
        return None
    log.clear()
    cache = config.create_timing_cache(path.read_bytes() if path.exists() else b"")
    is_readable = cache is not None and not log.messages("EW")
    ignore_mismatch = False
    if is_readable and config.set_timing_cache(cache, ignore_mismatch):
        return cache
    listener.notice(
        f'"{path.name}" is not a timing cache of this TensorRT version and GPU, so it was neither used '
        "nor changed. Give another path, or delete it."
    )
    return None


def _set_input_range(profile: Any, tensor: Any, spec: TensorSpec, shapes: Profile) -> None:
    """Set a shape tensor's min, opt and max values, or a dynamic input's dims. A static one needs neither."""
    name = spec.name
    if tensor.is_shape_tensor:
        if not spec.is_shape_tensor:
            raise InputError(
                f'TensorRT needs the values of the input "{name}" to work out shapes, and trtlab '
                "can give values only for an integer scalar or static vector. Make it a constant."
            )
        profile.set_shape_input(name, list(shapes.min[name]), list(shapes.opt[name]), list(shapes.max[name]))
    elif -1 in tuple(tensor.shape):
        profile.set_shape(name, spec.dims_at(shapes.min), spec.dims_at(shapes.opt), spec.dims_at(shapes.max))
