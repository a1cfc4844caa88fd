import pytest
from matplotlib.figure import Figure
from msgspec.structs import replace

import trtlab
from tests.views.studies import changed, hostile, on_cpu, synthetic
from trtlab.core.study.accuracy import OutputError
from trtlab.views.plots.canvas import png
from trtlab.workflows.many.build_result import BuildResult
from trtlab.workflows.many.builds import Builds
from trtlab.workflows.many.grid import BuildPlan
from trtlab.workflows.many.tradeoff import tradeoff_points


def measured(ms, error, **fields):
    return changed(synthetic(), compute_ms=(ms,) * 9, accuracy=(OutputError("y", rel_error=error, **fields),))


def builds(**studies):
    return Builds([BuildResult(BuildPlan(name, "m", {}, {}), data, None) for name, data in studies.items()])


def test_only_a_sound_build_on_the_same_device_beats_another():
    studies = {
        "exact": measured(4.0, 1e-6),
        "fast": measured(1.0, 1e-3),
        "worse": measured(2.0, 1e-2),
        "broken": measured(0.5, 0.0, nan_count=1),
        "cpu": on_cpu(measured(9.0, 1e-2)),
    }
    found = tradeoff_points(studies, None)
    assert [point.build for point in found.points if point.is_unbeaten] == ["exact", "fast", "cpu"]
    assert found.memory == "weights + I/O, without activations"
    assert any("Not comparable" in text.get_text() for text in builds(**studies).plot().texts)


def test_a_build_of_unknown_memory_does_not_pass_for_the_smallest():
    studies = {"known": measured(2.0, 1e-3), "unknown": changed(measured(1.0, 1e-3), output_bytes=None)}
    assert [point.is_unbeaten for point in tradeoff_points(studies, None).points] == [True, True]


def test_builds_are_plotted_at_one_shape():
    other_opt = synthetic({"batch": (1, 8, 16)}, shapes=[{"batch": 4}, {"batch": 8}])
    both = builds(first=synthetic(), second=other_opt)
    ax = Figure().add_subplot()
    assert both.plot(ax=ax) is ax.figure
    at_four = both.frame.query("batch == 4")["median_ms"]
    assert {line.get_xdata()[0] for line in ax.lines} == set(at_four)
    assert any("Not shown: 1 build" in text.get_text() for text in both.plot({"batch": 16}).texts)
    with pytest.raises(trtlab.InputError, match="not measured"):
        both.plot({"batch": 999})


def test_untrusted_names_and_empty_studies():
    odd = builds(**{"$\\bad$ _\x1b": hostile(), "empty": replace(synthetic(), measurements=())})
    assert png(odd.plot(), 40).startswith(b"\x89PNG") and "\x1b" not in repr(odd)
    assert odd.frame["median_ms"].isna().sum() == 1
