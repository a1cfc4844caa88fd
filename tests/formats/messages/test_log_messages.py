"""Reading, grouping and explaining the warnings and errors of logs."""

import pytest

from trtlab.core.study.messages import Message
from trtlab.formats.messages.failure import failure_cause, has_failed
from trtlab.formats.messages.grouping import LEFT_OUT, MAX_GROUPS, group_messages
from trtlab.formats.messages.notices import message_notices
from trtlab.formats.messages.reading import read_messages

AT = "[03/04/2025-09:00:00]"
NO_TACTIC = (
    f"{AT} [TRT] [E] 10: Error Code 10: Internal Error (Could not find any implementation for node n.)"
)


@pytest.mark.parametrize(
    ("prefix", "severity", "source"),
    [
        (f"{AT} [W] [TRT]", "warning", "TensorRT"),
        (f"web-1  | {AT} [TRT] [E]", "error", "TensorRT"),
        (f"{AT} [W]", "warning", "trtexec"),
        ("[TensorRT] WARNING:", "warning", "TensorRT"),
        ("ERROR: [TRT]:", "error", "TensorRT"),
        ("2025-03-04 09:00:00,123 - builder - ERROR - [TRT]", "error", "TensorRT"),
        ("2025-03-04 09:00:00,123 - runner - INFO - [TRT] [W]", "warning", "TensorRT"),
        ("W0304 09:00:00.000000 1 logging.cc:46]", "warning", "TensorRT"),
        ("WARNING:torch_tensorrt [TensorRT Conversion Context]:", "warning", "TensorRT"),
        ("WARNING: [Torch-TensorRT TorchScript Conversion Context] -", "warning", "TensorRT"),
        ("WARNING: [Torch-TensorRT] -", "warning", "Torch-TensorRT"),
        ("[E:onnxruntime:Default, provider.h:86 log] [2025-03-04 09:00:00   ERROR]", "error", "TensorRT"),
        ("\x1b[0;93m2025-03-04 09:00:00.1 [W:onnxruntime:, graph.cc:1 f]", "warning", "ONNX Runtime"),
        ("[!]", "error", None),
    ],
)
def test_each_programs_tag_is_read(prefix, severity, source):
    log = f"{prefix} Mind the gap.\n{AT} [I] Layer [W] is no warning\n"
    assert read_messages(log) == (Message(severity, "Mind the gap.", source),)


def test_a_message_keeps_its_further_lines_and_no_others():
    log = f"{AT} [W] * Bound.\n{AT} [W]   If not already in use, try.\n{AT} [E] Bad (a\nb)\nsaving\n"
    assert [message.text for message in read_messages(log)] == [
        "Bound.\nIf not already in use, try.",
        "Bad (a\nb)",
    ]


def test_a_flood_is_one_counted_group():
    lines = [f"[TRT] [W] Layer '/b{n}/Pow' (KIND{n % 2}): Unsupported on DLA." for n in range(500)]
    (group,) = read_messages("\n".join(lines))
    assert (group.count, len(group.variants)) == (500, 20)
    assert group_messages([group, group])[0].count == 1000


def test_too_many_groups_lose_no_count_and_no_error():
    warnings = [Message("warning", "a" * length) for length in range(1, 301)]
    groups = group_messages([*warnings, Message("error", "x" * 10**5)])
    assert len(groups) == MAX_GROUPS + 1
    assert (groups[-1].text, sum(group.count for group in groups)) == (LEFT_OUT, 301)
    assert (groups[-2].severity, len(groups[-2].text)) == ("error", 1000)


