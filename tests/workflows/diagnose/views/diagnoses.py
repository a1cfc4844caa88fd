"""Diagnoses with known figures, in each state that the views must show."""

import gzip
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tests.views.studies import HOSTILE
from trtlab.core.diagnosis.blockers import Blocker, Part
from trtlab.core.diagnosis.faults import Cause, FaultSearch, TensorStats
from trtlab.core.environment import Environment
from trtlab.core.study.accuracy import OutputError
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData, Recipe, Trial
from trtlab.workflows.shared.latency import Latency

CPU = Environment("cpu", "1.20.0", "A CPU")
GPU = Environment("rtx", "1.6.0", "A GPU")
NANS = (OutputError("y", rel_error=0.001, nan_count=96),)
POW = "/block.1/norm/Pow"
_OPS = ("attention/MatMul", "attention/Softmax", "norm/Pow", "norm/Div", "mlp/MatMul")


def errors(rel_error):
    return (OutputError("y", rel_error=rel_error),)


def chain(blocks, overflows_at=None):
    """An input and five tensors a block. Every tensor from the node `overflows_at` on has NaNs."""
    tensors = [TensorStats("x", None, None, None, max_abs=4.0, rms=1.0, rel_error=0.0)]
    for node in (f"/block.{block}/{op}" for block in range(blocks) for op in _OPS):
        module, _, op = node[1:].rpartition("/")
        is_broken = node == overflows_at or tensors[-1].nonfinite
        tensor = TensorStats(
            f"{node}_output_0",
            node,
            op,
            module,
            reads=tuple(earlier.name for earlier in tensors[-1:] + tensors[-5:-4] if earlier.op != "Pow")
            or (tensors[-1].name,),
            max_abs=4.1e6 if node == overflows_at else 10.0 + len(tensors) % 7,
            rms=2.0,
            rel_error=0.0005,
            nonfinite=is_broken,
            mended_rel_error=0.0004 if overflows_at else None,
        )
        tensors.append(tensor)
    tensors[-1] = replace(tensors[-1], name="y")
    return tuple(tensors)


def healthy():
    search = FaultSearch(errors(0.0012), tensors=chain(3))
    plain = Trial(Recipe("fp16"), predicted=search.plain)
    return DiagnosisData("model.onnx", "fp16", 0.02, finished=True, cpu=CPU, search=search, plain=plain)


def overflowing(blocks=3):
    kept = (POW, "/block.1/norm/Div")
    evidence = "reaches 4.1e6, and FP16 ends at 65,504"
    cause = Cause("overflow", POW, "Pow", "block.1/norm", evidence, "Keep it in FP32.", kept)
    search = FaultSearch(NANS, errors(0.0015), (cause,), kept, chain(blocks, POW), kept_share=0.03)
    plain = Trial(Recipe("fp16"), predicted=search.plain)
    mended = Trial(Recipe("fp16", kept), predicted=search.mended)
    return replace(healthy(), search=search, plain=plain, mended=mended, samples_used=4, samples_given=4)


def proved(mended_error=0.002):
    data = overflowing()
    return replace(
        data,
        runtime=GPU,
        builds=True,
        timed_shape="x:8x128",
        fp32=Trial(Recipe("fp32"), real=errors(1e-6), latency=Latency((2.0, 2.01, 1.99))),
        plain=replace(data.plain, real=NANS, latency=Latency((1.0, 1.01, 0.99))),
        mended=replace(data.mended, real=errors(mended_error), latency=Latency((1.2, 1.21, 1.19))),
    )


def blocked():
    modules = ["dp/flows.3", "dp/flows.5", "dp/flows.5", "enc/mask"]
    blockers = [
        Blocker("parser", f"/{module}/NonZero_{index}", "NonZero", module, "Not supported", "Use a mask.")
        for index, module in enumerate(modules)
    ]
    blockers.insert(0, Blocker("parser", "/dec/Odd", "Odd", "dec", "No importer", "Give its plugin."))
    parts = (
        Part("/flow", 300, 0.2, True),
        Part("/dec", 200, 0.73, True),
        Part("/dp", 900, 0.05, False, "No"),
    )
    return DiagnosisData(
        "voice.onnx",
        "fp16",
        0.02,
        finished=True,
        runtime=Environment("rtx", "1.6.0"),
        builds=False,
        blockers=tuple(blockers),
        parts=parts,
    )


def hostile():
    every = " ".join(HOSTILE)
    tensors = [
        TensorStats(name, name, name, f"{every}/{index // 2}", HOSTILE[:index], 2.0, 1.0, 0.1, False, 0.001)
        for index, name in enumerate(HOSTILE)
    ]
    causes = tuple(Cause(name, name, name, name, every, every) for name in HOSTILE)
    wrong = (OutputError(HOSTILE[2], rel_error=0.5),)
    return replace(
        overflowing(),
        name=r"$\bad$<img src=x>.onnx",
        cpu=replace(CPU, device=every),
        search=FaultSearch(wrong, errors(0.001), causes, HOSTILE, tuple(tensors)),
        plain=Trial(Recipe("fp16"), predicted=wrong),
        mended=Trial(Recipe("fp16", HOSTILE), predicted=errors(0.001)),
        blockers=tuple(Blocker("parser", name, name, name, every, every) for name in HOSTILE),
        parts=tuple(Part(name, 1, 0.1, True, every) for name in HOSTILE),
        engine_search=(Trial(Recipe("fp16"), every, failure=every),),
        reproducer=every,
        reproducer_command=every,
        disagreements=HOSTILE,
        notices=HOSTILE,
    )


def recorded(name):
    """A diagnosis with real engines."""
    path = Path(__file__).parents[3] / "data" / "diagnoses" / f"{name}.json.gz"
    return msgspec.json.decode(gzip.decompress(path.read_bytes()), type=DiagnosisData)


def sensitive(data):
    return replace(data, search=replace(data.search, fp32_sensitivity=errors(0.3)))


def every_state():
    fp32_is_wrong = replace(proved(0.4), fp32=Trial(Recipe("fp32"), real=errors(0.3)))
    return {
        "healthy": healthy(),
        "overflowing": overflowing(),
        "proved": proved(),
        "no cure": proved(0.4),
        "wrong in fp32": fp32_is_wrong,
        "sensitive": sensitive(overflowing()),
        "sensitive on engines": sensitive(fp32_is_wrong),
        "recorded on RTX": recorded("rtx1.6-overflow"),
        "recorded on 8.6": recorded("tensorrt8.6-outlier"),
        "blocked": blocked(),
        "blocked and overflowing": replace(overflowing(), builds=False, blockers=blocked().blockers),
        "unchecked": DiagnosisData("model.onnx", "fp16", 0.02, finished=True),
        "just begun": DiagnosisData("model.onnx", "int8", 0.02),
        "cut short": replace(overflowing(), finished=False, plain=None, mended=None),
    }
