"""Blockers on the real parser and builder. Two builds run to their end, and the other trials only parse."""

import onnx
import pytest

from tests.blocked_models import aborting_on, checked, graph, hidden_blockers, nodes_of
from trtlab.core.options.settings import BuildSettings

pytestmark = pytest.mark.gpu


def test_the_parsers_blockers_are_all_listed(backend, level):
    check = checked(hidden_blockers(), settings=BuildSettings(optimization_level=level), backend=backend)
    print(check)
    refused = [blocker for blocker in check.blockers if blocker.stage == "parser"]
    assert [blocker.node for blocker in refused] == ["a_node", "b_node", "c_node", "d_node", "e_node"]
    assert ["custom operator" in blocker.advice for blocker in refused] == [False, True, True, False, True]
    assert refused[2].inside == 'inside node "y_node" (If)'
    assert len(check.blockers) == 5


def test_an_abort_of_the_builder_is_narrowed_down(backend, level, tmp_path):
    check = checked(
        graph("a = Relu(x)\n y = Sin(a)"),
        settings=BuildSettings("fp16", optimization_level=level),
        backend=backend,
        plugins=aborting_on(tmp_path, ["y_node"], backend=backend),
    )
    print(check)
    assert nodes_of(check) == ["y_node"]
    assert "SIGABRT" in check.blockers[0].reason
    assert [node.op_type for node in onnx.load(check.reproducer).graph.node] == ["Sin"]
