from trtlab.capture.worker.faults.pruning import joined, prune

GROUPS = [frozenset([str(index)]) for index in range(256)]


def test_a_few_needed_groups_are_found_in_few_trials():
    trials = []

    def is_enough(kept):
        trials.append(kept)
        return {"3", "200"} <= kept

    assert joined(prune([GROUPS], is_enough, len, lambda: True)) == {"3", "200"}
    assert len(trials) < 32


def test_of_two_cures_the_cheaper_is_left():
    def cost(nodes):
        return sum(100 if name == "dear" else 1 for name in nodes)

    for names in (["dear", "cheap"], ["cheap", "dear"]):
        assert prune([[frozenset([name]) for name in names]], bool, cost, lambda: True) == [{"cheap"}]


def test_what_is_left_when_it_is_stopped_is_enough():
    turns = iter([True] * 6 + [False])
    left = joined(prune([GROUPS], lambda kept: "77" in kept, len, lambda: next(turns)))
    assert "77" in left
    assert 1 < len(left) <= 64
