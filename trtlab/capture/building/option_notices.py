"""What the builder flags in force, and the options that act on loading, mean for a study's figures."""

from __future__ import annotations

import os
from collections.abc import Sequence

from trtlab.core.errors import InputError
from trtlab.core.study.study_data import Build

RTX_KEEPS_TF32 = (
    "TensorRT-RTX 1.6 was seen to use TF32 even with it turned off. "
    "To stop that, set NVIDIA_TF32_OVERRIDE=0 where you build the engine and where you run it."
)


def may_keep_tf32(backend: str | None) -> bool:
    """Whether this runtime may use TF32 whatever the build's settings say."""
    return backend == "rtx" and os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"


def check_measurable(flags: Sequence[str]) -> None:
    """Refuse to measure an engine that lacks its weights. `flags` are names in BuilderFlag."""
    for flag in ("STRIP_PLAN", "WEIGHTLESS"):  # TensorRT 10 has both names.
        if flag in flags:
            raise InputError(
                f"With {flag} the engine has no weights until it is refitted, so its figures would mean "
                "nothing. Use REFIT_IDENTICAL in its place to measure the same engine with its weights, "
                "or `trtlab build` to write the stripped plan."
            )


def about_build(build: Build, backend: str | None, build_only: bool, budget: int | str | None) -> list[str]:
    texts = []
    if may_keep_tf32(backend) and not build.settings.tf32:
        texts.append(RTX_KEEPS_TF32)
    uses_dla = build.settings.dla_core is not None
    if uses_dla and build.settings.precision == "fp32" and "FP16" in build.flags:
        texts.append("The DLA has no FP32, so this engine may use FP16, as trtexec's would.")
    if "DEBUG" in build.flags:
        texts.append("With the DEBUG flag TensorRT synchronizes after every layer, which slows the engine.")
    if build_only and budget is not None:
        texts.append(
            "The engine can stream its weights, but a plan holds no budget. "
            "Give weight_streaming_budget again when you load it."
        )
    if uses_dla and not build_only:
        texts.append("The kernel trace and the memory figures cover the GPU, and not the layers on the DLA.")
    return texts
