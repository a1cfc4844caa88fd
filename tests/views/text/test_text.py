import re

import pytest
from msgspec.structs import replace

from tests.views.studies import GRID, awkward, changed, hostile, on_cpu, synthetic
from trtlab.core.study.measurements import DeviceState
from trtlab.study import Study


def rows(study):
    return [" ".join(line.split()) for line in str(study).splitlines()]


def test_the_text_gives_the_answer():
    found = rows(Study(synthetic().with_notice("Mind this.")))
    assert found[:2] == ["model.onnx", "TensorRT 10.3.0 on Test GPU"]
    assert "Profile 0 batch 1 to 16 (opt 4); 3 layers" in found
    assert "0 batch=4 opt 0.433 0.438 2,308 4.00 MiB 128 KiB" in found
    assert "0.500 92.3% #0 flat" in found
    assert found[-1] == "- Mind this."


def test_the_cpu_has_no_activation_column_and_says_cpu():
    text = str(Study(on_cpu(synthetic())))
    assert "CPU, not TensorRT" in text
    assert "activations" not in text and "GPU" not in text


def test_doubtful_figures_are_flagged():
    data = changed(synthetic(), compute_ms=(1.0, 2.0), state=DeviceState(other_processes=1))
    assert "noisy, GPU shared" in str(Study(data))
    assert str(Study(replace(changed(synthetic(), enqueue_ms=(0.4,)), layers=()))).count("launch-bound") == 3


def test_a_long_table_keeps_min_opt_and_max_and_says_so():
    assert "6 of 32 measurements" in str(Study(synthetic(GRID, GRID)))


@pytest.mark.parametrize("kind", awkward())
def test_any_study_has_a_short_printable_summary(kind):
    study = Study(awkward()[kind]())
    lines = repr(study).split("\n")
    assert len(lines) < 60
    assert all(line.isprintable() for line in lines)
    assert not re.search("None|nan|<NA>", repr(study) + study._repr_html_())


def test_the_notebook_view_escapes_names_and_keeps_its_styles_to_itself():
    page = Study(hostile())._repr_html_()
    assert "<img" not in page and "</script" not in page
    assert "&lt;img src=x onerror=alert(1)&gt;" in page
    rules = re.search("<style>(.*)</style>", page, re.S)[1].splitlines()
    assert all(
        rule.startswith(("div.trtlab-summary ", "div.trtlab-answers ", "/*")) for rule in rules if rule
    )
