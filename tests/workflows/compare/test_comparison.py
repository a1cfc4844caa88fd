import pandas as pd
import pytest
from msgspec.structs import replace

import trtlab
from tests.views.studies import on_cpu
from tests.workflows.compare.studies import GPU, recorded, run, slowed, study
from trtlab import InputError, Study, TrtlabWarning, compare
from trtlab.core.dims.profiles import Profile
from trtlab.core.study.accuracy import OutputError
from trtlab.core.study.measurements import DeviceState, LayerTime, Method, PrintedSummary
from trtlab.core.study.study_data import Imported

pytestmark = pytest.mark.filterwarnings("ignore::trtlab.TrtlabWarning")


def profile(low, high):
    return Profile(min={"x": (low, 4)}, opt={"x": (low, 4)}, max={"x": (high, 4)})


def test_the_parts_add_up_on_real_engines_with_other_fusions():
    studies = [Study(recorded("tensorrt-resnet50")), trtlab.sample_study("resnet")]
    comparison = compare(*studies)
    assert len(comparison.latency) > 1
    for row in comparison.latency.itertuples():
        groups = comparison.layers(shape=row.shape)
        sums = [each.latency.set_index("shape").layer_sum_ms[row.shape] for each in studies]
        assert [groups.baseline_ms.sum(), groups.candidate_ms.sum()] == pytest.approx(sums, rel=1e-12)
        assert groups.change_ms.sum() == pytest.approx(sums[1] - sums[0])
        matched = groups[groups.matched_by.notna()]
        assert row.candidate_matched_share == pytest.approx(matched.candidate_ms.sum() / sums[1])
        assert min(row.baseline_matched_share, row.candidate_matched_share) > 0.9


def test_shapes_match_by_value_and_missing_ones_are_told():
    ours = study(*(run(1, shape={"a": (n,), "b": (2,)}) for n in (1, 2)))
    theirs = study(*(run(2, shape={"b": (2,), "a": (n,)}) for n in (2, 3)))
    with pytest.warns(TrtlabWarning, match="lacks 1 of the baseline's 2 shapes"):
        latency = compare(ours, theirs).latency
    assert latency[["shape", "change", "verdict"]].values.tolist() == [["a:2,b:2", 1.0, "slower"]]


def test_an_input_that_never_changes_may_be_left_out():
    whole = study(*(run(1, shape={"x": (n, 4), "flag": (1,)}) for n in (1, 2)))
    assert len(compare(whole, study(run(1, 1), run(1, 2))).latency) == 2
    moving = study(*(run(1, shape={"x": (1, 4), "y": (n,)}) for n in (1, 2)))
    assert compare(moving, study(run(1, 1), run(1, 2))).latency.empty


def test_a_shape_in_several_profiles():
    two = (profile(1, 8), profile(8, 32))
    ours = study(run(2, 8), run(1, 8, profile=1), profiles=two)
    same = compare(ours, study(run(2, 8), run(1.5, 8, profile=1), profiles=two)).latency
    assert same[["baseline_profile", "candidate_profile", "change"]].values.tolist() == [
        [0, 0, 0],
        [1, 1, 0.5],
    ]
    wide = compare(ours, study(run(1.2, 8), profiles=(profile(1, 32),)))
    assert wide.latency[["baseline_profile", "baseline_ms"]].values.tolist() == [[1, 1.0]]
    assert "fastest" in wide.notices[-1]


@pytest.mark.parametrize(
    ("ms", "fields", "verdict", "passes"),
    [
        (1.01, {}, "within noise", True),
        (1.04, {}, "slower", True),
        (1.06, {}, "slower", False),
        (0.80, {}, "faster", True),
        (1.04, {"state": DeviceState(throttled=("power",))}, "within noise", True),
        (1.15, {"state": DeviceState(throttled=("power",))}, "slower", False),
        (1.12, {"enqueue_ms": (1.1,)}, "within noise", True),
        (1.30, {"enqueue_ms": (1.29,)}, "slower", False),
        (1.10, {"compute_ms": (0.9, 1.3) * 10}, "within noise", True),
        (1.15, {"compute_ms": (), "printed": PrintedSummary(median_ms=1.15)}, "slower", False),
    ],
)
def test_the_gate_fails_only_past_both_the_threshold_and_the_noise(ms, fields, verdict, passes):
    comparison = compare(study(run(1)), study(run(ms, **fields)))
    gate = comparison.gate("5%")
    assert (comparison.latency.verdict[0], bool(gate)) == (verdict, passes)
    assert ("Inconclusive" in gate.message) == (passes and ms > 1.05)


