"""From a module and its example inputs to an ONNX file, and the arguments that go with that file."""

from __future__ import annotations

import io
import logging
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trtlab.core.dims.default_profile import covering_profile, default_profile
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec, format_dims
from trtlab.core.errors import InputError, SetupError
from trtlab.formats.samples.reading import Samples
from trtlab.network.model_file import read_model
from trtlab.network.pytorch.arguments import ForwardCall
from trtlab.network.pytorch.borrowing import random_state_kept
from trtlab.network.pytorch.detection import is_script, module_name, unwrapped
from trtlab.network.pytorch.dim_names import named_inputs
from trtlab.network.pytorch.dim_plan import DimPlan, editable_inputs, plan_dims, static_plan
from trtlab.network.pytorch.exporters import export_python, export_script
from trtlab.network.pytorch.flat_module import example_tensors, type_name
from trtlab.network.signature import model_inputs


class Export(NamedTuple):
    """An exported module. Its profiles, shapes and inputs are in the ONNX model's terms."""

    path: Path
    profiles: list[Profile] | None
    shapes: Any
    inputs: Any
    notices: tuple[str, ...]


class ModuleWithInputs:
    """A module, and the user's data for it. Making this checks the data, and exports nothing."""

    def __init__(self, module: Any, inputs: Any) -> None:
        self.name = module_name(module)
        self._module = unwrapped(module)
        self._call = ForwardCall(self._module, is_exact=isinstance(inputs, tuple))
        if inputs is None or callable(inputs):
            raise InputError(f"{self.name} needs example inputs to be exported. {self._call.how_to_give()}")
        with random_state_kept():  # A DataLoader draws a seed, even if it does not shuffle.
            self._samples = Samples(inputs, prepare=self._call.tensors_in)
            #: The shape of each sample.
            self.sample_shapes = [self._shape_of_sample(index) for index in range(len(self._samples))]
            example = example_tensors(self._module, self._call)
        types = {name: type_name(tensor) for name, tensor in example.items()}
        #: The inputs, with a name for every dim.
        self.named_inputs = named_inputs(self.sample_shapes[0], types)
        self._given = inputs

    def calibration_from(self, given: Any) -> Any:
        """Calibration data by input name, from samples in any form that `inputs` may have."""
        if given is self._given and not self._samples.is_single:
            return self._samples
        if given is None or isinstance(given, str | os.PathLike):
            return given
        names = self._call.example.keys()
        nested = {name.partition(".")[0] for name in names if "." in name}
        call = ForwardCall(self._module, is_exact=isinstance(given, tuple))

        def by_input(sample: Any) -> Any:
            is_by_name = isinstance(sample, Mapping) and sample.keys() & names
            if is_by_name and not nested & sample.keys():
                return sample
            tensors = call.tensors_in(sample)
            if tensors.keys() & names:
                return tensors
            return dict(zip(names, tensors.values(), strict=False))

        return Samples(given, "calibration", prepare=by_input)

    def editable(self, profiles: Any) -> tuple[tuple[TensorSpec, ...], list[Profile]]:
        """The inputs with every dim that a user may want to vary, and these profiles or a suggested one."""
        plan = plan_dims(self.named_inputs, self.sample_shapes, profiles, None)
        whole_profiles = list(plan.profiles) or [covering_profile(plan.inputs, self.sample_shapes)]
        if plan.is_guess:
            whole_profiles = [default_profile(plan.inputs)]
        return editable_inputs(self.named_inputs, plan.inputs), whole_profiles

    def export(self, profiles: Any, shapes: Any, path: Path, log: Callable[[str], None]) -> Export:
        """Write the module as it is now. `log` gets the lines that the exporter prints."""
        plan = plan_dims(self.named_inputs, self.sample_shapes, profiles, shapes)
        with random_state_kept(), _chatter_logged(log):
            try:
                notices = self._write(plan, path)
            except InputError as error:
                if not plan.is_guess:
                    raise
                notices = self._write(static_plan(self.named_inputs, self.sample_shapes[0]), path)
                notices.append(f"The batch is fixed at the example's, since a dynamic one failed. {error}")
        inputs = model_inputs(read_model(path, weights=False))
        return self._in_terms_of(inputs, plan, shapes, path, (*self._call.notices, *notices))

    def _shape_of_sample(self, index: int) -> Shape:
        sample = self._samples[index]
        shape = {}
        with self._samples.blaming(index):
            for name, example in self._call.example.items():
                array = sample[name]
                if not isinstance(array, np.ndarray) or array.ndim != example.ndim:
                    raise InputError(
                        f'"{name}" must be a tensor of numbers like {format_dims(example.shape)}.'
                    )
                shape[name] = array.shape
        return shape

    def _write(self, plan: DimPlan, path: Path) -> list[str]:
        exporter = export_script if is_script(self._module) else export_python
        example = example_tensors(self._module, self._call)
        try:
            return exporter(self._module, self._call, example, plan, path)
        except OSError as error:
            raise SetupError(
                f"Cannot write the export of {self.name}: {error.strerror}. "
                "Set TMPDIR to a folder with free space."
            ) from None

    def _in_terms_of(
        self, inputs: Sequence[TensorSpec], plan: DimPlan, shapes: Any, path: Path, notices: tuple[str, ...]
    ) -> Export:
        """The export may lack an input that nothing reads, and may take a tensor's values for a shape."""
        example = self._call.example
        shape_tensors = [spec.name for spec in inputs if spec.is_shape_tensor]
        values = {name: example[name].reshape(-1).tolist() for name in shape_tensors}

        def whole(shape: Shape) -> Shape:
            return {spec.name: tuple(values.get(spec.name, shape[spec.name])) for spec in inputs}

        profiles = [Profile(whole(each.min), whole(each.opt), whole(each.max)) for each in plan.profiles]
        if plan.shapes:
            shapes = [whole(shape) for shape in plan.shapes]
        is_given = bool(profiles or plan.shapes)
        if values and (is_given or self._samples.is_single):  # Otherwise the samples choose the profile.
            if not is_given:
                shapes = [whole(self.sample_shapes[0])]
            notices += (f"The values of {', '.join(values)} decide shapes, so they stay the example's.",)
        return Export(path, profiles or None, shapes, self._samples, notices)


@contextmanager
def _chatter_logged(log: Callable[[str], None]) -> Iterator[None]:
    """Keep the exporter's warnings, logging and printed graphs off the user's screen."""
    printed = io.StringIO()
    disabled_level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with (
            warnings.catch_warnings(record=True) as warned,
            redirect_stdout(printed),
            redirect_stderr(printed),
        ):
            warnings.simplefilter("default")
            yield
    finally:
        logging.disable(disabled_level)
        for line in (*printed.getvalue().splitlines(), *(str(each.message) for each in warned)):
            log(line)
