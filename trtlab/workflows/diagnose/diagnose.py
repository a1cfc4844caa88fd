"""`trtlab.diagnose`: find why a model is wrong in a precision or does not build, and mend it."""

from __future__ import annotations

from typing import Any

from trtlab.capture import notices
from trtlab.capture.client.termination import stop_signals_as_interrupt
from trtlab.capture.console import Console
from trtlab.capture.exporting import as_onnx_job
from trtlab.capture.source import guard_sources, open_source
from trtlab.core.options.argument_types import Inputs, Model, Profiles
from trtlab.core.options.files import files_read
from trtlab.formats.scratch import ScratchFolder
from trtlab.workflows.diagnose.calibration import inputs_to_calibrate_on
from trtlab.workflows.diagnose.diagnosis import Diagnosis
from trtlab.workflows.diagnose.job import DiagnosisJob
from trtlab.workflows.shared.calls import (
    check_build_settings,
    check_tolerance,
    keeping_partial_result,
    reusable,
)
from trtlab.workflows.shared.runners import Runners


@stop_signals_as_interrupt()
def diagnose(
    model: Model,
    profiles: Profiles = None,
    *,
    precision: str = "fp16",
    inputs: Inputs = None,
    tolerance: float = 0.02,
    progress: bool = True,
    verbose: bool = False,
    **settings: Any,
) -> Diagnosis:
    """Find why a model is wrong in a precision or does not build, and give a small cure.

    The search runs on the CPU. With a GPU, the FP32, plain and mended engines are then built, checked on the
    same data and timed. If they disagree with the prediction, up to 8 more builds search on.

    Args:
        model: An ONNX file, an `onnx.ModelProto`, or a `torch.nn.Module` with `inputs` as its example.
        profiles: As for `explore`. The engines are timed at the first one's opt shape.
        precision: "fp16", "bf16" or "int8". With "fp32", only the build and its engine are checked.
        inputs: Samples from your own task, as for `explore`. Left out, data is generated.
            INT8 is calibrated on them, unless `calibration` is given.
        tolerance: The greatest `rel_error` that any output may have, against ONNX Runtime in FP32.
        progress: Whether to show progress.
        verbose: Print the runtime's log.
        settings: The arguments of `build`. With no GPU, TensorRT-RTX checks the build if it is installed;
            `backend="cpu"` checks none.

    If the work fails or is interrupted, the exception's `study` holds the `Diagnosis` so far.
    """
    settings = reusable({**settings, "precision": precision})
    check_build_settings("diagnose", settings)
    check_tolerance(tolerance)
    arguments = {**settings, "model": model, "profiles": profiles, "inputs": inputs}
    arguments["accuracy"] = True  # So that a part gets data from every sample.
    guard_sources([settings.get("timing_cache")], [model], files_read(arguments))
    runners = Runners(Console(progress, verbose))
    # The part is cut in a second step, since `Diagnosis.settings` needs the whole model's samples.
    with as_onnx_job(arguments | {"part": None}, runners.listener) as whole:
        notices.tell(runners.listener, whole.notices)
        arguments = whole.arguments | {"part": settings.get("part")}
        samples = inputs_to_calibrate_on(arguments)
        if samples is not None:
            arguments |= {"inputs": samples, "calibration": samples}
        with as_onnx_job(arguments, runners.listener) as onnx_job, ScratchFolder() as scratch, runners:
            notices.tell(runners.listener, onnx_job.notices)
            options = dict(onnx_job.arguments)
            source = open_source(options.pop("model"), scratch)
            job = DiagnosisJob(source, options.pop("profiles"), options, tolerance, inputs is None, samples)
            with keeping_partial_result(lambda: job.diagnosis, "the diagnosis so far"):
                return job.run(runners)
