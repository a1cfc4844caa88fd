"""A stepped run against the converted model itself, with its rounding spelled out as casts."""

import tracemalloc

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests import models, planted
from tests.rounded_model import write_rounded_model
from trtlab.network.model_file import write_model
from trtlab.network.precision import convert_to_half
from trtlab.network.rounding import weights
from trtlab.network.rounding.kernels import NodeFailed
from trtlab.network.rounding.program import Program
from trtlab.network.rounding.stepping import Arithmetic, Run

X = {"x": np.random.default_rng(0).standard_normal((3, 4), np.float32) * 100}
TEXTS = {
    "shared weights and casts": """g (float[3, 4] x) => (float[3, 4] y, float[3, 4] early)
        <float w = {1.2345}, float big = {1e6}, float tiny = {1e-9}> {
        folded = Sqrt(w)
        early = Mul(x, folded)
        square = Mul(early, early)
        same = Cast<to = 1>(square)
        root = Sqrt(same)
        small = Div(root, big)
        k = Constant<value_float = 0.3337>()
        a = Sum(small, tiny, k, w, folded)
        dims = Shape(x)
        fill = ConstantOfShape<value = float[1] {-3e38}>(dims)
        y = Max(a, fill)
    }""",
    "shape arithmetic": """g (float[3, 4] x) => (float[n] y) <float f = {683.7}, int64[1] i = {0}> {
        dims = Shape(x)
        rows = Gather(dims, i)
        real = Cast<to = 1>(rows)
        more = Mul(real, f)
        size = Cast<to = 7>(more)
        top = ReduceMax<keepdims = 0>(x)
        y = Expand(top, size)
    }""",
    "loop and branch": """g (float[3, 4] x) => (float[3, 4] y, float[5, 3, 4] steps)
        <int64 count = {5}, bool flag = {1}, float w = {1.2345}> {
        start = Neg(x)
        total, steps = Loop(count, flag, start) <body = b (int64 i, bool go, float[3, 4] sum)
            => (bool on, float[3, 4] next, float[3, 4] step) {
            on = Identity(go)
            grown = Mul(sum, w)
            next = Identity(grown)
            step = Add(start, grown)
        }>
        y = If(flag) <then_branch = t () => (float[3, 4] r) { r = Div(total, w) },
                      else_branch = e () => (float[3, 4] r) { r = Abs(x) }>
    }""",
    "scan": """g (float[3, 4] x) => (float[3] y, float[3, 4] sums) <float[3] zero = {0, 0, 0}> {
        y, sums = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [1], scan_output_directions = [1],
            body = b (float[3] sum, float[3] column) => (float[3] next, float[3] shown) {
            next = Add(sum, column)
            shown = Mul(next, column)
        }>(zero, x)
    }""",
    "sequence and integers": """g (float[3, 4] x) => (float[3, 4] y, int64[3, 2] best) <int64[1] k = {2}> {
        third = Softsign(x)
        rows = SplitToSequence(third)
        joined = ConcatFromSequence<axis = 0>(rows)
        y = Mul(joined, x)
        top, best = TopK(y, k)
    }""",
    "halves of its own": """g (float[3, 4] x) => (float16[3, 4] y) {
        half = Cast<to = 10>(x)
        square = Mul(half, half)
        y = Sqrt(square)
    }""",
}


def saved(folder, model):
    if isinstance(model, str):
        model = models.parse(model)
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def stepped(program, feeds, **arithmetic):
    run = Run(program, feeds, Arithmetic(**arithmetic))
    list(run.steps())
    return list(run.outputs().values())


def whole(path, feeds):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return ort.InferenceSession(str(path), options).run(None, feeds)


def check_against_rounded_model(path, feeds, precision, kept, io_types):
    program = Program(path)
    got = stepped(program, feeds, plan=program.plan(precision, kept, io_types))
    write_rounded_model(path, path.with_name("rounded.onnx"), precision, kept, io_types)
    for mine, theirs in zip(got, whole(path.with_name("rounded.onnx"), feeds), strict=True):
        np.testing.assert_array_equal(mine, theirs, err_msg=f"{precision} with {kept} and {io_types}")


@pytest.mark.parametrize("name", TEXTS)
def test_any_choice_of_kept_nodes_gives_what_the_converted_model_gives(tmp_path, name):
    path = saved(tmp_path, TEXTS[name])
    names = [step.name for step in Program(path).steps]
    random = np.random.default_rng(0)
    for trial in range(8):
        kept = [each for each in names if random.random() < trial / 8]
        precision = "fp16"
        if trial % 3 == 2 and name != "halves of its own":
            precision = "bf16"
        io_types = {}
        if trial % 2:
            io_types = {"x": precision.upper(), "y": precision.upper()}
        check_against_rounded_model(path, X, precision, kept, io_types)


