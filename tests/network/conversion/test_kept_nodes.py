import pytest
from onnx import helper

import trtlab
from tests import models, overflowing
from trtlab.network.conversion.kept_nodes import find_kept_nodes

#: Each node's module as PyTorch names it, and its op type.
LAYOUT = [("encoder.embed", "Abs")]
for number in range(7):
    block = f"encoder.layer.{number}"
    LAYOUT += [(f"{block}.attention", "Softmax"), (f"{block}.attention.output", "Neg")]
    LAYOUT += [(f"{block}.output", "Relu"), (f"{block}.output.norm", "Sqrt")]


def chain(names_and_ops):
    model = models.parse(f"g (float[2] t0) => (float[2] t{len(names_and_ops)}) {{ t1 = Abs(t0) }}")
    del model.graph.node[:]
    for index, (name, op) in enumerate(names_and_ops):
        model.graph.node.append(helper.make_node(op, [f"t{index}"], [f"t{index + 1}"], name))
    return model


@pytest.fixture(scope="module", params=["torchscript", "dynamo"])
def exported(request):
    if request.param == "torchscript":
        scopes = [module.replace(".", "/").replace("layer/", "layer.") for module, _ in LAYOUT]
        return chain([(f"/{scope}/{op}", op) for scope, (_, op) in zip(scopes, LAYOUT, strict=True)])
    model = chain([(f"node_{index}", op) for index, (_, op) in enumerate(LAYOUT)])
    for node, (module, _) in zip(model.graph.node, LAYOUT, strict=True):
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=repr(["", module, "op"]))
    return model


def kept_modules(model, pattern):
    kept = find_kept_nodes(model, [pattern])
    pairs = zip(model.graph.node, LAYOUT, strict=True)
    return [module.removeprefix("encoder.") for node, (module, _) in pairs if node.name in kept]


def in_layers(numbers, *modules):
    return [f"layer.{number}.{module}" for number in numbers for module in modules]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("Softmax", in_layers(range(7), "attention")),
        ("Sq*", in_layers(range(7), "output.norm")),
        ("encoder/layer.1/output", in_layers([1], "output", "output.norm")),
        ("/encoder/layer.1/output/", in_layers([1], "output", "output.norm")),
        ("encoder.layer.1.output", in_layers([1], "output", "output.norm")),
        ("embed", ["embed"]),
        ("norm", in_layers(range(7), "output.norm")),
        ("*/norm/*", in_layers(range(7), "output.norm")),
        ("*/layer.2/*/Neg", in_layers([2], "attention.output")),
        ("layer.[12]/output/norm", in_layers([1, 2], "output.norm")),
        ("layer.*/output", in_layers(range(7), "output", "output.norm")),
        ("layer.*/output (own nodes)", in_layers(range(7), "output")),
        ("layer.{1-3}/output/norm", in_layers([1, 2, 3], "output.norm")),
        ("layer.{0,5}/output/norm", in_layers([0, 5], "output.norm")),
        ("layer.{0,2,…,6}/output/norm", in_layers([0, 2, 4, 6], "output.norm")),
    ],
)
def test_a_pattern_means_the_same_for_both_exporters(exported, pattern, expected):
    assert kept_modules(exported, pattern) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("name", "shape"), [("encoder", "ids:1x8"), ("resnet", {"batch": 1})])
def test_each_row_of_a_breakdown_names_nodes_of_its_own(name, shape):
    model = trtlab.sample_model(name)
    study = trtlab.explore(model, backend="cpu", shapes=[shape], iterations=1)
    rows = [row for row in study.breakdown(depth=2).name if not row.startswith("(")]
    kept = [node for row in rows for node in find_kept_nodes(model, [row])]
    assert len(rows) > 2
    assert len(kept) == len(set(kept)) > len(model.graph.node) / 2


def test_a_name_is_no_wildcard():
    model = chain([("a*", "Abs"), ("ab", "Neg"), ("c[0]", "Abs"), ("c0", "Neg"), ("c[0]x", "Neg")])
    assert find_kept_nodes(model, ["a*", "c[0]"]) == ("a*", "c[0]")
    assert find_kept_nodes(model, ["c[0]*"]) == ("c[0]", "c[0]x")


def test_unnamed_and_namesake_nodes_go_by_the_parsers_names():
    model = chain([("", "Abs"), ("twin", "Neg"), ("twin", "Abs")])
    assert find_kept_nodes(model, ["node_of_t1"]) == ("Abs_0",)
    assert find_kept_nodes(model, ["twin"]) == ("twin", "twin_2")


def test_a_call_or_a_branch_stands_for_the_nodes_in_it():
    model = models.parse(
        """g (float[2] x, bool c) => (float[2] y) {
            a = local.Norm(x)
            b = local.Norm(a)
            y = If(c) <then_branch = t () => (float[2] p) { p = Sin(b) },
                       else_branch = e () => (float[2] q) { q = Cos(b) }>
        }
        <domain: "local", opset_import: ["" : 17]> Norm (i) => (o) { h = Abs(i)\n o = Sqrt(h) }""",
        '"" : 17, "local" : 1',
    )
    counts = {
        name: len(find_kept_nodes(model, [name])) for name in ("a_node", "Norm", "Sqrt", "y_node", "Sin")
    }
    assert counts == {"a_node": 2, "Norm": 4, "Sqrt": 2, "y_node": 3, "Sin": 1}


def test_a_pattern_that_matches_nothing_is_refused_with_near_names(exported):
    with pytest.raises(trtlab.InputError) as caught:
        find_kept_nodes(exported, ["Relu", "softmax", "*/nrom/*", "zzz", "x1", "x2"])
    message = str(caught.value)
    assert 'The nearest names are "Softmax"' in message
    assert 'The nearest names are "norm"' in message
    assert 'Its op types are "Abs", "Neg"' in message
    assert 'a match for "x1", "x2"' in message


def test_the_cpu_backend_refuses_it_too():
    with pytest.raises(trtlab.InputError, match=r'"wid" matches no node.*"wide"'):
        trtlab.explore(overflowing.model(), backend="cpu", precision="fp16", keep_fp32="wid")


def test_a_rows_name_counts_before_a_wrapper_of_the_same_name():
    model = chain([("/model/model/a/Abs", "Abs"), ("/model/head/Neg", "Neg")])
    assert find_kept_nodes(model, ["model"]) == ("/model/model/a/Abs",)
    assert find_kept_nodes(model, ["model/head"]) == ("/model/head/Neg",)
