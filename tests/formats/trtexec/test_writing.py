import shlex
import subprocess
from pathlib import Path

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import trtlab
from tests.formats import written
from trtlab.cli import main
from trtlab.core.dims.profiles import Profile, resolve_profiles
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.environment import Environment
from trtlab.core.options.conflicts import check_building
from trtlab.core.study.study_data import Build, StudyData
from trtlab.formats.trtexec.command.pasted import find_command
from trtlab.formats.trtexec.command.reading import read_pasted_command
from trtlab.formats.trtexec.command.recipe import Recipe
from trtlab.formats.trtexec.command.writing import build_commands

TRT8 = Environment("tensorrt", "8.6.1")
TRT10 = Environment("tensorrt", "10.16.1")
TRT11 = Environment("tensorrt", "11.1.0")
RTX = Environment("rtx", "1.6.1")
INPUTS = (TensorSpec("x", "FP16", ("batch", 8)), TensorSpec("k", "INT32", (2,)))
OUTPUTS = (TensorSpec("y", "FP16", (None, 8)),)
PROFILE = Profile(*({"x": (batch, 8), "k": (2,)} for batch in (1, 2, 4)))
SHAPES = "--minShapes=x:1x8 --optShapes=x:2x8 --maxShapes=x:4x8"


def settings_of(**options):
    return check_building(options)[0]


def command(environment, options, profiles=(), **facts):
    """The text for a build, less the flags that every command has."""
    build = Build(settings_of(**options), **({"route": ""} | facts))
    text = build_commands(Recipe("m.onnx", environment, build, profiles, INPUTS, OUTPUTS))
    for constant in (
        " --profilingVerbosity=detailed --saveEngine=m.engine",
        " --preview=+profileSharing0806",
    ):
        text = text.replace(constant, "")
    return text


def converted(flags, then):
    return f"trtlab convert m.onnx --output=m.converted.onnx {flags}\n{then}".replace(
        "MODEL", "--onnx=m.converted.onnx"
    )


@pytest.mark.parametrize(
    ("environment", "options", "facts", "expected"),
    [
        (TRT8, {"precision": "fp16", "workspace": "1GiB"}, {}, "--fp16 --memPoolSize=workspace:1024"),
        (TRT10, {"precision": "best"}, {"precision_flags": ("FP16", "BF16", "INT8")}, "--best"),
        (
            TRT10,
            {"precision": "best", "builder_flags": "-BF16"},
            {"precision_flags": ("FP16", "INT8")},
            "--fp16 --int8",
        ),
        (TRT10, {}, {"route": "as_is", "precision_flags": ("INT8",)}, "--int8"),
        (TRT10, {}, {"route": "as_is", "strongly_typed": True}, "--stronglyTyped"),
        (TRT11, {"precision": "int8"}, {"route": "as_is"}, ""),
        (TRT8, {"precision": "int8"}, {"calibration_cache": "a b"}, "--int8 '--calib=a b'"),
        (TRT8, {"input_formats": "chw"}, {}, "--inputIOFormats=fp16:chw,int32:chw"),
        (TRT11, {"output_formats": "fp16:hwc8"}, {"route": "as_is"}, "--outputIOFormats=hwc8"),
        (
            TRT10,
            {"io_precision": "fp16"},
            {},
            "--inputIOFormats=fp16:chw,int32:chw --outputIOFormats=fp16:chw",
        ),
        (
            TRT8,
            {"precision": "fp16", "keep_fp32": "Softmax"},
            {"precision_flags": ("OBEY_PRECISION_CONSTRAINTS",), "fp32_layers": ("/a/Softmax",)},
            "--fp16 --precisionConstraints=obey --layerPrecisions=/a/Softmax:fp32 "
            "--layerOutputTypes=/a/Softmax:fp32",
        ),
        (TRT10, {"builder_flags": "-TF32,-REFIT"}, {"plugins": ("p.so",)}, "--noTF32 --staticPlugins=./p.so"),
    ],
)
def test_the_command_is_in_the_spelling_of_the_runtime(environment, options, facts, expected):
    assert command(environment, options, **facts) == f"trtexec --onnx=m.onnx {expected}".strip()


