"""Running the user's `configure` function, as the last step before the build."""

from __future__ import annotations

import linecache
import os
import pickle
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.shared.user_function import UserFunction, write_files_read
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.core.errors import InputError, quoted

_KERNEL_FOLDERS = ("/proc/", "/sys/", "/dev/")


@contextmanager
def configured_by_user(
    log: Log, builder: Any, network: Any, config: Any, request: BuildRequest
) -> Iterator[None]:
    """Call the request's function, if it has one. Build within this block.

    What the function returns lives until the block ends, since TensorRT copies no weights. The files that
    are read in it, as by a calibrator, are noted for the cache.
    """
    packed = request.configure
    if packed is None:
        yield
        return
    inputs_before = _input_dims(network)
    with _noting_files_read() as paths:
        log.clear()
        with _blaming(packed):
            function = _unpack(packed)
            result = function(builder, network, config)
        if log.messages("E"):
            raise InputError(f'TensorRT refused a call that configure "{packed.name}" made: {log.cause()}.')
        _check_inputs(packed, inputs_before, _input_dims(network))
        _check_profiles(packed, config, len(request.profiles))
        yield
    del result
    write_files_read(request.target, paths)


def _unpack(packed: UserFunction) -> Any:
    if packed.file is None:
        for file_name, lines in packed.sources.items():
            linecache.cache[file_name] = (len(lines), None, lines, file_name)
        return pickle.loads(packed.code)
    # It runs the content that the cache's key was made from, and not the file or its bytecode.
    module = ModuleType("trtlab_configure")
    module.__file__ = str(packed.file)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(packed.file.parent))
    exec(compile(packed.code, packed.file, "exec", dont_inherit=True), vars(module))
    return getattr(module, packed.attribute)


@contextmanager
def _blaming(packed: UserFunction) -> Iterator[None]:
    """Turn an exception into an error with the user's own line. The whole traceback goes to the log."""
    try:
        yield
    except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code may raise anything)
        traceback.print_exc()
        cause = traceback.format_exception_only(error)[-1].strip()
        raise InputError(f'configure "{packed.name}" raised {cause}{_users_line(error)}') from None


def _users_line(error: BaseException) -> str:
    """The innermost line of the first file outside this one, which is the function's own."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    frames = [frame for frame in frames if not _is_standard(frame.filename)]
    if not frames:
        return ""
    frame = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    place = f'\n  File "{frame.filename}", line {frame.lineno}, in {frame.name}'
    if frame.line:
        place += f"\n    {frame.line}"
    return place


def _input_dims(network: Any) -> dict[str, tuple[int, ...]]:
    tensors = [network.get_input(index) for index in range(network.num_inputs)]
    return {tensor.name: tuple(tensor.shape) for tensor in tensors}


def _check_inputs(
    packed: UserFunction, before: dict[str, tuple[int, ...]], after: dict[str, tuple[int, ...]]
) -> None:
    """Profiles, data, accuracy and each node's work all follow the model's inputs."""
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    if changed:
        raise InputError(
            f'configure "{packed.name}" added, renamed or reshaped the inputs {quoted(changed)}, which would '
            "no longer be the model's. Give shapes in profiles, or change the ONNX model."
        )


def _check_profiles(packed: UserFunction, config: Any, profile_count: int) -> None:
    if config.num_optimization_profiles != profile_count:
        raise InputError(
            f'configure "{packed.name}" added an optimisation profile to those that trtlab had added. '
            "Give its shapes in profiles, and take it out of the function."
        )


@contextmanager
def _noting_files_read() -> Iterator[set[str]]:
    """Once the block ends, the set holds the files that Python opened to read or imported in it."""
    opened: list[str] = []
    is_noting = True

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if not is_noting or event != "open":
            return
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & os.O_WRONLY:
            opened.append(str(Path(os.fsdecode(path)).absolute()))

    modules_before = set(sys.modules)
    paths: set[str] = set()
    sys.addaudithook(note)  # Python has no way to remove it.
    try:
        yield paths
    finally:
        is_noting = False
    for name in set(sys.modules) - modules_before:
        file = getattr(sys.modules[name], "__file__", None)
        if isinstance(file, str):
            opened.append(file)
    paths.update(filter(_can_change_the_engine, opened))


def _can_change_the_engine(path: str) -> bool:
    if "__pycache__" in path or path.startswith(_KERNEL_FOLDERS) or _is_standard(path):
        return False
    return Path(path).is_file() or not Path(path).exists()


def _is_standard(file_name: str) -> bool:
    """Whether a file is part of Python's standard library."""
    if file_name.startswith("<frozen"):
        return True
    path = Path(file_name)
    return path.is_relative_to(sysconfig.get_path("stdlib")) and "site-packages" not in path.parts
