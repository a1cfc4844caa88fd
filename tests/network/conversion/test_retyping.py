"""Conversion with kept nodes and new I/O types. ONNX's own evaluator computes FP16 as FP16."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

from tests import models
from trtlab import InputError
from trtlab.network.conversion.kept_nodes import find_kept_nodes
from trtlab.network.graph import all_nodes, int_attribute
from trtlab.network.model_file import read_whole_model
from trtlab.network.precision import convert_to_half

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, for the overflows.

FP32 = TensorProto.FLOAT
FP16 = TensorProto.FLOAT16
NORM = """g (float[4] x) => (float[4] y) {
    a = Neg(x)
    square = Mul(a, a)
    same = Cast<to = 1>(square)
    root = Sqrt(same)
    y = Neg(root)
}"""
LOOP = """g (float[2] x, bool flag) => (float[2] y, float[3, 2] steps)
    <int64 count = {3}, float big = {40000}> {
    start = Neg(x)
    total, steps = Loop(count, flag, start) <body = b (int64 i, bool go, float[2] sum)
        => (bool on, float[2] next, float[2] step) {
        on = Identity(go)
        grown = Add(sum, big)
        next = Identity(grown)
        step = Abs(start)
    }>
    y = If(flag) <then_branch = t () => (float[2] r) { r = Div(total, big) },
                  else_branch = e () => (float[2] r) { r = Abs(x) }>
}"""


@pytest.fixture
def convert(tmp_path):
    def run(model, patterns=(), precision="fp16", **io_types):
        if isinstance(model, str):
            model = models.parse(model)
        onnx.save(model, tmp_path / "full.onnx")
        kept = find_kept_nodes(model, patterns)
        convert_to_half(tmp_path / "full.onnx", tmp_path / "half.onnx", precision, kept, io_types)
        onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
        return read_whole_model(tmp_path / "half.onnx")

    return run


def run(model, **feeds):
    return ReferenceEvaluator(model).run(None, feeds)[0].tolist()


def casts(model):
    return [int_attribute(node, "to") for node in all_nodes(model.graph) if node.op_type == "Cast"]


def weight_types(model):
    return sorted(tensor.data_type for tensor in model.graph.initializer)


def test_kept_nodes_mend_an_overflow_with_no_round_trip_between_them(convert):
    x = np.full(4, 1000, np.float32)
    assert run(convert(NORM), x=x) == [-np.inf] * 4
    assert run(convert(NORM, ["Mul", "Sqrt"]), x=x) == [-1000] * 4


def test_nothing_is_rounded_from_an_input_or_to_an_output(convert):
    model = convert("g (float[1] x) => (float[1] y, float[1] z) { y = Neg(x)\n z = Abs(x) }", ["Neg"])
    assert run(model, x=np.float32([1e6])) == [-1e6]
    assert casts(model) == [FP16, FP32]


@pytest.mark.parametrize(
    "source",
    [
        "<float[1] w = {100001}> {",
        "{ w = Constant<value_floats = [100001.0]>()",
        "<float[1] stored = {100001}> { copy = Identity(stored)\n w = Transpose(copy)",
        "{ dims = Shape(x)\n w = ConstantOfShape<value = float[1] {100001}>(dims)",
    ],
)
def test_a_shared_weight_is_exact_for_the_kept_node_and_clipped_for_the_other(convert, source):
    text = f"g (float[1] x) => (float[1] y, float[1] z) {source}\n y = Add(x, w)\n z = Mul(x, w) }}"
    outputs = ReferenceEvaluator(convert(text, ["Add"])).run(None, {"x": np.float32([1])})
    assert [output.tolist() for output in outputs] == [[100002], [65504]]


def test_a_weight_that_only_kept_nodes_read_has_no_half_copy(convert):
    text = "g (float[1] x) => (float[1] y) <float v = {1}, float w = {2}> { a = Add(x, v)\n y = Mul(a, w) }"
    assert weight_types(convert(text, ["Add"])) == [FP32, FP16]


def test_tiny_weights_do_not_become_zero(convert):
    model = convert("g (float[3] x) => (float[3] y) <float[3] w = {1e-12, -1e-12, 0}> { y = Add(x, w) }")
    assert numpy_helper.to_array(model.graph.initializer[0]).tolist() == [2**-24, -(2**-24), 0]


def test_integers_reach_a_kept_node_exactly(convert):
    text = "g (int64[1] i) => (float[1] y) { f = Cast<to = 1>(i)\n y = Neg(f) }"
    assert run(convert(text, ["Neg"]), i=np.array([100001])) == [-100001]


def test_a_kept_sum_goes_round_a_loop_and_into_a_branch_in_fp32(convert):
    feeds = {"x": np.zeros(2, np.float32), "flag": np.array(True)}
    model = models.parse(LOOP)
    assert run(convert(model), **feeds) == [np.inf] * 2
    assert run(convert(model, ["Add", "Div"]), **feeds) == [3, 3]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_any_choice_of_nodes_gives_a_valid_sorted_model(convert, precision):
    operators = ["Neg", "Loop", "Add", "Identity", "Abs", "If", "Div"]
    for patterns in itertools.combinations(operators, 2):
        model = convert(LOOP, patterns, precision, x="FP16", steps="FP16")
        assert [value.type.tensor_type.elem_type for value in model.graph.output] == [FP32, FP16]


def test_a_scan_keeps_its_state_in_fp32(convert):
    text = """g (float[1] start, float[3, 1] rows) => (float[1] y, float[3, 1] all) {
        y, all = Scan(start, rows) <num_scan_inputs = 1,
            body = b (float[1] s, float[1] row) => (float[1] t, float[1] o) {
            t = Add(s, row)
            o = Neg(row)
        }>
    }"""
    feeds = {"start": np.float32([1]), "rows": np.full((3, 1), 40000, np.float32)}
    assert run(convert(text, ["Add"]), **feeds) == [120001]


def test_a_kept_node_widens_a_model_that_is_already_fp16(convert):
    text = "g (float16[1] x) => (float16[1] y) { s = Mul(x, x)\n y = Sqrt(s) }"
    assert run(convert(text, ["Mul", "Sqrt"], "fp32"), x=np.float16([1000])) == [1000]


def test_a_node_behind_a_plugin_is_kept(convert):
    text = "g (float[2] x) => (float[2] y) { p = acme.Odd(x)\n r = Sqrt(p)\n y = acme.Odd(r) }"
    model = convert(models.parse(text, '"" : 17, "acme" : 1'), ["Sqrt"])
    assert [node.op_type for node in model.graph.node] == [
        "Cast",
        "Odd",
        "Cast",
        "Sqrt",
        "Cast",
        "Odd",
        "Cast",
    ]
    assert casts(model) == [FP16, FP32, FP16, FP32]


def test_a_sequence_has_one_type_whatever_is_kept(convert):
    text = """g (float[2] x) => (float[2] y) <int64 first = {0}> {
        a = Neg(x)
        list = SequenceConstruct(a, x)
        y = SequenceAt(list, first)
    }"""
    assert run(convert(text, ["Neg", "SequenceAt"]), x=np.float32([1, 2])) == [-1, -2]


def test_half_inputs_and_outputs_leave_no_cast(convert):
    text = "g (float[2] x) => (float[2] y) { f = Cast<to = 1>(x)\n a = Neg(f)\n y = Cast<to = 1>(a) }"
    model = convert(text, x="FP16", y="FP16")
    assert casts(model) == []
    assert run(model, x=np.float16([1, 2])) == [-1, -2]


def test_a_converted_model_loses_its_casts_when_it_is_given_half_ends(convert):
    half = convert("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    assert casts(convert(half, (), "fp32", x="FP16", y="FP16")) == []


def test_io_types_alone_leave_the_rest_in_fp32(convert):
    model = convert(NORM, (), "fp32", x="FP16", y="FP16")
    assert run(model, x=np.full(4, 1000, np.float16)) == [-1000] * 4


def test_an_output_that_is_also_read_or_is_an_input_or_a_weight(convert):
    text = "g (float[1] x) => (float[1] a, float[1] b, float[1] x, float[1] w) <float[1] w = {3}> "
    model = convert(text + "{ a = Add(x, w)\n b = Neg(a) }", ["Neg"], a="FP16")
    outputs = ReferenceEvaluator(model).run(None, {"x": np.float32([1])})
    assert [(each.dtype.itemsize, each[0]) for each in outputs] == [(2, 4), (4, -4), (4, 1), (4, 3)]


def test_weights_that_are_listed_as_inputs_and_unsorted_nodes(convert):
    model = models.parse("g (float[1] x, float[1] w) => (float[1] y) { y = Neg(a)\n a = Add(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(np.float32([2]), "w"))
    half = convert(model)
    assert (weight_types(half), run(half, x=np.float32([1]))) == ([FP16], [-3])


def test_a_model_that_is_only_a_plugin(convert):
    model = convert(models.parse("g (float[2] x) => (float[2] y) { y = acme.Odd(x) }", '"acme" : 1'))
    assert casts(model) == [FP16, FP32]


@pytest.mark.parametrize(
    ("operator", "text"),
    [
        (
            "Optional",
            "g (float[2] x) => (float[2] y) { a = Neg(x) o = Optional(a) y = OptionalGetElement(o) }",
        ),
        (
            "SequenceMap",
            """g (float[2] x) => (float[2] y) {
                list = SequenceConstruct(x)
                mapped = SequenceMap(list) <body = b (float[2] a) => (float[2] c) { c = Neg(a) }>
                y = ConcatFromSequence<axis = 0>(mapped)
            }""",
        ),
    ],
)
def test_an_operator_whose_types_cannot_be_followed_is_refused(convert, operator, text):
    with pytest.raises(InputError, match=f"cannot be converted, because of its {operator} node"):
        convert(text)
    assert casts(convert(text, precision="fp32", x="FP16")) == [FP32]


def test_operands_of_mixed_types_stay_fp32_where_the_schema_has_no_fp16(convert):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17, "ai.onnx.preview.training": 1]>
        g (float rate, int64 step, float[2] x, float[2] grad, float[2] sum) => (float[2] y, float[2] next) {
            y, next = ai.onnx.preview.training.Adagrad(rate, step, x, grad, sum)
        }""")
    assert casts(convert(model)) == []
