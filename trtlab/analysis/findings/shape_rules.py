"""Findings at single shapes: launches, transfers, and memory kept for a far larger max."""

from __future__ import annotations

from collections.abc import Sequence

from trtlab.analysis.findings import cures
from trtlab.analysis.findings.cures import Cure
from trtlab.analysis.findings.finding import MEASURED, MIN_TIME_SHARE, Finding, format_ms, major_version
from trtlab.analysis.findings.measured_shape import MeasuredShape
from trtlab.analysis.selection import profile_figure, profile_points
from trtlab.core.dtypes import format_bytes
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.formats.messages.topics import by_topic

#: A profile reserves too much if that is this many times what opt needs, and this many bytes more.
_MIN_RESERVED_RATIO = 4
_MIN_UNUSED_BYTES = 128 * 1024**2
#: Enqueueing that takes this many times as long as the run needs explaining.
_MIN_LONGER_ENQUEUE_RATIO = 1.2
_LAUNCH_TITLE = "Launching kernels, not running them, sets the latency"
_TRANSFER_TITLE = "A copy to or from the GPU takes longer than the engine"
_TRANSFER_ADVICE = (
    "Copy less: send narrower types such as UINT8 or FP16, "
    "move pre- and post-processing into the engine, or "
    "keep the data on the GPU. Use pinned memory, and overlap one request's copies with another's run."
)


def shape_findings(data: StudyData, shapes: Sequence[MeasuredShape]) -> list[Finding]:
    """Run the rules for transfers and memory on one profile's measured shapes."""
    findings = [_find_slow_transfers(data, shapes)]
    for shape in shapes:
        if "opt" in profile_points(data, shape.measurement):
            findings.append(_find_unused_memory(data, shape.measurement))
    return [finding for finding in findings if finding is not None]


def launch_finding(data: StudyData, shapes: Sequence[MeasuredShape]) -> Finding | None:
    """One finding for the launch-bound shapes of all profiles. Its evidence is from an opt, if any."""
    launch_bound = [shape for shape in shapes if _may_gain_from_graph(shape)]
    if not launch_bound:
        return None
    most_gain_first = sorted(launch_bound, key=lambda shape: -(_graph_gain_ms(shape) or 0) / shape.median_ms)
    example = _opt_or_first(data, most_gain_first)
    cure = _launch_cure(data)
    finding = Finding(
        kind="launch_bound",
        title=_LAUNCH_TITLE,
        evidence=_launch_evidence(example, len(launch_bound), len(shapes)),
        advice=cure.advice,
        profile=example.measurement.profile,
        measurement=example.measurement,
        setting=cure.setting,
    )
    gain_ms = _graph_gain_ms(example)
    if gain_ms is not None:
        return finding._replace(cost_ms=gain_ms, share=gain_ms / example.median_ms, cost_basis=MEASURED)
    idle_ms = _idle_ms(example)
    if idle_ms:
        return finding._replace(cost_ms=idle_ms, share=idle_ms / example.median_ms)
    return finding


def _may_gain_from_graph(shape: MeasuredShape) -> bool:
    if not shape.is_launch_bound or shape.figures.get("cuda_graph"):
        return False
    gain_ms = _graph_gain_ms(shape)
    return gain_ms is None or gain_ms >= MIN_TIME_SHARE * shape.median_ms


def _graph_gain_ms(shape: MeasuredShape) -> float | None:
    """How much faster the shape ran as a CUDA graph, or None if that was not timed."""
    if not shape.measurement.graph_ms:
        return None
    return shape.median_ms - shape.measurement.graph_ms


def _idle_ms(shape: MeasuredShape) -> float | None:
    """The part of the latency in which no kernel runs, or None if the shape was not traced."""
    trace = shape.measurement.trace
    if trace is None or not trace.busy_ms > 0:
        return None
    return max(shape.median_ms - trace.busy_ms, 0.0)


def _launch_evidence(example: MeasuredShape, bound_count: int, shape_count: int) -> str:
    enqueue_ms = example.figures["enqueue_ms"]
    sentences = [f"Enqueueing takes {format_ms(enqueue_ms)} and the run {format_ms(example.median_ms)}."]
    if enqueue_ms > _MIN_LONGER_ENQUEUE_RATIO * example.median_ms:
        sentences.append(_explain_longer_enqueue(example))
    if shape_count > 1:
        sentences.append(f"Launches set the latency at {bound_count} of {shape_count} shapes.")
    idle_ms = _idle_ms(example)
    if idle_ms is None:
        sentences.append("How long the GPU idles was not measured.")
    else:
        sentences.append(f"By its kernels' times, the GPU idles for {format_ms(idle_ms)} of each run.")
    if example.measurement.graph_ms:
        sentences.append(f"As a CUDA graph it took {format_ms(example.measurement.graph_ms)}.")
    if example.figures["may_wait"]:
        sentences.append("Enqueueing also takes long if it waits for the GPU, as with data-dependent shapes.")
    return " ".join(sentences)


def _explain_longer_enqueue(shape: MeasuredShape) -> str:
    """The two are timed by different clocks, and the GPU's can start after the host's."""
    text = "Enqueueing is timed on the host, and the run only from when the GPU takes it up"
    if shape.measurement.state.other_processes:
        text += ", which other processes on this GPU can delay until most launches are queued"
    return f"{text}. So a request takes at least as long as enqueueing."