@pytest.mark.parametrize(("percent", "notice_count"), [(3.2, 0), (41.5, 1)])
def test_only_a_very_unstable_time_gets_a_notice(percent, notice_count):
    log = f"{AT} [W] * GPU compute time is unstable, with coefficient of variance = {percent}%."
    assert len(message_notices(read_messages(log))) == notice_count


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (
            [
                f"{AT} [I] Memory Pools: workspace: 16 MiB, dlaSRAM: default",
                f"{AT} [W] [TRT] Skipping tactic 0 due to insufficient memory on requested size of 402653184",
                NO_TACTIC,
                f"{AT} [E] Engine set up failed",
            ],
            ["for node n", "384 MiB", "limit is 16 MiB"],
        ),
        (
            [
                "[TRT] [E] 2: Error Code 2: OutOfMemory (no further information)",
                "[TRT] [W] Tactic Device request: 448MB Available: 425MB.",
                "[TRT] [W] Skipping tactic 3 due to insuficient memory on requested size of 448 detected",
                NO_TACTIC,
            ],
            ["for node n", "448 MiB", "425 MiB were available"],
        ),
        (["[TRT] [E] 9: Skipping tactic 0x0 due to exception No int4 here", NO_TACTIC], ["No int4 here"]),
        (
            [
                '[E] [TRT] ModelImporter.cpp:7: While parsing node number 4 [Warp -> "y"]:',
                "[E] [TRT] ModelImporter.cpp:8: --- Begin node ---",
                '[E] [TRT] ModelImporter.cpp:9: input: "x"\noutput: "y"\nname: "/a/Warp"\n',
                "[E] [TRT] ModelImporter.cpp:10: ERROR: ops.cpp:5 In function f:\n[8] Plugin not found",
            ],
            ['the Warp node "/a/Warp": Plugin not found'],
        ),
        ([f"{AT} [V] [TRT] Timing Runner: /a/Conv", "Segmentation fault"], ["Segmentation", "/a/Conv"]),
        (["Traceback (most recent call last):", "  raise KeyError", "KeyError: 'x'"], ["KeyError: 'x'"]),
        (
            ["[TRT] [V] Tactic: 57 skipped. Scratch requested: 402653184, available: 16777216", NO_TACTIC],
            ["384 MiB"],
        ),
        (
            [
                "[TRT] [W] Skipping tactic 0 due to exception Exceeded mem budget of 9. Need 402653184",
                NO_TACTIC,
            ],
            ["384 MiB"],
        ),
        (["[TRT] [I] Some tactics do not have sufficient workspace memory", NO_TACTIC], ["lack of memory"]),
        (
            [
                "In node 12 (importRange): UNSUPPORTED_NODE: Only INT32",
                "[TRT] [E] 4: Error Code 4: Internal Error (Network must have at least one output)",
            ],
            ["cause: In node 12 (importRange): UNSUPPORTED_NODE: Only INT32"],
        ),
        (
            [
                "[TRT] [I] Engine generation completed in 3 seconds.",
                "[TRT] [E] 4: [network.cpp::validate::3047] Error Code 4: Internal Error (No profile)",
            ],
            ["No profile"],
        ),
        ([f"{AT} [I] Parsing", "Killed", "(venv) ada@box:~/work$ "], ["last message is: Parsing"]),
        ([f"{AT} [I] Parsing", "Killed", "```", "Thanks!"], ["last message is: Parsing"]),
    ],
    ids=[
        "workspace",
        "device memory",
        "tactic's exception",
        "parser",
        "crash",
        "Python",
        "verbose tactic",
        "Myelin's budget",
        "information",
        "printed parser error",
        "second build",
        "prompt",
        "fence",
    ],
)
def test_a_failure_gives_its_cause(lines, words):
    log = "\n".join(lines)
    assert has_failed(log)
    for word in words:
        assert word in failure_cause(log)


@pytest.mark.parametrize(
    "log",
    [
        f"{NO_TACTIC}\n[TRT] [I] Engine generation completed in 3 seconds.",
        "[TRT] [E] 9: Skipping tactic 0x0 due to exception No int4 here",
        "[TRT] [I] Engine generation completed\nTraceback (most recent call last):\nKeyError: 'x'",
    ],
)
def test_a_build_that_got_through_has_not_failed(log):
    assert not has_failed(log)
