"""Dims through shape arithmetic, control flow and operators that we do not know."""

import math

import onnx
import pytest

from tests import models
from tests.work import counted, real_dims
from trtlab.network import samples
from trtlab.network.work.counter import WorkCounter

#: What PyTorch writes for `expand`, a floor division, `arange`, `pad` and `chunk`.
CHAINS = """g (float[batch, n] x) => (float y)
<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] less = {-1}, int64[1] far = {-99},
 int64 start = {0}, int64 step = {2}, float half = {0.5}> {
    dims = Shape(x)
    n = Gather(dims, one)
    wanted = Concat<axis=0>(two, less, n)
    rank = Shape(wanted)
    ones = ConstantOfShape<value=int64[1] {1}>(rank)
    is_kept = Equal(wanted, less)
    target = Where(is_kept, ones, wanted)
    wide = Expand(x, target)
    negative = Neg(n)
    toward_zero = Div(negative, two)
    tail = Slice(wide, toward_zero, n, two)
    as_float = Cast<to=1>(n)
    halved = Mul(as_float, half)
    up = Ceil(halved)
    as_int = Cast<to=7>(up)
    limit = Squeeze(as_int)
    steps = Range(start, limit, step)
    backwards = Slice(dims, less, far, zero, less)
    rest = Mod(dims, two)
    pads = Concat<axis=0>(backwards, rest)
    padded = Pad(x, pads)
    rows, columns = Split(dims)
    repeats = Concat<axis=0>(columns, one)
    y = Tile(padded, repeats)
}"""


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (models.parse(CHAINS), {"x": (3, 7)}),
        (samples.encoder(), {"ids": (3, 17), "mask": (3, 17)}),
        (samples.resnet(), {"image": (2, 3, 64, 64)}),
        (samples.unet(), {"image": (1, 3, 20, 36)}),
        (models.shape_tensor(), {"input": (6, 32), "shape": (6, 8, 4)}),
        (models.loop(), {"x": (3, 64), "w": (64, 64)}),
    ],
    ids=["chains", "encoder", "resnet", "unet", "shape tensor", "loop"],
)
def test_elements_are_those_of_a_real_run(model, shape):
    _, elements = counted(model, shape)
    real = {name: math.prod(dims) for name, dims in real_dims(model, shape).items()}
    assert {name: elements[name] for name in real} == real


def test_a_shape_tensors_values_decide_the_work():
    model = models.parse(
        "g (float[1] x, int64[2] to) => (float[a, b] y) { wide = Expand(x, to)\n y = Relu(wide) }"
    )
    assert counted(model, {"x": (1,), "to": (30, 7)})[0]["y"] == 210


def test_weights_are_never_read():
    model = models.parse("g (float[n, 40000] x) => (float[n, 50000] y) { y = MatMul(x, w) }")
    weight = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=(40_000, 50_000))
    weight.data_location = onnx.TensorProto.EXTERNAL
    flops, elements = counted(model, {"x": (3, 40_000)})
    assert flops["y"] == 12_000_000_000
    assert elements["w"] == 2_000_000_000


def test_a_size_that_data_decides_is_unknown_unless_a_run_has_shown_it():
    model = models.parse("g (float[n] x) => (int64[1, m] y) { found = NonZero(x)\n y = Abs(found) }")
    flops, elements = counted(model, {"x": (50,)})
    assert (flops["y"], elements["y"]) == (None, None)
    assert counted(model, {"x": (50,)}, {"found": (1, 20)})[0]["y"] == 20
    assert counted(model, {"x": (50,)}, {"found": (2, 20)})[0]["y"] is None


@pytest.mark.parametrize(
    ("declared", "expected"), [("<float[n, 16] t>", 80), ("<float[1, 16] t>", None), ("", None)]
)
def test_a_plugins_output_is_as_declared_unless_that_may_be_stale(declared, expected):
    model = models.parse(
        f"g (float[n, 8] x) => (float[a, b] y) {declared} {{ t = acme.Widen(x)\n y = Relu(t) }}",
        '"" : 17, "acme" : 1',
    )
    assert counted(model, {"x": (5, 8)})[0] == {"t": None, "y": expected}


def test_a_branch_that_data_picks_has_unknown_work_and_known_dims():
    flops, elements = counted(models.branch(), {"x": (5, 8), "flag": ()})
    assert flops == {"a": None, "b": None, "y": None}
    assert elements["y"] == 40


@pytest.mark.parametrize(("batch", "then_flops", "else_flops"), [(1, 16, 0), (5, 0, 400)])
def test_a_branch_that_dims_pick_is_counted(batch, then_flops, else_flops):
    model = models.parse(
        """g (float[n, 16] x) => (float[n, 16] y) <int64[1] one = {1}> {
            n = Shape<end=1>(x)
            single = Equal(n, one)
            y = If(single) <then_branch = yes () => (float[n, 16] a) { a = Relu(x) },
                            else_branch = no () => (float[n, 16] b) { b = Softmax(x) }>
        }"""
    )
    flops, _ = counted(model, {"x": (batch, 16)})
    assert (flops["a"], flops["b"], flops["y"]) == (then_flops, else_flops, 0)


def test_a_loop_counts_each_trip():
    flops, _ = counted(models.loop(), {"x": (2, 64), "w": (64, 64)})
    product = 2 * 2 * 64 * 64
    assert (flops["late"], flops["mixed"], flops["last"], flops["y"]) == (3 * product, 3 * 128, 0, product)


@pytest.mark.parametrize(
    ("body", "final_elements"),
    [
        ("again = Greater(total, total)\n next = Relu(state)", 16),
        ("again = Identity(go)\n grown = Concat<axis=0>(state, x)\n next = Relu(grown)", None),
    ],
    ids=["it may break", "its state grows"],
)
def test_a_loop_whose_trips_are_not_all_alike_is_unknown(body, final_elements):
    model = models.parse(
        f"""g (float[16] x, float total) => (float[m] y) <int64 trips = {{3}}, bool yes = {{1}}> {{
            y = Loop(trips, yes, x) <body = trip (int64 i, bool go, float[k] state)
                => (bool again, float[l] next) {{ {body} }}>
        }}"""
    )
    flops, elements = counted(model)
    assert (flops["next"], flops["y"], elements["y"]) == (None, None, final_elements)


def test_a_scan_has_a_trip_for_each_slice():
    model = models.parse(
        """g (float[16] start, float[n, 16] x) => (float[16] last, float[n, 16] y) {
            last, y = Scan(start, x) <num_scan_inputs = 1, body = trip (float[16] sum, float[16] row)
                => (float[16] next, float[16] shown) { next = Add(sum, row)\n shown = Identity(next) }>
        }"""
    )
    flops, elements = counted(model, {"start": (16,), "x": (5, 16)})
    assert (flops["next"], elements["last"], elements["y"]) == (80, 16, 80)


def test_nodes_in_any_order_are_listed_after_what_they_read():
    model = models.parse("g (float[n] x) => (float[n] y) { y = Add(a, b)\n b = Neg(a)\n a = Abs(x) }")
    assert [node.op for node in WorkCounter(model).graph.nodes] == ["Abs", "Neg", "Add"]
    assert counted(model, {"x": (20,)})[0] == {"a": 20, "b": 20, "y": 20}


def test_a_broken_model_has_unknown_work():
    model = models.parse(
        """g (float[n, 4] x) => (float y) {
            mismatch = MatMul(x, x)
            few = Conv(x)
            lost = Add(x, nowhere)
            first = Relu(y)
            y = Relu(first)
        }"""
    )
    assert set(counted(model, {"x": (3, 4)})[0].values()) == {None}
