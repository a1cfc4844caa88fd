"""Serving on the CPU: an instance is a thread, and all share one ONNX Runtime session and its cores."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from trtlab.capture.worker.cpu.session import CpuSession
from trtlab.capture.worker.serving.interface import Batch, LoadedInstances, NoGraphError
from trtlab.network.feeds import Feeds


class CpuInstance:
    """`Instance` describes the methods."""

    _result: Future[Feeds]

    def __init__(self, session: CpuSession, finished: threading.Event) -> None:
        self._session = session
        self._finished = finished
        self._thread = ThreadPoolExecutor(1)
        self._batches: Sequence[Batch] = ()

    def load(self, batches: Sequence[Batch]) -> None:
        self._batches = batches
        for index in range(len(batches)):
            self.dispatch(index)
            self._result.result()

    def dispatch(self, index: int) -> None:
        self._result = self._thread.submit(self._session.infer, *self._batches[index])
        self._result.add_done_callback(lambda _: self._finished.set())

    def is_done(self) -> bool:
        if not self._result.done():
            return False
        self._result.result()  # Raises the run's error, if it had one.
        return True

    def read_outputs(self) -> Feeds:
        """An output can also be a sequence or a map, which is left out."""
        outputs = self._result.result()
        return {name: value for name, value in outputs.items() if isinstance(value, np.ndarray)}


class CpuPool:
    """`Pool` describes the methods. The host sleeps between events, since the runs need its core."""

    spins = False

    def __init__(self, session: CpuSession) -> None:
        self._session = session
        self._finished = threading.Event()
        self._instances: list[CpuInstance] = []

    def load(self, batches: Sequence[Batch], count: int, cuda_graph: bool) -> LoadedInstances:
        if cuda_graph:
            raise NoGraphError("ONNX Runtime on the CPU has no CUDA graphs.")
        while len(self._instances) < count:
            self._instances.append(CpuInstance(self._session, self._finished))
        instances = self._instances[:count]
        for instance in instances:
            instance.load(batches)
        return LoadedInstances(instances)

    def wait(self, seconds: float) -> None:
        self._finished.wait(seconds)
        self._finished.clear()

    def state(self, since: float) -> None:
        return None

    def memory(self) -> None:
        return None
