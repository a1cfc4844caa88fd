import json
import shlex

import pandas as pd
import pytest
from msgspec.structs import replace

import trtlab
from trtlab.capture.runner import Runner
from trtlab.capture.source import open_source
from trtlab.cli import main
from trtlab.cli.flags.profiles import profiles_from_flags
from trtlab.core.dims.profiles import resolve_profiles
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.environment import Environment
from trtlab.core.study.study_data import EngineMemory, StudyData
from trtlab.formats.workload.reading import read_workload
from trtlab.workflows.advise.advice_data import AdviceData
from trtlab.workflows.advise.job import AdviceJob
from trtlab.workflows.advise.profile_search import ProfileSearch

SEEN = pd.DataFrame({"batch": [8, 8, 1, 1], "sequence": [8, 16, 64, 128], "count": [500, 400, 60, 40]})


def test_on_the_cpu_there_is_a_proposal_and_no_claim_of_gain():
    advice = trtlab.advise(trtlab.sample_model(), SEEN, max_profiles=2, memory_budget="1GiB", backend="cpu")
    assert (advice.verdict, advice.latency_gain, advice.memory_gain) == ("unmeasured", None, None)
    assert advice.within_budget is None and any("budget was not applied" in text for text in advice.notices)
    assert sorted(advice.proposal["share"]) == pytest.approx([0.1, 0.9])
    assert advice.latency.empty and advice.engines.empty and advice.studies == {}
    for shown in (str(advice), advice._repr_html_()):
        assert "Profile advice for encoder" in shown
        assert "No gain could be measured" in shown and "CPU, not TensorRT" in shown


@pytest.mark.slow
def test_the_command_prints_a_result_that_can_be_piped(encoder_path, tmp_path, capsys):
    SEEN.to_csv(path := tmp_path / "seen.csv", index=False)
    command = ["advise", str(encoder_path), "--workload", str(path), "--backend", "cpu"]
    assert main([*command, "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["verdict"], found["latency_gain"], len(found["profiles"])) == ("unmeasured", None, 3)
    assert main([*command, "--format", "trtexec"]) == 0
    out, err = capsys.readouterr()
    assert out == found["trtexec"] + "\n" and "No gain could be measured" in err
    assert main([*command, "--max-profiles", "0"]) == 2
    assert capsys.readouterr().err == "Error: max_profiles must be a whole number from 1 to 8, not 0.\n"


@pytest.mark.parametrize("name", ["x", "input:0", "a b", "it's $HOME; `id`", "<b>&"])
def test_the_code_and_flags_give_the_profiles_back_whatever_the_names(name):
    inputs = (TensorSpec(name, "FP32", (None, 3)), TensorSpec("scale", "FP32", ()))
    workload = read_workload([{name: (size, 3)} for size in (1, 2, 64, 128)], inputs)
    search = ProfileSearch(workload)
    data = StudyData(name, inputs=inputs, profiles=search.propose(2))
    advice = trtlab.Advice(AdviceData(workload, *search.propose(1), data))
    exec(advice.python, variables := {})
    assert resolve_profiles(inputs, variables["profiles"]) == data.profiles
    flags = [word.removeprefix("--").split("=", 1) for word in shlex.split(advice.trtexec)]
    given = profiles_from_flags([(flag.removesuffix("Shapes"), value) for flag, value in flags])
    assert resolve_profiles(inputs, given) == data.profiles
    assert "<b>" not in advice._repr_html_()


class Pretender(Runner):
    """Really runs on the CPU, but claims a GPU's memory, so that a budget can be overrun."""

    weights_per_profile = 0
    most_elements = 10**9

    def start(self):
        super().start()
        self._real = self.data.environment
        self.resume(replace(self.data, environment=Environment()))

    def build(self):
        self._largest = max(each.max["ids"][0] * each.max["ids"][1] for each in self.data.profiles)
        if self._largest > self.most_elements:
            raise trtlab.RunError("The GPU ran out of memory.")

    def load(self):
        self.resume(replace(self.data, environment=self._real))
        weights = 1000 + self.weights_per_profile * len(self.data.profiles)
        memory = EngineMemory(weights_bytes=weights, context_bytes=self._largest)
        self.resume(replace(super().load(), environment=Environment(), memory=memory))


def pretend(path, budget, **faults):
    runners = []

    def started(profiles):
        assert not any(runner.alive for runner in runners)
        runners.append(runner := Pretender(path, profiles, backend="cpu"))
        vars(runner).update({name: value(len(runners)) for name, value in faults.items()})
        runner.start()
        return runner

    advice = AdviceJob(open_source(path, path.parent), SEEN, 3, budget, iterations=2).run(started)
    assert not any(runner.alive for runner in runners)
    return advice


@pytest.mark.slow
def test_a_proposal_over_the_budget_is_made_smaller_and_measured(encoder_path):
    advice = pretend(encoder_path, 1200)
    assert advice.within_budget and advice.engines["held_bytes"].tolist() == [2024, 1128]
    assert advice.latency["share"].tolist() == pytest.approx([0.06, 0.5, 0.04, 0.4])
    assert any("would be refused" in text for text in advice.notices)


@pytest.mark.slow
def test_where_profiles_add_weights_a_budget_takes_fewer_and_a_failed_baseline_loses_nothing(encoder_path):
    faults = {
        "weights_per_profile": lambda _: 1000,
        "most_elements": lambda count: 2000 if count == 1 else 200,
    }
    advice = pretend(encoder_path, 3200, **faults)
    assert (len(advice.profiles), advice.within_budget, advice.verdict) == (2, True, "unmeasured")
    assert any("wide profile failed: The GPU ran out of memory" in text for text in advice.notices)


@pytest.mark.slow
def test_a_budget_that_cannot_be_met_gives_the_smallest_that_was_tried(encoder_path):
    advice = pretend(encoder_path, 1100)
    assert (advice.within_budget, advice.proposal["max"].size > 1) == (False, True)
    assert "NOT MET" in str(advice) and advice._data.proposed.memory.context_bytes == 128
