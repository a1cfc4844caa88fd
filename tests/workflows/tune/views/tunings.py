"""Made-up tunings, in each state that the views must show."""

from msgspec.structs import replace

from tests.views.studies import HOSTILE
from trtlab.core.environment import Environment
from trtlab.core.study.accuracy import OutputError
from trtlab.workflows.shared.latency import Latency
from trtlab.workflows.tune.timing import Timing
from trtlab.workflows.tune.tuning_data import OtherShape, Step, Trial, TuningData

GPU = Environment("tensorrt", "10.3.0", "Test GPU")


def timing(ms):
    return Timing(Latency((ms * 0.99, ms, ms * 1.01)))


def trial(number, label, outcome, parent=0, ms=None, parent_ms=None, error=None, **more):
    errors = () if error is None else (OutputError("y", rel_error=error),)
    times = {"timing": ms and timing(ms), "parent_timing": parent_ms and timing(parent_ms)}
    return Trial(number, label, outcome, parent=parent, errors=errors, **times, **more)


def tuned(*trials, **changes):
    baseline = trial(0, "baseline", "baseline", None, 4.0, error=0.0003)
    data = TuningData("encoder", 0.02, 120, 108, True, environment=GPU, shape="ids:8x128", best_trial=0)
    data = replace(data, trials=(baseline, *trials), reference="ONNX Runtime in FP32")
    return replace(data, **changes)


def faster():
    return tuned(
        trial(1, "FP16", "kept", 0, 2.1, 4.1, 0.002),
        trial(2, "BF16", "inaccurate", 0, error=0.04),
        trial(3, "CUDA graphs", "kept", 1, 1.7, 2.2, 0.002),
        trial(4, "optimisation level 5", "kept", 3, 1.6, 1.72, 0.002),
        trial(5, "no auxiliary streams", "no gain", 4, 1.71, 1.65, 0.002),
        trial(6, "tiling", "failed", 4, reason="The worker crashed while building the engine."),
        trial(7, "FP16 inputs and outputs", "kept", 4, 1.5, 1.66, 0.0025),
        steps=(
            Step(0, "baseline", timing(4.0)),
            Step(1, "FP16", timing(2.2), 1.8),
            Step(3, "CUDA graphs", timing(1.75), 0.45),
            Step(4, "optimisation level 5", timing(1.72), 0.03, True),
            Step(7, "FP16 inputs and outputs", timing(1.6), 0.12),
        ),
        other_shapes=(OtherShape(0, "ids:1x16", timing(1.0), timing(0.4)),),
        plain_fp16=timing(2.2),
        best_trial=7,
        samples_used=8,
        samples_given=20,
        python='trtlab.explore(\n    model,\n    precision="fp16",\n    cuda_graph=True,\n)',
        trtexec="trtexec --onnx=encoder.onnx --fp16 --useCudaGraph",
        deployment=("Run the engine as a CUDA graph.", "Give inputs in FP16."),
    )


def nothing_helps(**changes):
    first = trial(1, "CUDA graphs", "no gain", 0, 3.97, 4.0, 0.0003)
    return tuned(first, trial(2, "optimisation level 5", "lucky", 0, 3.7, 4.0, 0.0003), **changes)


def no_gpu():
    nans = (OutputError("y", nan_count=3),)
    return tuned(
        replace(trial(1, "FP16", "predicted"), errors=nans),
        trial(2, "FP16 with 3 nodes in FP32", "predicted", error=0.0011),
        trial(3, "BF16", "predicted", error=0.03),
        environment=Environment("cpu", "1.20", "Test CPU"),
        untried=("CUDA graphs", "optimisation level 5"),
    )


def hostile():
    data = faster()
    name = "".join(HOSTILE)
    return replace(
        data,
        name=HOSTILE[1] + "<img src=x>\x1b[2J",
        environment=replace(GPU, device=name),
        shape=name,
        trials=tuple(replace(row, label=name, reason=name) for row in data.trials),
        steps=tuple(replace(step, label=text) for step, text in zip(data.steps, HOSTILE, strict=False)),
        other_shapes=(OtherShape(0, name, timing(1.0), timing(2.0)),),
        python=name,
        trtexec=name,
        notices=HOSTILE,
        deployment=HOSTILE,
        untried=HOSTILE,
    )


STATES = {
    "faster": faster,
    "nothing helps": nothing_helps,
    "out of tolerance": lambda: nothing_helps(tolerance=1e-4),
    "cut short": lambda: replace(faster(), finished=False, steps=(), other_shapes=(), deployment=()),
    "just begun": lambda: TuningData("encoder", 0.02, 120),
    "no gpu": no_gpu,
    "hostile": hostile,
}
