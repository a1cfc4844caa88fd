import math

import pytest
from matplotlib.figure import Figure
from msgspec.structs import replace

from tests.workflows.diagnose.views.diagnoses import blocked, hostile, overflowing
from trtlab.views.plots.canvas import png
from trtlab.workflows.diagnose.diagnosis import Diagnosis
from trtlab.workflows.diagnose.views.scales import range_scale


def texts_of(figure):
    return " ".join(text.get_text() for text in figure.texts)


def with_input(**changes):
    data = overflowing()
    first, *others = data.search.tensors
    return replace(data, search=replace(data.search, tensors=(replace(first, **changes), *others)))


def test_the_ranges_are_the_frames_and_the_cause_and_the_limit_are_marked():
    found = Diagnosis(overflowing())
    ax = Figure().add_subplot()
    assert found.plot.ranges(ax=ax) is ax.figure
    rms, largest, limit, _, cause = ax.lines
    assert list(largest.get_ydata()) == found.tensors.max_abs.tolist()
    assert list(rms.get_ydata()) == found.tensors.rms.tolist()
    assert (limit.get_ydata()[0], cause.get_xdata()[0]) == (65504, 8)


def test_a_tensor_with_nans_never_shows_a_small_error():
    figure = Diagnosis(overflowing()).plot()
    plain, broken, mended, *_ = figure.axes[1].lines
    assert list(broken.get_xdata()) == list(range(8, 16))
    assert all(math.isnan(error) for error in plain.get_ydata()[8:])
    assert list(mended.get_ydata()[1:]) == [0.0004] * 15
    assert "CPU, not TensorRT" in texts_of(figure) and "(1) overflow at /block.1/norm/Pow" in texts_of(figure)


def test_a_value_beyond_the_axis_is_labelled_and_a_mask_is_no_overflow():
    assert range_scale(with_input(max_abs=3e38)).ticks[-1][1].startswith("≥")
    assert range_scale(with_input(rms=0.0)).ticks[0][1].startswith("≤")
    assert range_scale(with_input(max_abs=3e38, rms=1e38, is_mask=True)) == range_scale(overflowing())


@pytest.mark.filterwarnings("error")
def test_hostile_names_and_no_tensors_still_draw():
    assert png(Diagnosis(hostile()).plot(), 20).startswith(b"\x89PNG")
    (message,) = Diagnosis(blocked()).plot.errors().axes[0].texts
    assert "No tensor" in message.get_text()