@pytest.mark.parametrize("name", [name for name in TEXTS if name != "halves of its own"])
def test_with_no_plan_it_is_the_fp32_model(tmp_path, name):
    path = saved(tmp_path, TEXTS[name])
    for mine, theirs in zip(stepped(Program(path), X), whole(path, X), strict=True):
        np.testing.assert_array_equal(mine, theirs)


def test_a_model_that_is_already_fp16_rounds_as_its_source_would(tmp_path):
    path = planted.planted("large_square", depth=2).save(tmp_path)
    convert_to_half(path, tmp_path / "half.onnx", io_types={"x": "FP16"})
    full, half = Program(path), Program(tmp_path / "half.onnx")
    feeds = {"x": planted.sample()["x"].astype(np.float16)}
    expected = stepped(full, planted.sample(), plan=full.plan("fp16", (), {}))
    np.testing.assert_array_equal(stepped(half, feeds, plan=half.plan("fp32", (), {})), expected)
    np.testing.assert_allclose(stepped(half, feeds), stepped(full, planted.sample()), atol=0.02)


def test_large_external_weights_are_mapped_and_their_copies_are_limited(tmp_path, monkeypatch):
    model = planted.t5_like(depth=1, width=256, hidden=512, words=4000)
    feeds = planted.t5_like_sample()
    inside = Program(saved(tmp_path, model))
    expected = stepped(inside, feeds, plan=inside.plan("bf16", (), {}))
    write_model(model, tmp_path / "outside.onnx")
    monkeypatch.setattr(weights, "_MAX_COPIED_BYTES", 2**18)

    tracemalloc.start()
    program = Program(tmp_path / "outside.onnx")
    got = stepped(program, feeds, plan=program.plan("bf16", (), {}))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(got, expected)
    assert held < (tmp_path / "outside.onnx.data").stat().st_size / 4


def test_a_run_holds_only_the_tensors_that_are_still_needed(tmp_path):
    steps = "\n".join(f"t{index + 1} = Neg(t{index})" for index in range(40))
    program = Program(saved(tmp_path, f"g (float[n] t0) => (float[n] t40) {{ {steps} }}"))
    run = Run(program, {"t0": np.ones(4, np.float32)}, Arithmetic())
    list(run.steps())
    assert run.value("t40").tolist() == [1] * 4
    with pytest.raises(KeyError):
        run.value("t39")


def test_random_nodes_draw_the_same_for_one_seed_and_differ_from_each_other(tmp_path):
    text = """g (float[3, 4] x) => (float[3, 4] a, float[3, 4] b, float[3, 4] c) {
        a = RandomNormalLike(x)
        b = RandomNormalLike(x)
        c = RandomUniform<shape = [3, 4], seed = 5.0>()
    }"""
    program = Program(saved(tmp_path, text))
    first = stepped(program, X)
    assert not np.array_equal(first[0], first[1])
    np.testing.assert_array_equal(stepped(program, X), first)
    np.testing.assert_array_equal(stepped(program, X, plan=program.plan("fp16", (), {})), np.float16(first))
    assert not np.array_equal(stepped(program, X, seed=1)[0], first[0])


def test_tf32_rounds_only_the_operands_of_products(tmp_path):
    text = """g (float[1, 1] x) => (float[1, 1] product, float[1, 1] sum) <float[1, 1] w = {1}> {
        product = MatMul(x, w)
        sum = Add(x, w)
    }"""
    got = stepped(Program(saved(tmp_path, text)), {"x": np.float32([[100_001]])}, tf32=True)
    assert [each.item() for each in got] == [100_032, 100_002]


def test_fp8_tensors_and_sparse_weights_pass_between_nodes(tmp_path):
    text = """g (float[3, 4] x) => (float[3, 4] y) <float scale = {1}> {
        q = QuantizeLinear(x, scale, zero)
        back = DequantizeLinear(q, scale, zero)
        y = Add(back, sparse)
    }"""
    model = models.parse(text, '"" : 19')
    model.ir_version = 9
    model.graph.initializer.append(helper.make_tensor("zero", TensorProto.FLOAT8E4M3FN, [], [0]))
    parts = [numpy_helper.from_array(np.float32([7]), "sparse"), numpy_helper.from_array(np.int64([5]))]
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [3, 4]))
    path = saved(tmp_path, model)
    np.testing.assert_array_equal(stepped(Program(path), X), whole(path, X))


def test_a_node_that_cannot_run_is_named(tmp_path):
    model = models.parse("g (float[3, 4] x) => (float[5] y) <int64[1] dims = {5}> { y = Reshape(x, dims) }")
    with pytest.raises(NodeFailed, match=r'node "y_node" \(Reshape\)'):
        stepped(Program(saved(tmp_path, model)), X)
