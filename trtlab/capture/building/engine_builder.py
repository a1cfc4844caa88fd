"""The builds of one model: the engine to measure, and the traced one that reports its tensors' dims."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trtlab.capture import notices
from trtlab.capture.building.cached_build import CachedBuilds
from trtlab.capture.building.choices import calibration_for
from trtlab.capture.building.opsets import explain_newer_opset
from trtlab.capture.building.typing_notices import about_typing
from trtlab.capture.shared.events import Listener, report_phase
from trtlab.capture.shared.protocol import BuildRequest, WorkerCalls
from trtlab.capture.source import Source
from trtlab.core.dims.profiles import Profile
from trtlab.core.options.settings import BuildSettings
from trtlab.core.study.study_data import Build, StudyData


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
    ) -> None:
        self.source = source
        self.scratch = scratch
        self.cache = cache
        self._settings = settings
        self._timing_cache = timing_cache
        self._calibration = calibration_for(source, settings.precision, profiles, calibration)
        self._user_gave_calibration = calibration is not None
        self._listener = listener

    def options_given(self) -> list[str]:
        """The names of the build's options that the user set."""
        names = self._settings.changed()
        if self._timing_cache is not None:
            names.append("timing_cache")
        if self._user_gave_calibration:
            names.append("calibration")
        return names

    def build(self, worker: WorkerCalls, data: StudyData, on_plan: Callable[[Path], None]) -> Build:
        """Build the engine to measure, or take it from the cache. `on_plan` gets its file."""
        request = self._request(data)
        notices.tell(self._listener, notices.about_calibration(request, self._user_gave_calibration))
        with (
            report_phase(self._listener, f"Building {request.name} with {data.environment.runtime}"),
            explain_newer_opset(self.source, worker.newest_opset(), self._listener),
        ):
            build = self.cache.build(worker, request, data.environment, on_plan)
        notices.tell(self._listener, about_typing(build, self.source.half_types))
        for converted_model in self.scratch.glob("measured.*.onnx*"):
            converted_model.unlink()
        return build

    def build_traced(self, worker: WorkerCalls, data: StudyData) -> Path:
        """Build the same engine with its unfused tensors marked as debug tensors, and give its file."""
        request = replace(self._request(data), traced=True, target=self.scratch / "traced.engine")
        self.cache.build(worker, request, data.environment)
        return request.target

    def _request(self, data: StudyData) -> BuildRequest:
        return BuildRequest(
            name=data.name,
            model=self.source.path,
            inputs=self.source.inputs,
            profiles=data.profiles,
            settings=self._settings,
            target=self.scratch / "measured.engine",
            timing_cache=self._timing_cache,
            quantized=self.source.quantized,
            half_types=self.source.half_types,
            strong_typing_needs=self.source.strong_typing_needs,
            sizing=self.source.sizing,
            calibration=self._calibration,
        )
