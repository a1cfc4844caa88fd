import pytest
from msgspec.structs import replace

from tests.analysis.breakdown.engines import engine, layer
from trtlab.analysis.breakdown.floors import peak_flops_per_s
from trtlab.analysis.breakdown.steps import time_steps
from trtlab.core.options.settings import BuildSettings
from trtlab.core.study.layers import Layer, Tensor
from trtlab.core.study.peaks import Peaks
from trtlab.core.study.study_data import Build
from trtlab.study import Study

DENSE = "g (float[8,16] x, float[16,32] w) => (float[8,32] y) { m = MatMul(x, w)  y = Relu(m) }"
DENSE_FLOPS = 2 * 8 * 16 * 32 + 8 * 32


def steps_of(data):
    return time_steps(data, data.measurements[0])


def test_a_tensor_inside_a_fusion_is_no_traffic_and_the_rest_counts_in_the_layers_precision():
    (step,) = steps_of(engine(DENSE, [layer("fused", "gemm", "m", "y")], ["w"]))
    assert step.flops == DENSE_FLOPS
    assert step.traffic_bytes == 2 * (8 * 16 + 16 * 32 + 8 * 32)
    assert (step.floor_ms, step.bound) == (pytest.approx(DENSE_FLOPS / 1000), "compute")
    assert step.efficiency == pytest.approx(DENSE_FLOPS / 10_000)


def test_the_largest_floor_names_the_bound():
    layers = [layer("product", "gemm", "m"), layer("relu", "kgen", "y")]
    relu = steps_of(engine(DENSE, layers, ["w"]))[1]
    assert (relu.traffic_bytes, relu.bound) == (2 * 2 * 8 * 32, "memory")
    relu = steps_of(engine(DENSE, layers, ["w"], launch_ms=2.0))[1]
    assert (relu.floor_ms, relu.bound) == (2.0, "launches")


def test_fp32_takes_the_tf32_peak_and_narrower_weights_take_theirs():
    wide = layer("fused", "gemm", "m", "y", dtype="FP32")
    assert steps_of(engine(DENSE, [wide], ["w"]))[0].floor_ms == pytest.approx(DENSE_FLOPS / 500)
    with_half_weights = replace(wide, raw={"Constants": [{"Datatype": "Half"}]})
    assert steps_of(engine(DENSE, [with_half_weights], ["w"]))[0].precision == "FP16"


def test_a_precision_with_no_peak_takes_only_one_that_cannot_be_slower():
    peaks = Peaks({"FP16": 100.0})
    assert peak_flops_per_s(peaks, "FP32") == 100
    assert peak_flops_per_s(peaks, "BF16") == 100
    assert peak_flops_per_s(peaks, "INT8") is None
    (step,) = steps_of(engine(DENSE, [layer("fused", "gemm", "m", "y", dtype="INT8")], ["w"]))
    assert (step.flops, step.floor_ms) == (DENSE_FLOPS, None)


