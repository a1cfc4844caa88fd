from msgspec.structs import replace

from tests.analysis.breakdown.engines import engine, layer
from trtlab.analysis.breakdown.coverage import coverage
from trtlab.analysis.breakdown.steps import time_steps
from trtlab.analysis.breakdown.totals import totals_of
from trtlab.study import Study

CHAIN = """g (float[4,4] x, float[4,4] w) => (float[4,4] y) {
    a = MatMul(x, w)  r = Relu(a)  b = MatMul(r, w)  y = Sigmoid(b) }"""
BRANCHES = """g (float[4,4] x, float[4,4] w) => (float[4,4] y) {
    q = MatMul(x, w)  k = MatMul(x, w)  y = Add(q, k) }"""
PRODUCT = 2 * 4 * 4 * 4


def flops_of(text, layers):
    data = engine(text, layers, ["w"])
    return [step.flops for step in time_steps(data, data.measurements[0])]


def test_of_the_layers_that_name_a_product_the_one_that_multiplies_gets_it():
    layers = [
        layer("__myl_CastReplConc_myl0_1", "kgen", "a", "r"),
        layer("first", "gemm", "a", "r"),
        layer("reshape_before_b_node", "NoOp", "b"),
        layer("second", "gemm", "b"),
        layer("__myl_AddSigm_myl0_5", "kgen", "b", "y"),
    ]
    assert flops_of(CHAIN, layers) == [0, PRODUCT + 16, 0, PRODUCT, 16]


def test_a_node_that_two_kernels_share_is_counted_once():
    layers = [
        layer("half", "gemm", "a"),
        layer("other half", "gemm", "a"),
        layer("rest", "gemm", "r", "b", "y"),
    ]
    assert flops_of(CHAIN, layers) == [PRODUCT // 2, PRODUCT // 2, PRODUCT + 32]


def test_a_product_that_no_layer_names_goes_to_the_nameless_gemm_between_its_neighbours():
    layers = [
        layer("one", "gemm"),
        layer("relu", "kgen", "r"),
        layer("two", "gemm"),
        layer("end", "kgen", "y"),
    ]
    assert flops_of(CHAIN, layers) == [PRODUCT, 16, PRODUCT, 16]


def test_or_else_to_the_product_of_the_same_input():
    assert flops_of(BRANCHES, [layer("fused", "gemm", "q"), layer("add", "kgen", "y")]) == [2 * PRODUCT, 16]


def test_a_product_that_two_gemms_could_have_run_is_not_guessed_and_the_coverage_shows_it():
    data = engine(BRANCHES, [layer("one", "gemm"), layer("two", "gemm"), layer("add", "kgen", "y")], ["w"])
    steps = time_steps(data, data.measurements[0])
    assert [step.flops for step in steps] == [None, None, 16]
    assert coverage(data, data.measurements[0], steps).flops_placed == 16 / (2 * PRODUCT + 16)


def test_a_nameless_kernel_takes_the_unnamed_node_or_else_only_finishes_anothers_work():
    first, last = layer("first", "gemm", "a"), layer("last", "gemm", "b", "y")
    nameless = layer("__myl_AddRelu_myl0_2", "kgen")
    assert flops_of(CHAIN, [first, nameless, last]) == [PRODUCT, 16, PRODUCT + 16]
    first = layer("first", "gemm", "a", "r")
    assert flops_of(CHAIN, [first, nameless, last]) == [PRODUCT + 16, 0, PRODUCT + 16]


def test_tensorrt_8s_joined_names_stand_in_for_metadata_and_a_reformat_claims_nothing():
    layers = [
        layer("Reformatting CopyNode for Input Tensor 0 to a_node + PWN(r_node)", "Reformat"),
        layer("a_node + PWN(r_node)", "CaskGemmMatrixMultiply"),
        replace(layer("w + b_node || y_node [profile 1]", None), outputs=()),
    ]
    assert flops_of(CHAIN, layers) == [0, PRODUCT + 16, PRODUCT + 16]


def test_a_light_node_that_cannot_be_placed_does_not_cost_its_row_the_floor():
    nameless = [layer(f"__myl_Relu_myl0_{number}", "kgen") for number in (2, 3)]
    data = engine(CHAIN, [layer("first", "gemm", "a"), *nameless, layer("last", "gemm", "b", "y")], ["w"])
    totals = totals_of(time_steps(data, data.measurements[0]))
    assert (totals.flops, totals.counted_share) == (2 * PRODUCT + 16, 0.5)
    assert Study(data).timings["flops"].isna().tolist() == [False, True, True, False]
