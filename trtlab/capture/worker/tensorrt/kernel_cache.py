"""TensorRT-RTX's runtime cache, kept on disk so that the next process need not compile the kernels again."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from trtlab.capture.shared.cache import EngineCache, cache_key
from trtlab.core.environment import Environment


class KernelCache:
    """One engine's. It looks the plan up on a thread, so make it before the engine is deserialized."""

    def __init__(self, plan: memoryview, name: str, environment: Environment) -> None:
        self._name, self._environment = name, environment
        facts = ("kernels", environment.runtime, environment.device, environment.cuda)
        pool = ThreadPoolExecutor(1)
        self._key = pool.submit(cache_key, [plan], *facts)
        pool.shutdown(wait=False)

    def fill(self, runtime_cache: Any) -> bool:
        """Whether earlier kernels were put in. The runtime refuses those that do not suit this machine."""
        saved = EngineCache().read(self._key.result()) or b""
        warm = bool(saved and runtime_cache.deserialize(saved))
        self._runtime_cache, self._saved_bytes = runtime_cache, len(saved) if warm else 0
        return warm

    def keep(self) -> bool:
        """Write the cache if it has grown. False if it cannot be written."""
        serialized = self._runtime_cache.serialize()
        if serialized is None or serialized.nbytes <= self._saved_bytes:
            return True
        self._saved_bytes = serialized.nbytes
        return EngineCache().store(self._key.result(), memoryview(serialized), self._name, self._environment)
