import numpy as np
import pytest

from trtlab.core.dims.profiles import resolve_profiles
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError
from trtlab.workflows.capacity import traffic
from trtlab.workflows.capacity.batch_dim import find_batch_dim, why_outputs_ignore_batch
from trtlab.workflows.capacity.capacity_data import RequestKind


def tensors(**dims):
    return tuple(TensorSpec(name, "FP32", shape) for name, shape in dims.items())


TEXT = tensors(ids=("batch", "sequence"), mask=("batch", "sequence"))
ENGINE = tensors(ids=(None, None), mask=(None, None))


def grouped(requests, inputs=TEXT):
    return traffic.group_requests(traffic.choose_workload(requests, inputs, ()), find_batch_dim(inputs), 0)


@pytest.mark.parametrize(
    ("inputs", "places"),
    [
        (TEXT, [("ids", 0), ("mask", 0)]),
        (ENGINE, [("ids", 0), ("mask", 0)]),
        (tensors(x=("sequence", "batch", 8)), [("x", 1)]),
    ],
)
def test_the_batch_is_found(inputs, places):
    assert list(find_batch_dim(inputs).places) == places


@pytest.mark.parametrize(
    ("inputs", "outputs", "profile", "reason"),
    [
        (tensors(input_ids=("batch", "new"), past=("batch", 2, "past", 8)), (), None, "decoder with a past"),
        (tensors(x=(8, 4)), (), None, "no dynamic dim"),
        (tensors(x=(1, "sequence")), (), None, "none of the inputs' dynamic dims"),
        (tensors(x=("batch", 4), scale=(1,)), (), None, '"scale" has no batch dim'),
        (tensors(x=("batch", "batch")), (), None, "more than one dim"),
        (tensors(x=("batch", 4)), tensors(total=(4,)), None, '"total" has no batch dim'),
        (tensors(x=("batch", 4)), (), {"batch": (8, 8, 8)}, "fixed at 8"),
        (tensors(a=(None,), b=(None,)), (), {"a_0": (1, 2, 4), "b_0": (1, 2, 9)}, "different ranges"),
    ],
)
def test_why_requests_cannot_be_batched(inputs, outputs, profile, reason):
    profiles = resolve_profiles(inputs, profile) if profile else ()
    batch_dim = find_batch_dim(inputs, outputs, profiles)
    assert batch_dim.axes == () and reason in batch_dim.why_none


def test_real_outputs_must_follow_the_batch():
    assert why_outputs_ignore_batch({1: {"y": (3, 1)}, 2: {"y": (3, 2)}}) is None
    assert '"y"' in why_outputs_ignore_batch({1: {"y": (1, 5)}, 2: {"y": (1, 10)}})


def test_the_default_is_a_single_request_at_opt():
    profiles = resolve_profiles(TEXT, {"batch": (1, 8, 32), "sequence": (16, 96, 256)})
    workload = traffic.choose_workload(None, TEXT, profiles)
    assert workload.sizes.tolist() == [[1, 96]] and "ids:1x96" in workload.notices[0]


def test_a_workload_may_leave_out_the_batch_only():
    assert traffic.choose_workload({"sequence": 40}, TEXT, ()).sizes.tolist() == [[1, 40]]
    with pytest.raises(InputError, match='no size for "sequence"'):
        traffic.choose_workload([{"batch": 2}], TEXT, ())


def test_few_shapes_stay_as_they_are_with_their_own_batches():
    result = grouped(["ids:1x64", "ids:1x16", "ids:3x16", "ids:1x16"])
    assert [shape["ids"] for shape in result.groups] == [(3, 16), (1, 64)]
    assert result.kinds == (RequestKind(0, 1, 0.5), RequestKind(0, 3, 0.25), RequestKind(1, 1, 0.25))
    assert not result.is_padded


def test_many_shapes_are_padded_to_the_top_of_their_cluster():
    random = np.random.default_rng(0)
    tops = (20, 60, 200, 500)
    lengths = np.concatenate([top - random.integers(0, 6, 200) for top in tops])
    result = grouped([{"sequence": int(length)} for length in lengths])
    assert [shape["mask"] for shape in result.groups] == [(1, top) for top in tops]
    assert [kind.share for kind in result.kinds] == pytest.approx([0.25] * 4)
    assert result.is_padded


def test_inputs_with_different_batches_are_refused():
    with pytest.raises(InputError, match="same batch"):
        grouped(["ids:1x8,mask:2x8"], ENGINE)


@pytest.mark.parametrize(("side", "most_batch"), [(224, 64), (1024, 8)])
def test_a_chosen_profile_has_room_for_batches_unless_the_inputs_are_huge(side, most_batch):
    inputs = tensors(image=("batch", 3, side, side))
    profile = traffic.serving_profile(traffic.choose_workload(None, inputs, ()), find_batch_dim(inputs))
    assert (profile.min["image"][0], profile.max["image"][0]) == (1, most_batch)


def test_one_profile_must_hold_every_request():
    narrow = {"batch": (1, 1, 8), "sequence": (16, 32, 64)}
    profiles = resolve_profiles(TEXT, [narrow, {"batch": (1, 8, 24), "sequence": (64, 128, 512)}])

    def choose(*lengths):
        workload = traffic.choose_workload([{"sequence": length} for length in lengths], TEXT, profiles)
        return traffic.choose_profile(workload, find_batch_dim(TEXT), profiles)

    assert (choose(32), choose(64)) == (0, 1)
    assert traffic.batch_sizes(grouped(["ids:3x64"]), profiles[1]) == [3, 4, 8, 16, 24]
    with pytest.raises(InputError, match="none holds all the requests"):
        choose(32, 128)
