"""Searching for profiles again, once a switch of profile has been timed.

The search's own cost is in doublings from opt. A first proposal, measured against one wide profile, gives
the milliseconds that a doubling takes and those that a switch takes. So the two can then be added up.
The second proposal is measured only if it promises a gain beyond the noise.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from trtlab.core.dims.profiles import Profile
from trtlab.workflows.advise.advice_data import AdviceData
from trtlab.workflows.advise.profile_gain import latency_gain, switch_rates
from trtlab.workflows.advise.profile_search import ProfileSearch

#: A switch's price in doublings where narrow profiles saved no time. The fewest switches then win.
_HIGHEST_PRICE = 1000.0


class SecondProposal(NamedTuple):
    profiles: tuple[Profile, ...]
    #: Whether it is predicted to beat what would be advised without it, by more than the noise.
    is_promising: bool


def second_proposal(search: ProfileSearch, first: AdviceData) -> SecondProposal | None:
    """The best profiles with switches counted. None if no switch was timed, or if it took no time.

    They are no more and no larger than the first proposal's, so that a memory budget still holds.
    """
    if first.costs is None:
        return None
    wide, proposed = first.costs
    switch_ms = proposed.switch_ms
    if not switch_ms:
        return None

    first_profiles = first.proposed.profiles
    first_doublings = search.doublings(first_profiles)
    saved_doublings = search.doublings([first.wide_profile]) - first_doublings
    saved_ms = wide.compute_ms - proposed.compute_ms
    doubling_ms = 0.0
    price = _HIGHEST_PRICE
    if saved_ms > 0 and saved_doublings > 0:
        doubling_ms = saved_ms / saved_doublings
        price = min(switch_ms / doubling_ms, _HIGHEST_PRICE)

    def predicted_ms(profiles: Sequence[Profile]) -> float:
        compute_ms = proposed.compute_ms + doubling_ms * (search.doublings(profiles) - first_doublings)
        return compute_ms + switch_ms * float(switch_rates(first.workload, profiles).sum())

    profiles = search.propose(len(first_profiles), search.most_elements(first_profiles), price)
    if profiles in (first_profiles, (first.wide_profile,)):
        return SecondProposal(profiles, is_promising=False)
    advised = wide if first.keeps_wide else proposed
    noise_ms = latency_gain(wide, proposed, switching=False).noise * wide.compute_ms
    return SecondProposal(profiles, predicted_ms(profiles) < advised.request_ms - noise_ms)


def is_better(second: AdviceData, first: AdviceData) -> bool:
    """Whether the second proposal measured better than the first. Each had its own run of the wide engine."""
    if second.gain is None or first.gain is None:
        return False
    first_fits = first.fits_budget(first.proposed)
    second_fits = second.fits_budget(second.proposed)
    if first_fits != second_fits:
        return bool(second_fits)
    return second.gain.share > first.gain.share
