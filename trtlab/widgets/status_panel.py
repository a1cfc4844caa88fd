"""What the lab is doing: nested phases, the log, Cancel, and how the last job ended."""

from __future__ import annotations

import ipywidgets as w

from trtlab.capture.passes.traced_dims import lacks_dims
from trtlab.capture.shared.events import Progress
from trtlab.core.errors import RunError
from trtlab.core.monitor import memory_monitor
from trtlab.views.names import clip
from trtlab.views.numbers import counted, size
from trtlab.widgets.controls import button, column, label, mark, row, say, show, styled, text_html
from trtlab.widgets.state.activity import Activity
from trtlab.widgets.state.history import Entry
from trtlab.widgets.state.workbench import Workbench

_DEEPEST = 4
_OUTCOMES = {None: "Working on", "done": "Finished", "cancelled": "Cancelled", "failed": "Failed:"}


class StatusPanel:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._state = label("", "state", "grow")
        self._phases = styled(w.HTML(), "phases")
        self._error = label("", "mistake", "error")
        self._log = label("", "log")
        self._shows_log = styled(w.ToggleButton(description="Log"), "quiet", "show-log")
        self._shows_log.observe(lambda _: bench.on_change(), "value")
        self._cancel = button("Cancel", bench.cancel, "danger", "cancel")
        tip = "End the worker process. Measuring another shape loads the engine again, with no rebuild."
        self._release = button("Free the GPU", bench.release, "quiet", "release", tooltip=tip)
        tip = "Build a second engine, only to learn the dims that TensorRT left open. Live memory needs them."
        self._find_dims = button("Find tensor dims", self._press_find_dims, "quiet", "find-dims", tooltip=tip)
        self._monitor = label("", "note", "monitor")
        self._monitor.tooltip = "Engines and buffers of this kernel's workers. The CUDA context comes on top."
        head = row(
            [self._state, self._monitor, self._find_dims, self._release, self._shows_log, self._cancel]
        )
        self.widget = column([head, self._phases, self._error, self._log], "status")

    def refresh(self) -> None:
        activity, warm = self._bench.activity, self._bench.warm
        show(self.widget, activity is not None)
        if activity is None:
            return
        outcome = activity.outcome
        running = outcome is None
        verb = "Cancelling" if running and activity.cancelling else _OUTCOMES[outcome]
        say(self._state, f"{verb} {clip(activity.title, 70)} · {_duration(activity.seconds)}")
        mark(self.widget, "running", running)
        self._phases.value = "".join(map(_bar, activity.phases[:_DEEPEST]))
        say(self._error, _trouble(activity))
        say(self._monitor, _held(self._bench.current))
        show(self._find_dims, not running and _can_find_dims(self._bench.current))
        show(self._cancel, running)
        show(self._release, not running and warm is not None)
        if warm is not None:
            self._release.description = "Free memory" if warm.data.environment.is_cpu else "Free the GPU"
        show(self._log, self._shows_log.value)
        if self._shows_log.value:
            say(self._log, "\n".join(activity.lines))

    def _press_find_dims(self) -> None:
        if not self._bench.busy and (entry := self._bench.current) is not None and _can_find_dims(entry):
            self._bench.find_dims(entry)


def _can_find_dims(entry: Entry | None) -> bool:
    if entry is None or entry.why_no_second_build:
        return False
    return any(lacks_dims(entry.data, item) for item in entry.data.measurements)


def _held(entry: Entry | None) -> str:
    """What the monitor counts on the entry's GPU, once it has counted anything."""
    if entry is None or entry.data.environment.is_cpu:
        return ""
    monitor = memory_monitor(entry.options.get("device", 0))
    use = f"{size(monitor.current_bytes)} now, peak {size(monitor.peak_bytes)}"
    return f"Engine and buffers on GPU {monitor.device}: {use}" if monitor.peak_bytes else ""


def _trouble(activity: Activity) -> str:
    error = activity.error
    if error is None or activity.outcome != "failed":
        return ""
    # The whole log is a click away, but a traceback of the lab's own is only in the error.
    message = error.args[0] if isinstance(error, RunError) and "Traceback" not in error.log else str(error)
    kept = 0 if error.study is None else len(error.study._data.measurements)
    return f"{message}\nThe study keeps the {counted(kept, 'shape')} already measured." if kept else message


def _bar(phase: Progress) -> str:
    amount = f' value="{phase.done}" max="{phase.total}"' if phase.total else ""
    count = f"{phase.done} / {phase.total}" if phase.total else ""
    return (
        f'<div><span style="padding-left: {phase.depth}em">{text_html(phase.phase)}</span>'
        f"<progress{amount}></progress><span>{count}</span></div>"
    )


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s" if rest else "under 1 s"
