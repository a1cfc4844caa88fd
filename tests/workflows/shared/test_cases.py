import numpy as np
import pytest

from tests import planted
from trtlab.capture.shared.events import Listener
from trtlab.core.dims.profiles import resolve_profiles
from trtlab.formats.samples.reading import open_samples
from trtlab.network.signature import model_inputs
from trtlab.workflows.shared import cases as cases_module
from trtlab.workflows.shared.cases import GENERATED, MAX_CASES, choose_cases
from trtlab.workflows.shared.job_listener import JobListener

INPUTS = tuple(model_inputs(planted.planted(depth=1).model))


def choose(data, profiles=planted.PROFILE):
    listener = JobListener(Listener())
    cases, given = choose_cases(INPUTS, resolve_profiles(INPUTS, profiles), open_samples(data), listener)
    return cases, given, " ".join(listener.notices)


def test_data_is_generated_at_each_profiles_opt():
    cases, given, notices = choose(None, [{"batch": (1, 2, 4)}, {"batch": (4, 8, 8)}])
    assert [(case.profile, len(case.feeds["x"])) for case in cases] == [(0, 2), (1, 8)]
    assert (given, notices) == (0, GENERATED)


def test_each_sample_runs_once_as_it_is_in_the_first_profile_that_holds_it():
    samples = [planted.sample(batch=batch) for batch in (8, 4, 9, 1)]
    cases, given, notices = choose(samples, [{"batch": (1, 2, 4)}, {"batch": (4, 8, 8)}])
    assert [(case.name, case.profile) for case in cases] == [("1", 0), ("3", 0), ("0", 1)]
    assert np.array_equal(cases[0].feeds["x"], samples[1]["x"])
    assert given == 4 and "No profile holds 1 of the 4 samples" in notices


@pytest.mark.parametrize("data", [planted.sample(batch=20), lambda shape: planted.sample(batch=20)])
def test_data_with_no_shape_in_the_profile_is_cut_to_opt(data):
    (case,), given, notices = choose(data)
    assert (len(case.feeds["x"]), given) == (2, 1) and "was cut" in notices


def test_too_many_samples_are_thinned_and_the_largest_stays():
    samples = [planted.sample(batch=1)] * (3 * MAX_CASES)
    samples[7] = planted.sample(batch=8)
    cases, given, notices = choose(samples)
    assert (len(cases), given) == (MAX_CASES, len(samples)) and "7" in [case.name for case in cases]
    assert f"Only {MAX_CASES} of the {len(samples)} samples" in notices


def test_the_cases_stay_within_their_bytes(monkeypatch):
    sample = planted.sample()
    monkeypatch.setattr(cases_module, "MAX_CASE_BYTES", 2.5 * sample["x"].nbytes)
    cases, _, notices = choose([sample] * 5)
    assert len(cases) == 2 and "Only 2 of the 5 samples" in notices
