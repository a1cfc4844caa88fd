"""Every node that the real parser of TensorRT-RTX refuses is listed, and no other."""

import pytest

from tests.blocked_models import checked, declare, graph, hidden_blockers, nodes_of
from trtlab.capture.blockers.trials import Limits

pytest.importorskip("tensorrt_rtx")
pytestmark = pytest.mark.slow

#: It makes the worker read the parser's errors as it must TensorRT 8's, which have only an index.
AS_TENSORRT_8 = """
from trtlab.capture.worker.tensorrt.building import parser_errors

real = parser_errors._complaints

def complaints(api, *others):
    api.has_parser_node_names = False
    return real(api, *others)

parser_errors._complaints = complaints
"""


def test_a_model_that_builds_has_no_blockers():
    check = checked(graph("y = Relu(x)"))
    assert (check.builds, check.blockers, check.reproducer) == (True, (), None)


def test_blockers_behind_the_first_and_in_a_branch_are_listed():
    check = checked(hidden_blockers())
    assert nodes_of(check) == ["a_node", "b_node", "c_node", "d_node", "e_node"]
    inside = 'inside node "y_node" (If)'
    assert [blocker.inside for blocker in check.blockers] == [None, None, inside, inside, None]
    assert "must match" in check.blockers[0].reason
    assert "cudaError" not in check.blockers[0].reason
    assert (check.builds, check.reproducer, check.notices) == (False, None, ())


def test_the_verbose_log_tells_the_node_of_a_body_where_the_error_does_not(tmp_path):
    (tmp_path / "old.py").write_text(AS_TENSORRT_8)
    model = graph(
        """y = If(flag) <then_branch = yes () => (float[batch, 8] t) {
            r = Relu(x)\n c = MatMul(r, w)\n d = MatMul(x, w)\n t = Neg(r)
        }, else_branch = no () => (float[batch, 8] f) { f = Abs(x) }>"""
    )
    assert nodes_of(checked(model, plugins=tmp_path / "old.py")) == ["c_node", "d_node"]


def test_blockers_in_a_loop_and_in_each_call_of_a_function():
    model = graph(
        """n = Constant<value = int64 {3}>()
        l = Loop(n, flag, x) <body = turn (int64 i, bool go, float[batch, 8] old)
        => (bool on, float[batch, 8] new) {
            on = Identity(go)\n p = acme.Frob(old)\n q = Det(old)\n new = Relu(old)
        }>
        m = local.Block(l, w)
        y = local.Block(m, w)""",
        '<domain: "local", opset_import: ["" : 17]> Block (s, v) => (o) { bad = MatMul(s, v)\n o = Neg(s) }',
    )
    rows = [(blocker.op, blocker.inside) for blocker in checked(model).blockers]
    in_loop, in_function = 'inside node "l_node" (Loop)', 'in the function "Block"'
    assert rows == [("Frob", in_loop), ("Det", in_loop), ("MatMul", in_function), ("MatMul", in_function)]


def test_a_node_that_fails_only_on_a_guessed_input_is_not_blamed():
    model = graph("a = acme.Narrow(x)\n b = MatMul(a, w)\n c = Det(b)\n y = Relu(x)")
    check = checked(model)
    assert nodes_of(check) == ["a_node", "c_node"]
    assert 'past an earlier blocker: "b_node"' in check.notices[0]
    assert nodes_of(checked(declare(model, a=["batch", 3, 3]))) == ["a_node", "c_node"]
    assert nodes_of(checked(declare(graph("a = acme.F(x)\n y = MatMul(a, w)"), a=["batch", 5]))) == [
        "a_node",
        "y_node",
    ]


def test_a_run_on_the_cpu_gives_the_dims_that_data_decides():
    model = graph(
        """where = NonZero(x)\n again = NonZero(w)
        rows = Cast<to = 1>(where)\n turned = Transpose(rows)\n y = Relu(x)"""
    )
    check = checked(model)
    assert (nodes_of(check), check.notices) == (["where_node", "again_node"], ())
    assert "mask" in check.blockers[0].advice


def test_many_like_blockers_are_all_found():
    nodes = "\n".join(f"bad{index} = MatMul(x, w)\n good{index} = MatMul(w, w)" for index in range(12))
    assert nodes_of(checked(graph(f"{nodes}\n y = Relu(x)"))) == [f"bad{index}_node" for index in range(12)]


def test_a_refused_input_hides_no_node():
    check = checked(graph("k = Cast<to = 1>(small)\n y = acme.Frob(x)", inputs=", int16[2] small"))
    assert nodes_of(check) == [None, "y_node"]
    assert check.blockers[0].reason.startswith('The input "small"')


def test_the_builders_failure_behind_the_parsers_is_found_too():
    model = graph(
        "k = Constant<value = int64[1] {5000}>()\n v, i = TopK(long, k)\n y = Det(x)",
        "",
        ", float[9000] long",
    )
    check = checked(model)
    assert [(blocker.stage, blocker.op) for blocker in check.blockers] == [
        ("parser", "Det"),
        ("builder", "TopK"),
    ]


@pytest.mark.network
def test_piper():
    hub = pytest.importorskip("huggingface_hub")
    path = hub.hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")

    check = checked(path, {"batch_size": 1, "phonemes": (8, 32, 64)}, limits=Limits(builds=0))
    modules = [blocker.module.partition("/")[0] for blocker in check.blockers if blocker.op == "NonZero"]
    assert modules == ["dp"] * 21
    assert [blocker.node for blocker in check.blockers if blocker.op != "NonZero"] == ["/Range"]
