"""The build options of each engine that a diagnosis tries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from trtlab.core.options.conflicts import check_building
from trtlab.workflows.diagnose.diagnosis_data import Recipe

#: These options and builder flags lower some type, or have a use only where one is lowered.
_LOWERING_OPTIONS = (
    *("keep_fp32", "io_precision", "input_formats", "output_formats", "layer_precisions"),
    *("layer_output_types", "calibration", "calibration_cache", "dla_core", "gpu_fallback"),
)
_LOWERING_FLAGS = (
    *("FP16", "BF16", "INT8", "FP8", "INT4", "FP4", "GPU_FALLBACK", "-GPU_FALLBACK"),
    *("OBEY_PRECISION_CONSTRAINTS", "PREFER_PRECISION_CONSTRAINTS"),
)


def options_for(recipe: Recipe, given: Mapping[str, Any]) -> dict[str, Any]:
    """The user's build options, as the recipe changes them."""
    settings, _ = check_building(given)
    options = dict(given)
    flags = settings.builder_flags
    if recipe.precision != settings.precision:
        options = {name: value for name, value in given.items() if name not in _LOWERING_OPTIONS}
        options["precision"] = recipe.precision
        flags = tuple(flag for flag in flags if flag not in _LOWERING_FLAGS)
        if settings.sparsity == "force":
            del options["sparsity"]  # Pruning changes the model.
    if recipe.keep_fp32:
        options["keep_fp32"] = [*settings.keep_fp32, *recipe.keep_fp32]
    if recipe.tf32 is not None:
        options["tf32"] = recipe.tf32
        flags = tuple(flag for flag in flags if flag != "TF32")
    if recipe.optimization_level is not None:
        options["optimization_level"] = recipe.optimization_level
    options["builder_flags"] = list(flags)
    return options
