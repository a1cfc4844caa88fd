"""The notices that a study carries: what a reader must know in order to trust its figures."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from trtlab.capture.shared.backends import Choice, Job
from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.prediction import predicted_precision
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, format_shape
from trtlab.core.environment import Environment
from trtlab.core.errors import quoted
from trtlab.core.noise import is_noisy, is_placement_sensitive
from trtlab.core.options.settings import BuildSettings, MeasureSettings
from trtlab.core.study.layers import Layer
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import Build, StudyData
from trtlab.formats.inspector import layer_notices

CACHED_ENGINE = "The engine came from the cache, so nothing was built. Turn the cache off to build anew."
GENERATED_CALIBRATION = (
    "INT8 was calibrated on generated data, so it shows speed but not accuracy. Give your own."
)

_SPARSE_TACTIC = re.compile("spars|spmma", re.IGNORECASE)
_MOST_SKIPPED_LISTED = 5
#: The options that a saved engine has a use for too.
_LOADING_OPTIONS = ("dla_core", "weight_streaming_budget")


def tell(listener: Listener, texts: Iterable[str]) -> None:
    for text in texts:
        listener.notice(text)


def chosen_profile(profile: Profile) -> str:
    if profile.min == profile.max:
        return f"No profile was given, so one shape was chosen: {format_shape(profile.opt)}."
    return (
        f"No profile was given, so this one was chosen: min {format_shape(profile.min)}, "
        f"opt {format_shape(profile.opt)}, max {format_shape(profile.max)}. "
        "Give the shapes that you will deploy."
    )


def unexpected_cpu(choice: Choice) -> str:
    return (
        f"These figures are the CPU's, although TensorRT is installed: {choice.reason}. Start a "
        "container with `--gpus all`, or choose the cpu backend if that is what you want."
    )


def about_unused_options(
    build_options: Sequence[str], job: Job, environment: Environment, predicting: Sequence[str] = ()
) -> list[str]:
    """Name the options that the user set in vain, because no engine will be built.

    The `predicting` ones are those that the CPU's prediction of the accuracy follows.
    """
    if environment.is_cpu:
        used = [name for name in build_options if name in predicting]
        unused = [name for name in build_options if name not in predicting]
        if job.device:
            unused.append("device")
        if job.plugins:
            unused.append("plugins")
        texts = _ignored(unused, "The CPU builds no engine")
        if used:
            texts.append(
                "Times and memory are the untouched model's, on the CPU. These settings serve only to "
                f"predict the accuracy: {', '.join(used)}."
            )
        return texts
    if job.engine_backend is not None:
        unused = [name for name in build_options if name not in _LOADING_OPTIONS]
        return _ignored(unused, "The engine is already built")
    return []


def about_gpu_settings(settings: MeasureSettings) -> list[str]:
    """For the CPU backend: name the settings that only a GPU has a use for."""
    unused = []
    if settings.transfers:
        unused.append("transfers")
    if settings.cuda_graph:
        unused.append("cuda_graph")
    return _ignored(unused, "There is no GPU")


def about_calibration(request: BuildRequest, user_gave_data: bool) -> list[str]:
    if request.calibration and not user_gave_data:
        return [GENERATED_CALIBRATION]
    if request.quantized and request.settings.precision == "int8":
        return ["The model is already quantized, so it was built as it is, with no calibration."]
    if request.quantized and request.settings.precision in ("fp16", "bf16"):
        return ["A quantized model's layers can overflow in half precision. Check this engine's accuracy."]
    if user_gave_data and not request.calibration:
        return _ignored(["calibration"], "Nothing is quantized in this build")
    return []


def about_prediction(request: BuildRequest, user_gave_calibration: bool, is_random: bool) -> list[str]:
    """What a reader must know of errors that the CPU predicted for this build."""
    texts = [
        f"The errors are predicted for {predicted_precision(request)}, by rounding on the CPU. An engine "
        "fuses nodes and may keep more digits, so confirm them on a GPU."
    ]
    if request.calibration and not user_gave_calibration:
        texts.append("INT8 was calibrated on generated data, whose ranges are not yours. Give calibration=.")
    if request.settings.sparsity == "force":
        texts.append("For the prediction, weights that fit 2:4 were pruned with no retraining.")
    if is_random:
        texts.append("The model draws random numbers. Its errors are between runs with the same draws.")
    return texts


def about_sizing(inputs: Sequence[str]) -> list[str]:
    if not inputs:
        return []
    return [
        f"The data in {quoted(inputs)} decides some tensors' sizes, so latency and memory hold only for the "
        "data that was fed. Give inputs from your own task."
    ]


def about_engine(data: StudyData) -> list[str]:
    texts = layer_notices(data.layers)
    if data.build is not None:
        texts += _about_precision(data.build, data.layers)
        texts += _about_sparsity(data.build.settings, data.layers)
        texts += _about_streams(data.build.settings, data.layers)
    return texts


def about_skipped_shapes(refusals: Sequence[tuple[Shape, Exception]]) -> list[str]:
    """Name the shapes of a sweep that the model cannot run at, with the reason for the first."""
    if not refusals:
        return []
    listed = "; ".join(format_shape(shape) for shape, _ in refusals[:_MOST_SKIPPED_LISTED])
    if len(refusals) > _MOST_SKIPPED_LISTED:
        listed += "; …"
    _, first_error = refusals[0]
    return [f"{len(refusals)} of the chosen shapes were skipped ({listed}). {first_error}"]


def about_measurements(measurements: Sequence[Measurement]) -> list[str]:
    texts = []
    timed = [measurement for measurement in measurements if measurement.compute_ms]
    noisy = [measurement for measurement in timed if is_noisy(measurement.compute_ms)]
    if noisy:
        texts.append(
            f"The timings are noisy at {_some_shapes(noisy, measurements)}; see `latency.noisy`. "
            "Measure again on an idle machine, or with more iterations."
        )
    sensitive = [measurement for measurement in measurements if _depends_on_placement(measurement)]
    if sensitive:
        texts.append(
            f"The time depends on which block of GPU memory holds the activations at "
            f"{_some_shapes(sensitive, measurements)}, so a deployment may get either time; see "
            "`latency.second_block_ms`."
        )
    if any(measurement.warm_kernels for measurement in measurements):
        texts.append(
            "Compiled kernels came from the cache, so `latency.first_run_ms` leaves out what an earlier run "
            "compiled. Turn the cache off to see a cold start."
        )
    shared = [measurement for measurement in measurements if measurement.state.other_processes]
    if shared:
        texts.append(
            f"Another process was on the GPU at {_some_shapes(shared, measurements)}, and may have slowed "
            "them; see `latency.other_processes`."
        )
    throttled = [measurement for measurement in measurements if measurement.state.throttled]
    if throttled:
        reasons: set[str] = set()
        for measurement in throttled:
            reasons.update(measurement.state.throttled)
        texts.append(
            f"The GPU held its clocks down for {' and '.join(sorted(reasons))} at "
            f"{_some_shapes(throttled, measurements)}; see `latency.throttled`."
        )
    return texts


def _depends_on_placement(measurement: Measurement) -> bool:
    placement = measurement.placement
    return placement is not None and is_placement_sensitive(
        placement.first_block_ms, placement.second_block_ms
    )


def _ignored(names: Sequence[str], why: str) -> list[str]:
    if not names:
        return []
    return [f"{why}, so these settings were ignored: {', '.join(names)}."]


def _about_precision(build: Build, layers: Sequence[Layer]) -> list[str]:
    settings = build.settings
    sets_io_types = settings.io_precision or settings.input_formats or settings.output_formats
    if build.route != "as_is" or sets_io_types or settings.dla_core is not None:
        return []  # An option of the user's may have lowered the types.
    lower = sorted({layer.precision or "FP32" for layer in layers} - {"FP32", "FP64"})
    if settings.precision == "fp32" and lower:
        return [f"fp32 leaves the model's own types alone, and some layers run in {', '.join(lower)}."]
    return []


def _about_sparsity(settings: BuildSettings, layers: Sequence[Layer]) -> list[str]:
    texts = []
    if settings.sparsity == "force":
        texts.append("Weights that fit 2:4 were pruned with no retraining: this shows speed, not accuracy.")
    tactics = [layer.tactic for layer in layers if layer.tactic]
    if settings.sparsity and tactics:
        sparse = [tactic for tactic in tactics if _SPARSE_TACTIC.search(tactic)]
        texts.append(
            f"Going by their tactics' names, {len(sparse)} of {len(layers)} layers use a sparse kernel."
        )
    return texts


def _about_streams(settings: BuildSettings, layers: Sequence[Layer]) -> list[str]:
    aux_streams = len({layer.stream for layer in layers if layer.stream})
    if settings.max_aux_streams is None or aux_streams <= settings.max_aux_streams:
        return []
    return [
        f"TensorRT took max_aux_streams={settings.max_aux_streams}, yet its inspector puts the layers on "
        f"{aux_streams + 1} streams."
    ]


def _some_shapes(some: Sequence[Measurement], measurements: Sequence[Measurement]) -> str:
    """Such as `2 of 9 shapes ("x:1x8", "x:2x8")`. A shape in several profiles is named once."""
    names = [format_shape(measurement.shape or {}) for measurement in some]
    unique_names = dict.fromkeys(names)
    return f"{len(some)} of {len(measurements)} shapes ({quoted(unique_names, 3)})"
