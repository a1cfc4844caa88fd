import pytest

import trtlab
from tests import models
from trtlab.capture.building.opsets import explain_newer_opset
from trtlab.capture.shared.events import Listener
from trtlab.capture.source import open_source
from trtlab.core.diagnosis.blockers import BuildFailure
from trtlab.core.errors import CancelledError


class Notices(Listener, list):
    notice = list.append


@pytest.fixture
def source(tmp_path):
    model = models.relu()
    model.opset_import[0].version = 20
    model.opset_import.add(domain="acme", version=99)
    return open_source(model, tmp_path)


@pytest.mark.parametrize(("newest", "count"), [(None, 0), (20, 0), (17, 1)])
def test_a_build_past_the_newest_opset_has_a_notice(source, newest, count):
    with explain_newer_opset(source, newest, notices := Notices()):
        pass
    assert ["has opset 20. It can misread" in text for text in notices] == [True] * count


def test_a_failure_names_the_opset_first_and_a_cancellation_does_not(source):
    with (
        pytest.raises(trtlab.InputError, match=r"^TensorRT here knows ONNX opsets up to 17.*crashed"),
        explain_newer_opset(source, 17, Notices()),
    ):
        raise trtlab.RunError("The worker process crashed (SIGSEGV).")
    with pytest.raises(CancelledError), explain_newer_opset(source, 17, Notices()):
        raise CancelledError("The work was cancelled.")


@pytest.mark.parametrize(("kind", "explained"), [("nodes", "opset"), ("memory", "memory")])
def test_a_diagnosis_blames_the_opset_unless_the_cause_is_known(source, kind, explained):
    error = trtlab.RunError("It failed.")
    error._build_failure = BuildFailure("builder", kind, "Refused", "")
    with pytest.raises(trtlab.InputError) as caught, explain_newer_opset(source, 17, Notices()):
        raise error
    assert caught.value._build_failure.kind == explained
