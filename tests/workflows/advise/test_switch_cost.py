import random

import pytest

from tests.workflows.advise.modelled import BURSTS, modelled_advice


def words(advice):
    return " ".join(str(advice).split())


def test_a_proposal_that_loses_by_its_switches_gives_way_to_one_that_wins(encoder_path):
    advice, built = modelled_advice(encoder_path, BURSTS, switch_ms=2)
    assert built == [3, 1, 2, 1]
    assert advice._data.runner_up.gain.verdict == "slower" and advice.verdict == "faster"
    assert [profile["sequence"] for profile in advice.profiles] == [(8, 32, 32), (32, 128, 128)]
    assert advice.engines["switch_rate"].tolist() == pytest.approx([0, 5 / 899])
    assert "The first did not. It had 3 profiles and switched on 6" in words(advice)
    assert len(advice.studies["proposal"]._data.profiles) == len(advice.proposal) == 2


def test_where_no_profiles_pay_for_their_switches_nothing_more_is_built(encoder_path):
    shuffled = random.Random(0).sample(BURSTS, len(BURSTS))
    advice, built = modelled_advice(encoder_path, shuffled, switch_ms=2)
    assert (built, advice.verdict, len(advice.profiles), len(advice.proposal)) == ([3, 1], "slower", 1, 3)
    assert "the search gives one wide profile" in words(advice)


@pytest.mark.parametrize(("switch_ms", "says_so"), [(0, False), (0.01, True)])
def test_cheap_switches_leave_the_proposal_as_it_is(encoder_path, switch_ms, says_so):
    advice, built = modelled_advice(encoder_path, BURSTS, switch_ms)
    assert (built, advice.verdict, len(advice.profiles)) == ([3, 1], "faster", 3)
    assert ("gives the same profiles" in words(advice)) == says_so


@pytest.mark.parametrize("failing_build", [2, 3])
def test_a_failure_in_the_second_round_keeps_the_first_measurement(encoder_path, failing_build):
    advice, _ = modelled_advice(encoder_path, BURSTS, 2, failing_build)
    assert (advice.verdict, len(advice.proposal)) == ("slower", 3)
    assert any("A second proposal" in notice and "failed" in notice for notice in advice.notices)
