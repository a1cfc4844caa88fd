"""What a reader must be told of a study's figures."""

from __future__ import annotations

import re
from collections.abc import Sequence

from trtlab.capture.shared.protocol import BuildRequest
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import format_shape
from trtlab.core.errors import quoted
from trtlab.core.measurements import Measurement
from trtlab.core.noise import is_noisy
from trtlab.core.study_data import StudyData
from trtlab.formats.inspector import layer_notices


def chosen_profile(profile: Profile) -> list[str]:
    if profile.min == profile.max:
        return [f"No profile was given, so one shape was chosen: {format_shape(profile.opt)}."]
    ends = ", ".join(f"{end} {format_shape(getattr(profile, end))}" for end in ("min", "opt", "max"))
    return [f"No profile was given, so this one was chosen: {ends}. Give the shapes that you will deploy."]


def ignored(names: Sequence[str], why: str) -> list[str]:
    return [f"{why}, so these settings were ignored: {', '.join(names)}."] if names else []


def about_calibration(request: BuildRequest, given: bool) -> list[str]:
    if request.calibration and not given:
        return ["INT8 was calibrated on generated data, so it shows speed but not accuracy. Give your own."]
    if request.quantized and request.settings.precision == "int8":
        return ["The model is already quantized, so it was built as it is, with no calibration."]
    if request.quantized and request.settings.precision in ("fp16", "bf16"):
        return ["A quantized model's layers can overflow in half precision. Check this engine's accuracy."]
    return ignored(
        ["calibration"] * (given and not request.calibration), "Nothing is quantized in this build"
    )


def about_sizing(inputs: Sequence[str]) -> list[str]:
    if not inputs:
        return []
    return [
        f"The data in {quoted(inputs)} decides some tensors' sizes, so latency and memory hold only for the "
        "data that was fed. Give inputs from your own task."
    ]


def about_engine(data: StudyData) -> list[str]:
    found = layer_notices(data.layers)
    lower = sorted({layer.precision or "FP32" for layer in data.layers} - {"FP32", "FP64"})
    if data.build is not None and data.build.settings.precision == "fp32" and lower:
        found.append(f"fp32 leaves the model's own types alone, and some layers run in {', '.join(lower)}.")
    if data.build is not None and data.build.settings.sparsity == "force":
        found.append("Weights that fit 2:4 were pruned with no retraining: this shows speed, not accuracy.")
    if data.build is not None and data.build.settings.sparsity and any(layer.tactic for layer in data.layers):
        sparse = sum(bool(re.search("spars|spmma", layer.tactic or "", re.I)) for layer in data.layers)
        found.append(
            f"Going by their tactics' names, {sparse} of {len(data.layers)} layers use a sparse kernel."
        )
    return found


def about_measurements(measurements: Sequence[Measurement]) -> list[str]:
    def shapes(chosen: list[Measurement]) -> str:
        listed = quoted(dict.fromkeys(format_shape(item.shape or {}) for item in chosen), 3)
        return f"{len(chosen)} of {len(measurements)} shapes ({listed})"

    found = []
    if noisy := [item for item in measurements if item.compute_ms and is_noisy(item.compute_ms)]:
        found.append(
            f"The timings are noisy at {shapes(noisy)}; see `latency.noisy`. "
            "Measure again on an idle machine, or with more iterations."
        )
    if any(item.warm_kernels for item in measurements):
        found.append(
            "Compiled kernels came from the cache, so `latency.first_run_ms` leaves out what an earlier run "
            "compiled. Turn the cache off to see a cold start."
        )
    if shared := [item for item in measurements if item.state.other_processes]:
        found.append(
            f"Another process was on the GPU at {shapes(shared)}, and may have slowed them; "
            "see `latency.other_processes`."
        )
    if throttled := [item for item in measurements if item.state.throttled]:
        reasons = " and ".join(sorted({reason for item in throttled for reason in item.state.throttled}))
        found.append(
            f"The GPU held its clocks down for {reasons} at {shapes(throttled)}; see `latency.throttled`."
        )
    return found