def test_sparse_weights_may_halve_a_products_floor():
    data = engine(DENSE, [layer("fused", "gemm", "m", "y")], ["w"])
    (step,) = steps_of(replace(data, build=Build(BuildSettings(sparsity="enable"), "as_is")))
    assert step.floor_ms == pytest.approx(DENSE_FLOPS / 2000)
    assert step.traffic_bytes == 2 * (8 * 16 + 16 * 32 // 2 + 8 * 32)


def test_a_gather_reads_only_the_rows_that_it_takes():
    text = "g (int64[4] ids, float[1000,8] table) => (float[4,8] y) { y = Gather(table, ids) }"
    (step,) = steps_of(engine(text, [layer("lookup", "kgen", "y")], ["table"]))
    assert step.traffic_bytes == 4 * 4 + 2 * (4 * 8 + 4 * 8)


def test_a_strided_convolution_reads_only_what_its_kernel_touches():
    text = (
        """g (float[1,4,8,8] x, float[2,4,1,1] w) => (float[1,2,4,4] y) { y = Conv <strides=[2,2]> (x, w) }"""
    )
    (step,) = steps_of(engine(text, [layer("conv", "correlation", "y")], ["w"]))
    assert step.traffic_bytes == 2 * (4 * 4 * 4 + 2 * 4 + 2 * 4 * 4)


def test_a_broadcast_that_no_layer_runs_is_read_at_its_own_size():
    text = """g (float[8,16] x, float[1,16] row) => (float[8,16] y) {
        dims = Shape(x)  wide = Expand(row, dims)  y = Add(x, wide) }"""
    (step,) = steps_of(engine(text, [layer("copy", "Reformat"), layer("add", "kgen", "y")]))[1:]
    assert step.traffic_bytes == 2 * (8 * 16 + 16 + 8 * 16)


def test_an_op_that_cannot_be_counted_leaves_its_row_missing_and_the_coverage_says_how_much():
    text = "g (float[8] x) => (float[8] y) { r = Relu(x)  y = mine.Magic(r) }"
    layers = [layer("relu", "kgen", "r"), layer("magic", "PluginV2", "y")]
    study = Study(engine(text, layers, opsets='"" : 17, "mine" : 1'))
    rows = study.breakdown("kind").set_index("name")
    assert rows.loc["elementwise", "flops"] == 8
    assert rows.loc["plugin", ["flops", "traffic_bytes", "floor_ms", "bound", "efficiency"]].isna().all()
    assert rows.attrs["coverage"]["time_counted"] == 0.5
    assert study.latency["flops"].isna().all()
    with pytest.warns(UserWarning):
        assert study.breakdown()[["flops", "floor_ms"]].isna().all(axis=None)


def test_a_rows_floor_is_set_only_against_the_time_that_it_covers():
    def reformat(name, dims):
        return Layer(name, 0, "Reformat", (Tensor("a", dims, "FP32"),), (Tensor("b", dims, "FP16"),))

    layers = [reformat("known", (500,)), reformat("unknown", (-1,)), layer("fused", "gemm", "m", "y")]
    row = Study(engine(DENSE, layers, ["w"])).breakdown("kind").iloc[0]
    assert (row["name"], row["time_ms"], row["traffic_bytes"]) == ("data movement", 20, 3000)
    assert (row["floor_ms"], row["efficiency"], row["counted_share"]) == (3, 0.3, 0.5)


def test_without_peaks_there_is_work_but_no_floor():
    (step,) = steps_of(replace(engine(DENSE, [layer("fused", "gemm", "m", "y")], ["w"]), peaks=None))
    assert (step.flops, step.floor_ms, step.bound) == (DENSE_FLOPS, None, None)


def test_a_tensor_that_the_inspector_lists_counts_in_its_listed_type():
    fused = layer("fused", "gemm", "m", "y")
    fused = replace(
        fused, weights_type="FP16", inputs=(Tensor("x", dtype="FP32"),), outputs=(Tensor("y", dtype="FP32"),)
    )
    (step,) = steps_of(engine(DENSE, [fused], ["w"]))
    assert step.traffic_bytes == 4 * 8 * 16 + 2 * 16 * 32 + 4 * 8 * 32


def test_appending_to_a_cache_is_data_movement_and_writes_the_output_that_the_model_also_reads():
    text = """g (float[100,8] past, float[1,8] x, float s) => (float[101,8] present, float[101,8] y) {
        key = Add(x, s)  present = Concat<axis=0>(past, key)  y = Mul(present, s) }"""
    append = replace(
        layer("__myl_AddConcMul_myl0_1", "kgen", "key", "present", "y"),
        inputs=(Tensor("past", dtype="FP32"),),
        outputs=(Tensor("present", dtype="FP32"), Tensor("y", dtype="FP16")),
    )
    (step,) = steps_of(engine(text, [append], ["s"]))
    assert step.kind == "data movement"
    assert step.traffic_bytes == 4 * (800 + 808) + 2 * (8 + 1 + 808)


@pytest.mark.parametrize(("operations", "element_bytes"), [("SlicTranCast", 2 + 4), ("ReplCast", 4)])
def test_a_last_copy_reads_as_many_elements_as_it_writes_unless_it_repeats_them(operations, element_bytes):
    copy = Layer(
        f"__myl_{operations}_myl0_2",
        type="kgen",
        inputs=(Tensor("inner", dims=(-1, 32), dtype="FP16"),),
        outputs=(Tensor("y", dims=(8, 32), dtype="FP32"),),
    )
    steps = steps_of(engine(DENSE, [layer("fused", "gemm", "m", "y"), copy], ["w"]))
    assert steps[1].traffic_bytes == element_bytes * 8 * 32