@pytest.mark.parametrize(
    ("environment", "options", "expected"),
    [
        (
            RTX,
            {"precision": "fp16", "keep_fp32": "*/norm/*"},
            converted("--precision=fp16 '--keep-fp32=*/norm/*'", f"tensorrt_rtx MODEL {SHAPES}"),
        ),
        (
            TRT10,
            {"precision": "bf16", "strongly_typed": True},
            converted("--precision=bf16", f"trtexec MODEL {SHAPES} --stronglyTyped"),
        ),
        (
            TRT8,
            {"precision": "int8"},
            converted(f"--precision=int8 {SHAPES}", f"trtexec MODEL {SHAPES} --int8"),
        ),
        (
            TRT8,
            {"precision": "fp16", "sparsity": "force"},
            converted("--sparsity=force", f"trtexec MODEL {SHAPES} --fp16 --sparsity=enable"),
        ),
        (
            TRT11,
            {"output_formats": "fp16:hwc8"},
            converted("--io-precision=y:fp16", f"trtexec MODEL {SHAPES} --outputIOFormats=hwc8"),
        ),
    ],
)
def test_a_changed_model_is_converted_first(environment, options, expected):
    assert command(environment, options, (PROFILE,)) == expected


@pytest.mark.parametrize(
    ("options", "facts", "reason"),
    [
        ({}, {"configure": "tweak\nrm x"}, "the function tweak rm x"),
        ({}, {"plugins": ("mine.py",)}, "Python plugins"),
        ({}, {"profiles": (PROFILE, PROFILE)}, "2 profiles"),
        ({"builder_flags": "DEBUG"}, {}, "no flag for the builder's DEBUG"),
        ({"builder_flags": "STRICT_TYPES"}, {}, "no flag for the builder's STRICT_TYPES"),
        ({"precision": "fp16", "keep_fp32": "Softmax"}, {}, "layers of keep_fp32"),
        ({"layer_precisions": {"a,b": "fp32"}}, {}, 'cannot hold the names "a,b"'),
    ],
)
def test_where_no_command_can_do_it_one_comment_says_why(options, facts, reason):
    text = command(TRT8, options, **facts)
    assert text.startswith("# No trtexec command builds this engine, because")
    assert reason in text
    assert "\n" not in text


NAMES = st.text('ab/:._ $;&()"', min_size=1, max_size=6).filter(lambda name: name == name.strip())
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "workspace": st.integers(0, 2**40),
        "optimization_level": st.integers(0, 5),
        "tf32": st.booleans(),
        "sparsity": st.just("enable"),
        "max_aux_streams": st.integers(0, 9),
        "tiling_optimization_level": st.integers(1, 3),
        "tactic_sources": st.sets(st.sampled_from(["-CUDNN", "+CUBLAS_LT", "-JIT_CONVOLUTIONS"])),
        "hardware_compatibility": st.sampled_from(["ampere+", "same_compute_capability"]),
        "version_compatible": st.booleans(),
        "builder_flags": st.sets(st.sampled_from(["REFIT", "DIRECT_IO", "-ALIASED_PLUGIN_IO_10_03"])),
    },
)
WEAK_OPTIONS = st.fixed_dictionaries(
    {
        "layer_precisions": st.dictionaries(NAMES, st.sampled_from(["fp32", "int8"]), max_size=3),
        "layer_output_types": st.dictionaries(NAMES, st.sampled_from(["fp16", "fp16+int32"]), max_size=3),
        "input_formats": st.sampled_from([None, "fp16:chw16+hwc8", "fp32:chw,int32:chw"]),
        "dla_core": st.integers(0, 1),
        "gpu_fallback": st.booleans(),
    }
)
PRECISIONS = st.sampled_from([("fp32", []), ("fp16", ["BF16", "INT8"]), ("bf16", ["FP8"]), ("best", [])])
RANGES = st.lists(st.lists(st.integers(0, 99), min_size=3, max_size=3).map(sorted), min_size=1, max_size=3)


