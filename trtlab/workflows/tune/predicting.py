"""All that a tuning can find with no GPU: which precisions the CPU predicts to be within tolerance."""

from __future__ import annotations

import time
from collections.abc import Iterator

from trtlab.capture.shared.events import report_phase
from trtlab.core.diagnosis.faults import worst_error
from trtlab.core.options.conflicts import check_building
from trtlab.workflows.shared.runners import Runners
from trtlab.workflows.tune.changes import Situation, half_precisions, with_change
from trtlab.workflows.tune.contest.contest_data import Entrant, Rules
from trtlab.workflows.tune.mending import Cure, cures_for, diagnose_on_cpu
from trtlab.workflows.tune.tuning_data import PREDICTED, Trial

NOT_TIMED = (
    "No change was timed, since only a GPU can show what one gains. The baseline's time is ONNX Runtime's "
    "on the CPU, and every error is the CPU's prediction."
)


def predict_precisions(
    baseline: Entrant, rules: Rules, situation: Situation, deadline: float, runners: Runners
) -> Iterator[Trial]:
    """A trial for FP16 and BF16, and for the cure of each that needs one. They are numbered from 1."""
    assert baseline.study is not None
    settings, _ = check_building(situation.given)
    number = 0
    for change in half_precisions(settings, baseline.study.environment, situation._replace(fp16_failed=True)):
        began = time.monotonic()
        options = with_change(baseline, change, number, situation).options(situation.given)
        with report_phase(runners.listener, f"Predicting the errors of {change.label}"):
            found = diagnose_on_cpu(rules, options, deadline, runners)
        if found is None or found.search is None:
            runners.listener.notice(f"The errors of {change.label} could not be predicted within the budget.")
            continue
        seconds: float | None = time.monotonic() - began
        for tried in (Cure(change, found.search.plain), *cures_for(change, found)):
            error = worst_error(tried.predicted)
            if error is None:
                continue
            number += 1
            side = "within" if error <= rules.tolerance else "out of"
            reason = f"It is predicted to be {side} tolerance."
            label, changed, _ = tried.change
            yield Trial(number, label, PREDICTED, changed, 0, reason, tried.predicted, seconds=seconds)
            seconds = None
