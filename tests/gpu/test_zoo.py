"""The zoo in FP16: each model gives right figures, or a clear reason where the runtime cannot run it."""

import os
import sys

import pytest

import trtlab
from tests.zoo import CASES, PROFILES, exported
from tests.zoo.checks import check_study, ends

pytestmark = pytest.mark.gpu


def may_be_refused(name, exporter, backend):
    """No runtime takes every data-dependent shape, and TensorRT 8 ends at opset 17."""
    if name == "vits":
        return True
    if exporter == "dynamo" and backend == "tensorrt":
        import tensorrt

        return tensorrt.__version__.startswith("8.")
    return False


@pytest.mark.parametrize(("name", "exporter"), CASES)
def test_model(name, exporter, backend, level, keep, tmp_path, capsys):
    def tell(outcome):
        with capsys.disabled():  # Of a worker's streams, pytest-xdist shows only this one.
            print(f"\nzoo: {name} {exporter} on {backend}: {outcome}", file=sys.stderr, flush=True)

    path = exported(os.environ.get("TRTLAB_TEST_MODELS") or tmp_path, name, exporter)
    shapes = ends(PROFILES[name])
    try:
        study = trtlab.explore(
            path,
            PROFILES[name],
            shapes=shapes,
            precision="fp16",
            backend=backend,
            optimization_level=level,
            iterations=10,
            accuracy=True,
            progress=False,
        )
    except trtlab.TrtlabError as error:
        reason = str(error).partition("\n")[0]
        tell(f"{type(error).__name__}: {reason[:400]}")
        if not may_be_refused(name, exporter, backend):
            raise
        assert "Traceback" not in str(error)
        assert "ONNX opsets up to 17" in reason or (
            name == "vits" and ("decides some tensors' sizes" in reason or "1-D Conv" in reason)
        )
        return
    keep(study, f"zoo-{name}-{exporter}")
    accuracy = study.accuracy
    times = study.latency.median_ms
    tell(
        f"{len(study.layers)} layers, {times.min():.3f} to {times.max():.3f} ms, "
        f"cosine {accuracy.cosine.min()}, same dims {accuracy.same_dims.all()}"
    )

    check_study(study, name, tmp_path)
    assert accuracy["shape"].nunique() == len(study.latency) == len(shapes), study.notices
    assert (accuracy.nan_count + accuracy.inf_count == 0).all()
    # In FP16, one of a voice's durations can round the other way, which changes the sound's length.
    assert accuracy.same_dims.all() or name == "vits"
    assert (accuracy.cosine[accuracy.same_dims].fillna(0) >= 0.999).all()
