"""TensorRT-RTX's runtime cache, kept on disk so that the next process need not compile the kernels again."""

from __future__ import annotations

from typing import Any

from trtlab.capture.cache import EngineCache, cache_key
from trtlab.core.environment import Environment


class KernelCache:
    """Fills an empty runtime cache from the disk. Make it before the first execution context."""

    def __init__(self, runtime_cache: Any, plan: memoryview, name: str, environment: Environment) -> None:
        self._runtime_cache, self._name, self._environment = runtime_cache, name, environment
        self._key = cache_key([plan], "kernels", environment.runtime, environment.device, environment.cuda)
        saved = EngineCache().read(self._key) or b""
        #: Whether earlier kernels were found. The runtime refuses those that do not suit this machine.
        self.warm = bool(saved and runtime_cache.deserialize(saved))
        self._saved_bytes = len(saved) if self.warm else 0

    def keep(self) -> bool:
        """Write the cache if it has grown. False if it cannot be written."""
        serialized = self._runtime_cache.serialize()
        if serialized is None or serialized.nbytes <= self._saved_bytes:
            return True
        self._saved_bytes = serialized.nbytes
        return EngineCache().store(self._key, memoryview(serialized), self._name, self._environment)
