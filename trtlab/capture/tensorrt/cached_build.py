"""A build that the engine cache may answer."""

from __future__ import annotations

import hashlib

from msgspec.structs import replace

from trtlab.capture.cache import EngineCache, cache_key
from trtlab.capture.events import BuildRequest, Listener
from trtlab.capture.notices import UNWRITABLE_CACHE
from trtlab.capture.tensorrt.callbacks import Log
from trtlab.capture.tensorrt.compat import Api
from trtlab.core.environment import Environment
from trtlab.core.study_data import Build
from trtlab.core.version import __version__


def cached_build(
    api: Api, log: Log, listener: Listener, environment: Environment, request: BuildRequest
) -> Build:
    if not request.cache:
        return _build(api, log, listener, request)
    cache, written = EngineCache(), _write_times(request)
    facts = (environment.runtime, environment.platform, environment.device, environment.compute_capability)
    wanted = (request.settings, request.profiles, request.traced, _digests(request))
    key = cache_key(request.files + request.plugins, __version__, facts, wanted)
    # A timing cache that does not exist yet is wanted as a result, and only a build makes one.
    if request.timing_cache is None or request.timing_cache.exists() or api.compiles_at_run_time:
        found = cache.fetch(key, request.target)
        if found is not None:
            return replace(found, cached=True)
    build = _build(api, log, listener, request)
    is_stale = written != _write_times(request)  # The model was exported again meanwhile.
    name = request.name + " (traced)" * request.traced
    if not is_stale and not cache.store(key, request.target, name, environment, build):
        listener.notice(UNWRITABLE_CACHE)
    return build


def _build(api: Api, log: Log, listener: Listener, request: BuildRequest) -> Build:
    from trtlab.capture.tensorrt.builder import build_engine  # A hit needs none of its imports.

    return build_engine(api, log, listener, request)


def _write_times(request: BuildRequest) -> list[int]:
    return [path.stat().st_mtime_ns for path in request.files]


def _digests(request: BuildRequest) -> list[tuple[str, tuple[int, ...], str]]:
    """The calibration data, in short."""
    arrays = [item for batch in request.calibration for item in batch.items()]
    return [(name, array.shape, hashlib.sha256(array.tobytes()).hexdigest()) for name, array in arrays]
