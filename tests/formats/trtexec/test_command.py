import re

import numpy as np
import pytest

from trtlab import InputError, parse_trtexec
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.options.declaration import arguments_of
from trtlab.core.options.settings import BUILDING, MEASURING
from trtlab.formats.text import decode_text
from trtlab.formats.trtexec.command.flags import FLAGS
from trtlab.formats.trtexec.command.reading import read_pasted_command
from trtlab.formats.trtexec.log.splitting import split_runs

MIB = 2**20


def read(flags):
    """The arguments besides the model, less `profiles` if there are none."""
    arguments = read_pasted_command(f"trtexec --onnx=m.onnx {flags}").arguments
    del arguments["model"]
    if arguments["profiles"] is None:
        del arguments["profiles"]
    return arguments


def notices(flags):
    return "\n".join(read_pasted_command(f"trtexec --onnx=m.onnx {flags}").notices)


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--fp16 --fp16 --noTF32", {"precision": "fp16", "tf32": False}),
        ("--bf16", {"precision": "bf16"}),
        ("--int8", {"builder_flags": ["INT8"]}),
        ("--int8 --fp16 --bf16", {"precision": "fp16", "builder_flags": ["BF16", "INT8"]}),
        ("--fp16 --best --int8", {"precision": "best"}),
        ("--int8 --calib=c.cache", {"builder_flags": ["INT8"], "calibration_cache": "c.cache"}),
        ("--workspace=4096", {"workspace": 4096 * MIB}),
        ("--workspace 2GiB", {"workspace": 2048 * MIB}),
        ("--memPoolSize=workspace:16", {"workspace": 16 * MIB}),
        ("--memPoolSize=workspace:0.25", {"workspace": MIB // 4}),
        ("--memPoolSize=workspace:2g --workspace=1", {"workspace": 2048 * MIB}),
        ("--memPoolSize=workspace:512K", {"workspace": MIB // 2}),
        ("--memPoolSize=workspace:100B", {"workspace": 100}),
        ("--tacticSources=-cudnn,+cublasLt", {"tactic_sources": ["-CUDNN", "+CUBLAS_LT"]}),
        ("--stripAllWeights --refit --directIO", {"builder_flags": ["REFIT", "STRIP_PLAN", "DIRECT_IO"]}),
        (
            "--preview=+runtimeActivationResize,-fasterDynamicShapes0805",
            {"builder_flags": ["RUNTIME_ACTIVATION_RESIZE_10_10", "-FASTER_DYNAMIC_SHAPES_0805"]},
        ),
        (
            "--precisionConstraints=obey --layerOutputTypes=topk:fp16+int32 "
            "--layerPrecisions=*:fp16,\\'a:0\\':int8,b::c:fp16,b::c:fp32",
            {
                "builder_flags": ["OBEY_PRECISION_CONSTRAINTS"],
                "layer_output_types": {"topk": "fp16+int32"},
                "layer_precisions": {"*": "fp16", "a:0": "int8", "b::c": "fp32"},
            },
        ),
        ("--inputIOFormats=fp16:chw,int32:chw", {"input_formats": ["fp16:chw", "int32:chw"]}),
        ("--outputIOFormats=hwc8+chw", {"output_formats": ["hwc8+chw"]}),
        ("--hardwareCompatibilityLevel=Ampere+", {"hardware_compatibility": "ampere+"}),
        ("--vc --maxAuxStreams=0", {"version_compatible": True, "max_aux_streams": 0}),
        ("--useDLACore=1", {"dla_core": 1, "gpu_fallback": False}),
        ("--useDLACore=0 --allowGPUFallback", {"dla_core": 0, "gpu_fallback": True}),
        ("--weightStreamingBudget=-1", {"weight_streaming_budget": "auto"}),
        ("--weightStreamingBudget=50%", {"weight_streaming_budget": "50%"}),
        ("--weightStreamingBudget=4096", {"weight_streaming_budget": 4096}),
        ("--weightStreamingBudget=1.5G", {"weight_streaming_budget": 1536 * MIB}),
        ("--plugins=a.so --staticPlugins=b.so --dynamicPlugins=c.so", {"plugins": ["a.so", "b.so", "c.so"]}),
        ("--noDataTransfers --useCudaGraph", {"transfers": False, "cuda_graph": True}),
        ("--includeDataTransfers --noCudaGraph", {"transfers": True, "cuda_graph": False}),
    ],
)
def test_an_honoured_flag_has_trtexecs_meaning_and_units(flags, arguments):
    assert read(flags) == arguments


@pytest.mark.parametrize(
    ("flags", "profiles", "shapes"),
    [
        ("--shapes=x:4x8", [{"x": ((4, 8),) * 3}], ["x:4x8"]),
        (
            "--optShapes=\\'x:0\\':4,past*:2,s:",
            [{"x:0": ((4,),) * 3, "past*": ((2,),) * 3, "s": ((),) * 3}],
            None,
        ),
        ("--minShapes=x:1 --maxShapes=x:8", [{"x": ((1,), (8,), (8,))}], None),
        ("--optShapes=x:4 --shapes=y:2", [{"x": ((4,),) * 3, "y": ((2,),) * 3}], ["x:4,y:2"]),
        (
            "--profile=1 --optShapes=x:9 --profile=0 --optShapes=x:1 --useProfile=1 --shapes=y:2",
            [{"x": ((1,),) * 3}, {"x": ((9,),) * 3, "y": ((2,),) * 3}],
            ["x:9,y:2"],
        ),
        ("--loadEngine=e --minShapes=x:1 --optShapes=x:4 --maxShapes=x:8", None, ["x:4"]),
        ("--loadEngine=e --useProfile=3 --shapes=x:4", None, ["x:4"]),
    ],
)
def test_the_profile_and_the_shape_to_run_fill_each_other_in(flags, profiles, shapes):
    arguments = read(flags)
    assert (arguments.get("profiles"), arguments.get("shapes")) == (profiles, shapes)


@pytest.mark.parametrize(
    "flags",
    [
        "--warmUp=500 --duration 10 --useSpinWait --exportProfile=p.json --explicitBatch --skipInference",
        "--streams=1 --sparsity=disable --builderOptimizationLevel=-1 --weightStreamingBudget=-2",
        "--calib=c.cache --allowGPUFallback --layerPrecisions=*:fp16 --precisionConstraints=none",
        "--fp16 --refit --maxTactics=4 --loadEngine=e",
    ],
)
def test_flags_with_no_effect_set_nothing_and_share_one_notice(flags):
    assert read(flags) == {}
    notice = notices(flags).splitlines()[0]
    for name in re.findall(r"--\w+", flags.replace("--loadEngine", "")):
        assert name in notice
    assert "p.json" not in notice


def test_a_notice_names_our_equivalent():
    assert "--exportProfile (see `study.timings`)" in notices("--exportProfile=p.json")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--iterations=5", "an exact count"),
        ("--int8", "placeholder scales"),
        ("--fp16 --stronglyTyped", "trtexec drops it"),
        ("--memPoolSize=workspace:512MiB", "take its last B for bytes"),
    ],
)
def test_a_difference_from_trtexec_is_told_where_it_applies(flags, words):
    assert words in notices(flags)
    assert words not in notices("")


