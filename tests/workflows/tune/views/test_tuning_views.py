import gzip
import re
from pathlib import Path

import msgspec
import pytest
from matplotlib.figure import Figure
from msgspec.structs import replace

from tests.views.browser import launched, watched
from tests.workflows.tune.views.tunings import STATES, faster, hostile, no_gpu, nothing_helps, timing, trial
from trtlab.views.plots.canvas import png
from trtlab.workflows.tune.tuning_data import OtherShape, Step, TuningData
from trtlab.workflows.tune.views.answer import answer_of
from trtlab.workflows.tune.views.page import write_tuning_page
from trtlab.workflows.tune.views.plots import TuningPlots
from trtlab.workflows.tune.views.summary import tuning_html, tuning_text

PYTHON_NAMES = re.compile(r"trtlab\.\w|tuning\.\w|\w=|\b[a-z]+_[a-z]+\b")


def facts(data):
    return dict(answer_of(data).facts)


def test_the_gain_is_the_fresh_timings_and_not_the_searchs():
    answer = answer_of(faster())
    assert (answer.tone, answer.headline) == ("passed", "2.50 times as fast: 1.60 ms, down from 4.00 ms.")
    assert "1.60 ± 0.04 ms against 4.00 ± 0.08 ms, a gain of 2.50 ± 0.07" in facts(faster())["Time"]
    assert "error of 0.0025" in facts(faster())["Accuracy"] and "8 of your 20" in facts(faster())["Accuracy"]
    assert "1.38 times as fast" in facts(faster())["Plain FP16"]


@pytest.mark.parametrize("state", ["nothing helps", "out of tolerance", "cut short", "just begun", "no gpu"])
def test_with_no_proof_there_is_no_claim_and_no_settings_to_paste(state):
    data = STATES[state]()
    assert answer_of(data).tone != "passed"
    for shown in (tuning_text(data), tuning_html(data)):
        assert "times as fast" not in shown and "The settings" not in shown


def test_a_real_tuning_is_shown_with_its_fresh_figures():
    recording = Path(__file__).parents[3] / "data/tunings/rtx1.6-bert-base.json.gz"
    data = msgspec.json.decode(gzip.decompress(recording.read_bytes()), type=TuningData)
    text = tuning_text(data)
    assert "1.90 times as fast: 1.61 ms, down from 3.06 ms." in text and "outside its support matrix" in text
    assert re.search(r"\+ FP16 +1.75 ± 0.04 +1.31 +1.75x", text)  # The search saw 1.84.
    assert re.search(r"FP16 inputs and outputs +#2 +1.04x +0.00292 +no proved gain", text)
    (ax,) = TuningPlots(data).waterfall().axes
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([3.06, 1.309, 0.14, 1.611], abs=0.001)


def test_nothing_helps_is_said_only_of_what_was_judged():
    assert answer_of(nothing_helps()).headline.startswith("Nothing helps: ")
    data = nothing_helps()
    with_failure = replace(data, trials=(*data.trials, trial(3, "FP16", "failed")))
    for partial in (with_failure, nothing_helps(untried=("tiling",))):
        assert "among the 2 changes that could be judged" in answer_of(partial).headline


def test_a_fresh_timing_of_the_baseline_alone_is_no_waterfall():
    data = nothing_helps(steps=(Step(0, "baseline", timing(4.4)),))
    assert "4.40 ± 0.09 ms" in facts(data)["Time"] and "bought" not in tuning_text(data)


def test_a_slower_shape_is_in_the_answer():
    data = replace(faster(), other_shapes=(OtherShape(0, "ids:1x16", timing(1.0), timing(1.5)),))
    assert "slower at ids:1x16" in facts(data)["Shapes"]


def test_the_cpus_time_never_passes_for_tensorrts():
    text = tuning_text(no_gpu())
    assert "CPU, not TensorRT" in text and "GPU compute" not in text and "NaN or Inf" in text


def test_a_failed_trials_reason_is_printed_whole():
    assert "The worker crashed while building the engine." in tuning_text(faster())


def test_the_command_line_gets_the_command_and_not_python():
    text = tuning_text(faster(), command_line=True)
    assert "--useCudaGraph" in text and "trtlab.explore" not in text


def test_the_waterfalls_bars_join_up_and_its_whiskers_are_the_noise():
    ax = Figure().add_subplot()
    assert TuningPlots(faster())(ax=ax) is ax.figure
    spans = [end for bar in ax.patches for end in (bar.get_x(), bar.get_x() + bar.get_width())]
    assert spans == pytest.approx([0, 4, 2.2, 4, 1.75, 2.2, 1.72, 1.75, 1.6, 1.72, 0, 1.6])
    assert [bool(bar.get_hatch()) for bar in ax.patches] == [False, False, False, True, False, False]
    assert ax.collections[0].get_segments()[0][:, 0] == pytest.approx([3.92, 4.08])


def test_a_trial_is_drawn_against_its_own_parent_and_one_with_no_time_has_no_bar():
    (ax,) = TuningPlots(faster()).trials().axes
    widths = {round(bar.get_center()[1]): bar.get_width() for bar in ax.patches}
    assert set(widths) == {0, 2, 3, 4, 6} and widths[2] == pytest.approx(100 * (1.7 / 2.2 - 1))


def test_nans_are_drawn_beyond_the_tolerance():
    nans, mended, *_ = TuningPlots(no_gpu())().axes[0].lines
    assert (nans.get_marker(), nans.get_xdata()[0], mended.get_xdata()[0]) == (">", 2, 0.0011)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("state", ["hostile", "just begun", "no gpu"])
def test_both_plots_draw_in_any_state(state):
    plots = TuningPlots(STATES[state]())
    assert all(png(figure, 20).startswith(b"\x89PNG") for figure in (plots.waterfall(), plots.trials()))


def test_hostile_names_stay_text():
    assert all(line.isprintable() for line in tuning_text(hostile()).split("\n"))
    assert "<img" not in tuning_html(hostile()) and "&lt;img" in tuning_html(hostile())


@pytest.mark.slow
def test_the_page_names_no_folder_but_keeps_the_nodes_names(tmp_path):
    data = faster()
    failed = trial(8, "tiling", "failed", reason="/enc/odd failed to read /srv/secret/odd.so")
    data = replace(
        data,
        name="/home/alice/m.onnx",
        trials=(*data.trials, failed),
        notices=("The data is from /srv/secret/data.npz.",),
        settings={"keep_fp32": ["/enc/odd"]},
        deployment=('Feed "/enc/in" as FP16.',),
        python="keep_fp32=['/enc/odd']",
    )
    page = write_tuning_page(data, tmp_path / "tuning.html").read_text()
    assert "secret" not in page and "alice" not in page and page.count("/enc/odd") == 2
    assert "/enc/in" in page


@pytest.mark.browser
def test_each_state_opens_offline_on_its_answer_and_names_no_python(tmp_path):
    with launched() as browser:
        for state, make in STATES.items():
            path = write_tuning_page(make(), tmp_path / "tuning.html")
            with watched(browser, path, viewport={"width": 420, "height": 800}) as page:
                assert page.locator(".banner").inner_text() == answer_of(make()).headline
                assert page.evaluate("document.documentElement.scrollWidth") <= 420, state
                assert page.locator("script, img:not(figure > img)").count() == 0
                prose = " ".join(page.locator("section:not(#settings)").all_inner_texts())
                assert state == "hostile" or not PYTHON_NAMES.search(prose)
