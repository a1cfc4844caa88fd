"""From a trtexec command's flags to the arguments of `trtlab.explore`."""

from __future__ import annotations

from typing import Any, NamedTuple

from trtlab.core.dims.shapes import Shape, expand_wildcards, format_shape
from trtlab.core.errors import InputError, quoted
from trtlab.core.options.declaration import arguments_of
from trtlab.core.options.settings import BUILDING, MEASURING
from trtlab.formats.raw_tensor import RawTensor
from trtlab.formats.trtexec.command import values
from trtlab.formats.trtexec.command.flags import FLAGS
from trtlab.formats.trtexec.command.notices import command_notices
from trtlab.formats.trtexec.command.pasted import find_command
from trtlab.formats.trtexec.command.profiles import PROFILE_FLAG_KINDS, profiles_from_flags
from trtlab.formats.trtexec.command.sorting import Given, SortedFlags, sort_flags, take_flags

#: The arguments that several flags add to.
LIST_ARGUMENTS = ("builder_flags", "plugins", "shapes", "tactic_sources")


class Command(NamedTuple):
    """What a trtexec command asks for."""

    #: Of `trtlab.explore`. `model` is missing if the command names none.
    arguments: dict[str, Any]
    notices: list[str]


def read_pasted_command(text: str) -> Command:
    """Read a command as people paste it. Every flag that cannot be taken is named in one InputError."""
    program, words = find_command(text)
    given, stray_words = take_flags(words)
    flags = sort_flags(given, program=program)
    if stray_words:
        advice = "trtexec takes only flags. Write --flag=value, with quotes round a value that has spaces."
        flags.refuse(quoted(stray_words), advice)
    command = read_flags(flags, shares_shapes=True)
    if program == "tensorrt_rtx":
        command.arguments["backend"] = "rtx"
    return command


def read_flags(flags: SortedFlags, *, shares_shapes: bool, builds_only: bool = False) -> Command:
    """The arguments that sorted flags stand for, or an InputError with all their mistakes.

    With `shares_shapes`, `--shapes` and the profile fill in each other's missing inputs, as in trtexec.
    """
    _pass_over_ineffective(flags)
    _refuse_combinations(flags)
    arguments: dict[str, Any] = {}
    for given in flags.honoured:
        try:
            _set_argument(arguments, given)
        except InputError as error:
            flags.refuse(given, error)
    _set_precision(arguments, flags)
    if "dla_core" in arguments and not flags.has("--loadEngine"):
        arguments.setdefault("gpu_fallback", False)
    try:
        _set_shapes(arguments, flags, shares_shapes, builds_only)
    except InputError as error:
        flags.mistakes.append(str(error))
    flags.raise_mistakes()
    return Command(arguments, command_notices(flags, builds_only))


def _pass_over_ineffective(flags: SortedFlags) -> None:
    """Drop the flags that trtexec itself would ignore beside the others."""
    if flags.has("--loadEngine"):
        flags.pass_over(["--onnx"], "the engine is already built")
    if flags.has("--stronglyTyped"):
        flags.pass_over(["--bf16", "--int8", "--fp8", "--int4"], "trtexec drops it with --stronglyTyped")
    if not flags.has("--int8", "--best"):
        flags.pass_over(["--calib"], "trtexec needs --int8 for it")
    if not flags.has("--precisionConstraints"):
        remark = "trtexec needs --precisionConstraints for it"
        flags.pass_over(["--layerPrecisions", "--layerOutputTypes"], remark)
    if not flags.has("--useDLACore"):
        flags.pass_over(["--allowGPUFallback"], "trtexec needs --useDLACore for it")
    if flags.has("--memPoolSize"):
        flags.pass_over(["--workspace"], "--memPoolSize overrides it")
    if flags.has("--noBuilderCache"):
        flags.pass_over(["--timingCacheFile"], "--noBuilderCache overrides it")


def _refuse_combinations(flags: SortedFlags) -> None:
    if flags.has("--best") and flags.has("--stronglyTyped"):
        flags.refuse("--best", "A strongly typed network has no precision flags. Keep one of the two.")
    if flags.has("--fp8") and flags.has("--int8", "--best"):
        flags.refuse("--fp8", "trtexec does not take it together with INT8. Keep one of the two.")
    formats = values.comma_list(",".join(flags.values_of("--inputIOFormats")))
    if flags.has("--loadInputs") and not set(formats) <= {"chw", "fp32:chw", "int32:chw", "int64:chw"}:
        flags.refuse(
            "--loadInputs",
            "With --inputIOFormats its files are not in the model's type and layout. Give the data as an "
            ".npz file with --inputs, or `inputs`.",
        )


