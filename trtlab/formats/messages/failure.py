"""Why a build or a run failed, from its log. The cause is often not the first error line."""

from __future__ import annotations

import re
from collections.abc import Sequence

from trtlab.core.dtypes import format_bytes
from trtlab.core.messages import Message
from trtlab.formats.messages.grouping import shorten
from trtlab.formats.messages.reading import log_lines, numbered_messages
from trtlab.formats.messages.topics import topic_of

_MAX_QUOTE_LENGTH = 500
#: Errors that only say that an earlier step failed.
_ECHO = re.compile(
    r"Engine could not be created from network|Building engine failed|Failed to create engine from model"
    r"|Engine (?:set up|creation|deserialization|generation) failed|Failed to parse onnx file"
    r"|Parsing model failed|Network (?:creation|And Config setup|validation) (?:has )?failed\W*$"
    r"|Assertion (?:engine|plan) != nullptr failed|Invalid Engine\. Please ensure|Inference set up failed"
    r"|Error occurred during inference|Could not parse ONNX correctly|--- (?:Begin|End) node ---"
    r"|^(?:\S+:\d+: )?(?:input|output|name|op_type): |^FAILED \| Runtime"
)
#: Errors that the builder gets over, by trying another tactic or by doing without.
_SURVIVABLE = re.compile(
    r"Skipping tactic|Could not register plugin creator|Plugin creator already registered"
    r"|Could not (?:read|write) timing cache|virtualMemoryBuffer\.cpp"
)
_PARSED_NODE = re.compile(r"While parsing node number \d+ \[(?P<op>\S{1,100})(?: -> \"(?P<output>[^\"]*)\")?")
_NODE_NAME = re.compile(r'^name: "([^"\n]+)"', re.M)
#: What precedes the words of an error: its code, twice, and the place in the source that raised it.
_ERROR_HEADER = re.compile(
    r"^(?:Error\[\d+\]: |\d+: )?(?:\[[\w.]+::[^\]\n]{1,100}\] )?(?:\w+\.[ch]pp:\d+: )?(?:ERROR: )?"
)
NO_TACTIC = re.compile(r"Could not find any implementation|insufficient workspace")
_OUT_OF_MEMORY = re.compile(r"out ?of ?memory|CUDA_ERROR_OUT_OF_MEMORY|could not be allocated", re.I)
_TACTIC_BYTES = re.compile(r"(?:insuff?icient memory|oom error) on requested size of (\d{1,20})")
_TACTIC_REQUEST = re.compile(r"Tactic Device request: (\d{1,12})MB Available: (\d{1,12})MB")
_WORKSPACE_OPTION = re.compile(r"(?:Memory Pools: workspace|\] Workspace): (\d[\d.e+-]{0,20}) Mi?B")
#: What the shell, the C++ runtime or Python prints as a program dies.
_CRASH = re.compile(
    r"Segmentation fault|core dumped|Bus error|Illegal instruction|Floating point exception"
    r"|(?:^|\d )\s{0,20}(?:Killed|Aborted|Terminated)(?:$|\s\s)|terminate called|what\(\): "
    r"|Fatal Python error|double free or corruption|free\(\): invalid|Cuda failure|CUDA error"
    r"|error while loading shared libraries|oom[-_]kill|DUE TO TIME LIMIT|LLVM ERROR"
)
_TRACEBACK = "Traceback (most recent call last)"
_EXCEPTION = re.compile(r"(?<![\w.\"])(?:[\w.]{0,100}(?:Error|Exception)|KeyboardInterrupt)(?:: .*|$)")
#: What only a build or a run that got through logs.
_SUCCESS = re.compile(
    r"Engine generation completed|Engine built in|Finished engine building|Total Weights Memory"
    r"|Total Host Persistent Memory|Loaded engine size.*\n.*Deserialization required|Performance summary"
    r"|PASSED"
)
_TIMESTAMP_AND_TAGS = re.compile(r"^.{0,200}?\[\d\d/\d\d/\d{4}-[\d:]{8}\] (?:\[(?:\w|TRT)\] ){0,2}")
#: A crash is reported within this many lines of a log's end.
_CRASH_REACH = 40


def has_failed(log: str) -> bool:
    """Whether a log with no verdict from trtexec ends in an error or a crash, with no engine after it."""
    lines = log_lines(log)
    failed_at = None
    for index, message in numbered_messages(log):
        if message.severity == "error" and not _is_survivable(message):
            failed_at = index
    if failed_at is not None and not _SUCCESS.search("\n".join(lines[failed_at + 1 :])):
        return True
    if _SUCCESS.search(log):  # The program died after its build, of something else.
        return False
    return bool(_crash_lines(lines) or _python_exception(lines))


def failure_cause(log: str, stripped: str | None = None) -> str:
    """Whole sentences on why the run that wrote this log failed, or where it stopped.

    `stripped` is as for `read_messages`.
    """
    lines = log_lines(log)
    messages = [message for _, message in numbered_messages(log, stripped)]
    error = root_error(messages)
    sentences = []
    if error is not None:
        sentences.append(f"The cause: {error}.")
        sentences.append(memory_shortage(messages, _workspace_bytes(log)))

    exception = _python_exception(lines)
    crash = _crash_lines(lines)
    if crash:
        sentences.append(f"It ended with: {_quote(' '.join(crash))}.")
    elif exception and error is None:
        sentences.append(f"It ended with: {_quote(exception)}.")

    if error is None and not exception:
        sentences.append(_last_words(lines, crash))
    return " ".join(sentence for sentence in sentences if sentence)


