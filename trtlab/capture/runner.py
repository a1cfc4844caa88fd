"""One model or engine, warm in one worker process, and the study of it so far."""

from __future__ import annotations

import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trtlab.capture import followups, notices
from trtlab.capture.building.cached_build import CachedBuilds
from trtlab.capture.building.choices import calibration_for, profiles_for
from trtlab.capture.building.opsets import minding_opset
from trtlab.capture.client.process import WorkerProcess
from trtlab.capture.client.workers import Workers
from trtlab.capture.shared.backends import Job, installed_runtimes, is_installed
from trtlab.capture.shared.events import Listener, Progress
from trtlab.capture.shared.layer_listing import describe_layers
from trtlab.capture.shared.protocol import BuildRequest, Loaded
from trtlab.capture.source import Source, built_by, on_disk, open_source, plugin_files, read_source
from trtlab.core.dims.axes import find_axes
from trtlab.core.dims.profiles import profiles_holding, resolve_shape
from trtlab.core.dims.shapes import Shape
from trtlab.core.errors import CancelledError, InputError, SetupError, TrtlabWarning
from trtlab.core.memory import MemorySample
from trtlab.core.settings import BACKENDS, BuildSettings, MeasureSettings, one_of, whole_number
from trtlab.core.study_data import StudyData
from trtlab.core.version import __version__
from trtlab.formats.atomic import atomic_write, check_writable
from trtlab.network.feeds import Feeds, check_feeds


