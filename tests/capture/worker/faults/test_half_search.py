"""The search for FP16 and BF16 faults. Each cure is checked on the converted model, not by the search."""

import msgspec
import numpy as np
import onnx
import onnxruntime as ort
import pytest

from tests import models, planted
from tests.rounded_model import write_rounded_model
from trtlab import InputError
from trtlab.capture.client.process import WorkerProcess
from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.output_error import output_error
from trtlab.capture.shared.protocol import FaultRequest
from trtlab.capture.worker.faults.evidence import figure
from trtlab.capture.worker.faults.search import search_faults
from trtlab.core.diagnosis.faults import FaultSearch, worst_error
from trtlab.core.monitor import MemoryMonitor
from trtlab.core.options.settings import BuildSettings
from trtlab.network.conversion.kept_nodes import find_kept_nodes
from trtlab.network.precision import convert_to_half

X = np.random.default_rng(0).standard_normal((16, 32), np.float32)
DIMS = "float[16, 32]"
NORM = f"""g ({DIMS} x) => ({DIMS} y) {{
    square = Mul(x, x)
    mean = ReduceMean<axes = [1]>(square)
    root = Sqrt(mean)
    y = Div(x, root)
}}"""


def root_of_infinity():
    model = models.parse("g (float[16] x) => (float[16] y) { y = Sqrt(x) }")
    session = ort.InferenceSession(model.SerializeToString())
    return session.run(None, {"x": np.full(16, np.inf, np.float32)})[0][0]


needs_exact_roots = pytest.mark.skipif(
    np.isnan(root_of_infinity()), reason="old releases of ONNX Runtime give NaN for the root of infinity"
)


class Reports(Listener):
    def __init__(self):
        self.phases = []
        self.results = []

    def progress(self, progress):
        self.phases.append(progress)

    def faults(self, search):
        self.results.append(search)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture
def search(path):
    def run(model, *samples, listener=None, limits=None, precision="fp16", **settings):
        if isinstance(model, str):
            model = models.parse(model)
        onnx.save(model, path)
        named = {str(index): sample for index, sample in enumerate(samples)}
        settings = BuildSettings(precision=precision, **settings)
        request = FaultRequest(path, settings, named, path.parent, **(limits or {}))
        return search_faults(request, listener or Listener())

    return run


def converted_error(path, patterns, feeds, precision="fp16"):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    rounded = path.with_name("rounded.onnx")
    write_rounded_model(path, rounded, precision, find_kept_nodes(onnx.load(path), patterns))
    plain = path.with_name("plain.onnx")  # ONNX Runtime refuses repeated names.
    write_rounded_model(path, plain, "fp32")
    got, expected = [ort.InferenceSession(str(each), options).run(None, feeds) for each in (rounded, plain)]
    return worst_error([output_error("", *pair) for pair in zip(got, expected, strict=True)])


def says(found, words):
    return any(words in notice for notice in found.notices)


@pytest.mark.parametrize(("seed", "fault"), list(enumerate(planted.FAULTS)))
def test_a_planted_fault_is_named_and_mended_for_other_data_too(search, path, seed, fault):
    model, modules = planted.planted(fault, seed=seed, depth=3)
    found = search(model, planted.sample())
    assert [(cause.kind, cause.module) for cause in found.causes] == [(planted.FAULTS[fault][0], modules[0])]
    assert set(found.causes[0].cure) <= set(found.keep_fp32)
    assert worst_error(found.plain) > 0.02
    assert converted_error(path, found.keep_fp32, planted.sample()) == pytest.approx(
        worst_error(found.mended)
    )
    assert converted_error(path, found.keep_fp32, planted.sample(seed=1)) < 0.02
    assert found.needs_tf32_off == (fault == "running_phase")
    if fault != "running_phase":  # That magnifies the rounding of all before it.
        assert all(name.startswith(f"/{modules[0]}/") for name in found.keep_fp32)


def test_a_fault_does_not_hide_those_after_it(search):
    faults = ("wide_product", "large_offset", "tiny_square")
    model, modules = planted.planted(*faults, seed=3, depth=3)
    found = search(model, planted.sample())
    expected = {(planted.FAULTS[fault][0], module) for fault, module in zip(faults, modules, strict=True)}
    assert {(cause.kind, cause.module) for cause in found.causes} == expected
    assert worst_error(found.mended) < 0.02


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("mask_value", [planted.LOWEST_FLOAT, -np.inf, -1e9, -1e4])
def test_a_healthy_model_with_a_mask_has_no_causes(search, precision, mask_value):
    model = planted.planted(depth=2, mask_value=mask_value).model
    found = search(model, planted.sample(), precision=precision)
    assert (found.causes, found.keep_fp32, found.mended, found.notices) == ((), (), (), ())
    assert [tensor.node for tensor in found.tensors if tensor.is_mask] == [
        "/block.0/attention/Add",
        "/block.1/attention/Add",
    ]
    assert all(tensor.rel_error < 0.02 and not tensor.nonfinite for tensor in found.tensors)
    assert all(0 < tensor.rms < 100 for tensor in found.tensors)
    further = [name for group in found.further for name in group.nodes]
    assert sorted(further) == sorted(node.name for node in model.graph.node)


