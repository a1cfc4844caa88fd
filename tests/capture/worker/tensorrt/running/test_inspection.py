import pytest
from msgspec.structs import replace

import trtlab
from tests import recorded
from trtlab.capture.worker.tensorrt.engine import load_error
from trtlab.capture.worker.tensorrt.running.inspection import bound_dims, with_formats, with_profiled

UNBOUND = recorded.layers("trt8.6-resnet50")


@pytest.mark.parametrize(("profile", "batch"), [(0, 64), (1, 4)])
def test_the_garbage_dims_of_other_profiles_are_never_used(profile, batch):
    bound = recorded.layers("trt8.6-resnet50", f"p{profile}.{batch}x3x224x224.layers.json")
    dims = bound_dims(UNBOUND, profile, bound)
    assert len(dims) > 55
    assert {each[0] for each in dims.values()} == {batch}
    assert dims["/maxpool/MaxPool_output_0" + " [profile 1]" * profile] == (batch, 64, 56, 56)


def test_formats_are_filled_in_for_the_active_profile_alone_and_dims_stay_dynamic():
    filled = with_formats(UNBOUND, 1, recorded.layers("trt8.6-resnet50", "p1.4x3x224x224.layers.json"))
    assert filled[:153] == UNBOUND[:153]
    assert all(tensor.dtype and tensor.format for layer in filled[153:] for tensor in layer.outputs)
    assert [layer.outputs[0].dims for layer in filled] == [layer.outputs[0].dims for layer in UNBOUND]


def test_a_view_that_lists_only_the_active_profile_is_matched_by_name():
    bound = recorded.layers("trt8.6-resnet50", "p1.4x3x224x224.layers.json")
    assert bound_dims(UNBOUND, 1, bound[153:]) == bound_dims(UNBOUND, 1, bound)


def test_the_profiler_corrects_a_wrong_guess_of_profile():
    right = recorded.layers("rtx1.6-encoder")
    wrong = [replace(layer, profile=0) for layer in right]
    assert with_profiled(wrong, 1, recorded.profiled_names("rtx1.6-encoder")[1]) == right


@pytest.mark.parametrize(
    ("logged", "cause"),
    [
        (
            "stdVersionRead == serializationVersion failed.Version tag does not match",
            "another version",
        ),
        ("The engine plan file is generated on an incompatible device, expecting compute 8.6", "another GPU"),
        ("Serialization assertion plan.header.size == blobSize failed.", "truncated or damaged"),
        ("getPluginCreator could not find plugin: Foo version: 1", "needs a plugin"),
    ],
)
def test_why_an_engine_does_not_load(logged, cause):
    error = load_error("x.engine", "10.3", [logged])
    assert isinstance(error, trtlab.InputError)
    assert cause in str(error).split("TensorRT said")[0]
