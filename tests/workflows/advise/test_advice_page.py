import numpy as np
import pytest
from matplotlib.patches import Rectangle

import trtlab
from tests.workflows.advise.modelled import BURSTS, modelled_advice
from trtlab.cli import main
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.study.study_data import StudyData
from trtlab.core.workload import workload_from_rows
from trtlab.workflows.advise.advice_data import AdviceData
from trtlab.workflows.advise.profile_search import ProfileSearch
from trtlab.workflows.advise.views.plot import workload_plot

pytestmark = pytest.mark.slow


def unmeasured(dims, sizes, most=3, name="m", notices=()):
    workload = workload_from_rows([TensorSpec("x", "FP32", dims)], np.array(sizes))
    search = ProfileSearch(workload)
    proposed = StudyData(name, inputs=workload.inputs, profiles=search.propose(most))
    return AdviceData(workload, *search.propose(1), proposed, notices=notices)


def test_the_page_has_the_answer_the_plot_the_code_and_the_measurements(encoder_path, tmp_path):
    advice, _ = modelled_advice(encoder_path, BURSTS, switch_ms=2)
    page = advice.to_html(tmp_path / "advice.html").read_text()
    assert 'class="banner passed">The proposal saves' in page and "<script" not in page
    for part in ("data:image/png", "--profile=1", 'data-table="engines"', 'data-table="latency"'):
        assert part in page


def test_names_stay_text_and_folders_stay_private(tmp_path):
    notices = ('Read "/home/ann/secret/seen.csv".',)
    data = unmeasured(("<img src=x>$\\frac{",), [[1], [8], [64]], name="/home/ann/<b>m", notices=notices)
    page = trtlab.Advice(data).to_html(tmp_path / "advice.html").read_text()
    assert "&lt;b&gt;m" in page and "seen.csv" in page and "The proposal is unproven" in page
    for hidden in ("<b>", "<img src=x", "/ann", "secret", "What was measured"):
        assert hidden not in page


@pytest.mark.parametrize("sizes", [[[4]], [[0], [1], [1], [200]], np.arange(1, 5000)[:, None]])
def test_the_histogram_holds_every_request_once(sizes):
    bars = workload_plot(unmeasured(("n",), sizes, most=8)).axes[0].patches
    assert sum(bar.get_height() for bar in bars) == pytest.approx(1)


def test_the_map_shows_the_dims_that_part_the_profiles():
    sizes = [[1, 5, height, width] for height in (16, 1024) for width in (8, 2048)] + [[2, 5, 16, 8]]
    (ax,) = workload_plot(unmeasured(("n", "c", "h", "w"), sizes, most=4)).axes
    assert {ax.get_xlabel(), ax.get_ylabel()} == {"h, log scale", "w, log scale"}
    assert len([patch for patch in ax.patches if isinstance(patch, Rectangle)]) == 4


def test_the_command_writes_the_page_but_never_over_the_workload(encoder_path, tmp_path, capsys):
    (seen := tmp_path / "seen.csv").write_text("batch,sequence\n8,16\n1,64\n")
    command = ["advise", str(encoder_path), "--workload", str(seen), "--backend", "cpu", "--report"]
    assert main([*command, str(seen)]) == 2 and seen.read_text().startswith("batch")
    assert main([*command, str(tmp_path / "advice.html")]) == 0
    assert "Wrote" in capsys.readouterr().err
    assert "CPU, not TensorRT" in (tmp_path / "advice.html").read_text()
