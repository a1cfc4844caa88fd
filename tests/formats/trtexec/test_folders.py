"""Several files: which belong to one run, and which to one engine."""

import gzip

import pandas as pd
import pytest

import trtlab
from tests import models
from tests.formats import written
from tests.formats.written import folder
from tests.recorded import DATA

BATCHES = (1, 4, 16)


def sweep(log, profile, times, flags=""):
    files = {"build.log": written.build_log(), "layers.json": written.layers()}
    for batch in BATCHES:
        files[log.format(batch)] = written.run_log(batch, compute=batch, flags=flags.format(batch))
        files[profile.format(batch)] = written.profile(scale=batch)
        files[times.format(17 - batch)] = written.times(compute=batch)
    return files


@pytest.mark.parametrize(
    "files",
    [
        sweep("b{}.log", "profile_b{}.json", "{}.json"),
        sweep("{}/run.log", "{}/anything.json", "traces/{}.json"),
        sweep("out{}x.txt", "p/q{}.json", "t{}.json", "--exportProfile=/tmp/q{}.json"),
    ],
    ids=["by name", "by folder", "by flag"],
)
def test_runs_at_several_shapes_become_one_sweep(tmp_path, files):
    study = trtlab.load(folder(tmp_path, files))
    latency = study.latency
    assert latency.x_0.tolist() == latency.median_ms.tolist() == list(BATCHES)
    assert latency.point.tolist() == ["min", "opt", "max"]
    assert latency.iqr_ms.notna().all()
    assert study.timings.query("name == 'pool'").average_ms.tolist() == [0.2, 0.8, 3.2]
    assert study.memory.io_bytes.tolist() == [32, 128, 512]
    assert study.growth().exponent.tolist() == pytest.approx([1, 1, 1])
    assert study.notices == ()
    study.save(tmp_path / "saved.trtlab")
    assert trtlab.load(tmp_path / "saved.trtlab") == study == trtlab.load(tmp_path)
    assert trtlab.load(tmp_path / name for name in reversed(files)).latency.equals(latency)


def test_one_log_of_several_runs(tmp_path):
    text = "".join(written.run_log(batch, batch, more=written.TABLE) for batch in BATCHES)
    study = trtlab.load(folder(tmp_path, {"all.log": text}))
    assert study.latency.median_ms.tolist() == list(BATCHES)
    assert len(study.plot.latency().axes[0].lines) > 0


def test_a_sweep_without_logs_takes_its_shapes_from_each_runs_layers(tmp_path):
    files = {
        f"{kind}_{n}.json": write(n)
        for n in (2, 8)
        for kind, write in (("graph", written.layers), ("profile", written.profile))
    }
    study = trtlab.load(folder(tmp_path, files))
    assert study.latency["shape"].tolist() == ["x:2x8", "x:8x8"]
    assert study.layers.input_dims[0] == (-1, 8)
    assert study.tensors_at("x:8x8").size_bytes.tolist() == [128] * 4


def test_dims_exported_at_one_shape_are_not_used_at_another(tmp_path):
    files = {"a.log": written.run_log(1), "b.log": written.run_log(4), "layers.json": written.layers(4)}
    study = trtlab.load(folder(tmp_path, files))
    assert study.tensors_at("x:4x8").size_bytes.tolist() == [64] * 4
    assert study.tensors_at("x:1x8").size_bytes.isna().all()
    assert "hold only there" in study.notices[0]


def test_profiles_whose_shapes_nothing_tells_are_refused(tmp_path):
    files = {"layers.json": written.layers(4), "a.json": written.profile(), "b.json": written.profile(2)}
    with pytest.raises(trtlab.InputError, match=r'"a.json", "b.json" hold .* nothing tells their shapes'):
        trtlab.load(folder(tmp_path, files))


def test_of_two_runs_at_one_shape_the_unprofiled_latency_is_kept(tmp_path):
    profiled = written.run_log(
        compute=9, options=["Profile: Enabled", "Separate profiling: Disabled"], more=written.TABLE
    )
    study = trtlab.load(folder(tmp_path, {"a.log": written.run_log(), "b.log": profiled}))
    assert (study.latency.median_ms.tolist(), len(study.timings)) == ([1], 2)
    assert 'has that of "a.log", and leaves out "b.log"' in study.notices[0]


def test_the_warm_up_time_comes_from_the_metadata(tmp_path):
    study = trtlab.load(folder(tmp_path, {"m.json": written.METADATA, "t.json": written.times()}))
    assert study.latency.samples.tolist() == [15]