def root_error(messages: Sequence[Message]) -> str | None:
    """The words of the error that the others follow from, on one line. None if no error was logged."""
    errors = [message for message in messages if message.severity == "error"]
    if not errors:
        return None
    fatal = [error for error in errors if not _is_survivable(error)]
    telling = [error for error in fatal if not _ECHO.search(error.text)]
    reasons = [error for error in telling if not _is_only_a_place(error)]
    survivable = [error for error in errors if _is_survivable(error)]
    root = (reasons or telling or survivable[-1:] or errors)[0]

    words = _quote(_ERROR_HEADER.sub("", root.text))
    place = _parsed_node(errors)
    if place is not None and not _PARSED_NODE.search(root.text):
        return f"the ONNX parser refused {place}: {words}"
    return words


def memory_shortage(messages: Sequence[Message], workspace_bytes: int | None) -> str:
    """Where no tactic was left for a layer, the memory that the skipped ones lacked. Otherwise empty."""
    errors = " ".join(message.text for message in messages if message.severity == "error")
    if not NO_TACTIC.search(errors):
        return ""
    skipped = _skipped_before_failure(messages)
    sizes = [int(size) for size in _TACTIC_BYTES.findall(skipped)]
    requests = _TACTIC_REQUEST.findall(skipped)
    if not sizes:
        sizes = [int(needed) * 1024**2 for needed, _ in requests]
    if not sizes:
        if "workspace" in errors or "sufficient workspace" in skipped:
            return "A larger workspace may mend it."
        return ""

    needed = f"TensorRT had skipped a tactic that needed {_size(min(sizes))}"
    if workspace_bytes is not None and workspace_bytes < min(sizes):
        return f"{needed}, and the workspace limit is {_size(workspace_bytes)}. Raise the limit."
    if requests:
        available = _size(int(requests[-1][1]) * 1024**2)
        return f"{needed}, and the GPU had {available} available. Lower the max shapes, or free GPU memory."
    if workspace_bytes is not None or _OUT_OF_MEMORY.search(skipped):
        return f"{needed}, which the GPU did not have free. Lower the max shapes, or free GPU memory."
    return f"{needed}. Raise the workspace limit if one is set; otherwise lower the max shapes."


def _skipped_before_failure(messages: Sequence[Message]) -> str:
    """The unbroken run of messages about tactics before the error. Earlier ones are of other layers."""
    texts: list[str] = []
    for message in messages:
        if message.severity == "error" and NO_TACTIC.search(message.text):
            break
        if _is_survivable(message) or _OUT_OF_MEMORY.search(message.text):
            texts.append(message.text)
        else:
            texts = []
    return " ".join(texts)


def _is_survivable(message: Message) -> bool:
    topic = topic_of(message)
    if topic is not None and topic.name in ("tactic_memory", "tactic_skipped", "no_cuda_graph"):
        return True
    return _SURVIVABLE.search(message.text) is not None


def _is_only_a_place(error: Message) -> bool:
    """The parser names the node in one error, and gives its reason in a later one."""
    return _PARSED_NODE.search(error.text) is not None and error.text.endswith(":")


def _parsed_node(errors: Sequence[Message]) -> str | None:
    """The first node that the ONNX parser refused, such as `the NonZero node "/nms/NonZero"`."""
    for index, error in enumerate(errors):
        node = _PARSED_NODE.search(error.text)
        if node is None:
            continue
        name = _NODE_NAME.search("\n".join(later.text for later in errors[index : index + 3]))
        if name is not None:
            return f'the {node["op"]} node "{name[1]}"'
        if node["output"]:
            return f'the {node["op"]} node that makes "{node["output"]}"'
        return f"a {node['op'].rstrip(']:')} node"
    return None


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
    last_lines = [line[-_MAX_QUOTE_LENGTH:] for line in lines[-_CRASH_REACH:]]
    return [line.strip() for line in last_lines if _CRASH.search(line) and not _is_logged(line)]


def _python_exception(lines: list[str]) -> str | None:
    """The exception of the last traceback."""
    starts = [index for index, line in enumerate(lines) if _TRACEBACK in line]
    if not starts:
        return None
    for line in lines[starts[-1] + 1 :]:
        exception = _EXCEPTION.search(line[:_MAX_QUOTE_LENGTH])
        if exception is not None:
            return exception[0]
    return None


def _is_logged(line: str) -> bool:
    """Whether a logger wrote the whole line. A crash's report can also follow an unfinished line."""
    return "[W] " in line or "[E] " in line


def _last_words(lines: list[str], crash: list[str]) -> str:
    """With no error to quote, the last line shows what was under way."""
    for line in reversed(lines):
        words = _TIMESTAMP_AND_TAGS.sub("", line).strip()
        if words and "&&&& " not in line and line[-_MAX_QUOTE_LENGTH:].strip() not in crash:
            return f"The log has no error line, and its last message is: {_quote(words)}."
    return "The log has no error line."


def _quote(text: str) -> str:
    words = shorten(" ".join(text.split()), _MAX_QUOTE_LENGTH)
    return re.sub(r"\.? ?\)$", ")", words).rstrip(".")


def _size(size_bytes: int) -> str:
    """As `format_bytes`, but a whole number has no decimals, as in the flag that set it."""
    return re.sub(r"\.0+ ", " ", format_bytes(size_bytes))