def _set_argument(arguments: dict[str, Any], given: Given) -> None:
    """Set the argument that a flag declares, if it declares one."""
    flag = FLAGS.get(given.name)
    if flag is None or not flag.argument:
        return
    name = flag.argument
    value = flag.constant
    if given.value is not None:
        value = flag.read(given.value)
    for declared in arguments_of(*BUILDING, *MEASURING):
        if declared.name == name and name != "inputs":
            declared.check(value)
    if name in LIST_ARGUMENTS:
        _extend(arguments, name, value)
    elif arguments.setdefault(name, value) != value:
        raise InputError("An earlier flag asks for the opposite. Keep one.")


def _extend(arguments: dict[str, Any], name: str, items: list[str]) -> None:
    if items:
        arguments[name] = list(dict.fromkeys([*arguments.get(name, []), *items]))


def _set_precision(arguments: dict[str, Any], flags: SortedFlags) -> None:
    """One flag is the precision, and each further one is a builder flag, as in trtexec."""
    covered: tuple[str, ...] = ()
    if flags.has("--best"):
        arguments["precision"] = "best"
        covered = ("--fp16", "--bf16", "--int8")
    elif flags.has("--fp16"):
        arguments["precision"] = "fp16"
        covered = ("--fp16",)
    elif flags.has("--bf16"):
        arguments["precision"] = "bf16"
        covered = ("--bf16",)
    for name in ("--bf16", "--int8", "--fp8", "--int4"):
        if flags.has(name) and name not in covered:
            _extend(arguments, "builder_flags", [name.removeprefix("--").upper()])


def _set_shapes(
    arguments: dict[str, Any], flags: SortedFlags, shares_shapes: bool, builds_only: bool
) -> None:
    """Set the profiles, the shapes to measure, and the dims of the files of `--loadInputs`."""
    profile_flags = []
    for given in flags.honoured:
        if given.name in PROFILE_FLAG_KINDS:
            profile_flags.append((PROFILE_FLAG_KINDS[given.name], given.value or ""))
    profiles = profiles_from_flags(profile_flags) or []
    shapes = [values.shape(text) for text in flags.values_of("--shapes")]

    run_shape: Shape = {}
    # trtexec has no --dim, and takes --shapes once.
    if shares_shapes and len(shapes) <= 1 and not flags.has("--dim"):
        profiles = profiles or [{}]
        run_shape = _share_shapes(_profile_to_run(profiles, flags), shapes)
        if shapes or (run_shape and flags.has("--loadEngine")):
            shapes = [run_shape]
    elif builds_only and shapes:
        raise InputError("--shapes: A build takes it once, as its profile, and not beside --dim.")
    elif shapes:
        run_shape = shapes[0]

    arguments["profiles"] = None
    if any(profiles) and not flags.has("--loadEngine"):
        arguments["profiles"] = profiles
    if shapes and not builds_only:
        arguments["shapes"] = [format_shape(shape, wildcards=False) for shape in shapes]
    if "inputs" in arguments:
        files = arguments["inputs"]
        dims = expand_wildcards(run_shape, files)
        arguments["inputs"] = {name: RawTensor(path, dims.get(name)) for name, path in files.items()}


def _profile_to_run(profiles: list[dict[str, Any]], flags: SortedFlags) -> dict[str, Any]:
    """The profile that `--useProfile` chooses. A saved engine has others than those of the flags."""
    index = flags.run_profile
    if index < len(profiles):
        return profiles[index]
    if flags.has("--loadEngine"):
        return {}
    raise InputError(f"--useProfile={index}: The command has no such profile. They count from 0.")


def _share_shapes(profile: dict[str, Any], shapes: list[Shape]) -> Shape:
    """The shape that trtexec would run: `--shapes`, with the profile's opt for the inputs that it lacks.

    An input that only `--shapes` has is added to the profile, at that one size.
    """
    run_shape = {name: opt for name, (_, opt, _) in profile.items()}
    for shape in shapes:
        run_shape |= shape
        for name, dims in shape.items():
            profile.setdefault(name, (dims, dims, dims))
    return run_shape
