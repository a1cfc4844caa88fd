"""A build's settings as trtexec's flags, in the spelling of the release that built it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import quoted
from trtlab.formats.trtexec.command import values
from trtlab.formats.trtexec.command.flags import FLAGS
from trtlab.formats.trtexec.command.recipe import NoCommandError, Recipe, specs_by_tensor

_PRECISION_FLAGS = ("FP16", "BF16", "INT8", "FP8", "INT4")
_IN_BEST = ("FP16", "BF16", "INT8")
_PREVIEW_NAMES = {member: name for name, member in values.PREVIEW_FEATURES.items()}
_HARDWARE_NAMES = {level: name for name, level in values.HARDWARE_LEVELS.items()}
#: The builder flags that are not simply the constant of one of trtexec's flags.
_SPELLINGS = {
    **{member: f"--precisionConstraints={name}" for name, member in values.PRECISION_CONSTRAINTS.items()},
    **{name: f"--{name.lower()}" for name in _PRECISION_FLAGS},
    "-TF32": "--noTF32",
    "SPARSE_WEIGHTS": "--sparsity=enable",
    "VERSION_COMPATIBLE": "--versionCompatible",
    "WEIGHT_STREAMING": "--allowWeightStreaming",
    "GPU_FALLBACK": "--allowGPUFallback",
}
#: The first release of trtexec to lack a flag, where TensorRT still has its builder flag.
_DROPPED_IN = {"--strictTypes": 8, "--restricted": 11}


def engine_flags(recipe: Recipe) -> list[str]:
    """The flags of the precision and of the builder's options. NoCommandError if one has no flag."""
    settings = recipe.settings
    flags = _builder_flags(recipe)
    if recipe.is_strongly_typed and recipe.release < 11:
        flags.append("--stronglyTyped")
    if not recipe.is_strongly_typed:
        flags += _weak_typing_flags(recipe)
    flags += _format_flag("--inputIOFormats", settings.input_formats, recipe.inputs, recipe)
    flags += _format_flag("--outputIOFormats", settings.output_formats, recipe.outputs, recipe)
    flag_values = {
        "--builderOptimizationLevel": settings.optimization_level,
        "--maxAuxStreams": settings.max_aux_streams,
        "--tacticSources": ",".join(settings.tactic_sources) or None,
        "--tilingOptimizationLevel": settings.tiling_optimization_level or None,
        "--hardwareCompatibilityLevel": _HARDWARE_NAMES.get(settings.hardware_compatibility or ""),
        "--useDLACore": settings.dla_core,
    }
    flags += [f"{flag}={value}" for flag, value in flag_values.items() if value is not None]
    return flags


def check_names(names: Iterable[str]) -> None:
    """trtexec splits its lists at every comma, and takes every single quote out."""
    unusable = [name for name in names if "," in name or "'" in name or not name.isprintable()]
    if unusable:
        raise NoCommandError(f"its flags cannot hold the names {quoted(unusable, 3)}")


def _builder_flags(recipe: Recipe) -> list[str]:
    flags = []
    previews = []
    names = _builder_flag_names(recipe)
    if recipe.settings.precision == "best" and not any(f"-{name}" in names for name in _IN_BEST):
        flags.append("--best")
        names = [name for name in names if name not in _IN_BEST]
    for name in names:
        member = name.removeprefix("-")
        if member in _PREVIEW_NAMES:
            sign = "-" if name.startswith("-") else "+"
            previews.append(sign + _PREVIEW_NAMES[member])
        elif name == "-TF32" or not (name.startswith("-") or name == "TF32"):  # The others are defaults.
            flags.append(_spell_builder_flag(name, recipe.release))
    if previews:
        flags.append(f"--preview={','.join(previews)}")
    if "--int8" in flags and "--fp8" in flags:
        raise NoCommandError("trtexec does not take --int8 together with --fp8")
    return flags


def _builder_flag_names(recipe: Recipe) -> list[str]:
    """Each change to the builder's default flags and preview features, whichever option made it."""
    settings = recipe.settings
    names = recipe.builder_flags
    if recipe.is_strongly_typed:
        names = [name for name in names if name not in _PRECISION_FLAGS]
    implied = {
        "-TF32": not settings.tf32,
        "SPARSE_WEIGHTS": settings.sparsity is not None,
        "VERSION_COMPATIBLE": settings.version_compatible,
        "WEIGHT_STREAMING": settings.weight_streaming,
        "GPU_FALLBACK": settings.dla_core is not None and settings.gpu_fallback,
        "PROFILE_SHARING_0806": recipe.release < 10 and "-PROFILE_SHARING_0806" not in names,
    }
    names += [name for name, is_set in implied.items() if is_set]
    return list(dict.fromkeys(names))


def _spell_builder_flag(name: str, release: int) -> str:
    if name in _SPELLINGS:
        return _SPELLINGS[name]
    for flag in FLAGS.values():
        if flag.constant == [name] and release < _DROPPED_IN.get(flag.name, release + 1):
            return flag.name
    raise NoCommandError(f"it has no flag for the builder's {name}")


def _weak_typing_flags(recipe: Recipe) -> list[str]:
    """The calibration cache, and the types of single layers."""
    settings = recipe.settings
    if _keeps_layers_by_constraint(recipe) and not recipe.build.fp32_layers:
        raise NoCommandError("the names that TensorRT gives to the layers of keep_fp32 are not known")
    kept = dict.fromkeys(recipe.build.fp32_layers, "fp32")
    flags = []
    if recipe.build.calibration_cache is not None:
        flags.append(f"--calib={recipe.build.calibration_cache}")
    flags += _layer_flag("--layerPrecisions", dict(settings.layer_precisions) | kept)
    flags += _layer_flag("--layerOutputTypes", dict(settings.layer_output_types) | kept)
    return flags


def _keeps_layers_by_constraint(recipe: Recipe) -> bool:
    settings = recipe.settings
    if not settings.keep_fp32:
        return False
    flags = recipe.builder_flags
    has_half = "FP16" in flags or "BF16" in flags or settings.precision == "best"
    has_implicit_int8 = "INT8" in flags and not recipe.is_quantized_here
    return has_half or has_implicit_int8 or settings.dla_core is not None


def _layer_flag(flag: str, types: Mapping[str, str]) -> list[str]:
    if not types:
        return []
    check_names(types)
    return [f"{flag}={','.join(f'{name}:{data_type}' for name, data_type in types.items())}"]


def _format_flag(
    flag: str, specs: tuple[str, ...], tensors: tuple[TensorSpec, ...], recipe: Recipe
) -> list[str]:
    """trtexec 11 takes only the formats. Earlier ones need a type too, and give `io_precision` that way."""
    if recipe.settings.io_precision and not recipe.is_strongly_typed:
        specs = specs or ("chw",)
    if not specs:
        return []
    if recipe.release >= 11:
        items = [spec.rpartition(":")[2] for spec in specs]
    elif all(":" in spec for spec in specs):
        items = list(specs)
    else:
        items = [_with_type(tensor, spec) for tensor, spec in specs_by_tensor(specs, tensors)]
    if len(set(items)) == 1:
        items = items[:1]
    return [f"{flag}={','.join(items)}"]


def _with_type(tensor: TensorSpec, spec: str) -> str:
    if tensor.dtype is None:
        raise NoCommandError(f'the type of "{tensor.name}" is not known')
    return f"{tensor.dtype.lower()}:{spec.rpartition(':')[2]}"