def _launch_cure(data: StudyData) -> Cure:
    if "no_cuda_graph" in by_topic(data.messages):
        return Cure(
            "Batch more requests, or remove what kept it from running as a CUDA graph: layers on the DLA, "
            "loops, branches, data-dependent shapes, or a plugin that waits for the GPU."
        )
    how = ""
    if data.imported is not None:
        how = f" ({_cuda_graph_flag(data)} measures the gain)"
    return Cure(
        f"Run it as a CUDA graph, one for each shape{how}, or batch more requests.", {"cuda_graph": True}
    )


def _cuda_graph_flag(data: StudyData) -> str:
    if data.environment.backend == "rtx":
        return "tensorrt_rtx's --rtxCudaGraphStrategy=wholeGraph"
    if (major_version(data) or 0) >= 11:
        return "trtexec without --noCudaGraph"
    return "trtexec's --useCudaGraph"


def _find_slow_transfers(data: StudyData, shapes: Sequence[MeasuredShape]) -> Finding | None:
    """Shapes at which copying the inputs, or the outputs, takes as long as the run. It is trtexec's rule."""
    bound = [
        shape for shape in shapes if 0 < shape.median_ms <= max(_transfers_ms(shape).values(), default=0)
    ]
    if not bound:
        return None
    example = _opt_or_first(data, bound)
    transfers_ms = _transfers_ms(example)
    copies = ", ".join(f"copying the {what} {format_ms(ms)}" for what, ms in transfers_ms.items())
    evidence = f"The run takes {format_ms(example.median_ms)}, {copies}."
    if len(shapes) > 1:
        evidence += f" That holds at {len(bound)} of {len(shapes)} shapes."
    cost_ms = sum(transfers_ms.values())
    copied_most = data.outputs
    if transfers_ms.get("inputs", 0) >= transfers_ms.get("outputs", 0):
        copied_most = data.inputs
    setting = None
    if any(spec.dtype == "FP32" for spec in copied_most):
        setting = cures.half_io(data)
    return Finding(
        kind="transfer_bound",
        title=_TRANSFER_TITLE,
        evidence=evidence,
        advice=_TRANSFER_ADVICE,
        profile=example.measurement.profile,
        measurement=example.measurement,
        cost_ms=cost_ms,
        share=cost_ms / (cost_ms + example.median_ms),
        setting=setting,
    )


def _transfers_ms(shape: MeasuredShape) -> dict[str, float]:
    """The median times of the copies that were timed."""
    times_ms = {"inputs": shape.figures["h2d_ms"], "outputs": shape.figures["d2h_ms"]}
    return {what: ms for what, ms in times_ms.items() if ms}


def _opt_or_first(data: StudyData, shapes: Sequence[MeasuredShape]) -> MeasuredShape:
    for shape in shapes:
        if "opt" in profile_points(data, shape.measurement):
            return shape
    return shapes[0]


def unmeasured_bound_findings(data: StudyData, shapes: Sequence[MeasuredShape]) -> list[Finding]:
    """What trtexec warns that the throughput is bound by, where the log has lost the figures behind that."""
    known = by_topic(data.messages)
    timed = [shape for shape in shapes if shape.median_ms]
    evidence = "trtexec warns of it. The times that it went by are not in these files."
    findings = []
    if "enqueue_bound" in known and not any(shape.figures["enqueue_ms"] for shape in timed):
        cure = _launch_cure(data)
        findings.append(
            Finding("launch_bound", _LAUNCH_TITLE, evidence, cure.advice, 0, setting=cure.setting)
        )
    if "transfer_bound" in known and not any(_transfers_ms(shape) for shape in timed):
        findings.append(Finding("transfer_bound", _TRANSFER_TITLE, evidence, _TRANSFER_ADVICE, 0))
    return findings


def _find_unused_memory(data: StudyData, at_opt: Measurement) -> Finding | None:
    """Activation memory that the profile reserves for its max shape, far beyond what opt needs."""
    reserved_bytes = profile_figure(data.memory.profile_bytes, at_opt.profile)
    needed_bytes = at_opt.activation_bytes
    if not reserved_bytes or not needed_bytes:
        return None
    unused_bytes = reserved_bytes - needed_bytes
    if reserved_bytes < _MIN_RESERVED_RATIO * needed_bytes or unused_bytes < _MIN_UNUSED_BYTES:
        return None
    return Finding(
        kind="max_shape_memory",
        title=f"The max shape reserves {reserved_bytes / needed_bytes:.1f} times the memory that opt needs",
        evidence=(
            f"TensorRT reports {format_bytes(reserved_bytes)} of activations for the profile, in each "
            f"execution context, and {format_bytes(needed_bytes)} at opt."
        ),
        advice=(
            "If requests stay well below max, lower it. If "
            "large ones are rare, give the context its memory yourself, sized for the shape at hand."
        ),
        profile=at_opt.profile,
        measurement=at_opt,
        cost_bytes=unused_bytes,
        share=1 - needed_bytes / reserved_bytes,
    )
