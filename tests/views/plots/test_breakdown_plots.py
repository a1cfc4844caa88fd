import io
from itertools import combinations

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from msgspec.structs import replace

from tests.traced import RUNTIMES, traced_t5
from tests.views.plots.test_plots import bars, lines, row_labels, words
from tests.views.studies import on_cpu, synthetic
from trtlab import InputError, Study, sample_study
from trtlab.core.study.peaks import Peaks

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.mark.parametrize(("by", "depth"), [("module", None), ("module", 1), ("kind", None)])
def test_the_bars_and_floors_are_the_breakdowns(by, depth):
    study = Study(traced_t5())
    rows = study.breakdown(by, "max", depth=depth)
    figure = study.plot.breakdown(by, "max", depth=depth)
    assert next(iter(bars(figure).values())) == pytest.approx(rows.time_ms.tolist())
    assert list(lines(figure)["Floor"].get_xdata()) == pytest.approx(rows.floor_ms.dropna().tolist())
    assert [label.partition(" ×")[0] for label in row_labels(figure)] == rows.name.tolist()
    assert "Kernel time (ms)" in words(figure)


def test_the_shares_across_shapes_never_mix_kernel_and_profiler_times():
    study = Study(traced_t5())
    figure = study.plot.breakdown(shape="max")
    segments = {bar.get_label(): [patch.get_width() for patch in bar] for bar in figure.axes[1].containers}
    name = "block.*/layer.0/SelfAttention"
    shares = [study.breakdown(shape=shape).set_index("name").share[name] for shape in ("min", "max")]
    assert segments[name] == pytest.approx([100 * share for share in shares])
    assert [sum(widths) for widths in zip(*segments.values(), strict=True)] == pytest.approx([100, 100])
    assert "Only 2 of the profile's 3 shapes have kernel time" in words(figure)


def test_without_modules_the_default_is_by_kind():
    plot = Study(synthetic()).plot
    assert "Time by kind of work" in words(plot.breakdown())
    assert "tell no modules" in words(plot.breakdown("module"))
    with pytest.raises(InputError, match="module"):
        plot.breakdown("layer")


def test_a_point_is_a_layers_repeats_at_their_rate():
    study = Study(traced_t5())
    rows = study.timings.query("batch == 16").dropna(subset="module")
    rows = rows[rows.module.str.endswith("/wo") & (rows.flops > 0)]
    figure = study.plot.roofline(shape="max")
    expected = (rows.flops.sum() / rows.traffic_bytes.sum(), rows.flops.sum() / rows.kernel_ms.sum() / 1e9)
    points = [tuple(point) for point in figure.axes[0].collections[0].get_offsets()]
    assert pytest.approx(expected) in points
    assert "DenseReluDense/wo ×6" in words(figure)
    assert list(lines(figure)["FP16"].get_ydata()) == [612, 612]
    assert lines(figure)["Memory"].get_xdata()[1] == pytest.approx(612e12 / 3006e9)
    assert "measured FP16 peak, 612 TFLOP/s" in words(figure) and "TF32" not in words(figure)


@pytest.mark.slow
@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("shape", ["min", "max"])
def test_the_slowest_points_are_numbered_and_no_texts_collide(runtime, shape):
    figure = Study(traced_t5(runtime)).plot.roofline(shape=shape)
    figure.canvas.draw()
    texts = [text for text in figure.axes[0].texts if text.get_text()]
    numbers = sorted(text.get_text() for text in texts if text.get_text().isdigit())
    assert numbers == sorted("12345678" * 2)  # Once at the point, and once in the key.
    boxes = [Text.get_window_extent(text) for text in texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert figure.get_tightbbox().x1 <= figure.get_figwidth()


def test_a_roofline_draws_no_roof_that_was_not_measured():
    figure = Study(replace(traced_t5(), peaks=None)).plot.roofline(shape="max")
    assert not lines(figure) and "there are no roofs" in words(figure)
    damaged = replace(traced_t5(), peaks=Peaks({"FP16": 1e308}, 1e-300))
    assert not lines(Study(damaged).plot.roofline(shape="max"))
    assert "Give the ONNX model" in words(Study(traced_t5(graph=False)).plot.roofline())


@pytest.mark.parametrize("plot", ["breakdown", "roofline"])
def test_the_users_axes_are_used_and_labelled_cpu(plot):
    figure = Figure(figsize=(14, 5), layout="constrained")
    other, ax = figure.subplots(1, 2)
    assert getattr(Study(on_cpu(traced_t5())).plot, plot)(ax=ax) is figure
    figure.savefig(io.BytesIO(), dpi=40)
    assert "on the CPU" in ax.get_title("left")
    assert ax.has_data() and figure.axes == [other, ax] and not other.has_data()


def test_layers_are_ranked_by_kernel_time():
    study = Study(traced_t5())
    rows = study.timings.query("batch == 1").nlargest(5, "kernel_ms")
    figure = study.plot.layer_latency(shape="min", top=None)
    assert next(iter(bars(figure).values()))[:5] == pytest.approx(rows.kernel_ms.tolist())
    assert "Kernel time" in words(figure)
    assert "Profiler time" in words(study.plot.layer_latency(shape="opt"))


def test_growth_is_ranked_by_kernel_time():
    study = sample_study("resnet")
    figure = study.plot.growth(top=None)
    added_ms = study.growth().kernel_added_ms.nlargest(5).tolist()
    assert next(iter(bars(figure).values()))[:5] == pytest.approx(added_ms)
    assert "Kernel times measured with CUPTI" in words(figure)


def test_the_heatmap_opens_myelin_and_leaves_out_an_untraced_shape():
    study = Study(traced_t5("trt8.6"))
    figure = study.plot.heatmap(top=None)
    cells = figure.axes[0].images[0].get_array()
    assert len(cells) > 90 and cells.mask[:, 1].all()
    assert cells[:, 2].sum() == pytest.approx(study.kernels.query("batch == 16").duration_ms.sum())
    assert "ForeignNode is a whole" not in words(figure)
