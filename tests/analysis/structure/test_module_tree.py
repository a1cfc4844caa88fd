import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtlab.analysis.structure.module_tree import ModulePart, module_tree


def chain(count):
    return [(order, order + 1) for order in range(count - 1)]


def layers_in(members):
    layers = []
    for member in members:
        layers += layers_in(member.members) if isinstance(member, ModulePart) else [member]
    return layers


def parts_in(members):
    for member in members:
        if isinstance(member, ModulePart):
            yield member
            yield from parts_in(member.members)


def test_modules_nest_and_none_wraps_a_single_box():
    modules = ["net/a/x", "net/a/x", "net/b/y", "net/b/z", "head"]
    inner = [ModulePart("net/a/x", [0, 1]), ModulePart("net/b", [2, 3])]
    assert module_tree(modules, chain(5)) == [ModulePart("net", inner), 4]


def test_a_layer_that_only_runs_in_the_middle_of_a_module_moves_out_of_its_way():
    assert module_tree(["a", "mask", "a"], [(0, 2), (1, 2)]) == [1, ModulePart("a", [0, 2])]


def test_interleaved_branches_each_stay_whole():
    tree = module_tree(["a", "b", "a", "b", ""], [(0, 2), (1, 3), (2, 4), (3, 4)])
    assert tree == [ModulePart("a", [0, 2]), ModulePart("b", [1, 3]), 4]


def test_a_module_that_data_leaves_and_comes_back_to_has_two_parts():
    tree = module_tree(["a", "a", None, "a", "a"], chain(5))
    assert tree == [ModulePart("a", [0, 1]), 2, ModulePart("a", [3, 4])]


def test_a_real_loop_does_not_part_a_module():
    tree = module_tree(["a", "a", "b", "b"], [*chain(4), (3, 0)])
    assert tree == [ModulePart("a", [0, 1]), ModulePart("b", [2, 3])]


def test_a_path_of_any_depth_is_taken():
    assert layers_in(module_tree(["a/" * 5000 + "b"] * 2, chain(2))) == [0, 1]


paths = st.none() | st.lists(st.sampled_from("abc"), max_size=3).map("/".join)


@pytest.mark.slow
@given(st.lists(paths, min_size=1, max_size=20), st.data())
def test_each_layer_comes_once_after_its_writers_and_in_its_own_module(modules, data):
    orders = st.integers(0, len(modules) - 1)
    links = data.draw(st.lists(st.tuples(orders, orders), max_size=40))
    tree = module_tree(modules, links)
    listed = layers_in(tree)
    assert sorted(listed) == list(range(len(modules)))
    assert all(listed.index(writer) < listed.index(reader) for writer, reader in links if writer < reader)
    for part in parts_in(tree):
        assert len(part.members) > 1
        assert all(f"{modules[layer]}/".startswith(f"{part.path}/") for layer in layers_in(part.members))
