"""The CI gate: is any candidate really slower than the baseline, by more than a threshold?"""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trtlab.core.errors import InputError
from trtlab.workflows.compare.head_to_head import Contest


@dataclass(frozen=True)
class Gate:
    """True if it passed. `message` says what was checked, and what the noise may have hidden."""

    passed: bool
    threshold: float
    message: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.message


def as_share(option: str, value: Any) -> float:
    """Read `"5%"` or 0.05. A bare 5 is refused, since as a fraction it would let everything through."""
    share = math.nan
    if isinstance(value, str | numbers.Real) and not isinstance(value, bool):
        text = str(value).strip()
        try:
            share = float(text.removesuffix("%"))
        except ValueError:
            share = math.nan
        # As text, even 0.5 could mean half a percent.
        is_fraction = share == 0 or (share < 1 and not isinstance(value, str))
        share = share / 100 if text.endswith("%") else share if is_fraction else math.nan
    if not 0 <= share < math.inf:
        raise InputError(f"{option} must be a percentage with its sign, such as 5%, not {value!r}.")
    return share


def check_comparable(contests: Sequence[Contest]) -> None:
    for contest in contests:
        if contest.obstacle:
            names = f'"{contest.candidate.name}" with "{contest.baseline.name}"'
            raise InputError(f"Cannot compare {names}: {contest.obstacle}")


def run_gate(contests: Sequence[Contest], threshold: float) -> Gate:
    """Fail on a shape that is slower by more than both the threshold and its noise."""
    checked = [
        (item.change, item.noise, f'"{contest.candidate.name}" at {label}', item.noise_cause)
        for contest in contests
        for item, label in zip(contest.judgements, contest.labels, strict=True)
        if item.change is not None and item.noise is not None
    ]
    limit = f"{threshold * 100:g}%"
    count = f"{len(checked)} compared shape{'' if len(checked) == 1 else 's'}"
    if any(item.basis == "layer_sum" for contest in contests for item in contest.judgements):
        count += " (by summed layer times)"
    over = [row for row in checked if row[0] > threshold]
    if failed := [row for row in over if row[0] > row[1]]:
        change, noise, where, cause = max(failed)
        worst = f"The worst is {where}: {change:+.1%}, with noise of {noise:.1%} ({cause})."
        return Gate(False, threshold, f"FAILED: over {limit} slower at {len(failed)} of {count}. {worst}")
    check_comparable(contests)
    message = f"PASSED: no slow-down exceeds both {limit} and the noise, at {count}."
    if over:
        change, noise, where, _ = max(over)
        message += (
            f" Inconclusive at {len(over)}: {where} measured {change:+.1%}, within its noise of {noise:.1%}."
            " Measure again."
        )
    if blind := [noise for _, noise, _, _ in checked if noise > threshold]:
        message += (
            f" At {len(blind)} of them the noise is above the threshold, and could hide a slow-down of up "
            f"to {max(blind):.0%}."
        )
    return Gate(True, threshold, message)
