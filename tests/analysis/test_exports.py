from msgspec.structs import replace

from tests.views.studies import synthetic
from trtlab.analysis.exports import key_figures


def test_an_explored_engine_needs_the_scratch_of_its_largest_profile():
    data = synthetic({"batch": (1, 4, 16)}, {"batch": (1, 1, 2)})
    data = replace(data, build=replace(data.build, scratch_bytes=(4096, 512)))
    assert [key_figures(data, profile)["scratch_bytes"] for profile in (None, 0, 1)] == [4096, 4096, 512]
