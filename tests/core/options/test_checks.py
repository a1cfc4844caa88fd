"""What users type for the builder's options, and what is stored."""

import functools
import importlib

import msgspec
import numpy as np
import pytest
from hypothesis import given, strategies

import trtlab
from trtlab.core.options.conflicts import check_building
from trtlab.core.options.declaration import arguments_of
from trtlab.core.options.settings import BUILDING, BuildSettings
from trtlab.core.options.special_kinds import function_name

OPTIONS = {argument.name: argument for argument in arguments_of(*BUILDING)}


@pytest.mark.parametrize(
    ("name", "typed", "stored"),
    [
        ("keep_fp32", "Softmax", ("Softmax",)),
        ("keep_fp32", "\ufeff/a/*, Softmax,\r\n/a/*,", ("/a/*", "Softmax")),
        ("keep_fp32", "“a, b”, layer[1,2], f(x, y)", ("a, b", "layer[1,2]", "f(x, y)")),
        ("keep_fp32", "layer.{0,3}/attention,b", ("layer.{0,3}/attention", "b")),
        ("keep_fp32", ["a,b"], ("a,b",)),
        ("keep_fp32", {"b", "a"}, ("a", "b")),
        ("keep_fp32", np.array(["a"]), ("a",)),
        ("keep_fp32", "", ()),
        ("io_precision", "FP16", (("*", "fp16"),)),
        ("io_precision", np.float16, (("*", "fp16"),)),
        ("io_precision", {"past*": "half", "x:0": "bfloat16"}, (("past*", "fp16"), ("x:0", "bf16"))),
        ("io_precision", "x:0:fp16, 'a,b':fp32", (("x:0", "fp16"), ("a,b", "fp32"))),
        ("input_formats", "FP16:CHW16,fp16:chw16", ("fp16:chw16", "fp16:chw16")),
        ("output_formats", ["linear+chw2"], ("chw+chw2",)),
        ("layer_output_types", {"topk": ["fp16", "INT32"]}, (("topk", "fp16+int32"),)),
        ("builder_flags", "-tf32, kREFIT +refit", ("REFIT", "-TF32")),
        ("builder_flags", ["trt.BuilderFlag.DIRECT_IO", "BuilderFlag::kINT8"], ("DIRECT_IO", "INT8")),
        ("tactic_sources", "–cudnn,+cublasLt", ("+CUBLAS_LT", "-CUDNN")),
        ("hardware_compatibility", "AMPERE_PLUS", "ampere+"),
        ("hardware_compatibility", "sameComputeCapability", "same_compute_capability"),
        ("hardware_compatibility", "none", None),
        ("sparsity", "disable", None),
        ("weight_streaming_budget", "Auto", "auto"),
        ("weight_streaming_budget", " 50.0 %", "50%"),
        ("weight_streaming_budget", "2GiB", 2**31),
        ("weight_streaming_budget", "0", 0),
        ("configure", r"C:\work\tune.py:set_up", r"C:\work\tune.py:set_up"),
    ],
)
def test_what_is_typed_has_one_stored_form(name, typed, stored):
    assert OPTIONS[name].check(typed) == stored
    assert OPTIONS[name].check(stored) == stored


def test_tensorrts_own_enum_members_are_taken():
    pytest.importorskip("tensorrt_rtx")
    trt = importlib.import_module("tensorrt_rtx")
    assert OPTIONS["builder_flags"].check(trt.BuilderFlag.REFIT) == ("REFIT",)
    assert OPTIONS["hardware_compatibility"].check(trt.HardwareCompatibilityLevel.AMPERE_PLUS) == "ampere+"
    assert OPTIONS["layer_precisions"].check({"a": trt.float16}) == (("a", "fp16"),)


