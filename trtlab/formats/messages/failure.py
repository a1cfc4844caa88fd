"""Whether the program that wrote a log failed, and why: an error, a crash or a Python exception."""

from __future__ import annotations

import re

from trtlab.core.study.messages import Message
from trtlab.formats.messages.causes import (
    ABOUT_TACTICS,
    MAX_QUOTE_LENGTH,
    NO_OUTPUT,
    NO_TACTIC,
    fatal_errors,
    memory_shortage,
    quote,
    root_error,
)
from trtlab.formats.messages.reading import log_lines, numbered_messages, without_tag

__all__ = ["failure_cause", "has_failed", "memory_shortage", "only_runs_an_engine", "root_error"]

_WORKSPACE_OPTION = re.compile(r"(?:Memory Pools: workspace|\bWorkspace): (\d[\d.e+-]{0,20}) Mi?B")
#: What the shell, the C++ runtime or a scheduler prints as a program dies.
_CRASH = re.compile(
    r"Segmentation fault|core dumped|Bus error|Illegal instruction|Floating point exception"
    r"|(?:^|\d )\s{0,20}(?:Killed|Aborted|Terminated)(?:$|\s\s)|terminate called|what\(\): "
    r"|Fatal Python error|double free or corruption|free\(\): invalid|Cuda failure"
    r"|error while loading shared libraries|oom[-_]kill|DUE TO TIME LIMIT|LLVM ERROR|段错误|核心已转储"
)
#: The words of a crash that give its reason.
_CRASH_REASON = re.compile(r"Cuda failure|what\(\): |error while loading shared|TIME LIMIT|LLVM ERROR")
#: A crash is reported within this many lines of a log's end.
_CRASH_REACH = 40
_TRACEBACK = "Traceback (most recent call last)"
_EXCEPTION = re.compile(r"(?<![\w.\"])(?:[\w.]{0,100}(?:Error|Exception)|KeyboardInterrupt)(?:: .*|$)")
#: What only a build that got through logs, and what one logs as it starts.
_BUILT = re.compile(
    r"Engine generation completed|Engine built in|Finished engine building|Total Weights Memory"
    r"|Total Host Persistent Memory|=== Performance summary|Build TRT engine elapsed time"
)
_BUILD_STARTS = re.compile(
    r"Graph optimization time|timing cache in use|ONNX IR version|While parsing node|In node -?\d"
    r"|buildSerializedNetwork|\[(?:network|builder|optimizer|globWriter)\.cpp::"
)
#: A verbose log names a layer's skipped tactics within this many lines before the error that none is left.
_TACTIC_REACH = 30
_TIMED_LAYER = re.compile(r"Timing Runner: (.+?)(?: \(\w+(?:\[\w+\])?\))? *$")
#: What a program logs as it loads or runs an engine.
_USES_ENGINE = re.compile(
    r"Loaded engine size|deserializeCudaEngine|FAILED_EXECUTION|enqueue(?:V\d|Internal)"
)
#: What is copied along with a log: a shell's prompt, and the fence that ends a block in Markdown.
_AFTER_LOG = re.compile(
    r"\s*```|(?:\(\S{1,40}\) )?\[?[\w.-]{1,40}@[\w.-]{1,64}[: ].{0,200}?[$#](?: |$)|PS \w:\\"
)


def has_failed(log: str) -> bool:
    """Whether a log with no verdict from trtexec ends in a build that an error or a crash stopped."""
    lines = log_lines(log)
    start = _after_last_build(lines)
    errors = fatal_errors(_messages_from(start, log))
    if start > 0:
        is_building = any(_BUILD_STARTS.search(line) or NO_TACTIC.search(line) for line in lines[start:])
        if not is_building:
            return False
    return bool(errors or _crash_lines(lines[start:]) or _python_exception(lines[start:]))


def only_runs_an_engine(log: str) -> bool:
    """Whether the program loaded or ran an engine, with no sign that it built one."""
    return bool(_USES_ENGINE.search(log)) and not (_BUILD_STARTS.search(log) or NO_TACTIC.search(log))


