"""The breakdown with no trace: of old studies, of trtexec's files, and on the CPU."""

import os
import warnings

import pytest

import trtlab
from tests import zoo
from tests.recorded import DATA
from trtlab.core.study.layers import Layer
from trtlab.core.study.measurements import LayerTime, Measurement
from trtlab.core.study.study_data import StudyData

pytestmark = pytest.mark.filterwarnings("ignore::trtlab.TrtlabWarning")
UNTRACED = sorted(path for path in (DATA / "studies").iterdir() if "-kernels-" not in path.name)


def saved(name):
    return trtlab.load(DATA / "studies" / f"{name}.trtlab")


def counts(frame):
    return dict(zip(frame["name"], frame["count"], strict=True))


def check_every_breakdown(study):
    """Each divides the layers' whole time, or says that there is none."""
    timings = study.timings
    if timings.empty:
        with pytest.raises(trtlab.InputError):
            study.breakdown()
        return
    assert timings["kernel_ms"].isna().all()
    assert study.kernels.empty
    for by in ("module", "kind", "source"):
        frame = study.breakdown(by)
        assert frame["share"].sum() == pytest.approx(1)
        assert study.latency["layer_sum_ms"].sub(frame["time_ms"].sum()).abs().min() < 1e-9
        assert frame["floor_ms"].isna().all()


@pytest.mark.parametrize("path", UNTRACED, ids=lambda path: path.stem)
def test_every_old_study(path):
    check_every_breakdown(trtlab.load(path))


@pytest.mark.slow
def test_every_folder_of_the_corpus(corpus):
    for folder in corpus.iterdir():
        if folder.is_dir():
            check_every_breakdown(trtlab.load(folder))


def test_bert_is_attention_and_feed_forward():
    rows = counts(saved("rtx-bert-fp16").breakdown())
    assert rows == {"layer*/attention": 12, "layer*/mlp": 12, "embed": 1, "mask": 1, "(unplaced)": 1}


def test_resnet_is_a_stem_four_stages_and_a_head_with_its_reformats():
    study = saved("tensorrt-resnet50")
    stages = {"stage1.*": 3, "stage2.*": 4, "stage3.*": 6, "stage4.*": 3}
    assert counts(study.breakdown()) == {"stem": 1, **stages, "head": 1}
    assert counts(study.breakdown("kind"))["convolution"] == 53


def test_unfused_attention_is_found_by_the_order_of_the_layers():
    rows = counts(saved("rtx-bert-fp32").breakdown("kind"))
    assert (rows["attention"], rows["matmul"]) == (3 * 12, 4 * 12)


@pytest.mark.parametrize(
    ("name", "by", "reason"),
    [
        ("tensorrt-bert-base", "module", "only a kernel trace can see inside"),
        ("rtx-gpt2", "module", 'names tell no modules.*by="kind"'),
        ("rtx-bert-fp16", "source", "Source lines are in the model's graph"),
    ],
)
def test_a_study_that_cannot_be_divided_says_why(name, by, reason):
    with pytest.warns(trtlab.TrtlabWarning, match=reason):
        frame = saved(name).breakdown(by)
    assert frame["name"].tolist() == ["(unplaced)"]
    assert frame.attrs["note"]


@pytest.mark.slow
def test_a_model_with_no_hierarchy_is_divided_by_kind_on_the_cpu():
    model = trtlab.sample_model("resnet")
    for index, node in enumerate(model.graph.node):
        node.name = f"p2o.{node.op_type}.{index}"
    study = trtlab.explore(model, {"batch": 1}, backend="cpu", iterations=3, progress=False)
    with pytest.warns(trtlab.TrtlabWarning, match="does not say which modules"):
        study.breakdown()
    frame = study.breakdown("kind")
    assert counts(frame)["convolution"] == 13
    assert frame["flops"].sum() == study.latency["flops"].iloc[0]
    assert frame["floor_ms"].isna().all()
    assert "CPU" in frame.attrs["origin"]["time_ms"]


@pytest.mark.slow
@pytest.mark.parametrize("exporter", zoo.EXPORTERS)
def test_both_exporters_give_the_same_modules_on_the_cpu(exporter):
    path = zoo.path_of(os.environ.get("TRTLAB_TEST_MODELS", ""), "minilm", exporter)
    if not path.exists():
        pytest.skip("TRTLAB_TEST_MODELS does not name a folder with the zoo's exports")
    study = trtlab.explore(path, {"batch": 2, "sequence": 32}, backend="cpu", iterations=3, progress=False)
    frame = study.breakdown(depth=2)
    assert {f"encoder/layer.*/{part}" for part in ("attention", "intermediate", "output")} <= set(
        frame["name"]
    )
    assert frame.attrs["coverage"]["flops_placed"] > 0.999
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lines = study.breakdown("source")["name"]
    if exporter == "dynamo":
        assert lines.str.fullmatch(r"\w+\.py:\d+").all()
    else:
        assert "dynamo exporter" in str(caught[0].message)


def test_a_subgraph_on_the_dla_is_not_called_myelin():
    layers = (
        Layer("{ForeignNode[/stem/Conv.../head/Gemm]}", device="DLA"),
        Layer("/out/Softmax", device="GPU"),
    )
    times = tuple(LayerTime(layer.name, 1.0) for layer in layers)
    study = trtlab.Study(StudyData("dla", layers=layers, measurements=(Measurement(layer_times=times),)))
    assert set(study.breakdown(by="kind").name) == {"DLA subgraph", "softmax"}
    assert set(study.breakdown().name) == {"(unplaced)", "out"}