def test_times_join_by_name_and_misses_are_reported(tmp_path):
    files = {
        "layers.json": written.layers(),
        "profile.json": written.profile(names=("head", "stray", "pool")),
    }
    study = trtlab.load(folder(tmp_path, files))
    assert study.timings.order.tolist() == [2, pd.NA, 1]
    assert '"profile.json" match no layer of the engine by name: "stray"' in study.notices[0]
    assert '"conv + relu"' in study.notices[1]


def test_a_profile_finds_its_optimisation_profile(tmp_path):
    graph = DATA / "recorded" / "rtx1.6-encoder" / "layers.json"
    names = trtlab.load(graph).layers.query("profile == 1").name.tolist()
    timings = trtlab.load(graph, folder(tmp_path, {"p.json": written.profile(names=names)})).timings
    assert (set(timings.profile), timings.order.tolist()) == ({1}, list(range(63)))


def test_names_get_their_types_from_a_verbose_log(tmp_path):
    files = {
        "build.log": written.build_log(more=written.BUILDER),
        "g.txt": '{"Layers": ["conv + relu", "pool", "head"]}',
    }
    assert trtlab.load(folder(tmp_path, files)).layers.type[1] == "TiledPooling"


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (written.layers(), written.layers(names=("p", "q")), "list different layers"),
        (written.layers(), written.layers(tactic="0x02"), "different tactics"),
        (written.layers(), written.profile(names="pqr"), '"b" is a profile of another engine than "a"'),
        (written.run_log(1), written.run_log(4, engine="/int8/net.plan"), "different engine files"),
        (written.run_log(1), written.run_log(4).replace("Orin", "H100"), "different GPUs"),
        (written.build_log(), written.build_log("FP32+INT8"), "different settings"),
    ],
    ids=range(6),
)
def test_several_engines_are_listed(tmp_path, first, second, cause):
    with pytest.raises(trtlab.InputError, match=rf'(?s)2 engines: .*{cause}.*1\. .*"a"\n  2\. .*"b"'):
        trtlab.load(folder(tmp_path, {"a": first, "b": second}))


def test_of_several_engines_in_one_log_the_last_is_read(tmp_path):
    study = trtlab.load(folder(tmp_path, {"x.log": written.run_log(1) + written.run_log(4, engine="b.plan")}))
    assert (study.name, study.latency["shape"].tolist()) == ("b.plan", ["x:4x8"])
    assert "holds 2 engines" in study.notices[0]


def test_what_else_a_folder_holds_is_passed_over(tmp_path):
    files = {
        "profile.json": written.profile(),
        "profile.json.gz": gzip.compress(written.profile().encode()),
        ".ipynb_checkpoints/profile.json": written.profile(2),
        "net.onnx": models.relu().SerializeToString(),
        "run.sh": "trtexec --onnx=net.onnx",
    }
    trtlab.load(folder(tmp_path, files)).to_html(tmp_path / "report.html")
    study = trtlab.load(tmp_path)
    assert len(study.timings) == 3
    assert study.notices[-1].endswith('"report.html", "run.sh".')


def test_a_model_or_an_engine_is_sent_to_explore(tmp_path):
    folder(tmp_path, {"m/net.json": models.relu().SerializeToString()})
    for path in (tmp_path / "m" / "net.json", tmp_path / "m", DATA / "relu-rtx1.7.engine.gz"):
        with pytest.raises(trtlab.InputError, match="trtlab explore"):
            trtlab.load(path)


def test_a_saved_study_stands_alone(tmp_path):
    saved = DATA / "studies" / "format-1.trtlab"
    for paths in ([saved, folder(tmp_path, {"p.json": written.profile()})], [saved.parent]):
        with pytest.raises(trtlab.InputError, match=r"Give one of .*format-1.trtlab"):
            trtlab.load(paths)


@pytest.mark.parametrize("paths", [(), ([],), (None,), (5,), ("",), (b"x",), ("a\0",)])
def test_what_is_no_path(paths):
    with pytest.raises(trtlab.InputError, match="takes the paths"):
        trtlab.load(*paths)


def test_a_readme_that_quotes_the_formats_is_passed_over(tmp_path):
    (tmp_path / "layers.json").write_text('{"Layers": ["a", "b"]}')
    (tmp_path / "README.md").write_text(
        'It is `{"Layers": [...]}`, and a profile is `[{"count": N}, ...]`.\n'
    )
    assert list(trtlab.load(tmp_path).layers.name) == ["a", "b"]
