"""The table of a tuning's trials. docs/tune.md describes the columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from trtlab.analysis.columns import make_frame
from trtlab.core.environment import Environment
from trtlab.core.study.study_data import StudyData
from trtlab.workflows.tune.timing import Timing
from trtlab.workflows.tune.tuning_data import Trial, TuningData

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = {
    "trial": "Int64",
    "change": "string",
    "parent": "Int64",
    "outcome": "string",
    "median_ms": "Float64",
    "parent_ms": "Float64",
    "speedup": "Float64",
    "rel_error": "Float64",
    "saved_ms": "Float64",
    "seconds": "Float64",
    "cached": "boolean",
    "device": "string",
    "reason": "string",
}


def trials_frame(data: TuningData) -> pd.DataFrame:
    saved_ms = {step.trial: step.saved_ms for step in data.steps[1:]}
    rows = [_row(trial, saved_ms.get(trial.number)) for trial in data.trials]
    environment = data.environment or Environment()
    return make_frame(StudyData(data.name, environment), _COLUMNS, rows, _origins(data, environment))


def _row(trial: Trial, saved_ms: float | None) -> list[Any]:
    device = None
    if trial.environment is not None:
        device = trial.environment.device
    return [
        *(trial.number, trial.label, trial.parent, trial.outcome),
        *(_median_ms(trial.timing), _median_ms(trial.parent_timing), trial.speedup, trial.error, saved_ms),
        *(trial.seconds, trial.cached, device, trial.reason),
    ]


def _median_ms(timing: Timing | None) -> float | None:
    if timing is None:
        return None
    return timing.median_ms


def _origins(data: TuningData, environment: Environment) -> dict[str, str]:
    if environment.is_cpu:
        return {
            "median_ms": "measured on the CPU with ONNX Runtime, which says nothing of TensorRT",
            "rel_error": "predicted on the CPU: no engine ran",
        }
    return {
        "median_ms": "measured in the search, at opt",
        "parent_ms": "measured by turns with this trial, on the same device",
        "speedup": "computed from those two",
        "rel_error": f"measured against {data.reference}",
        "saved_ms": "computed from the fresh timing after the search",
    }