def test_the_defaults_are_told_unless_the_command_decides():
    assert re.search("fixes it at 1.*no copies.*no CUDA graph", notices(""))
    assert notices("--shapes=x:1 --noDataTransfers --useCudaGraph") == ""


def test_every_refused_and_unknown_flag_is_named_at_once():
    with pytest.raises(InputError) as caught:
        read("--infStreams=4 --safe --fp16 --minshapes=x:1 --maxAuxStreams=many --shapes=4 stray")
    heading, *lines = str(caught.value).splitlines()
    assert heading == "6 parts of the command cannot be taken:"
    expected = ["one execution context", "safety", '"--minShapes"?', "stray", "whole number", 'shape "4"']
    for words, line in zip(expected, lines, strict=True):
        assert words in line


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--memPoolSize=workspace:1,dlaSRAM:1", "dlaSRAM pool. Set it in a `configure`"),
        ("--memPoolSize=4096", "Write NAME:VALUE"),
        ("--memPoolSize=workspace:4T", "Cannot read the size"),
        ("--tacticSources=CUDNN", r"Put \+ or -"),
        ("--preview=+faster", "is not one of"),
        ("--builderOptimizationLevel=9", "from 0 to 5"),
        ("--maxAuxStreams=1 --maxAuxStreams=2", "given twice"),
        ("--useCudaGraph --noCudaGraph", "the opposite"),
        pytest.param("--fp16 " * 1000, "over 1000 flags", id="too many"),
        ("--fp16=false", "takes no value"),
        ("--saveEngine=", "needs a value"),
        ("--best --stronglyTyped", "Keep one"),
        ("--int8 --fp8", "Keep one"),
        ("--optShapes=x:1 --useProfile=1", "no such profile"),
        ("--loadInputs=x:x.bin --inputIOFormats=fp16:chw", "not in the model's type"),
        ("--remoteAutoTuningConfig=ssh://me:secret@host", "^--remoteAutoTuningConfig: "),
    ],
)
def test_a_mistake_is_explained(flags, message):
    with pytest.raises(InputError, match=message):
        read(flags)