def test_a_mask_over_a_whole_row_is_a_cause(search):
    text = f"""g ({DIMS} x) => ({DIMS} y) <float mask = {{-3e38}}, float shift = {{30}}> {{
        scores = Sub(x, shift)
        masked = Add(scores, mask)
        y = Softmax(masked)
    }}"""
    found = search(text, {"x": X})
    assert [(cause.kind, cause.node) for cause in found.causes] == [("clipped_constant", "masked_node")]
    assert found.keep_fp32 == ("masked_node", "y_node")


@needs_exact_roots
def test_the_figures_are_those_of_the_tensors(search):
    x = np.full((16, 32), 2000, np.float32)
    found = search(NORM, {"x": x / 2}, {"x": x})
    assert found.causes[0].evidence == "reaches 4e6, and FP16 ends at 65,504"
    assert found.keep_fp32 == ("square_node", "mean_node", "root_node")
    rows = {tensor.name: tensor for tensor in found.tensors}
    assert (rows["x"].node, rows["x"].max_abs, rows["x"].rel_error) == (None, 2000, 0)
    assert rows["x"].rms == pytest.approx(2.5e6**0.5)
    assert (rows["square"].nonfinite, rows["square"].rel_error, rows["square"].mended_rel_error) == (
        True,
        None,
        0,
    )
    assert (rows["y"].reads, rows["y"].rel_error, rows["y"].nonfinite) == (("x", "root"), 1, False)
    assert found.plain[0].samples == 2
    assert msgspec.json.decode(msgspec.json.encode(found), type=FaultSearch) == found


def test_figures():
    values = [4.14e6, 65504, -3.4e38, 0.25, 2**-24, 0, 1e6]
    assert list(map(figure, values)) == ["4.1e6", "65,504", "-3.4e38", "0.25", "6e-8", "0", "1e6"]


def test_a_sibling_near_the_limit_is_kept_but_is_no_cause(search):
    text = f"""g ({DIMS} x) => ({DIMS} y, {DIMS} z) <float big = {{300}}, float near = {{50}}> {{
        a = Mul(x, big)
        over = Mul(a, a)
        y = Sqrt(over)
        b = Mul(x, near)
        close = Mul(b, b)
        z = Sqrt(close)
    }}"""
    found = search(text, {"x": X})
    assert [cause.node for cause in found.causes] == ["over_node"]
    assert found.keep_fp32 == ("over_node", "y_node", "close_node", "z_node")


def test_a_healthy_model_near_the_limit_gets_a_warning(search):
    found = search(NORM, {"x": np.full((16, 32), 200, np.float32)})
    assert not found.causes
    assert says(found, '"square_node" reaches 61% of FP16\'s largest value')


def test_t5s_fault_is_mended_within_its_norms(search, path):
    model = planted.t5_like(depth=2, width=64, heads=2, hidden=128)
    found = search(model, planted.t5_like_sample())
    assert {(cause.kind, cause.op) for cause in found.causes} == {("overflow", "Pow")}
    assert all("/layer_norm/" in name for name in found.keep_fp32)
    assert converted_error(path, found.keep_fp32, planted.t5_like_sample(4, 64, seed=1)) < 0.02


def test_a_sample_that_the_cure_fails_on_joins_the_search(search, path):
    samples = [{"x": X * 1000}] * 4 + [{"x": X * 3e-4}]
    text = f"""g ({DIMS} x) => ({DIMS} y, {DIMS} z) <float offset = {{30}}> {{
        square = Mul(x, x)
        y = Sqrt(square)
        up = Add(x, offset)
        z = Sub(up, offset)
    }}"""
    found = search(text, *samples)
    assert {"square_node", "up_node"} == {cause.node for cause in found.causes}
    assert converted_error(path, found.keep_fp32, samples[-1]) < 0.02


def test_the_users_own_choices_count(search):
    feeds = {"x": X * 1000}
    assert not search(NORM, feeds, keep_fp32=("Mul", "ReduceMean", "Sqrt")).causes
    assert search(NORM, feeds, keep_fp32=("Mul",)).keep_fp32 == ("mean_node", "root_node")
    assert not search(NORM, feeds, precision="bf16").causes


def test_an_input_that_fp16_cannot_hold_has_no_cure(search):
    feeds = {"x": X * 1e5}
    assert worst_error(search(NORM, feeds).mended) < 0.02
    found = search(NORM, feeds, io_precision=(("x", "fp16"),))
    assert found.keep_fp32 == ()
    assert found.causes[0].evidence.startswith('reads the input "x", which reaches')
    assert says(found, "No choice of nodes is within tolerance")


