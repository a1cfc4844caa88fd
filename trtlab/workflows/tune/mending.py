"""Mending a precision that is out of tolerance, with the search of `diagnose` on the CPU."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from trtlab.core.diagnosis.faults import worst_error
from trtlab.core.dims.profiles import Profile
from trtlab.core.errors import CancelledError, InputError, RunError
from trtlab.core.study.accuracy import OutputError
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData
from trtlab.workflows.diagnose.job import DiagnosisJob
from trtlab.workflows.shared.reference import case_arrays
from trtlab.workflows.shared.runners import Runners
from trtlab.workflows.tune.changes import Change
from trtlab.workflows.tune.contest.contest_data import Rules
from trtlab.workflows.tune.contest.deadlines import runners_until

#: Where the engine is wrong although the CPU predicts that it is right, so many wider cures are tried.
_WIDER_CURES = 2


class Cure(NamedTuple):
    change: Change
    #: Empty where the CPU has no prediction for it.
    predicted: tuple[OutputError, ...] = ()


def diagnose_on_cpu(
    rules: Rules, options: Mapping[str, Any], deadline: float, parent: Runners
) -> DiagnosisData | None:
    """On the data that the trials are checked on. At the deadline it gives what it has found."""
    profiles: list[Profile] = []
    for case in rules.cases:
        profile = Profile(case.shape, case.shape, case.shape)
        if profile not in profiles:
            profiles.append(profile)
    samples = [case_arrays(rules.source, case) for case in rules.cases]
    try:
        job = DiagnosisJob(
            rules.source, profiles, {**options, "inputs": samples, "backend": "cpu"}, rules.tolerance
        )
    except InputError:
        return None
    with suppress(CancelledError, InputError, RunError), runners_until(deadline, parent) as runners:
        job.run(runners)
    return job.data


def cures_for(change: Change, found: DiagnosisData | None) -> list[Cure]:
    """The CPU's cure, and then wider ones. There are none if it found that no cure is within tolerance."""
    if found is None or found.search is None:
        return []
    search = found.search
    predicted = search.mended or search.plain
    error = worst_error(predicted)
    if error is None or error > found.tolerance:
        return []

    def keeping(nodes: list[str]) -> Change:
        settings = change.settings | {"keep_fp32": list(dict.fromkeys(nodes))}
        if search.needs_tf32_off:
            settings["tf32"] = False
        count = len(set(nodes) - set(found.given_keep_fp32))
        label = f"{change.label} with {count:,} {'node' if count == 1 else 'nodes'} in FP32"
        return Change(label, settings, goes_alone=True)

    cures = []
    nodes = [*found.given_keep_fp32, *search.keep_fp32]
    if search.keep_fp32 or search.needs_tf32_off:
        cures.append(Cure(keeping(nodes), search.mended))
    for group in search.further[:_WIDER_CURES]:
        nodes = [*nodes, *group.nodes]
        cures.append(Cure(keeping(nodes)))
    return cures
