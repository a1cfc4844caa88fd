"""Builds that the engine cache may answer."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from trtlab.capture.shared.cache import UNWRITABLE_CACHE, EngineCache, cache_key
from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.core.environment import Environment
from trtlab.core.errors import InputError
from trtlab.core.study_data import Build
from trtlab.core.version import __version__


class CachedBuilds:
    """The builds of one model. `files` are all that they read."""

    def __init__(self, files: Iterable[Path], enabled: bool, listener: Listener) -> None:
        self._files, self.enabled, self._listener = tuple(files), enabled, listener
        self._content, self._written = "", [-1]

    def read_files(self) -> None:
        """Take their digest, unless it is current. Do it while waiting for something else."""
        if self.enabled and (written := self._write_times()) != self._written:
            try:
                self._content, self._written = cache_key(self._files), written
            except OSError as error:
                raise InputError(f'Cannot read "{error.filename}": {error.strerror}.') from None

    def build(
        self,
        call: Callable[[str, BuildRequest], Build],
        request: BuildRequest,
        environment: Environment,
        then: Callable[[Path], object] = lambda plan: None,
    ) -> Build:
        """Put the plan at the request's target, by a worker's `call` unless it is cached.

        `then` gets the plan once it is there, while the cache is being written.
        """
        self.read_files()
        key = self._key(request, environment)
        # A timing cache that does not exist yet is wanted as a result, and only a build makes one.
        must_build = (
            request.timing_cache and not request.timing_cache.exists() and environment.backend != "rtx"
        )
        if self.enabled and not must_build and (found := EngineCache().fetch(key, request.target)):
            then(request.target)
            return replace(found, cached=True)
        build = call("build", request)
        if not self.enabled or self._written != self._write_times():  # It was exported again meanwhile.
            then(request.target)
            return build
        name = request.name + " (traced)" * request.traced
        with ThreadPoolExecutor(1) as pool:
            stored = pool.submit(EngineCache().store, key, request.target, name, environment, build)
            then(request.target)
        if not stored.result():
            self._listener.notice(UNWRITABLE_CACHE)
        return build

    def _key(self, request: BuildRequest, environment: Environment) -> str:
        arrays = [item for batch in request.calibration for item in batch.items()]
        data = [(name, array.shape, hashlib.sha256(array.tobytes()).hexdigest()) for name, array in arrays]
        facts = (
            environment.runtime,
            environment.platform,
            environment.device,
            environment.compute_capability,
        )
        wanted = (request.settings, request.profiles, request.traced, data)
        return cache_key((), __version__, self._content, facts, wanted)

    def _write_times(self) -> list[int]:
        return [path.stat().st_mtime_ns if path.exists() else 0 for path in self._files]
