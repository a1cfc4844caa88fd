"""Explore TensorRT engines across dynamic shapes.

    study = trtlab.explore("model.onnx", profiles=[{"batch": (1, 8, 32)}], precision="fp16")
    study.latency; study.layers; study.plot.heatmap(); study.to_html("report.html")

The names in `__all__` are the public interface. The subpackages are not.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from trtlab.core.errors import InputError, Interrupted, RunError, SetupError, TrtlabError, TrtlabWarning
from trtlab.core.version import __version__

if TYPE_CHECKING:
    from trtlab.api import build, convert, explore, load, parse_trtexec, sample_model, sample_study
    from trtlab.core.monitor import MemoryMonitor, memory_monitor
    from trtlab.study import Study
    from trtlab.widgets.lab import Lab
    from trtlab.workflows.advise.advice import Advice
    from trtlab.workflows.advise.advise import advise
    from trtlab.workflows.capacity.capacity import capacity
    from trtlab.workflows.capacity.result import Capacity
    from trtlab.workflows.compare.compare import compare
    from trtlab.workflows.compare.comparison import Comparison
    from trtlab.workflows.diagnose.diagnose import diagnose
    from trtlab.workflows.diagnose.diagnosis import Diagnosis
    from trtlab.workflows.many.builds import Builds
    from trtlab.workflows.many.explore_many import explore_many
    from trtlab.workflows.tune.tune import tune
    from trtlab.workflows.tune.tuning import Tuning

__all__ = [
    "Advice",
    "Builds",
    "Capacity",
    "Comparison",
    "Diagnosis",
    "InputError",
    "Interrupted",
    "Lab",
    "MemoryMonitor",
    "RunError",
    "SetupError",
    "Study",
    "TrtlabError",
    "TrtlabWarning",
    "Tuning",
    "__version__",
    "advise",
    "build",
    "capacity",
    "compare",
    "convert",
    "diagnose",
    "explore",
    "explore_many",
    "load",
    "memory_monitor",
    "parse_trtexec",
    "sample_model",
    "sample_study",
    "tune",
]
#: The module of each name that is imported on first use.
_MODULES = {
    "build": "api",
    "convert": "api",
    "explore": "api",
    "load": "api",
    "parse_trtexec": "api",
    "sample_model": "api",
    "sample_study": "api",
    "Builds": "workflows.many.builds",
    "explore_many": "workflows.many.explore_many",
    "Advice": "workflows.advise.advice",
    "advise": "workflows.advise.advise",
    "Capacity": "workflows.capacity.result",
    "capacity": "workflows.capacity.capacity",
    "Comparison": "workflows.compare.comparison",
    "compare": "workflows.compare.compare",
    "Diagnosis": "workflows.diagnose.diagnosis",
    "diagnose": "workflows.diagnose.diagnose",
    "Tuning": "workflows.tune.tuning",
    "tune": "workflows.tune.tune",
    "Lab": "widgets.lab",
    "Study": "study",
    "MemoryMonitor": "core.monitor",
    "memory_monitor": "core.monitor",
}


def __getattr__(name: str) -> Any:
    """Import pandas and the rest only when they are first needed."""
    if name not in _MODULES:
        raise AttributeError(f"module 'trtlab' has no attribute {name!r}")
    module = importlib.import_module(f"trtlab.{_MODULES[name]}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
