"""Taking an engine from the cache on disk, or else building it and putting it there."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from trtlab.capture.shared.cache import UNWRITABLE_CACHE, EngineCache, cache_key
from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.protocol import BuildRequest, WorkerCalls
from trtlab.capture.shared.user_function import UserFunction, files_read
from trtlab.core.environment import Environment
from trtlab.core.errors import InputError
from trtlab.core.study.study_data import Build
from trtlab.core.version import __version__


class CachedBuilds:
    """The builds of one model. `files` are all that they read: the model, its external data and plugins."""

    def __init__(self, files: Iterable[Path], enabled: bool, listener: Listener) -> None:
        self.enabled = enabled
        self._files = tuple(files)
        self._listener = listener
        self._files_digest = ""
        #: The files' times of change when that digest was taken.
        self._digested_at: list[int] | None = None

    def digest_files(self) -> None:
        """Take the files' digest, unless it is current. It is slow, so call this while a worker starts."""
        if not self.enabled:
            return
        modified = self._modification_times()
        if modified == self._digested_at:
            return
        self._files_digest = _digest_of(self._files)
        self._digested_at = modified

    def build(
        self,
        worker: WorkerCalls,
        request: BuildRequest,
        environment: Environment,
        on_plan: Callable[[Path], None] = lambda plan: None,
    ) -> Build:
        """Put the plan at the request's target. The worker builds it unless it is cached.

        `on_plan` gets the plan as soon as it is there, while the cache is being written.
        """
        self.digest_files()
        key = self._key(request, environment)
        if self.enabled and not _must_make_timing_cache(request, environment):
            cached = EngineCache().fetch(key, request.target)
            if cached is not None:
                on_plan(request.target)
                return replace(cached, cached=True)

        build = worker.build(request)
        # If the model was exported again during the build, the key may not be that of what was built.
        if not self.enabled or self._modification_times() != self._digested_at:
            on_plan(request.target)
            return build

        name = request.name
        if request.traced:
            name += " (traced)"
        read_by_configure = None
        if request.configure is not None:
            read_by_configure = files_read(request.target)
        with ThreadPoolExecutor(1) as pool:
            stored = pool.submit(
                EngineCache().store,
                key,
                request.target,
                name,
                environment,
                build,
                files_read=read_by_configure,
            )
            on_plan(request.target)
        if not stored.result():
            self._listener.notice(UNWRITABLE_CACHE)
        return build

    def _key(self, request: BuildRequest, environment: Environment) -> str:
        """The settings go in whole, so that a new one is part of the key with no change here."""
        calibration = []
        for batch in request.calibration:
            for name, array in batch.items():
                calibration.append((name, array.shape, hashlib.sha256(array.tobytes()).hexdigest()))
        machine = (
            environment.runtime,
            environment.platform,
            environment.device,
            environment.compute_capability,
            os.environ.get("NVIDIA_TF32_OVERRIDE"),
        )
        typing = (request.half_types, request.strong_typing_needs)
        engine = (request.settings, request.profiles, request.traced, calibration, typing)
        scales = None
        if request.calibration_cache is not None:
            scales = _digest_of([request.calibration_cache])
        from_user = (scales, _function_facts(request.configure))
        return cache_key((), __version__, self._files_digest, machine, engine, from_user)

    def _modification_times(self) -> list[int]:
        return [_modification_time(path) for path in self._files]


def _digest_of(files: Iterable[Path]) -> str:
    try:
        return cache_key(files)
    except OSError as error:
        raise InputError(f'Cannot read "{error.filename}": {error.strerror}.') from None


def _function_facts(function: UserFunction | None) -> list[bytes] | None:
    """What a function's work can depend on, besides the files that it reads, which the entry lists."""
    if function is None:
        return None
    texts = [function.attribute, str(function.file), str(Path.cwd())]
    texts += [f"{name}={value}" for name, value in sorted(os.environ.items())]
    return [function.code, *map(os.fsencode, texts)]


def _modification_time(path: Path) -> int:
    if not path.exists():
        return 0
    return path.stat().st_mtime_ns


def _must_make_timing_cache(request: BuildRequest, environment: Environment) -> bool:
    """A timing cache that does not exist yet is wanted as a result, and only a real build makes one."""
    if request.timing_cache is None or environment.backend == "rtx":
        return False
    return not request.timing_cache.exists()