@given(strategies.lists(strategies.text("ab,' [](){}:*/", min_size=1).filter(str.strip), unique=True))
def test_any_names_come_back_from_their_text(names):
    for option, value in (("keep_fp32", names), ("layer_precisions", dict.fromkeys(names, "fp16"))):
        argument = OPTIONS[option]
        stored = argument.check(value)
        assert argument.check(argument.option.kind.as_text(stored)) == stored


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep_fp32": True}, "takes names or wildcards"),
        ({"keep_fp32": {"a": "fp32"}}, "a text or a list"),
        ({"io_precision": "int8"}, 'Use "fp32", "fp16", "bf16"'),
        ({"io_precision": "a:fp16,a:fp32"}, "both fp16 and fp32"),
        ({"input_formats": "fp16"}, 'such as "fp16:chw"'),
        ({"input_formats": "nhwc8"}, 'Unknown input_formats format "nhwc8"'),
        ({"layer_precisions": "conv1"}, '"conv1:fp16"'),
        ({"builder_flags": "REFIT,-REFIT"}, "both on and off"),
        ({"builder_flags": 8}, "takes names"),
        ({"tactic_sources": "CUDNN"}, 'Write "\\+CUDNN"'),
        ({"tactic_sources": "-CUDN"}, 'Did you mean "cudnn"'),
        ({"weight_streaming_budget": "150%"}, "a share from"),
        ({"weight_streaming_budget": 0.5}, "a share from"),
        ({"configure": "tune.py"}, "file.py:function"),
        ({"configure": lambda config: None}, r"but <lambda> takes \(config\)"),
        ({"gpu_fallback": False}, "Give dla_core too"),
        ({"io_precision": "fp16", "output_formats": "fp16:hwc8"}, 'the format alone, as "hwc8"'),
        ({"tf32": False, "builder_flags": "TF32"}, "undoes what tf32"),
        ({"precision": "fp16", "builder_flags": "-FP16"}, "undoes what precision"),
        ({"weight_streaming": True, "builder_flags": "-WEIGHT_STREAMING"}, "undoes what weight_streaming"),
        ({"calibration": {"x": np.ones((2, 2))}, "calibration_cache": "a.cache"}, "the data or the cache"),
    ],
)
def test_a_mistake_is_refused_before_the_model_is_read(options, message):
    with pytest.raises(trtlab.InputError, match=message):
        trtlab.explore("absent.onnx", **options)


def test_a_format_without_a_type_goes_with_io_precision():
    settings, _ = check_building({"io_precision": "fp16", "input_formats": "hwc8"})
    assert (settings.io_precision, settings.input_formats) == ((("*", "fp16"),), ("hwc8",))


def test_options_at_their_defaults_add_nothing_to_a_cache_key_or_a_study():
    settings, runner_options = check_building(dict.fromkeys(("keep_fp32", "builder_flags", "configure")))
    assert msgspec.json.encode(settings) == b"{}" and runner_options == {}
    assert msgspec.json.decode(b'{"precision":"fp16"}', type=BuildSettings) == BuildSettings("fp16")


def test_a_functions_name_has_no_folder():
    assert function_name(r"C:\Users\ann\tune.py:set_up") == "tune.py:set_up"
    assert function_name("/home/ann/tune.py:set_up") == "tune.py:set_up"
    assert function_name(functools.partial(print, 1)) == "print"


def test_a_long_list_is_shortened():
    argument = OPTIONS["keep_fp32"]
    assert argument.phrase(argument.check([f"n{index}" for index in range(143)])) == (
        "keep in FP32 [n0, n1, n2 and 140 more]"
    )


@pytest.mark.parametrize(("word", "meaning"), [("no", False), ("False", False), ("0", False), ("on", True)])
def test_a_switch_given_as_text_has_the_meaning_of_its_word(word, meaning):
    settings, _ = check_building({"tf32": word, "version_compatible": word})
    assert (settings.tf32, settings.version_compatible) == (meaning, meaning)


def test_a_switch_refuses_any_other_text():
    with pytest.raises(trtlab.InputError, match="weight_streaming is True or False, not '50%'"):
        check_building({"weight_streaming": "50%"})


def test_a_builder_flag_may_not_undo_the_default_fallback_of_a_dla_build():
    with pytest.raises(trtlab.InputError, match="undoes what gpu_fallback asks for"):
        check_building({"dla_core": 0, "builder_flags": "-GPU_FALLBACK"})