def test_a_model_that_is_already_fp16_is_searched_too(search, tmp_path):
    convert_to_half(planted.planted("large_square", depth=1).save(tmp_path), tmp_path / "half.onnx")
    found = search(onnx.load(tmp_path / "half.onnx"), planted.sample(), precision="fp32")
    assert [cause.node for cause in found.causes] == ["/block.0/extra/Pow"]
    assert worst_error(found.mended) < 0.02


@pytest.mark.parametrize("names", [["", "", "", ""], ["twin"] * 4, ["Div", "a*", "a[1]", "y"]])
def test_the_cure_names_nodes_as_keep_fp32_does(search, path, names):
    model = models.parse(NORM)
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    found = search(model, {"x": X * 1000})
    assert find_kept_nodes(model, found.keep_fp32) == found.keep_fp32
    assert converted_error(path, found.keep_fp32, {"x": X * 1000}) == worst_error(found.mended) < 0.02


def test_a_fault_in_one_call_of_a_function(search, path):
    text = f"""g ({DIMS} x) => ({DIMS} y) <float big = {{1000}}> {{
        a = local.Size(x)
        b = Mul(a, big)
        y = local.Size(b)
    }}
    <domain: "local", opset_import: ["" : 17]> Size (v) => (r) {{ s = Mul(v, v)\n r = Sqrt(s) }}"""
    found = search(models.parse(text, '"" : 17, "local" : 1'), {"x": X})
    assert [(cause.kind, cause.op) for cause in found.causes] == [("overflow", "Mul")]
    assert len(found.keep_fp32) == 2
    assert converted_error(path, found.keep_fp32, {"x": X}) < 0.02


def test_a_sum_that_overflows_round_a_loop_is_one_cause(search, path):
    text = f"""g ({DIMS} x) => ({DIMS} y) <int64 count = {{40}}, bool yes = {{1}}, float big = {{4000}}> {{
        total = Loop(count, yes, x) <body = b (int64 i, bool go, {DIMS} sum) => (bool on, {DIMS} next) {{
            on = Identity(go)
            next = Add(sum, big)
        }}>
        less = Div(total, big)
        y = Add(less, x)
    }}"""
    found = search(text, {"x": X})
    assert [(cause.kind, cause.op) for cause in found.causes] == [("overflow", "Add")]
    assert len(found.keep_fp32) == 2
    assert converted_error(path, found.keep_fp32, {"x": X}) < 0.02


def test_a_loop_that_never_ends_in_fp16_is_ended_and_mended(search, path):
    text = """g (float x) => (float y) <bool yes = {1}, float one = {1}, float end = {4200}> {
        y = Loop(unlimited, yes, x) <body = b (int64 i, bool go, float sum) => (bool on, float next) {
            next = Add(sum, one)
            on = Less(next, end)
        }>
    }"""
    model = models.parse(text)
    model.graph.node[0].input[0] = ""  # Old parsers take no empty input.
    feeds = {"x": np.array(4100, np.float32)}
    found = search(model, feeds)
    assert not found.plain[0].same_dims
    assert found.causes
    assert converted_error(path, found.keep_fp32, feeds) < 0.02


def test_dims_that_follow_from_a_rounded_value(search, path):
    text = f"""g ({DIMS} x) => (int64[2, n] y) <float offset = {{500}}> {{
        shifted = Add(x, offset)
        above = Greater(shifted, offset)
        y = NonZero(above)
    }}"""
    found = search(text, {"x": X})
    assert not found.plain[0].same_dims
    assert [(cause.kind, cause.node) for cause in found.causes] == [("lost_digits", "above_node")]
    assert converted_error(path, found.keep_fp32, {"x": X}) == 0
    assert says(found, '"y" holds whole numbers')


def test_a_transpose_on_the_way_into_a_sum_is_kept_and_no_other(search):
    text = f"""g ({DIMS} x) => (float[32, 16] y, {DIMS} z) <float big = {{300}}, int64 axis = {{0}}> {{
        steps = Mul(x, big)
        turned = Transpose(steps)
        phase = CumSum(turned, axis)
        y = Sin(phase)
        positive = Relu(x)
        z = CumSum(positive, axis)
    }}"""
    found = search(text, {"x": X})
    assert set(found.keep_fp32) - {"phase_node"} == {"steps_node", "turned_node", "y_node"}


