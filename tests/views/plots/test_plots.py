import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from msgspec.structs import replace

from tests.views.studies import GRID, awkward, changed, hostile, on_cpu, recorded, synthetic
from trtlab.core.errors import InputError
from trtlab.core.study.layers import Layer
from trtlab.study import Study

PLOTS = ("latency", "layer_latency", "heatmap", "growth", "memory")
TIME_PLOTS = ("breakdown", "roofline")
MEMORY_PLOTS = ("ledger", "liveness", "memory_timeline")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def words(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in figure.findobj(Text))


def lines(figure):
    return {
        line.get_label(): line for line in figure.axes[0].lines if not line.get_label().startswith("_child")
    }


def bars(figure):
    return {bar.get_label(): [patch.get_width() for patch in bar] for bar in figure.axes[0].containers}


def row_labels(figure):
    return [text.get_text() for text in figure.axes[0].get_yticklabels()]


@pytest.mark.slow
@pytest.mark.parametrize("kind", awkward())
def test_every_plot_draws_inside_its_figure_and_names_its_source(kind):
    study = Study(awkward()[kind]())
    for plot in PLOTS + TIME_PLOTS + MEMORY_PLOTS:
        figure = getattr(study.plot, plot)()
        figure.canvas.draw()
        assert study.source[:27] in words(figure)
        drawn = figure.get_tightbbox()
        assert drawn.x0 >= 0 and drawn.x1 <= figure.get_figwidth(), plot


def test_latency_has_a_line_per_profile_with_opt_ringed():
    study = Study(synthetic({"batch": (1, 4, 16)}, {"batch": (16, 32, 64)}))
    figure = study.plot.latency()
    for profile, rows in study.latency.groupby("profile"):
        line = lines(figure)[f"profile {profile}"]
        assert list(line.get_xdata()) == rows.batch.tolist()
        assert list(line.get_ydata()) == pytest.approx(rows.median_ms.tolist())
    assert [line.get_xdata()[0] for line in figure.axes[0].lines if line.get_mfc() == "none"] == [4, 32]
    assert "noisy" not in words(figure)


def test_a_line_never_joins_shapes_that_differ_in_another_dim():
    figure = Study(synthetic(GRID)).plot.latency(dim="seq")
    assert list(lines(figure)) == ["batch=1", "batch=2", "batch=4", "batch=16"]
    scattered = synthetic(GRID, shapes=[{"batch": 1, "seq": 512}, {"batch": 4, "seq": 32}])
    figure = Study(scattered).plot.latency()
    assert (lines(figure), row_labels(figure)) == ({}, ["batch=1, seq=512", "batch=4, seq=32"])


def test_steady_growth_is_drawn_as_a_straight_line():
    narrow = Study(synthetic({"batch": (1, 8, 32)})).plot.latency().axes[0]
    assert (narrow.get_xscale(), narrow.get_yscale(), narrow.get_ylim()[0]) == ("linear", "linear", 0)
    wide = Study(synthetic({"batch": (0, 8, 1024)})).plot.latency().axes[0]
    assert (wide.get_xscale(), wide.get_yscale()) == ("symlog", "log")
    assert 0 in wide.get_xticks()


def test_noisy_points_are_hollow():
    figure = Study(changed(synthetic(shapes=[{"batch": 2}]), compute_ms=(1.0, 2.0, 9.0))).plot.latency()
    assert [line.get_mfc() for line in figure.axes[0].lines if line.get_marker() == "o"] == ["white"]
    assert "noisy" in words(figure)


def test_throughput_counts_runs_or_items():
    study = Study(synthetic())
    runs = lines(study.plot.latency(throughput=True))["profile 0"].get_ydata()
    items = lines(study.plot.latency(throughput="batch"))["profile 0"].get_ydata()
    assert list(runs) == pytest.approx(study.latency.throughput_qps.tolist())
    assert list(items) == pytest.approx((study.latency.throughput_qps * study.latency.batch).tolist())


def test_layer_bars_are_the_recorded_medians_of_that_profile_and_shape():
    study = Study(recorded("rtx1.6-encoder"))
    rows = study.timings.query("profile == 1 and seq == 64").nlargest(7, "median_ms")
    figure = study.plot.layer_latency(profile=1, shape={"seq": 64}, top=None)
    assert next(iter(bars(figure).values()))[:7] == pytest.approx(rows.median_ms.tolist())
    assert [label.split()[0] for label in row_labels(figure)[:7]] == [f"#{order}" for order in rows.order]


def test_names_only_layers_are_drawn():
    data = replace(synthetic(), layers=(Layer("flat"), Layer("linear")))
    assert row_labels(Study(data).plot.layer_latency()) == ["#0 flat", "#1 linear", "square"]


def test_all_of_500_layers_fit_a_bounded_figure():
    figure = Study(awkward()["500 layers"]()).plot.heatmap(top=None)
    assert figure.axes[0].images[0].get_array().shape == (500, 16)
    assert figure.get_figheight() < 18


