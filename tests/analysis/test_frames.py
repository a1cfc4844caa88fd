import pandas as pd
import pytest

import trtlab
from tests.views.studies import synthetic
from trtlab.analysis.columns import dim_columns
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.study.layers import Layer, Tensor
from trtlab.core.study.measurements import LayerTime, Measurement, Method
from trtlab.core.study.study_data import EngineMemory, StudyData


def at(batch):
    return {"x": (batch, 8)}


@pytest.fixture
def study():
    x = Tensor("x", (-1, 8), "FP32")
    t = Tensor("t", (-1, 8), "FP16")
    timed = Measurement(
        shape=at(4),
        method=Method("cuda_events", transfers=True),
        compute_ms=tuple(map(float, range(1, 102))),
        h2d_ms=(2.0,) * 101,
        d2h_ms=(0.5,) * 101,
        layer_times=(
            LayerTime("second", 3.0, 3.5),
            LayerTime("first", 1.0, 1.0),
            LayerTime("stray", 0.0, 0.0),
        ),
        activation_bytes=64,
        input_bytes=128,
        output_bytes=64,
        tensor_dims={"x": (4, 8)},
    )
    return trtlab.Study(
        StudyData(
            "model",
            inputs=(TensorSpec("x", "FP32", ("batch", 8)),),
            profiles=(Profile(at(1), at(4), at(8)),),
            layers=(Layer("first", 0, "Reformat", (x,), (t,)), Layer("second", 0, "kgen", (t, t))),
            memory=EngineMemory(weights_bytes=1000),
            measurements=(Measurement(shape=at(1)), timed),
        )
    )


def test_latency_figures(study):
    row = study.latency.iloc[1]
    assert list(row[["shape", "batch", "point", "samples"]]) == ["x:4x8", 4, "opt", 101]
    assert list(row[["median_ms", "p90_ms", "p99_ms", "iqr_ms"]]) == [51, 91, 100, 50]
    assert list(row[["h2d_ms", "d2h_ms", "host_latency_ms", "layer_sum_ms"]]) == [2, 0.5, 53.5, 4]
    assert row.noisy


def test_what_was_not_measured_is_missing_and_not_zero(study):
    assert study.latency.iloc[0].drop(["profile", "shape", "batch", "point"]).isna().all()
    assert study.memory.total_bytes.tolist() == [pd.NA, 1000 + 64 + 128 + 64]


def test_times_join_layers_by_name_and_not_by_position(study):
    timings = study.timings
    assert timings.order.tolist() == [1, 0, pd.NA]
    assert timings.type.tolist() == ["kgen", "Reformat", pd.NA]
    assert timings.share.tolist() == [0.75, 0.25, 0]


def test_a_dynamic_tensor_has_a_size_only_where_its_dims_are_known(study):
    assert study.tensors.size_bytes.isna().all()
    assert study.tensors_at().size_bytes.tolist() == [128, pd.NA]
    assert study.tensors.consumers.tolist() == [("first",), ("second",)]


@pytest.mark.parametrize("shape", [None, "opt", "x:4x8", {"batch": 4}, {"x": [4, 8]}])
def test_ways_to_name_a_shape(study, shape):
    assert study.tensors_at(shape).dims[0] == (4, 8)


def test_a_shape_or_profile_that_is_not_there_lists_those_that_are(study):
    with pytest.raises(trtlab.InputError, match='measured shapes are: "x:1x8", "x:4x8"'):
        study.tensors_at("max")
    with pytest.raises(trtlab.InputError, match="profiles are: 0"):
        study.tensors_at(profile=3)


def test_changing_a_frame_does_not_change_the_study(study):
    frame = study.latency
    frame.loc[1, "median_ms"] = 0
    assert study.latency.median_ms[1] == 51


def test_an_empty_study_has_all_its_columns(study):
    empty = trtlab.Study(StudyData("nothing"))
    for name in ("layers", "tensors", "latency", "timings", "memory"):
        assert getattr(empty, name).dtypes.equals(getattr(study, name).dtypes.drop("batch", errors="ignore"))


def test_a_shape_in_the_place_of_the_profile_is_told_how_to_give_it():
    with pytest.raises(trtlab.InputError, match="For a shape, write shape='max'"):
        trtlab.sample_study("resnet").liveness("max")


@pytest.mark.parametrize("method", ["save", "to_csv", "to_excel"])
def test_a_method_that_writes_returns_the_path(method, tmp_path):
    written = getattr(trtlab.sample_study("resnet"), method)(str(tmp_path / "file"))
    assert written == tmp_path / "file" and written.stat().st_size


def test_a_dim_never_takes_the_place_of_a_column():
    def frames(study):
        return study.latency, study.timings, study.memory, study.accuracy, study.ledger()

    usual = frames(trtlab.Study(synthetic(shapes=[{"batch": 4}])))
    for name in {column for frame in usual for column in frame.columns} - {"batch"}:
        data = synthetic({name: (1, 4, 16)}, shapes=[{name: 4}])
        assert f"dim_{name}" in dim_columns(data)