def test_a_harmless_overflow_is_not_blamed_for_an_underflow_at_the_same_node(search):
    text = f"""g ({DIMS} x, {DIMS} other, {DIMS} big) => ({DIMS} y, {DIMS} z) <float small = {{1e-4}}> {{
        square = Mul(big, big)
        z = Sqrt(square)
        above = Mul(x, small)
        below = Mul(other, small)
        ratio = Div(above, below)
        y = Atan(ratio)
    }}"""
    other = X[::-1] * np.float32(1e-4)
    other[0, 0] = 1e-10
    found = search(text, {"x": X * 1e-4, "other": other, "big": X * 1000})
    assert "y_node" in found.keep_fp32
    assert {cause.node for cause in found.causes} == {"square_node", "above_node"}


def test_a_graph_with_a_cycle_is_refused(search):
    with pytest.raises(InputError, match="the graph has a cycle"):
        search(f"g ({DIMS} x) => ({DIMS} y) {{ a = Add(x, y)\n y = Neg(a) }}", {"x": X})


@needs_exact_roots
def test_a_magnifier_behind_another_fault_is_found(search):
    """Only a few of the sums are near 0, so no tensor before the division looks wrong."""
    text = f"""g ({DIMS} x) => ({DIMS} y) <float big = {{1000}}, float near = {{-0.7}}> {{
        a = Mul(x, big)
        square = Mul(a, a)
        root = Sqrt(square)
        size = Div(root, big)
        gap = Add(size, near)
        y = Reciprocal(gap)
    }}"""
    x = X.copy()
    x[0, 0] = 0.7001
    found = search(text, {"x": x})
    assert [cause.node for cause in found.causes] == ["y_node", "square_node"]
    assert found.causes[0].evidence.startswith("turns an error of 0.000")


def test_rounding_that_only_adds_up_is_said_to(search, path):
    model = planted.planted(depth=2).model
    found = search(model, planted.sample(), precision="bf16", limits={"tolerance": 0.004})
    assert "no single node is at fault" in found.causes[-1].evidence
    assert converted_error(path, found.keep_fp32, planted.sample(), "bf16") < 0.004
    assert found.kept_share < 0.9


def test_a_model_that_is_as_sensitive_in_fp32_gets_no_cure(search):
    squarings = "\n".join(f"s{n} = Mul(t{n}, t{n})\n t{n + 1} = Sub(two, s{n})" for n in range(40))
    text = f"g ({DIMS} x) => ({DIMS} t40) <float two = {{1.9}}> {{ t0 = Tanh(x)\n {squarings} }}"
    found = search(text, {"x": X})
    assert found.keep_fp32 == ()
    assert worst_error(found.fp32_sensitivity) > 0.5
    assert says(found, "as sensitive in FP32")


def test_a_random_model_is_compared_on_the_same_draws(search):
    text = f"""g ({DIMS} x) => ({DIMS} y) {{
        noise = RandomNormalLike(x)
        square = Mul(x, x)
        size = Sqrt(square)
        y = Mul(size, noise)
    }}"""
    healthy = search(text, {"x": X})
    assert worst_error(healthy.plain) < 0.002 < 1 < worst_error(healthy.randomness)
    assert says(healthy, "draws random numbers")
    assert search(text, {"x": X * 1000}).keep_fp32 == ("square_node", "size_node")


@pytest.mark.parametrize("limits", [{"max_trials": 4}, {"max_seconds": 0}])
def test_at_its_limit_it_gives_a_cure_that_works_and_says_so(search, path, limits):
    model = planted.planted("running_phase", depth=2).model
    found = search(model, planted.sample(), planted.sample(1), limits=limits)
    assert found.causes[0].op == "CumSum"
    assert converted_error(path, found.keep_fp32, planted.sample()) < 0.02
    assert says(found, "reached its limit")
    assert says(found, "used 1 of the 2 samples") == ("max_seconds" in limits)


def test_a_node_that_cannot_run_in_fp32_is_named(search):
    model = models.parse(f"g ({DIMS} x) => ({DIMS} y) {{ y = mine.Plugin(x) }}", '"" : 17, "mine" : 1')
    with pytest.raises(InputError, match=r'cannot run node "y_node" \(mine::Plugin\)'):
        search(model, {"x": X})


@pytest.mark.slow
def test_a_worker_reports_progress_and_results_on_the_way(tmp_path):
    path = planted.planted("large_square", depth=1).save(tmp_path)
    reports = Reports()
    worker = WorkerProcess(reports, MemoryMonitor())
    try:
        request = FaultRequest(path, BuildSettings(precision="fp16"), {"0": planted.sample()}, tmp_path)
        found = worker.calls.search_faults(request)
    finally:
        worker.stop()
    first = reports.results[0]
    assert (first.plain, first.keep_fp32, len(first.tensors)) == (found.plain, (), len(found.tensors))
    assert any(each.keep_fp32 and each.causes and says(each, "cut short") for each in reports.results)
    assert reports.results[-1] == found
    assert not says(found, "cut short")
    assert {each.phase for each in reports.phases} == {each.phase for each in reports.phases if each.finished}