def test_parse_trtexec_gives_the_arguments_of_explore_and_prints_its_notices(capsys):
    arguments = parse_trtexec("tensorrt_rtx --onnx=m.onnx --saveEngine=m.plan --warmUp=0")
    assert arguments == {"model": "m.onnx", "profiles": None, "save_engine": "m.plan", "backend": "rtx"}
    assert capsys.readouterr().err.count("--warmUp") == 1
    with pytest.raises(InputError, match="names no model"):
        parse_trtexec("trtexec --fp16")


def test_each_flag_sets_an_argument_that_explore_has():
    known = {argument.name for argument in arguments_of(*BUILDING, *MEASURING)} | {"model", "verbose", ""}
    assert {flag.argument for flag in FLAGS.values()} <= known


def test_raw_inputs_are_read_with_the_type_of_the_input_and_the_dims_of_the_run(tmp_path):
    ids = np.arange(6, dtype=np.int32).reshape(2, 3)
    ids.tofile(tmp_path / "ids.bin")
    np.save(tmp_path / "ids.npy", ids)
    spec = TensorSpec("x:0", "INT64", ("batch", 3))

    def array(name, shape):
        files = read(f"--loadInputs='x:0':{tmp_path / name} {shape}")["inputs"]
        return files["x:0"].read(spec, np.dtype("int64"))

    assert np.array_equal(array("ids.bin", "--optShapes=x*:2x3"), ids)
    with pytest.raises(InputError, match=r"has 24 bytes.*takes 96 as 4x3 int64"):
        array("ids.bin", "--shapes=x:0:4x3")
    with pytest.raises(InputError, match=r"is an \.npy file"):
        array("ids.npy", "")
    assert read(r"--loadInputs=x:C:\data\x.bin")["inputs"]["x"].path == r"C:\data\x.bin"


def test_every_command_line_of_the_corpus_and_the_cases_is_taken_whole(corpus):
    lines = set()
    for path in [*corpus.rglob("*"), *corpus.with_name("cases").rglob("*")]:
        if path.is_file() and b"&&&& " in path.read_bytes() and path.suffix != ".md":
            for run in split_runs(decode_text(path.read_bytes())):
                lines.update(re.findall(r"^.*&&&& \w+ .* # .*", run.text, re.M))
    assert len(lines) >= 20
    for line in lines:
        assert parse_trtexec(line)["model"] in line
