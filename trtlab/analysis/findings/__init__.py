"""What is worth changing in an engine, ranked, with the evidence. docs/findings.md lists the rules."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from trtlab.analysis.columns import make_frame, shape_text
from trtlab.analysis.findings.accuracy_rules import accuracy_findings
from trtlab.analysis.findings.finding import Finding
from trtlab.analysis.findings.layer_rules import layer_findings
from trtlab.analysis.findings.shape_rules import Point, shape_findings
from trtlab.analysis.selection import points, profile_indices
from trtlab.analysis.structure.frames import layers_by_profile
from trtlab.analysis.time.launches import figures_with_launches
from trtlab.analysis.time.scaling import shape_labels
from trtlab.core.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = {
    "kind": "string", "title": "string", "profile": "Int64", "shape": "string", "layers": "object",
    "cost_ms": "Float64", "cost_bytes": "Int64", "share": "Float64", "evidence": "string", "advice": "string",
}  # fmt: skip
_ORIGINS = {
    "cost_ms": "computed from measured times: the most that a change could save, not a predicted gain",
    "cost_bytes": "computed from what TensorRT reports",
    "share": "computed: the cost's part of all layers' time, of the latency, or of the profile's activations",
}


def _finding_rows(data: StudyData, measured: Sequence[Point]) -> list[dict[str, Any]]:
    """The frame's rows, each with its measurement's index and label and its layers' orders."""
    found = list(accuracy_findings(data))
    if not data.environment.is_cpu:
        layers = layers_by_profile(data)
        for profile in profile_indices(data):
            found += layer_findings(data, profile, layers.get(profile, []))
            found += shape_findings(data, [x for x in measured if x.item.profile == profile])
    places = {id(item): place for place, item in enumerate(data.measurements)}
    return [
        {key: getattr(finding, key, None) for key in COLUMNS}
        | {
            "shape": finding.at and shape_text(finding.at),
            "label": shape_labels(data, [finding.at])[0] if finding.at and finding.at.shape else None,
            "measurement": places.get(id(finding.at)),
            "layers": [name for _, name in finding.layers],
            "orders": [order for order, _ in finding.layers],
        }
        for finding in sorted(found, key=lambda finding: _rank(data, finding))
    ]


def findings_frame(data: StudyData) -> pd.DataFrame:
    """A row per finding, the most important first."""
    measured = _points(data, figures_with_launches(data))
    rows = (row | {"layers": tuple(row["layers"])} for row in _finding_rows(data, measured))
    return make_frame(data, COLUMNS, [[row[key] for key in COLUMNS] for row in rows], _ORIGINS)


def findings_summary(data: StudyData, times: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The summary's part: findings, what was not checked, and each output's error at each shape.

    `times` is `figures_with_launches(data)`.
    """
    measured = _points(data, times)
    accuracy = [
        {"output": error.name, "measurement": place, "profile": item.profile, "shape": shape_text(item),
         "label": label, "extra_nonfinite": error.extra_nonfinite,
         **{key: value for key, value in asdict(error).items() if key != "name"}}
        for place, (item, label, _) in enumerate(measured)
        for error in item.accuracy
    ]  # fmt: skip
    findings = _finding_rows(data, measured)
    return {"findings": findings, "unchecked": _unchecked(data, measured), "accuracy": accuracy}


def _points(data: StudyData, times: Iterable[dict[str, Any]]) -> list[Point]:
    return list(map(Point, data.measurements, shape_labels(data, data.measurements), times))


def _unchecked(data: StudyData, measured: Sequence[Point]) -> list[str]:
    """What the rules could not look at, so that silence is not taken for health."""
    if data.environment.is_cpu:
        checked = any(item.accuracy for item in data.measurements)
        return ["speed and memory, since no TensorRT engine was built", *["accuracy"] * (not checked)]
    gaps = {
        "precisions and kernels, since the layers' details are missing": not any(x.type for x in data.layers),
        "the inside of Myelin layers": any(layer.is_opaque for layer in data.layers),
        "layers' costs, since none were timed": not any(item.layer_times for item in data.measurements),
        "cliffs and growth, which need several shapes": len(measured) < 2,
        "cliffs and growth at shapes that were noisy, throttled or on a shared GPU": len(measured) > 1
        and any(point.is_disturbed for point in measured),
        "memory by shape": not any(item.activation_bytes for item in data.measurements),
        "accuracy": not any(item.accuracy for item in data.measurements),
    }
    return [what for what, is_missing in gaps.items() if is_missing]


def _rank(data: StudyData, finding: Finding) -> tuple[int, float]:
    """Wrong outputs; launch overhead at opt, which hides any other gain; time; memory; then the uncosted."""
    if finding.kind in ("nonfinite_output", "low_accuracy"):
        return 0, finding.kind == "low_accuracy"
    if finding.kind == "launch_bound" and finding.at:
        return 1 if "opt" in points(data, finding.at) or len(data.measurements) == 1 else 4, 0
    if finding.cost_ms is not None:
        return 2, -(finding.share or 0)
    return (3, -finding.cost_bytes) if finding.cost_bytes is not None else (5, -len(finding.layers))
