"""Each option is declared once. These tests hold all that reads the declarations to them."""

import inspect
from typing import Annotated
from unittest import mock

import pytest
from msgspec import Struct
from msgspec.structs import replace

import trtlab
from trtlab.analysis.summary import build_phrases
from trtlab.cli import main
from trtlab.core.options.declaration import (
    Choice,
    Name,
    Option,
    Size,
    Switch,
    WholeNumber,
    arguments_of,
    check_settings,
)
from trtlab.core.options.settings import BUILDING, MEASURING, BuildSettings
from trtlab.core.study.study_data import Build
from trtlab.widgets.build_tab.settings_form import SettingsForm
from trtlab.workflows.many.grid import plans_of
from trtlab.workflows.many.keys import key_of

each_builder_option = pytest.mark.parametrize("argument", arguments_of(BuildSettings), ids=lambda x: x.name)

LISTS = {
    "keep_fp32": ["*/norm/*", "a, b"],
    "io_precision": {"past*": "fp16", "x:0": "bf16"},
    "input_formats": ["fp16:chw16", "hwc8"],
    "output_formats": ["fp16:chw+chw2"],
    "layer_precisions": {"conv1": "fp32", "*": "fp16"},
    "layer_output_types": {"topk": "fp16+int32"},
    "builder_flags": ["REFIT", "-TF32"],
    "tactic_sources": ["+CUBLAS", "-CUDNN"],
}


def other_value(argument):
    """A valid value that is not the default."""
    kind = argument.option.kind
    if argument.name in LISTS:
        return LISTS[argument.name]
    if isinstance(kind, Switch):
        return not argument.default
    if isinstance(kind, Choice):
        return list(kind.labels)[-1]
    if isinstance(kind, WholeNumber):
        return kind.high
    if isinstance(kind, Name):
        return "/decoder"
    assert isinstance(kind, Size)
    return "3MiB"


def needed_by(argument):
    return {"dla_core": 0} if argument.name == "gpu_fallback" else {}


def build_line(**options):
    build = Build(check_settings(BuildSettings, options), "as_is")
    return build_phrases(replace(trtlab.sample_study("resnet")._data, build=build))


@pytest.mark.parametrize(
    ("function", "structs"),
    [(trtlab.explore, BUILDING + MEASURING), (trtlab.build, BUILDING), (trtlab.advise, BUILDING)],
)
def test_the_public_functions_take_each_option_with_its_default(function, structs):
    defaults = {name: item.default for name, item in inspect.signature(function).parameters.items()}
    for argument in arguments_of(*structs):
        if argument.name == "part" and function is trtlab.advise:  # A workload has the whole model's shapes.
            continue
        assert argument.check(defaults[argument.name]) == argument.default


def test_explore_has_no_undeclared_option_and_documents_each():
    names = set(inspect.signature(trtlab.explore).parameters)
    declared = {argument.name for argument in arguments_of(*BUILDING, *MEASURING)}
    assert names - declared == {"model", "profiles", "progress", "verbose"}
    assert [name for name in names if f"{name}: " not in trtlab.explore.__doc__] == []


@each_builder_option
def test_each_spelling_of_its_flag_reaches_the_function(argument):
    value = other_value(argument)
    text = value
    if argument.name in LISTS:
        text = argument.option.kind.as_text(argument.check(value))
    for flag in argument.option.flags:
        words = [flag] if isinstance(value, bool) else [f"{flag}={text}"]
        with mock.patch("trtlab.api.build") as build:
            assert main(["build", "model.onnx", "-o", "model.engine", *words]) == 0
        given = dict(build.call_args.kwargs)
        assert argument.check(given.pop(argument.name)) == argument.check(value)
        assert set(given) <= {"profiles", "progress", "verbose"}


@each_builder_option
def test_it_goes_through_the_labs_form(argument):
    form = SettingsForm(on_edit=lambda: None, on_submit=lambda: None)
    assert form.options() == {}
    options = needed_by(argument) | {argument.name: other_value(argument)}
    form.fill(options)
    assert form.options() == options


@each_builder_option
def test_a_grid_can_vary_it(argument):
    fixed = needed_by(argument)
    plans = plans_of(["model"], {argument.name: [argument.default, other_value(argument)]}, fixed)
    assert key_of("", plans[0].options) == key_of("", fixed) != key_of("", plans[1].options)


@each_builder_option
def test_the_build_line_shows_it(argument):
    assert build_line(**{argument.name: other_value(argument)}) != build_line()


def test_the_build_lines_words():
    options = {"workspace": "2GiB", "optimization_level": 0, "tf32": False, "strongly_typed": True}
    assert build_line(sparsity=True, **options) == [
        "precision fp32 (the model's own types are kept)",
        "2:4 sparsity allowed",
        "strongly typed",
        "TF32 off",
        "optimisation level 0",
        "workspace 2.00 GiB",
    ]
    assert "weights pruned to 2:4 sparsity" in build_line(sparsity="force")


def test_a_new_option_has_words_without_asking():
    class Settings(Struct):
        dla_core: Annotated[int | None, Option(WholeNumber(0, 1), ("--dla",), "", title="DLA core")] = None
        fallback: Annotated[bool, Option(Switch(), ("--no-fallback",), "", title="Fallback")] = True

    dla_core, fallback = arguments_of(Settings)
    assert [dla_core.phrase(None), dla_core.phrase(0)] == [None, "DLA core 0"]
    assert [fallback.phrase(True), fallback.phrase(False)] == [None, "fallback off"]