@pytest.mark.parametrize(("enqueue_ms", "cause"), [(0.79, "steady"), (0.81, "long enqueue")])
def test_a_long_enqueue_widens_the_noise_before_a_run_is_launch_bound(enqueue_ms, cause):
    other = study(run(1, enqueue_ms=(enqueue_ms,)))
    assert compare(study(run(1)), other).latency.noise_cause[0] == cause
    assert "launch-bound" not in repr(other)


@pytest.mark.parametrize(
    ("baseline", "candidate", "noise", "is_warned"),
    [
        ((0.9, 0.89), (1.2, 1.19), None, True),
        ((1.2, 1.19), (0.9, 0.89), None, True),
        ((0.9, 0.5), (1.2, 1.19), None, True),
        ((0.9, 0.89), (1.2, 0.5), None, False),  # The GPU sets the slower time.
        ((1.2, 0.5), (0.9, 0.89), None, False),
        ((0.9, 0.89), (1.0, 0.99), None, False),  # Within the noise.
        ((0.9, 0.89), (1.8, 1.79), None, False),  # More than a host does.
        ((1.8, 1.79), (0.9, 0.89), None, False),
        ((90, 89), (120, 119), None, False),  # Enqueueing only waits for the GPU.
        ((0.9, 0.89), (1.2, 1.19), "3%", False),
    ],
)
def test_a_verdict_that_the_host_could_explain_is_warned_of(baseline, candidate, noise, is_warned):
    studies = [study(run(ms, enqueue_ms=(enqueue,)), run(9, 64)) for ms, enqueue in (baseline, candidate)]
    comparison = compare(*studies, noise=noise)
    told = [text for text in comparison.notices if "launch-bound" in text]
    assert ["At 1 of 2 shapes" in text for text in told] == [True] * is_warned
    assert bool(comparison.gate("5%")) == (candidate[0] < 1.15 * baseline[0])


def test_a_cuda_graph_is_not_told_to_try_cuda_graphs():
    plain = study(run(1.2, enqueue_ms=(1.19,)))
    as_graph = study(run(0.9, enqueue_ms=(0.01,), method=Method("cuda_events", cuda_graph=True)))
    (told,) = [text for text in compare(plain, as_graph).notices if "launch-bound" in text]
    assert "depends on the host's speed" in told and "Measure both again" not in told


def test_a_known_noise_replaces_the_allowance():
    studies = study(run(1)), study(run(1.12, enqueue_ms=(1.1,)))
    assert "could hide a slow-down of up to 15%" in compare(*studies).gate(0.05).message
    assert not compare(*studies, noise="3%").gate(0.05)


def test_nothing_comparable_never_passes():
    gpu = study(run(1))
    layers_only = study(run(1, compute_ms=(), layer_times=(LayerTime("a", 1.0),)))
    others = {
        "on the CPU": Study(on_cpu(gpu._data)),
        "no shape in common": study(run(1, 2)),
        "has no times": study(),
        "neither whole-engine": layers_only,
    }
    for reason, other in others.items():
        comparison = compare(gpu, gpu, other)
        with pytest.raises(InputError, match=reason):
            comparison.gate("5%")
        assert compare(gpu, other).latency.change.isna().all()
    assert not compare(gpu, study(run(2)), study()).gate("5%")


