"""Parsing and building cuts of a model, within the search's limits. A crash costs only a new worker."""

from __future__ import annotations

import time
from pathlib import Path
from typing import NamedTuple

import onnx
from msgspec.structs import replace

from trtlab.capture.building.crashes import death_as_failed_build
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Progress
from trtlab.capture.shared.protocol import BuildRequest, ParsedFile, Refusal
from trtlab.capture.source import read_source
from trtlab.core.diagnosis.blockers import BuildFailure
from trtlab.core.dims.profiles import Profile
from trtlab.core.errors import InputError, RunError
from trtlab.core.options.settings import BuildSettings
from trtlab.network.graph import all_nodes

PHASE = "Looking for what stops the build"
#: The builder flags that a strongly typed build takes only as a wish for a converted model.
_PRECISION_FLAGS = ("FP16", "BF16", "INT8")


class Limits(NamedTuple):
    """No trial begins once either is reached."""

    builds: int = 200
    seconds: float = 600


class LimitReachedError(Exception):
    """The search has used up its builds or its time."""


class Trial(NamedTuple):
    """The outcome of one build. With neither field set, the cut could not be tried."""

    builds: bool = False
    failure: BuildFailure | None = None


class Trials:
    """Cuts are written to `folder`, where the whole model's weights are."""

    def __init__(self, runner: Runner, parsed: ParsedFile, folder: Path, limits: Limits) -> None:
        self._runner = runner
        self._request = runner.build_request()
        self._parsed = parsed
        self._path = folder / "cut.onnx"
        self._limits = limits
        self._deadline = time.monotonic() + limits.seconds
        self._trial_count = 0
        self.build_count = 0

    def dropped_options(self) -> list[str]:
        """The user's options that no cut is built with, since they speak of the whole model."""
        settings = self._request.settings
        names = [name for name in ("input_formats", "output_formats") if getattr(settings, name)]
        if settings.io_precision and not self._parsed.strongly_typed:
            names.append("io_precision")
        if self._request.configure is not None:
            names.append("configure")
        return names

    def parse(self, model: onnx.ModelProto) -> tuple[Refusal, ...] | None:
        """What the parser complains of, or None if it crashes."""
        self._begin(model)
        try:
            file = replace(self._parsed, path=self._path)
            return self._runner.workers.first.parse(file, self._request.settings)
        except RunError as error:
            if error._exit_code is None:
                raise
            self._runner.workers.restart()
            return None

    def build(self, model: onnx.ModelProto, profiles: tuple[Profile, ...]) -> Trial:
        if self.build_count >= self._limits.builds:
            raise LimitReachedError
        self._begin(model)
        self.build_count += 1
        try:
            with death_as_failed_build():
                self._runner.workers.first.build(self.request_for(model, self._path, profiles))
        except (InputError, RunError) as error:
            if isinstance(error, RunError) and error._exit_code is not None:
                self._runner.workers.restart()
            elif not self._runner.alive:  # It was stopped from outside.
                raise
            return Trial(failure=error._build_failure)
        return Trial(builds=True)

    def request_for(self, model: onnx.ModelProto, path: Path, profiles: tuple[Profile, ...]) -> BuildRequest:
        """The build of a cut, which is saved at `path`, with the flags of the whole model's build."""
        source = read_source(path, path.name)
        return BuildRequest(
            name=source.name,
            model=path,
            inputs=source.inputs,
            profiles=profiles,
            settings=self._settings_for(model),
            target=self._path.with_suffix(".engine"),
            quantized=source.quantized,
            half_types=source.half_types,
            sizing=source.sizing,
            calibration_cache=self._request.calibration_cache,
            compute_capability=self._request.compute_capability,
        )

    def _settings_for(self, model: onnx.ModelProto) -> BuildSettings:
        """A cut is already pruned, quantized and converted, and must not be so again."""
        settings = replace(self._request.settings, io_precision=(), input_formats=(), output_formats=())
        if settings.sparsity == "force":
            settings = replace(settings, sparsity="enable")
        if self._parsed.strongly_typed:
            flags = tuple(flag for flag in settings.builder_flags if flag not in _PRECISION_FLAGS)
            return replace(settings, strongly_typed=True, precision="fp32", keep_fp32=(), builder_flags=flags)
        if settings.precision in ("int8", "fp8") and self._request.calibration_cache is None:
            settings = replace(settings, precision="fp32")  # Its Q/DQ nodes set the flag.
        present = {node.name for node in all_nodes(model.graph)}
        return replace(settings, keep_fp32=tuple(name for name in self._parsed.kept_nodes if name in present))

    def _begin(self, model: onnx.ModelProto) -> None:
        if time.monotonic() >= self._deadline:
            raise LimitReachedError
        self._runner.listener.progress(Progress(PHASE, self._trial_count))
        self._trial_count += 1
        self._path.write_bytes(model.SerializeToString())
