import json

import pandas as pd
import pytest

from tests.workflows.compare.studies import DATA, run, study
from trtlab import InputError, compare
from trtlab.cli import main
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.study.measurements import Method, PrintedSummary
from trtlab.core.study.study_data import Imported

pytestmark = pytest.mark.filterwarnings("ignore::trtlab.TrtlabWarning")
LOGS = [str(DATA / "cases" / "build-per-batch" / f"b{batch}.log") for batch in (1, 4, 32)]


def test_a_build_for_each_batch_is_listed_but_never_passes_a_gate():
    comparison = compare(*LOGS)
    assert comparison.throughput.median_ms.tolist() == [0.9, 1.4, 6.5]
    assert comparison.throughput.items_per_s.round().tolist() == [1111, 2857, 4923]
    for view in (repr(comparison), comparison._repr_html_()):
        assert all(words in view for words in ("1,111", "2,857", "4,923", "enc.onnx"))
    with pytest.raises(InputError, match="no shape in common"):
        comparison.gate("5%")


def test_a_listing_is_a_success_unless_a_gate_was_asked_for(capsys):
    assert main(["compare", *LOGS, "--json"]) == 0
    assert [row["batch"] for row in json.loads(capsys.readouterr().out)["throughput"]] == [1, 4, 32]
    assert main(["compare", *LOGS, "--fail-if-slower", "5%"]) == 2
    assert "4,923" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("shape", "dims", "batch"),
    [
        ({"x": (128, 4)}, ("sequence", "batch_size"), 4),
        ({"x": (128, 4)}, ("points", 4), None),
        ({"x": (8, 4), "flag": (1,)}, ("s0", 4), 8),
        ({"x": (8, 4), "y": (2, 4)}, (), None),
        ({"x": (16000,)}, (), None),
        ({"x": (3, 224, 224)}, (), None),
    ],
)
def test_items_a_second_are_missing_where_the_batch_is_unknown(shape, dims, batch):
    other = study(run(2, shape=shape, throughput_qps=400), inputs=(TensorSpec("x", dims=dims),))
    rate = compare(study(run(1)), other).throughput.items_per_s[1]
    if batch is None:
        assert rate is pd.NA
    else:
        assert rate == 400 * batch


def test_an_implicit_batch_is_another_shape_and_is_counted_once():
    def implicit(batch, items_per_s):
        printed = PrintedSummary(throughput_qps=items_per_s)
        measured = run(2, printed=printed, throughput_qps=items_per_s)
        return study(measured, imported=Imported(options={"Batch": str(batch)}))

    comparison = compare(implicit(2, 1000), implicit(8, 4000))
    assert comparison.latency.empty
    assert comparison.throughput.items_per_s.tolist() == [1000, 4000]


def test_a_listing_warns_of_another_method_and_of_unlike_items():
    other = study(run(2, shape={"x": (2, 8)}, method=Method("cuda_events", cuda_graph=True)))
    comparison = compare(study(run(1)), other)
    assert "CUDA graphs on" in comparison.notices[0]
    assert "differ in size" in comparison._repr_html_()