def test_the_heatmap_tells_missing_from_zero():
    data = synthetic({"batch": (0, 4, 32)}, shapes=[{"batch": size} for size in (0, 4, 32)])
    data = data.with_measurement(replace(data.measurements[1], layer_times=()))
    cells = Study(data).plot.heatmap().axes[0].images[0].get_array()
    assert np.ma.getmaskarray(cells).tolist() == [[False, True, False]] * 3
    assert cells[:, 2].tolist() == pytest.approx([0.5, 0.32, 0.1024])


def test_growth_bars_are_the_frames():
    study = Study(synthetic(GRID))
    figure = study.plot.growth(dim="seq")
    *growing, flat = study.growth(dim="seq").added_ms.tolist()
    assert next(iter(bars(figure).values())) == pytest.approx(growing) and flat == 0
    assert "seq from 32 to 512 at batch=4" in words(figure)
    assert "mostly noise" not in words(figure)
    assert "mostly noise" in words(Study(synthetic(names=["flat"])).plot.growth())


def test_memory_stacks_what_is_known_and_no_more():
    data = synthetic(shapes=[{"batch": 16}])
    assert bars(Study(data).plot.memory()) == {
        "Weights": [10],
        "I/O": [0.5],
        "Activations": [16],
        "Reserved": [48],
    }
    old = Study(changed(data, activation_bytes=None)).plot.memory()
    assert bars(old) == {"Weights": [10], "I/O": [0.5], "Reserved": [64]}
    cpu = Study(on_cpu(data)).plot.memory()
    assert bars(cpu) == {"Weights": [10], "I/O": [0.5]}
    assert "Activations: not known" in words(cpu)


@pytest.mark.parametrize("plot", [*PLOTS, *TIME_PLOTS, "ledger", "memory_timeline"])
def test_with_nothing_to_draw_a_figure_says_what_to_capture(plot):
    assert "explore" in words(getattr(Study(replace(synthetic(), measurements=())).plot, plot)())


@pytest.mark.parametrize("plot", PLOTS)
def test_the_users_axes_are_used_and_labelled_cpu(plot):
    figure = Figure(figsize=(12, 5), layout="constrained")
    other, ax = figure.subplots(1, 2)
    assert getattr(Study(on_cpu(synthetic())).plot, plot)(ax=ax) is figure
    figure.savefig(io.BytesIO(), dpi=40)
    assert "on the CPU" in ax.get_title("left")
    assert "CPU, not TensorRT" in words(ax)
    assert ax.has_data() and not other.has_data() and not figure.texts


def test_names_stay_text():
    study = Study(hostile())
    assert {"#0 $x_{1}$", "#1 $\\bad$"} < set(row_labels(study.plot.layer_latency()))
    legend = study.plot.latency(dim="<img src=x>卷\n").axes[0].get_legend()
    assert legend.get_texts()[0].get_text() == "_$\\bad$=1"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "top must be"),
        ({"profile": 3}, "no profile 3"),
        ({"shape": {"batch": 5}}, "not measured"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Study(synthetic()).plot.layer_latency(**options)


def test_threads_draw_the_same_picture():
    study = Study(synthetic())
    with ThreadPoolExecutor(3) as pool:
        pictures = set(pool.map(lambda _: study.plot.latency()._repr_png_()[0], range(3)))
    assert len(pictures) == 1


@pytest.mark.slow
def test_no_global_state_changes(pytestconfig):
    script = """
import sys
from tests.views.studies import synthetic
from trtlab.study import Study
study = Study(synthetic())
repr(study), study._repr_html_()
assert "matplotlib" not in sys.modules
import matplotlib
before = dict(dict.items(matplotlib.rcParams))
for plot in sys.argv[1:]:
    getattr(study.plot, plot)().canvas.draw()
assert "matplotlib.pyplot" not in sys.modules
assert before == dict(dict.items(matplotlib.rcParams))
"""
    subprocess.run([sys.executable, "-c", script, *PLOTS], check=True, cwd=pytestconfig.rootpath)


@pytest.mark.slow
def test_a_notebook_shows_a_plot_once_with_or_without_pyplot(pytestconfig):
    nbclient = pytest.importorskip("nbclient")
    nbformat = pytest.importorskip("nbformat")
    pytest.importorskip("ipykernel")
    cells = [
        "from tests.views.studies import synthetic\nfrom trtlab.study import Study",
        "study = Study(synthetic())\nstudy.plot.latency()",
        "%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.close(plt.figure())",
        "study.plot.latency()",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.execute(notebook, cwd=str(pytestconfig.rootpath))
    shown = [sum("image/png" in out.get("data", {}) for out in cell.outputs) for cell in notebook.cells]
    assert shown == [0, 1, 0, 1]
