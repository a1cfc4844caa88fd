import pytest

from trtlab.capture.building.crashes import death_as_failed_build
from trtlab.core.errors import RunError


def failure_of(exit_code, log=""):
    error = RunError("The worker process ended. Advice.", log)
    error._exit_code = exit_code
    with pytest.raises(RunError), death_as_failed_build():
        raise error
    return error._build_failure


def test_only_a_crash_is_worth_a_search():
    assert failure_of(-11).kind == "crash"
    assert failure_of(-9).kind == "memory"
    assert failure_of(-6, "  what():  std::bad_alloc").kind == "memory"
    assert failure_of(None) is None


def test_a_crash_has_the_runtimes_last_words():
    log = "[TRT] [I] Busy\nterminate called\n  what():  No kernel.\nFatal Python error: Aborted\n\nStack"
    assert failure_of(-6, log).reason == "The worker process ended: what(): No kernel"
