"""Which of a failed build's messages is its cause. It is often not the first error."""

from __future__ import annotations

import re
from collections.abc import Sequence

from trtlab.core.dtypes import format_bytes
from trtlab.core.study.messages import Message
from trtlab.formats.messages.grouping import one_line

NO_TACTIC = re.compile(r"[Cc]ould not find any implementation|insufficient workspace")
MAX_QUOTE_LENGTH = 500
_MIB = 1024**2
#: Errors that only say that an earlier step failed, and the parser's listing of a node.
_ECHO = re.compile(
    r"Engine could not be created from network|Building engine failed|Failed to create engine from model"
    r"|Engine (?:set up|creation|deserialization|generation) failed|Failed to parse onnx file"
    r"|Parsing model failed|Network (?:creation|And Config setup) failed|Inference set up failed"
    r"|Assertion (?:engine|plan) != nullptr failed|Invalid Engine\. Please ensure|^FAILED \| Runtime"
    r"|Error occurred during inference|Could not parse ONNX correctly|--- (?:Begin|End) node ---"
    r"|Failure while parsing ONNX file|Network validation failed|Got invalid engine"
    r"|^(?:\S+:\d+: )?(?:input|output|name|op_type): "
)
#: What the builder says of the half-made network of a program that went on after the parser had failed.
NO_OUTPUT = "Network must have at least one output"
#: Errors that a program gets over, by trying another tactic or by doing without, and those of its exit.
_SURVIVABLE = re.compile(
    r"Skipping tactic|Could not register plugin creator|Plugin creator already registered"
    r"|Could not (?:read|write) timing cache|when stream is capturing|previous error during capture"
    r"|driver shutting down|::~\w"
)
_OUT_OF_MEMORY = re.compile(r"out[ _]?of[ _]?memory|could not be allocated", re.I)
ABOUT_TACTICS = re.compile(
    r"Skipping tactic|Tactic Device request|do not have sufficient workspace|skipped\. Scratch requested"
    r"|Exceeded mem budget"
)
_TACTIC_EXCEPTION = re.compile(r"Skipping tactic.{0,40}? due to (?:exception|Myelin error):? (.+)", re.S)
_TACTIC_SIZE = re.compile(r"(?:insuff?icient memory|oom error) on requested size of (\d{1,20})")
#: These two are verbose messages, with sizes in bytes.
_SCRATCH_SIZE = re.compile(r"Scratch requested: (\d{1,20})")
_MYELIN_NEED = re.compile(r"Exceeded mem budget of \d{1,20}\. Need (\d{1,20})")
_FAILED_ALLOCATION = re.compile(r"allocating (\d{1,20})-byte buffer")
_DEVICE_REQUEST = re.compile(r"Tactic Device request: (\d{1,12})MB Available: (\d{1,12})MB")
_PARSED_NODE = re.compile(r'While parsing node number \d+ \[(?P<op>[\w.:-]+)(?: -> "(?P<output>[^"]*)")?')
_NODE_NAME = re.compile(r'^name: "([^"\n]+)"', re.M)
#: What precedes the words of an error: its number, and the place in the source that raised it.
_ERROR_HEADER = re.compile(
    r"^(?:Error\[\d+\]: |\d+: )?(?:\[[\w.]+::[^\]\n]{1,100}\] )?(?:\S+\.[ch]pp:\d+: )?"
    r"(?:ERROR: \S+ In function \w+:\s+(?:\[\d+\] )?)?"
)


def fatal_errors(messages: Sequence[Message]) -> list[Message]:
    """The errors, less those that the program got over."""
    fatal = []
    for index, message in enumerate(messages):
        if message.severity != "error" or _SURVIVABLE.search(message.text):
            continue
        # An allocation that fails while a tactic is tried only has that tactic skipped.
        is_for_tactic = any(ABOUT_TACTICS.search(later.text) for later in messages[index + 1 : index + 6])
        if not (is_for_tactic and _OUT_OF_MEMORY.search(message.text)):
            fatal.append(message)
    return fatal


def root_error(messages: Sequence[Message]) -> str | None:
    """The words of the error that the others follow from, on one line. None if no error was logged."""
    errors = [message for message in messages if message.severity == "error"]
    if not errors:
        return None
    telling = [error for error in fatal_errors(messages) if not _ECHO.search(error.text)]
    reasons = [error for error in telling if not _is_only_a_place(error)]
    reasons.sort(key=lambda error: NO_OUTPUT in error.text)
    got_over = [error for error in errors if not _ECHO.search(error.text)]
    root = (reasons or telling or got_over[-1:] or errors)[0]

    words = quote(_ERROR_HEADER.sub("", root.text))
    place = _parsed_node(errors)
    if place is not None and reasons:
        return f"the ONNX parser refused {place}: {words}"
    exceptions = [_TACTIC_EXCEPTION.search(text) for text in _last_tactic_texts(messages)]
    if exceptions and exceptions[-1] is not None:
        return f"{words}. Its last tactic had failed with: {quote(exceptions[-1][1])}"
    return words


