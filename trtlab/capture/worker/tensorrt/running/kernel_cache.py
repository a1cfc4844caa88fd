"""TensorRT-RTX's runtime cache, kept on disk so that the next process need not compile the kernels again."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from trtlab.capture.shared.cache import EngineCache, cache_key
from trtlab.core.environment import Environment


class KernelCache:
    """One engine's compiled kernels on disk.

    Its key is a hash of the plan, computed on a thread. Make it before deserializing, so the two overlap.
    """

    def __init__(self, plan: memoryview, name: str, environment: Environment) -> None:
        self._name = name
        self._environment = environment
        pool = ThreadPoolExecutor(1)
        self._key = pool.submit(
            cache_key, [plan], "kernels", environment.runtime, environment.device, environment.cuda
        )
        pool.shutdown(wait=False)

    def load_into(self, runtime_cache: Any) -> bool:
        """Load the saved kernels into an IRuntimeCache, and say whether there were any that it took.

        The runtime refuses those that do not suit this machine.
        """
        saved = EngineCache().read(self._key.result())
        self._runtime_cache = runtime_cache
        self._saved_bytes = 0
        if not saved or not runtime_cache.deserialize(saved):
            return False
        self._saved_bytes = len(saved)
        return True

    def save(self) -> bool:
        """Save the runtime cache if it has grown. False if it cannot be written."""
        serialized = self._runtime_cache.serialize()
        if serialized is None or serialized.nbytes <= self._saved_bytes:
            return True
        self._saved_bytes = serialized.nbytes
        return EngineCache().store(self._key.result(), memoryview(serialized), self._name, self._environment)
