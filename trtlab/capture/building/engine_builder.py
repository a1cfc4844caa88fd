"""The builds of one model: the engine to measure, and the traced one that reports its tensors' dims."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trtlab.capture import notices
from trtlab.capture.building.cached_build import CachedBuilds
from trtlab.capture.building.choices import calibration_for
from trtlab.capture.building.crashes import death_as_failed_build
from trtlab.capture.building.opsets import explain_newer_opset
from trtlab.capture.building.option_notices import about_build, check_measurable
from trtlab.capture.building.packing import pack_function
from trtlab.capture.building.type_checks import check_types
from trtlab.capture.building.typing_notices import about_typing
from trtlab.capture.shared.backends import Job
from trtlab.capture.shared.events import Listener, report_phase
from trtlab.capture.shared.loading_options import LoadOptions
from trtlab.capture.shared.protocol import BuildRequest, WorkerCalls
from trtlab.capture.source import Source
from trtlab.core.dims.profiles import Profile
from trtlab.core.options.settings import BuildSettings
from trtlab.core.study.study_data import Build, StudyData
from trtlab.formats.samples.derived import is_users_data
from trtlab.formats.samples.reading import Samples
from trtlab.formats.source import read_head, user_path
from trtlab.network.feeds import Feeds


class EngineBuilder:
    """Holds all that a build needs, and has a worker do it. Plans are written to the `scratch` folder."""

    def __init__(
        self,
        source: Source,
        profiles: tuple[Profile, ...],
        settings: BuildSettings,
        *,
        scratch: Path,
        timing_cache: Path | None,
        calibration: Any,
        cache: CachedBuilds,
        listener: Listener,
        calibration_cache: Any = None,
        configure: Any = None,
        weight_streaming_budget: int | str | None = None,
        job: Job | None = None,
    ) -> None:
        self.source = source
        self.scratch = scratch
        self.cache = cache
        self._settings = settings
        self._timing_cache = timing_cache
        self._calibration_cache = _existing_file(calibration_cache)
        notices.tell(listener, check_types(source, settings, self._calibration_cache))
        self._calibration: tuple[Feeds, ...] = ()
        if calibration_cache is None:
            self._calibration = calibration_for(source, settings.precision, profiles, calibration)
        self._configure = pack_function(configure)
        self._budget = weight_streaming_budget
        self._job = job or Job()
        self._user_gave_calibration = is_users_data(calibration)
        self._calibration_name = _name_of_data(calibration)
        self._listener = listener

    def options_given(self) -> list[str]:
        """The names of the build's options that the user set."""
        names = [name for name in self._settings.changed() if name != "part"]  # The CPU takes a part too.
        if self._timing_cache is not None:
            names.append("timing_cache")
        if self._user_gave_calibration:
            names.append("calibration")
        if self._calibration_cache is not None:
            names.append("calibration_cache")
        if self._configure is not None:
            names.append("configure")
        if self._budget is not None:
            names.append("weight_streaming_budget")
        return names

    def prediction_request(self, data: StudyData) -> BuildRequest:
        """The build that the CPU backend does not make, and whose outputs it can predict."""
        return replace(self.request(data), target=self.scratch / "predicted.engine")

    def load_options(self) -> LoadOptions:
        """How to load the engine: the one that is built here, or the user's saved one."""
        return LoadOptions(not self.source.is_engine, self._settings.dla_core, self._budget)

    def build(self, worker: WorkerCalls, data: StudyData, on_plan: Callable[[Path], None]) -> Build:
        """Build the engine to measure, or take it from the cache. `on_plan` gets its file."""
        request = self.request(data)
        if not self._job.build_only:
            check_measurable(request.settings.builder_flags)
            worker.check_load_options(self.load_options())
        notices.tell(self._listener, notices.about_calibration(request, self._user_gave_calibration))
        with (
            report_phase(self._listener, f"Building {request.name} with {data.environment.runtime}"),
            explain_newer_opset(self.source, worker.newest_opset(), self._listener),
            death_as_failed_build(),
        ):
            build = self.cache.build(worker, request, data.environment, on_plan)
        build = self._with_names(build)
        if not self._job.build_only:
            check_measurable(build.flags)
        notices.tell(
            self._listener, about_build(build, data.environment.backend, self._job.build_only, self._budget)
        )
        notices.tell(self._listener, about_typing(build, self.source.half_types))
        for converted_model in self.scratch.glob("measured.*.onnx*"):
            converted_model.unlink()
        return build

    def build_traced(self, worker: WorkerCalls, data: StudyData) -> Path:
        """Build the same engine with its unfused tensors marked as debug tensors, and give its file."""
        request = replace(self.request(data), traced=True, target=self.scratch / "traced.engine")
        self.cache.build(worker, request, data.environment)
        return request.target

    def _with_names(self, build: Build) -> Build:
        """Name the user's function and files. A cached build may have had the same ones under other names."""
        build = replace(build, plugins=tuple(_file_name(path) for path in self._job.plugins))
        if self._configure is not None:
            build = replace(build, configure=self._configure.name)
        if self._calibration_cache is not None:
            build = replace(build, calibration_cache=_file_name(self._calibration_cache))
        if self._calibration:
            build = replace(build, calibration=self._calibration_name)
        return build

    def _settings_in_force(self) -> BuildSettings:
        """The settings, with the options that a budget or TensorRT's own flag asks for too."""
        settings = self._settings
        if self._budget is not None or "WEIGHT_STREAMING" in settings.builder_flags:
            settings = replace(settings, weight_streaming=True)
        if "VERSION_COMPATIBLE" in settings.builder_flags:
            settings = replace(settings, version_compatible=True)
        return settings

    def request(self, data: StudyData) -> BuildRequest:
        """What the worker is asked for, to build the engine to measure."""
        return BuildRequest(
            name=data.name,
            model=self.source.path,
            inputs=self.source.inputs,
            profiles=data.profiles,
            settings=self._settings_in_force(),
            target=self.scratch / "measured.engine",
            timing_cache=self._timing_cache,
            quantized=self.source.quantized,
            half_types=self.source.half_types,
            strong_typing_needs=self.source.strong_typing_needs,
            sizing=self.source.sizing,
            calibration=self._calibration,
            calibration_cache=self._calibration_cache,
            compute_capability=data.environment.compute_capability,
            configure=self._configure,
        )


def _existing_file(path: Any) -> Path | None:
    if path is None:
        return None
    read_head(path)  # Refuses a file that cannot be read.
    return user_path(path).absolute()


def _file_name(path: Any) -> str:
    """A file's name as a study stores it: without its folder, and in valid UTF-8."""
    return user_path(path).name.encode(errors="replace").decode()


def _name_of_data(calibration: Any) -> str | None:
    if not is_users_data(calibration):
        return None
    if isinstance(calibration, Samples) and calibration.path is not None:
        return _file_name(calibration.path)
    if isinstance(calibration, str | os.PathLike):
        return _file_name(calibration)
    return "arrays"
