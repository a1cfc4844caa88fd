import pytest

import trtlab
from tests.workflows.many.weighted import weighted

pytestmark = pytest.mark.gpu


def test_two_precisions_on_the_local_gpu_and_a_rerun(backend, level, tmp_path):
    grid = {"precision": ["fp32", "fp16"]}
    options = {"backend": backend, "optimization_level": level, "shapes": ["x:4x32"], "iterations": 20}
    builds = trtlab.explore_many(weighted(1.1), grid, resume=tmp_path, **options)
    frame = builds.frame
    assert builds.errors == {}
    assert list(frame["precision"]) == ["fp32", "fp16"]
    assert frame["source"].str.startswith("TensorRT").all()
    assert (frame["median_ms"] > 0).all() and (frame["rel_error"].fillna(1) < 1e-2).all()
    assert len(builds.plot().axes[0].get_legend().get_texts()) == 2
    again = trtlab.explore_many(weighted(1.1), grid, resume=tmp_path, **options)
    assert again.frame["resumed"].all() and again.studies == builds.studies
