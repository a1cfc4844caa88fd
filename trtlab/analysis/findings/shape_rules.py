"""Findings at single shapes of one profile: launch overhead, and memory reserved for a far larger max."""

from __future__ import annotations

from collections.abc import Sequence

from trtlab.analysis.findings.finding import Finding, format_ms
from trtlab.analysis.findings.measured_shape import MeasuredShape
from trtlab.analysis.selection import profile_figure, profile_points
from trtlab.core.dtypes import format_bytes
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData

#: A profile reserves too much if that is this many times what opt needs, and this many bytes more.
_MIN_RESERVED_RATIO = 4
_MIN_UNUSED_BYTES = 128 * 1024**2


def shape_findings(data: StudyData, shapes: Sequence[MeasuredShape]) -> list[Finding]:
    """Run these rules on one profile's measured shapes."""
    findings = [_find_launch_overhead(data, shapes)]
    for shape in shapes:
        if "opt" in profile_points(data, shape.measurement):
            findings.append(_find_unused_memory(data, shape.measurement))
    return [finding for finding in findings if finding is not None]


def _find_launch_overhead(data: StudyData, shapes: Sequence[MeasuredShape]) -> Finding | None:
    """Launch-bound shapes that did not run as a CUDA graph. The evidence is from opt, if that is one."""
    if data.imported is not None and data.imported.options.get("CUDA Graph") == "Enabled":
        return None
    launch_bound = [
        shape for shape in shapes if shape.is_launch_bound and not shape.figures.get("cuda_graph")
    ]
    if not launch_bound:
        return None
    at_opt = [shape for shape in launch_bound if "opt" in profile_points(data, shape.measurement)]
    example = launch_bound[0]
    if at_opt:
        example = at_opt[0]

    enqueue_ms = example.figures["enqueue_ms"]
    evidence = f"Enqueueing takes {format_ms(enqueue_ms)} and the run {format_ms(example.median_ms)}."
    if len(shapes) > 1:
        evidence += f" That holds at {len(launch_bound)} of {len(shapes)} shapes."
    evidence += " How long the GPU idles was not measured."
    option = "cuda_graph=True"
    if data.imported is not None:
        option = "trtexec's --useCudaGraph"
    return Finding(
        kind="launch_bound",
        title="Launching kernels, not running them, sets the latency",
        evidence=evidence,
        advice=(
            f"Run it as a CUDA graph, one for each shape ({option} measures the gain), "
            "or batch more requests."
        ),
        profile=example.measurement.profile,
        measurement=example.measurement,
    )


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
            "If requests stay well below max, lower it; study.ledger() has the saving at each shape. If "
            "large ones are rare, give the context its memory yourself, sized for the shape at hand."
        ),
        profile=at_opt.profile,
        measurement=at_opt,
        cost_bytes=unused_bytes,
        share=1 - needed_bytes / reserved_bytes,
    )