def memory_shortage(messages: Sequence[Message], workspace_bytes: int | None) -> str:
    """Where no tactic was left for a layer, the memory that the skipped ones lacked. Otherwise empty."""
    skipped = " ".join(_last_tactic_texts(messages))
    requests = _DEVICE_REQUEST.findall(skipped)
    sizes = _needed_sizes(skipped)
    free_memory = "Lower the max shapes, or free some of the GPU's memory."
    if not sizes:
        allocations = [int(size) for size in _FAILED_ALLOCATION.findall(skipped)]
        if allocations:
            return f"The GPU had no room for a tactic's buffer of {_size(min(allocations))}. {free_memory}"
        if _TACTIC_SIZE.search(skipped) or "sufficient workspace" in skipped:
            return f"TensorRT had skipped tactics for lack of memory{_limit_and_remedy(workspace_bytes)}"
        if any("due to insufficient workspace" in message.text for message in messages):
            return f"Every tactic needed more workspace{_limit_and_remedy(workspace_bytes)}"
        return ""

    needed = f"TensorRT had skipped a tactic that needed {_size(sizes[0])}"
    is_myelin = any("{ForeignNode[" in message.text for message in messages if NO_TACTIC.search(message.text))
    if is_myelin and not requests and not _MYELIN_NEED.search(skipped):
        # Myelin's warning can state the budget that it exceeded. Only the verbose log has its need.
        needed = f"TensorRT had skipped a tactic that needed at least {_size(sizes[0])}"
    if min(sizes) < max(sizes):
        needed = f"TensorRT had skipped tactics that needed {_size(min(sizes))} to {_size(max(sizes))}"
    if workspace_bytes is not None and workspace_bytes < max(sizes):
        return needed + _limit_and_remedy(workspace_bytes)
    if requests:
        return f"{needed}, and {_size(int(requests[-1][1]) * _MIB)} were available. {free_memory}"
    if workspace_bytes is not None:
        return f"{needed}, which is within the workspace limit of {_size(workspace_bytes)}. {free_memory}"
    return needed + _limit_and_remedy(None)


def _needed_sizes(skipped: str) -> list[int]:
    """The bytes that the skipped tactics needed, from the most exact kind of message that there is."""
    exact = _MYELIN_NEED.findall(skipped) or _SCRATCH_SIZE.findall(skipped)
    if exact:
        return [int(size) for size in exact]
    requests = _DEVICE_REQUEST.findall(skipped)
    if requests:
        return [int(needed) * _MIB for needed, _ in requests]
    # Some releases give this size in MB, so a small number is not to be trusted.
    return [int(size) for size in _TACTIC_SIZE.findall(skipped) if int(size) >= _MIB]


def _limit_and_remedy(workspace_bytes: int | None) -> str:
    if workspace_bytes is None:
        return ". Raise the workspace limit if one is set; otherwise lower the max shapes."
    return f", and the workspace limit is {_size(workspace_bytes)}. Raise the limit."


def _last_tactic_texts(messages: Sequence[Message]) -> list[str]:
    """The last run of messages about tactics before none was left. Earlier ones are about other layers."""
    texts: list[str] = []
    is_broken = False
    for message in messages:
        if message.severity == "error" and NO_TACTIC.search(message.text):
            return texts
        if ABOUT_TACTICS.search(message.text):
            if is_broken:
                texts = []
            texts.append(message.text)
            is_broken = False
        elif not _OUT_OF_MEMORY.search(message.text):
            is_broken = True
    return []


def _is_only_a_place(error: Message) -> bool:
    """The parser names the node in one error, and gives its reason in another."""
    return _PARSED_NODE.search(error.text) is not None and error.text.endswith(":")


def _parsed_node(errors: Sequence[Message]) -> str | None:
    """The first node that the ONNX parser refused, such as `the NonZero node "/nms/NonZero"`."""
    for index, error in enumerate(errors):
        node = _PARSED_NODE.search(error.text)
        if node is None:
            continue
        name = _NODE_NAME.search("\n".join(later.text for later in errors[index : index + 3]))
        if name is not None:
            return quote(f'the {node["op"]} node "{name[1]}"')
        if node["output"]:
            return quote(f'the {node["op"]} node that makes "{node["output"]}"')
        return quote(f"a node of the type {node['op']}")
    return None


def quote(text: str) -> str:
    """A message on one line and with no full stop, to stand within a sentence."""
    return re.sub(r"\.? ?\)$", ")", one_line(text, MAX_QUOTE_LENGTH)).rstrip(".")


def _size(size_bytes: int) -> str:
    """As `format_bytes`, but a whole number has no decimals, as in the flag that set it."""
    return re.sub(r"\.0+ ", " ", format_bytes(size_bytes))
