import pytest

import trtlab
from tests.widgets.panels import find, text, turn_to
from tests.workflows.compare.studies import recorded, slowed


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::trtlab.TrtlabWarning")
def test_builds_of_the_history_are_compared(lab, tmp_path):
    data = recorded("rtx-traced-bert")
    lab.open(trtlab.Study(data))
    assert text(lab, "comparison") == ""
    for factor in (2, 0.5):
        lab.open(trtlab.Study(slowed(data, factor)))
    assert text(lab, "comparison").startswith("Comparing")
    turn_to(lab, "compare")
    assert "-50.0%" in text(lab, "comparison") and "Slower at" not in text(lab, "comparison")

    find(lab, "compare-candidate").value = 0
    assert all(words in text(lab, "comparison") for words in ("Slower at", "Faster at"))
    find(lab, "compare-baseline").value = 2
    assert "-75.0%" in text(lab, "comparison")
    shown = eval(text(lab, "compare-python"), {"trtlab": trtlab, "your_lab": lab})
    assert set(shown.latency.change.round(6)) == {-0.5, -0.75}

    shape = find(lab, "compare-shape")
    shape.value = next(value for _, value in shape.options if value != shape.value)
    assert f"Layers at {shape.value}" in text(lab, "comparison")

    (tmp_path / "comparison.html").write_text("mine")
    find(lab, "compare-confirm").click()
    assert "exists" in text(lab, "compare-saved") and (tmp_path / "comparison.html").read_text() == "mine"
    find(lab, "compare-replace").click()
    assert "-75.0%" in (tmp_path / "comparison.html").read_text()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::trtlab.TrtlabWarning")
def test_a_hidden_comparison_stays_until_it_is_outdated(lab):
    data = recorded("rtx-traced-bert")
    for factor in (1, 2):
        lab.open(trtlab.Study(slowed(data, factor)))
    turn_to(lab, "compare")
    find(lab, "compare-confirm").click()
    assert "Saved" in text(lab, "compare-saved")
    turn_to(lab, "latency")
    assert "+100.0%" in text(lab, "comparison")
    lab.open(trtlab.Study(slowed(data, 0.5)))
    assert "%" not in text(lab, "comparison")
    assert text(lab, "compare-saved") == ""
    turn_to(lab, "compare")
    assert "-50.0%" in text(lab, "comparison")
