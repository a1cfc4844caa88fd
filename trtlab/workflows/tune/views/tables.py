"""A tuning's tables and code, as text that a terminal, a notebook and the page each lay out."""

from __future__ import annotations

from trtlab.views.names import clip, clip_apart
from trtlab.views.numbers import MISSING
from trtlab.views.tables import Column, Table, table
from trtlab.workflows.tune import tuning_data as tuning
from trtlab.workflows.tune.timing import Timing
from trtlab.workflows.tune.tuning_data import Step, TuningData
from trtlab.workflows.tune.views.words import (
    START,
    decimals_of,
    error_of,
    factor,
    label_of,
    outcome_of,
    with_noise,
)


def step_label(step: Step, width: int) -> str:
    if step.trial == 0:
        return START
    return f"+ {clip(step.label, width)}"


def saving(step: Step) -> str:
    if step.trial == 0:
        return ""
    return f"{step.saved_ms:,.{decimals_of(step.timing)}f}"


def steps_table(data: TuningData) -> Table:
    """What each kept change bought, in the fresh timing."""
    steps = data.steps
    if len(steps) < 2:
        return table([])
    columns = [
        Column("change", [step_label(step, 50) for step in steps]),
        Column("median ms", [with_noise(step.timing) for step in steps], numeric=True),
        Column("saved ms", [saving(step) for step in steps], numeric=True),
        Column("gain so far", [_speedup(steps[0].timing, step.timing) for step in steps], numeric=True),
        Column("error", [error_of(data.trials[step.trial]) for step in steps], numeric=True),
        Column("", ["within the noise" if step.is_within_noise else "" for step in steps]),
    ]
    return table(columns)


def other_shapes_table(data: TuningData) -> Table:
    others = data.other_shapes
    columns = [
        Column("profile", [str(other.profile) for other in others], numeric=True),
        Column("shape", clip_apart([other.shape for other in others], 50)),
        Column("before ms", [with_noise(other.baseline) for other in others], numeric=True),
        Column("after ms", [with_noise(other.best) for other in others], numeric=True),
        Column("gain", [_speedup(other.baseline, other.best) for other in others], numeric=True),
        Column("", ["slower" if other.is_slower else "" for other in others]),
    ]
    return table(columns)


def trials_table(data: TuningData) -> Table:
    trials = data.trials
    if len(trials) < 2:
        return table([])
    error_heading = "predicted error" if data.verdict == tuning.NO_GPU else "error"
    columns = [
        Column("#", [str(trial.number) for trial in trials], numeric=True),
        Column("change", [label_of(trial, 40) for trial in trials]),
        Column("on top of", [_parent(trial.parent) for trial in trials], numeric=True),
        Column("speed", [factor(trial.speedup) for trial in trials], numeric=True),
        Column(error_heading, [error_of(trial) for trial in trials], numeric=True),
        Column("outcome", [outcome_of(trial, data.tolerance) for trial in trials]),
    ]
    note = ""
    if any(trial.speedup for trial in trials):
        note = "Speed is against the trial that it was built on, as the search saw it, and is no claim."
    return table(columns, note)


def reasons_table(data: TuningData, width: int) -> Table:
    """The reasons that say more than the outcome, which that of a prediction does not."""
    trials = [trial for trial in data.trials if trial.reason and trial.outcome != tuning.PREDICTED]
    reasons = [" ".join(str(trial.reason).split()) for trial in trials]
    columns = [
        Column("#", [str(trial.number) for trial in trials], numeric=True),
        Column("change", [label_of(trial, 40) for trial in trials]),
        Column("reason", [clip(reason, width) for reason in reasons]),
    ]
    return table(columns)


def titled_code(data: TuningData) -> list[tuple[str, str]]:
    """The best settings, ready to paste. There are none to recommend until a gain is proved."""
    if data.verdict != tuning.FASTER:
        return []
    titled = [("The settings, in Python", data.python), ("The settings, as a command", data.trtexec)]
    return [(heading, code.rstrip()) for heading, code in titled if code]


def _speedup(before: Timing, after: Timing) -> str:
    return factor(before.median_ms / after.median_ms)


def _parent(parent: int | None) -> str:
    if parent is None:
        return MISSING
    return f"#{parent}"