class Runner(Listener):
    """Checks its arguments when it is made; `open` does the work. Close it to free the GPU.

    With no profiles it chooses one, which covers `shapes` if there are any.
    One thread drives a runner. Any thread may read `data` or call `close`, which cancels the work.
    """

    def __init__(
        self,
        model: Any,
        profiles: Any = None,
        settings: BuildSettings | None = None,
        *,
        shapes: Any = None,
        backend: str = "auto",
        device: int = 0,
        timing_cache: Any = None,
        cache: bool = True,
        calibration: Any = None,
        plugins: Any = None,
        build_only: bool = False,
        listener: Listener | None = None,
    ) -> None:
        self._listener = listener or Listener()
        self.verbose = self._listener.verbose
        self._settings = settings or BuildSettings()
        backend = one_of("backend", backend, BACKENDS)
        self._device = whole_number("device", device, 0, 1023)
        self._timing_cache = None if timing_cache is None else check_writable(timing_cache).absolute()
        self._plugins = plugin_files(plugins)
        self._began = time.time()
        self._plan: Path | None = None
        with ExitStack() as unless_made:
            self._folder = tempfile.TemporaryDirectory(prefix="trtlab-", ignore_cleanup_errors=True)
            self._scratch = Path(unless_made.enter_context(self._folder))
            path, name = on_disk(model, self._scratch)
            self._workers = Workers(
                Job(backend, self._device, build_only, built_by(path), self._plugins), self
            )
            unless_made.callback(self._workers.close)
            self._source = source = read_source(path, name)
            self.builds = CachedBuilds((source.path, *source.external_data, *self._plugins), cache, self)
            self._may_build = backend != "cpu" and not self.is_engine and bool(installed_runtimes())
            checked = profiles_for(source, profiles, shapes)
            self.data = StudyData(
                source.name, inputs=source.inputs, profiles=checked, trtlab_version=__version__
            )
            self._calibration = calibration_for(source, self._settings.precision, checked, calibration)
            self._given_calibration = calibration is not None
            self.chose_profile = profiles is None and bool(find_axes(source.inputs))
            if self.chose_profile:
                self._tell(notices.chosen_profile(checked[0]))
            unless_made.pop_all()

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_engine(self) -> bool:
        """Whether it was given a serialized engine, whose inputs and profiles are known only after `load`."""
        return self._source.engine_backend is not None

    @property
    def alive(self) -> bool:
        return self._workers.alive

    def open(self) -> StudyData:
        """Start, build and load."""
        self.start()
        self.build()
        return self.load()

    def start(self) -> None:
        """Wait for the worker to choose the runtime."""
        if self._may_build:
            self.builds.read_files()
        choice, environment = self._workers.started()
        created = datetime.now(timezone.utc).isoformat(timespec="seconds")
        self.data = replace(self.data, environment=environment, created=created)
        if choice.reason:
            self.notice(f"Measuring on the CPU with ONNX Runtime, because {choice.reason}.")
        if choice.surprising:
            warnings.warn(
                f"These figures are the CPU's, although TensorRT is installed: {choice.reason}. Start a "
                "container with `--gpus all`, or choose the cpu backend if that is what you want.",
                TrtlabWarning,
                stacklevel=3,
            )
        unused = self._settings.changed() + ["timing_cache"] * (self._timing_cache is not None)
        unused += ["calibration"] * self._given_calibration
        if environment.is_cpu:
            unused += ["device"] * bool(self._device) + ["plugins"] * bool(self._plugins)
            self._tell(notices.ignored(unused, "The CPU builds no engine"))
        elif self.is_engine:
            self._tell(notices.ignored(unused, "The engine is already built"))

    def build(self, save_to: Any = None) -> None:
        """Build the engine, if there is one to build, and write it to `save_to` if that is given."""

        def made(plan: Path) -> None:
            self._plan = plan
            if save_to is not None:
                self.save_engine(save_to)

        if self.is_engine:
            made(self._source.path)
        elif self.data.environment.is_cpu:
            self._tell(["No engine was saved, since the CPU backend builds none."] * (save_to is not None))
        else:
            request = self.build_request()
            self._tell(notices.about_calibration(request, self._given_calibration))
            with (
                self._phase(f"Building {request.name} with {self.data.environment.runtime}"),
                minding_opset(self._source, self.call("newest_opset"), self),
            ):
                build = self.builds.build(self.call, request, self.data.environment, made)
            self.data = replace(self.data, build=build)
            for converted in self._scratch.glob("measured.*.onnx*"):
                converted.unlink()
            if build.cached:
                self.notice(
                    "The engine came from the cache, so nothing was built. Turn the cache off to build anew."
                )

    def load(self) -> StudyData:
        """Load and inspect the engine, or on the CPU the model."""
        loaded: Loaded
        environment = self.data.environment
        with self._phase(f"Loading {self.data.name}"):
            if environment.is_cpu:
                loaded = self.call("load_model", self._source.path, self.data.profiles, self._scratch)
            else:
                if self.data.build is not None and not self.data.build.cached:
                    self._workers.restart()  # So that the builder's memory is in no figure.
                cached_as = self.data.name if self.builds.enabled else None
                loaded, environment = self.call("load_engine", self._plan, self.data.profiles, cached_as)
        inputs = loaded.inputs
        if not self.is_engine:
            # The model has the names of the dims, and the engine the types: TensorRT 8 narrows INT64.
            types = {spec.name: spec.dtype for spec in loaded.inputs}
            inputs = tuple(replace(spec, dtype=types.get(spec.name, spec.dtype)) for spec in self.data.inputs)
        self.data = replace(
            self.data,
            environment=environment,
            inputs=inputs,
            outputs=loaded.outputs,
            profiles=loaded.profiles,
            layers=loaded.layers,
            memory=loaded.memory,
        )
        self._tell(notices.about_engine(self.data) + notices.about_sizing(self._source.sizing))
        if self.verbose:
            whose = "ONNX Runtime's view on the CPU" if environment.is_cpu else "The inspector's view"
            self.detail(describe_layers(f"{whose} after the build, with no shape bound:", loaded.layers))
        return self.data

    def save_engine(self, path: Any) -> Path:
        """Write the very engine that is measured."""
        if self._plan is None:
            raise InputError("There is no engine to save, since the CPU backend builds none.")
        if self._workers.closed:
            raise CancelledError("The engine is gone, since its runner was closed. Build it again.")
        with self._plan.open("rb") as plan, atomic_write(path) as file:
            shutil.copyfileobj(plan, file)
        return Path(path).expanduser()

    def measure(
        self,
        shape: Any,
        profile: int | None = None,
        settings: MeasureSettings | None = None,
        inputs: Any = None,
    ) -> StudyData:
        """Measure a shape, in the first profile that holds it unless one is named."""
        settings = settings or MeasureSettings()
        self.check_settings(settings)
        measured = self.call("measure", self.data.inputs, *self.prepare(shape, profile, inputs), settings)
        data = self.data.with_measurement(measured.measurement)
        self.data = data if measured.layers is None else replace(data, layers=measured.layers)
        return self.data

    def infer(self, shape: Any, profile: int | None = None, inputs: Any = None) -> Feeds:
        """The outputs of one run."""
        outputs: Feeds = self.call("infer", self.data.inputs, *self.prepare(shape, profile, inputs))
        return outputs

    def keep_kernels(self) -> None:
        """Put the kernels that TensorRT-RTX has compiled so far in the cache on disk."""
        self.call("keep_kernels")

    def find_dims(self, inputs: Any = None) -> StudyData:
        """Add the dims that the inspector left at -1, at the shapes measured so far."""
        followups.find_dims(self, inputs)
        return self.data

    def check_accuracy(self, inputs: Any = None, reference: Any = None) -> StudyData:
        """Add the outputs' errors at the shapes measured so far, against this model or a `reference` one."""
        followups.check_accuracy(self, self.reference_source(reference), inputs)
        return self.data

    def reference_source(self, reference: Any) -> Source:
        if self._workers.closed:
            raise CancelledError("The work was cancelled.")
        source = self._source if reference is None else open_source(reference, self._scratch, "reference")
        if source.engine_backend is not None:
            raise InputError(
                f'"{source.name}" is an engine. To check accuracy, give the path of its ONNX model.'
            )
        return source

    @contextmanager
    def second_worker(self, phase: str, on_cpu: bool = False) -> Iterator[WorkerProcess]:
        """A started worker beside the first, which `close` ends too."""
        with self._phase(phase), self._workers.second(on_cpu) as worker:
            yield worker

    def check_settings(self, settings: MeasureSettings) -> None:
        """Refuse, or give notice of, what the chosen runtime cannot measure."""
        if self.data.environment.is_cpu:
            unused = [name for name in ("transfers", "cuda_graph") if getattr(settings, name)]
            self._tell(notices.ignored(unused, "There is no GPU"))
        elif settings.cuda_graph and not is_installed("cuda.bindings"):
            raise SetupError(
                "CUDA graphs need cuda-bindings, as PyCUDA has none. Run `pip install cuda-bindings`."
            )

    def close(self) -> None:
        self._workers.close()
        self._folder.cleanup()

    def progress(self, progress: Progress) -> None:
        self._listener.progress(progress)

    def notice(self, text: str) -> None:
        if text not in self.data.notices:
            self.data = self.data.with_notice(text)
            self._listener.notice(text)

    def log(self, line: str) -> None:
        self._listener.log(line)

    def detail(self, text: str) -> None:
        self._listener.detail(text)

    def memory(self, sample: MemorySample) -> None:
        sample = replace(sample, seconds=round(sample.seconds - self._began, 3))
        self.data = replace(self.data, timeline=(*self.data.timeline, sample))

    def build_request(self) -> BuildRequest:
        source = self._source
        return BuildRequest(
            name=self.data.name,
            model=source.path,
            inputs=source.inputs,
            profiles=self.data.profiles,
            settings=self._settings,
            target=self._scratch / "measured.engine",
            timing_cache=self._timing_cache,
            quantized=source.quantized,
            sizing=source.sizing,
            calibration=self._calibration,
        )

    def prepare(self, given: Any, profile: int | None, inputs: Any) -> tuple[int, Shape, Feeds]:
        """The profile, the shape and the user's data for it, all checked."""
        shape = resolve_shape(self.data.inputs, given)
        holding = profiles_holding(self.data.profiles, shape)
        if profile is not None and profile not in holding:
            raise InputError(f"Profile {profile} does not hold that shape. These do: {holding}.")
        feeds = inputs(dict(shape)) if callable(inputs) else inputs
        index = holding[0] if profile is None else profile
        return index, shape, {} if feeds is None else check_feeds(self.data.inputs, feeds)

    def call(self, method: str, *arguments: Any) -> Any:
        return self._workers.call(method, *arguments)

    def _tell(self, texts: list[str]) -> None:
        for text in texts:
            self.notice(text)

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        self.progress(Progress(name))
        try:
            yield
        finally:
            self.progress(Progress(name, finished=True))
