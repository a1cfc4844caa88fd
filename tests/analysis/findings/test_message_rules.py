"""What a study makes of its messages: the frame, the summaries and the findings."""

import pytest

import trtlab
from trtlab.capture.recorder import StudyRecorder
from trtlab.capture.shared.events import Listener
from trtlab.core.options.settings import BuildSettings
from trtlab.core.study.layers import Layer
from trtlab.core.study.measurements import LayerTime, Measurement, Method, PrintedSummary
from trtlab.core.study.messages import Message
from trtlab.core.study.study_data import Build, Imported, StudyData
from trtlab.study import Study

ENQUEUE = "Throughput may be bound by Enqueue Time rather than GPU Compute"
SUBNORMAL = "- 40 weights are affected by this issue: Detected subnormal FP16 values."
OVERFLOW = "- 3 weights are affected: Detected finite FP32 values which would overflow in FP16"


def imported(*texts, **fields):
    messages = tuple(Message("warning", text, "TensorRT") for text in texts)
    return Study(StudyData("m.onnx", imported=Imported(), messages=messages, **fields))


def timed(**figures):
    return (Measurement(method=Method("cuda_events"), printed=PrintedSummary(**figures)),)


def test_a_routine_warning_is_only_counted():
    study = imported(SUBNORMAL)
    assert study.findings.empty
    assert "1 routine warning" in repr(study)
    assert "subnormal" not in repr(study)
    assert study.messages.routine.tolist() == [True]


def test_messages_are_shown_as_text_and_saved(tmp_path):
    study = imported(SUBNORMAL, OVERFLOW, "<b>\x1b[2J")
    assert study.findings.kind.tolist() == ["precision_warning"]
    assert "3 weights" in study.findings.evidence[0]
    assert study.messages.text.tolist()[-1] == SUBNORMAL
    assert "\x1b" not in repr(study)
    assert "&lt;b&gt;" in study._repr_html_()
    assert trtlab.load(study.save(tmp_path / "s.trtlab")) == study
    assert "3 weights" in study.to_csv(tmp_path / "m.csv", "messages").read_text()
    assert study.to_excel(tmp_path / "s.xlsx").exists()


@pytest.mark.parametrize(
    ("texts", "enqueue_ms", "kinds"),
    [((), 7.4, ["launch_bound"]), ((ENQUEUE,), 5.6, ["launch_bound"]), ((), 6.7, []), ((ENQUEUE,), 1, [])],
)
def test_a_long_run_of_trtexec_can_be_launch_bound(texts, enqueue_ms, kinds):
    study = imported(*texts, measurements=timed(median_ms=6.8, enqueue_ms=enqueue_ms))
    assert study.findings.kind.tolist() == kinds


def test_a_graph_that_failed_is_not_advised_again():
    study = imported(ENQUEUE, "The CUDA graph capture on the stream has failed.")
    assert study.findings.kind.tolist() == ["launch_bound"]
    assert "--useCudaGraph" not in study.findings.advice[0]


def test_slow_copies_cost_their_time():
    (finding,) = imported(measurements=timed(median_ms=1, h2d_ms=2.5, d2h_ms=0.5)).findings.itertuples()
    assert (finding.kind, finding.cost_ms, finding.share) == ("transfer_bound", 3, 0.75)
    assert imported(measurements=timed(median_ms=1, h2d_ms=0.5, d2h_ms=0.1)).findings.empty


def test_a_handover_to_the_dla_is_no_fallback():
    on_dla = (Layer("x to nvm", type="Reformat", device="GPU"), Layer("body", type="DLA", device="DLA"))
    assert imported(layers=on_dla).findings.empty
    findings = imported(layers=(*on_dla, Layer("/Pow", type="POINTWISE", device="GPU"))).findings
    assert (findings.kind.tolist(), findings.layers[0]) == (["gpu_fallback"], ("/Pow",))


def test_qdq_layers_are_known_by_the_parsers_suffix():
    names = ["QuantizeLinear_1_quantize_scale_node", "w + QuantizeLinear_4_quantize_scale_node + Conv_6"]
    names += ["DequantizeLinear_9_dequantize_scale_node", "Add_10"]
    times = tuple(LayerTime(name, average_ms=0.1) for name in names)
    findings = imported(measurements=(Measurement(layer_times=times),)).findings
    assert (findings.kind.tolist(), findings.layers[0]) == (["unfused_qdq"], (names[2],))


def test_a_builds_messages_join_the_study_once():
    warning = Message("warning", "Using an engine plan file across different models of devices")
    recorder = StudyRecorder(Listener())
    recorder.store(StudyData("m", build=Build(BuildSettings(), "as_is", messages=(warning,))))
    recorder.store(recorder.data)
    recorder.messages((warning,))
    assert [message.count for message in recorder.data.messages] == [2]
    assert len(recorder.data.notices) == 1