@given(st.sampled_from([TRT8, TRT10, TRT11, RTX]), OPTIONS, WEAK_OPTIONS, PRECISIONS, NAMES, RANGES)
def test_reading_our_command_gives_back_the_settings_and_the_profiles(
    environment, options, weak_options, precision, name, ranges
):
    if environment in (TRT8, TRT10):
        flags = [*options.get("builder_flags", ()), *precision[1], "PREFER_PRECISION_CONSTRAINTS"]
        options = options | weak_options | {"precision": precision[0], "builder_flags": flags}
    if environment == TRT8:
        ranges = ranges[:1]
    inputs = (TensorSpec(name, "FP32", ("batch", 3)), TensorSpec("static", "INT32", (2,)))
    profiles = resolve_profiles(inputs, [{"batch": sizes} for sizes in ranges])
    settings = settings_of(**options)
    text = build_commands(Recipe(f"{name}.onnx", environment, Build(settings, ""), profiles, inputs))

    assert find_command(text).words == tuple(shlex.split(text)[1:])
    arguments = read_pasted_command(text).arguments
    assert arguments["model"] == f"{name}.onnx"
    assert settings_of(**arguments) == settings
    assert resolve_profiles(inputs, arguments["profiles"]) == profiles


def test_a_shell_gets_each_name_as_it_is(tmp_path):
    name = "$(touch ran); `touch ran`\n.onnx"
    text = trtlab.Study(StudyData(name, TRT10, build=Build(settings_of(), "as_is"))).trtexec
    script = f'trtexec() {{ printf %s "$1"; }}\n{text}'
    result = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout == f"--onnx={name}"
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_convert_line_of_a_study_runs_and_writes_the_model_of_its_second_line(
    encoder_path, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("encoder.onnx").write_bytes(encoder_path.read_bytes())
    build = Build(settings_of(precision="fp16", keep_fp32=["Softmax"], io_precision="fp16"), "converted")
    text = trtlab.Study(StudyData("encoder.onnx", RTX, build=build)).trtexec
    assert main(shlex.split(text.splitlines()[0])[1:]) == 0
    model = onnx.load(trtlab.parse_trtexec(text)["model"])
    assert model.graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16


def test_a_study_from_logs_gives_the_command_that_built_it_without_its_folders(tmp_path):
    flags = "--onnx=/me/my net.onnx --saveEngine=/models/net.plan"
    flags += " --optShapes=a/b:4 --loadInputs=a/b:/x/y.bin"
    files = {"build.log": written.logged(["Engine built in 9 sec."], flags), "run.log": written.run_log()}
    study = trtlab.load(written.folder(tmp_path / "runs", files))
    assert study.trtexec == (
        "trtexec '--onnx=my net.onnx' --saveEngine=net.plan --optShapes=a/b:4 --loadInputs=a/b:y.bin"
    )
    assert "This ran it.\ntrtexec --loadEngine=net.plan" in trtlab.load(tmp_path / "runs" / "run.log").trtexec
    (tmp_path / "layers.json").write_text(written.layers())
    assert trtlab.load(tmp_path / "layers.json").trtexec.startswith("# The command is not known")


def test_a_study_with_no_build_says_so():
    data = StudyData("net.plan", TRT10, inputs=INPUTS, profiles=(PROFILE,))
    assert trtlab.Study(data).trtexec.endswith("This runs it.\ntrtexec --loadEngine=net.plan")
    on_cpu = replace(data, name="my net", environment=Environment("cpu"))
    write_model, no_engine, line = trtlab.Study(on_cpu).trtexec.splitlines()
    assert "write the model as my_net.onnx" in write_model
    assert "The CPU built no engine" in no_engine
    assert line == f"trtexec --onnx=my_net.onnx {SHAPES}"
