"""The largest parts that build, with real TensorRT-RTX builds."""

from pathlib import Path

import onnx
import pytest

from tests.part_models import picker, without_modules
from trtlab.capture.parts import search
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Listener
from trtlab.core.diagnosis.blockers import Blocker
from trtlab.core.options.conflicts import check_building

pytest.importorskip("tensorrt_rtx")
pytestmark = pytest.mark.slow


def find(path, profile, blocked_op="NonZero", **arguments):
    arguments = {"precision": "fp16", "backend": "rtx", **arguments}

    def open_runner(model, profiles, **overrides):
        settings, options = check_building(arguments | overrides)
        return Runner(model, profiles, settings, build_only=options["backend"] != "cpu", **options)

    with open_runner(path, profile) as whole:
        profiles = whole.data.profiles
    nodes = [node for node in onnx.load(path).graph.node if node.op_type == blocked_op]
    blockers = [Blocker("parser", node.name, node.op_type, None, "", "") for node in nodes]
    *_, found = search.find_parts(path, profiles, arguments, blockers, open_runner, Listener())
    return {part.name: part for part in found.parts}, " ".join(found.notices)


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def test_the_decoder_builds_and_the_blocked_module_has_its_share(tmp_path):
    path = saved(picker(size=1024), tmp_path)
    parts, notices = find(path, {"length": (8, 128, 256)}, keep_fp32=["enc", "dec/out"], io_precision="fp16")
    assert next(iter(parts)) == "/dec"
    assert parts["/dec"].builds and parts["/dec"].share > 0.5
    assert (parts["/pick"].builds, parts["/pick"].reason) == (False, 'It holds a blocker: "NonZero".')
    assert 0 < parts["/pick"].share < 0.5
    assert "time on the CPU" in notices and "built in FP16" in notices and "io_precision" in notices


def test_a_module_counts_only_once_it_is_built(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MAX_BUILDS", 2)
    model = picker(size=1024)
    for node in model.graph.node[1:6]:
        node.name = f"/dec{node.name}"
    parts, _ = find(saved(model, tmp_path), {"length": (8, 128, 256)}, blocked_op=None)
    assert parts["/dec"].builds is False and "NonZero" in parts["/dec"].reason
    inside = [parts["/dec/fc"], parts["/dec/out"]]
    assert {part.builds for part in inside} == {True, None}
    assert any("stops after 2 builds" in (part.reason or "") for part in inside)


def test_a_model_without_modules_is_cut_at_its_blocker(tmp_path):
    parts, notices = find(saved(without_modules(picker(size=1024)), tmp_path), {"length": (8, 128, 256)})
    assert parts["after:NonZero.3"].builds and parts["after:NonZero.3"].share > 0.5
    assert "names no modules" in notices


@pytest.mark.network
def test_a_piper_voices_decoder_builds():
    hub = pytest.importorskip("huggingface_hub")
    path = hub.hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    parts, _ = find(Path(path), {"batch_size": (1, 1, 1), "phonemes": (16, 64, 128)})
    print(*parts.values(), sep="\n")
    assert (parts["/dp"].builds, parts["/dp"].reason) == (False, 'It holds 21 blockers: "NonZero".')
    assert next(iter(parts)) == "/dec" and parts["/dec"].builds
    assert parts["/dec"].share > 3 * parts["/dp"].share