def test_summed_layers_stand_in_and_averages_meet_averages():
    ours = study(run(1, layer_times=(LayerTime("a", 1.0, 2.0), LayerTime("b", 1.0, 2.0))))
    theirs = study(run(1, shape=None, compute_ms=(), layer_times=(LayerTime("a + b", average_ms=5.0),)))
    comparison = compare(ours, theirs)
    assert comparison.latency[["basis", "baseline_ms", "change"]].values.tolist() == [["layer_sum", 4, 0.25]]
    assert "summed layer times" in comparison.gate("5%").message
    assert all(
        words in " ".join(comparison.notices) for words in ("shape is not known", "summed layer times")
    )


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (study(run(2), environment=replace(GPU, device="NVIDIA T4")), "devices differ: NVIDIA T4"),
        (study(run(2), environment=replace(GPU, version="8.6")), "runtimes differ"),
        (study(run(2, method=Method("cuda_events", cuda_graph=True))), "CUDA graphs on"),
        (study(run(2, method=Method("cuda_events", transfers=True))), "transfers on"),
        (study(run(2, accuracy=(OutputError("y", same_dims=False),))), "other dims than the reference"),
        (study(run(2), imported=Imported()), "trtexec against the baseline's trtlab"),
        (study(run(2, accuracy=(OutputError("y", nan_count=1),))), "NaN or Inf"),
        (study(run(1)), "given twice"),
    ],
)
def test_a_difference_in_the_setup_is_warned_of(other, words):
    with pytest.warns(TrtlabWarning, match=words):
        assert len(compare(study(run(1)), other).notices) == 1


def test_runs_on_different_numbers_of_streams_are_warned_of():
    studies = [study(run(count), imported=Imported(options={"Streams": str(count)})) for count in (1, 4)]
    with pytest.warns(TrtlabWarning, match="at once differ: 4 against the baseline's 1"):
        compare(*studies)


def test_memory_and_accuracy_leave_the_unknown_missing():
    error = OutputError("y", max_abs_error=0.5, cosine=0.9, nan_count=0, inf_count=0)
    ours = study(run(1, activation_bytes=100, input_bytes=1, output_bytes=1))
    comparison = compare(ours, study(run(2, activation_bytes=50, accuracy=(error,))))
    memory = comparison.memory.set_index("part")
    assert (memory.change_bytes["activation"], memory.change["activation"]) == (-50, -0.5)
    assert memory.change["io"] is pd.NA and "total" not in memory.index
    accuracy = comparison.accuracy.iloc[0]
    assert (accuracy.candidate_cosine, accuracy.candidate_nonfinite_count) == (0.9, 0)
    assert accuracy.baseline_cosine is pd.NA and accuracy.baseline_nonfinite_count is pd.NA


def test_several_candidates_and_their_names(tmp_path):
    data = recorded("rtx-traced-bert")
    for name, factor in (("old", 1), ("new", 2), ("newer", 0.5)):
        Study(slowed(data, factor)).save(tmp_path / name / "model.trtlab")
    comparison = compare(*(tmp_path / name / "model.trtlab" for name in ("old", "new", "newer")))
    assert comparison.names == ("old/model", "new/model", "newer/model")
    assert comparison.layers(candidate="newer/model").change.dropna().tolist() == pytest.approx(
        [-0.5] * comparison.layers().change.count()
    )
    assert compare({"a": Study(data), "b": Study(data)}).names == ("a", "b")
    assert compare(Study(data), Study(data)).names == (f"{data.name} #1", f"{data.name} #2")
    with pytest.raises(InputError, match='Did you mean "newer/model"'):
        comparison.layers(candidate="newer/modell")


def test_mistakes():
    one = study(run(1))
    for threshold in (5, "5", "0.5", "-1%", "nan%", "fast", None, True):
        with pytest.raises(InputError, match="such as 5%"):
            compare(one, one).gate(threshold)
    with pytest.raises(InputError, match="two or more"):
        compare(one)
    with pytest.raises(InputError, match="2 different names"):
        compare(one, one, names=["a", "a"])
    with pytest.raises(InputError, match="not among the compared"):
        compare(study(run(1), run(1, 2)), one).layers(shape="x:2x4")


def test_fp32_and_fp16_of_a_real_bert_line_up():
    comparison = compare(Study(recorded("rtx-bert-fp32")), Study(recorded("rtx-bert-fp16")))
    latency = comparison.latency
    assert latency.change.round(2).tolist() == [-0.44, -0.66]
    assert (latency[["baseline_matched_share", "candidate_matched_share"]] > 0.95).all(axis=None)
