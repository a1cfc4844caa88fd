"""A parser's error names the node at fault, wherever that is."""

from types import SimpleNamespace

import onnx
import pytest

import trtlab
from tests.typed_models import IS_ONNX_RECENT, TOO_OLD, function, parse
from trtlab.capture.worker.tensorrt.building.parser_errors import parse_error

if not IS_ONNX_RECENT:
    pytest.skip(TOO_OLD, allow_module_level=True)

START = "g (float[2, 8] x, float[3, 3] w, bool flag) => (float[2, 8] y) { r = Relu(x)\n s = Neg(r)\n"


def in_branch(node):
    return parse(
        f"""{START} y = If(flag) <then_branch = yes () => (float[2, 8] a) {{ {node} }},
                                  else_branch = no () => (float[2, 8] b) {{ b = MatMul(s, s) }}> }}"""
    )


def in_loop(node):
    return parse(
        f"""{START} n = Constant<value = int64 {{3}}>()
        y = Loop(n, flag, r) <body = turn (int64 i, bool go, float[2, 8] old) => (bool on, float[2, 8] a) {{
            on = Identity(go)\n {node}
        }}> }}"""
    )


def in_function(node):
    return parse(f"{START} y = local.Block(s, w) }}" + function(f"Block (s, w) => (a) {{ {node} }}"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "place"),
    [
        (in_branch("[bad] a = Frob(s)"), 'node "bad" (Frob) inside node "y_node" (If):'),
        (in_branch("a = MatMul(s, w)"), 'the unnamed MatMul node that writes "a" inside node "y_node" (If):'),
        (in_loop("[bad] a = MatMul(s, w)"), 'node "bad" (MatMul) inside node "y_node" (Loop):'),
        (in_function("[bad] a = MatMul(s, w)"), 'node "bad" (MatMul) in the function "Block":'),
    ],
)
def test_a_real_parse(tmp_path, model, place):
    pytest.importorskip("tensorrt_rtx")
    with pytest.raises(trtlab.InputError) as caught:
        trtlab.build(model, tmp_path / "x.engine", backend="rtx")
    assert f"cannot import {place}" in str(caught.value)


def message_for(tmp_path, model, index, name=None, operator=None, reason="Refused", open_nodes=()):
    """The message for one injected error. With no name, the parser is TensorRT 8's."""
    onnx.save(model, tmp_path / "m.onnx")
    error = SimpleNamespace(node=lambda: index, desc=lambda: reason, func=lambda: "parseGraph")
    if name is not None:
        error.node_name = lambda: name
        error.node_operator = lambda: operator
    parser = SimpleNamespace(num_errors=1, get_error=lambda _: error)
    api = SimpleNamespace(has_parser_node_names=name is not None)
    return str(parse_error(api, parser, SimpleNamespace(open_nodes=open_nodes), tmp_path / "m.onnx"))


def test_early_tensorrt_10_counts_in_the_inner_graph(tmp_path):
    message = message_for(tmp_path, in_branch("[bad] a = Frob(s)"), 0, "bad", "Frob")
    assert 'import node "bad" (Frob) inside node "y_node" (If): Refused' in message


def test_no_node_is_guessed_at_among_several_without_names(tmp_path):
    message = message_for(tmp_path, in_branch("a = MatMul(s, w)"), 0, "", "MatMul")
    assert "import an unnamed MatMul node: Refused" in message


def test_tensorrt_8_gives_the_node_of_the_main_graph(tmp_path):
    assert 'import node "y_node" (If): Refused' in message_for(tmp_path, in_branch("a = Frob(s)"), 2)


def test_tensorrt_8_names_the_inner_node_in_its_verbose_log(tmp_path):
    message = message_for(tmp_path, in_branch("[bad] a = Frob(s)"), 2, open_nodes=["y_node", "bad"])
    assert 'import node "bad" (Frob) inside node "y_node" (If): Refused' in message


NO_PLUGIN = (
    'Assertion failed: creator && "Plugin not found, are the plugin name, version, and namespace correct?"'
)


@pytest.mark.parametrize(
    ("node", "reason", "advice"),
    [
        ("Frob(s)", NO_PLUGIN, "Give its plugin"),
        ("Det(s)", NO_PLUGIN, "Compute it outside the engine"),
        ("local.Block(s, w)", NO_PLUGIN, "Inline them"),
        ("com.microsoft.FusedGemm(s)", NO_PLUGIN, "ONNX Runtime's own operator"),
        ("Clip(s)", 'Assertion failed: a && "Clip max value must be an initializer!"', "Fold the constants"),
        ("Relu(s)", "Refused", "another opset"),
    ],
)
def test_a_plugin_is_asked_for_only_where_one_would_help(tmp_path, node, reason, advice):
    model = parse(f"{START} y = {node} }}" + function("Block (s, w) => (a) { a = Relu(s) }"))
    message = message_for(tmp_path, model, 2, reason=reason)
    assert advice in message
    assert ("Give its plugin" in message) == (node == "Frob(s)")
    assert "Assertion" not in message