def failure_cause(log: str, stripped: str | None = None) -> str:
    """Whole sentences on why the run that wrote this log failed, or where it stopped.

    `stripped` is as for `read_messages`.
    """
    lines = log_lines(log)
    # Whatever was logged before a build got through did not stop the program.
    start = _after_last_build(lines)
    messages = _messages_from(start, log, stripped)
    has_error = bool(fatal_errors(messages))
    crash = _crash_lines(lines)
    exception = _python_exception(lines[start:])

    sentences = []
    if has_error:
        cause = root_error(messages) or ""
        sentences.append(f"The cause: {cause}.")
        if NO_OUTPUT in cause:
            sentences.append("Most often the ONNX parser had failed unnoticed: print parser.get_error(0).")
        sentences.append(_memory_shortage(log, messages, lines[start:]))
    if crash:
        sentences.append(f"It ended with: {quote(' '.join(crash))}.")
    elif exception and not has_error:
        sentences.append(f"It ended with: {quote(exception)}.")
    if not has_error and not exception and not _CRASH_REASON.search(" ".join(crash)):
        sentences.append(_last_words(lines, crash))
    if any("Killed" in line for line in crash):
        sentences.append("A process is most often killed because the machine ran out of memory.")
    return " ".join(sentence for sentence in sentences if sentence)


def _memory_shortage(log: str, messages: list[Message], lines: list[str]) -> str:
    """From the verbose lines just before the error if they have exact sizes, or else from the warnings."""
    workspace_bytes = _workspace_bytes(log)
    notes = _last_tactic_lines(lines)
    is_warned = any(ABOUT_TACTICS.search(message.text) for message in messages)
    if is_warned and not any("Exceeded mem budget" in note.text for note in notes):
        return memory_shortage(messages, workspace_bytes)
    errors = [message for message in messages if NO_TACTIC.search(message.text)]
    return memory_shortage([*notes, *errors], workspace_bytes)


def _last_tactic_lines(lines: list[str]) -> list[Message]:
    """The lines of any level about the tactics of the layer that was left with none."""
    end = next((index for index, line in enumerate(lines) if NO_TACTIC.search(line)), 0)
    notes: list[Message] = []
    is_other_layer = False
    for line in lines[max(end - _TACTIC_REACH, 0) : end]:
        timed = _TIMED_LAYER.search(line)
        if timed:
            is_other_layer = timed[1] not in lines[end]
        if is_other_layer:
            notes = []
        elif ABOUT_TACTICS.search(line):
            notes.append(Message("warning", without_tag(line)))
    return notes


def _after_last_build(lines: list[str]) -> int:
    """The index of the line after the last sign of a finished build, or 0."""
    for index in reversed(range(len(lines))):
        if _BUILT.search(lines[index]):
            return index + 1
    return 0


def _messages_from(start: int, log: str, stripped: str | None = None) -> list[Message]:
    return [message for index, message in numbered_messages(log, stripped) if index >= start]


def _workspace_bytes(log: str) -> int | None:
    """The limit among the options that trtexec prints."""
    option = _WORKSPACE_OPTION.search(log)
    if option is None:
        return None
    try:
        return round(float(option[1]) * 1024**2)
    except (ValueError, OverflowError):
        return None


def _crash_lines(lines: list[str]) -> list[str]:
    ends = [without_tag(line)[-MAX_QUOTE_LENGTH:] for line in lines[-_CRASH_REACH:]]
    return [line for line in ends if _CRASH.search(line)]


def _python_exception(lines: list[str]) -> str | None:
    """The exception of the last traceback."""
    starts = [index for index, line in enumerate(lines) if _TRACEBACK in line]
    if not starts:
        return None
    for line in lines[starts[-1] + 1 :]:
        exception = _EXCEPTION.search(line[:MAX_QUOTE_LENGTH])
        if exception is not None and not line.startswith("  "):  # An indented line is the program's code.
            return exception[0]
    return None


def _last_words(lines: list[str], crash: list[str]) -> str:
    """With no error to quote, the last line shows what was under way."""
    for line in reversed(_without_what_follows(lines)):
        words = without_tag(line)
        if words and "&&&& " not in line and words[-MAX_QUOTE_LENGTH:] not in crash:
            return f"The log has no error line that explains it, and its last message is: {quote(words)}."
    return "The log has no error line."


def _without_what_follows(lines: list[str]) -> list[str]:
    """The lines up to trtexec's verdict, or up to whatever was copied after the log's last message."""
    end = len(lines)
    for index in reversed(range(len(lines))):
        line = lines[index]
        if "&&&& FAILED" in line or _AFTER_LOG.match(line):
            end = index
        elif "&&&& " in line or without_tag(line) != line.strip():
            break
    return lines[:end]
