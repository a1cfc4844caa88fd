"""Logs in the forms that bug reports show: old releases, other programs' loggers, and excerpts."""

import pytest

from tests.formats import written
from tests.formats.trtexec.test_what_happened import load

NO_TACTIC = (
    "[TRT] [E] Error Code 10: Internal Error (Could not find any implementation for node {ForeignNode[a]}.)"
)
NO_OUTPUT = "[TensorRT] ERROR: Network must have at least one output"
ECHOED_BUDGET = (
    "[TRT] [W] Skipping tactic 0 due to insufficient memory on requested size of 16777216 detected"
)
FAILURES = {
    "TensorRT 7's parser": (
        [
            'While parsing node number 5 [Warp -> "y"]:',
            "ERROR: /src/ModelImporter.cpp:13 In function parseGraph:",
            "[8] No importer registered for op: Warp",
            NO_OUTPUT,
        ],
        'refused the Warp node that makes "y": No importer registered for op: Warp.',
    ),
    "the reason after an invalid node": (
        [
            "[E] [TRT] ModelImporter.cpp:9: ERROR: ModelImporter.cpp:1 In function parseNode:",
            "[6] Invalid Node - /a",
            "ITensor::getDimensions: Error Code 4: Internal Error (/b is no shape tensor)",
        ],
        "Invalid Node - /a ITensor::getDimensions: Error Code 4: Internal Error (/b is no shape tensor).",
    ),
    "a file that is no model": (
        ["(parse): MODEL_DESERIALIZE_FAILED: Bad bytes", NO_OUTPUT],
        "cause: (parse): MODEL_DESERIALIZE_FAILED: Bad bytes.",
    ),
    "a missing file": (["Could not open file a.onnx", NO_OUTPUT], "cause: Could not open file a.onnx."),
    "a parser's error that was flushed late": (
        [NO_OUTPUT, "In node 3 (importPad): UNSUPPORTED_NODE: No"],
        "cause: In node 3",
    ),
    "a parser's error that was not printed": ([NO_OUTPUT], "print parser.get_error(0)"),
    "Myelin's need": (
        ["[TRT] [V] (foreignNode) Exceeded mem budget of 16777216. Need 402653184", ECHOED_BUDGET, NO_TACTIC],
        "a tactic that needed 384 MiB.",
    ),
    "Myelin's budget alone": ([ECHOED_BUDGET, NO_TACTIC], "needed at least 16 MiB."),
    "a failed allocation": (
        ["[TRT] [W] Skipping tactic 0x0 due to exception allocating 2147483648-byte buffer", NO_TACTIC],
        "no room for a tactic's buffer of 2 GiB",
    ),
    "the scratch of that layer alone": (
        [
            "[TensorRT] VERBOSE: --- Timing Runner: first (Gemm)",
            "[TensorRT] VERBOSE: Tactic: 0 skipped. Scratch requested: 402653184, available: 0",
            "[TensorRT] VERBOSE: --- Timing Runner: second (Gemm)",
            "[TensorRT] VERBOSE: Tactic: 0 skipped. Scratch requested: 2048, available: 0",
            "[TensorRT] ERROR: Internal error: could not find any implementation for node second, try more",
        ],
        "a tactic that needed 2 KiB.",
    ),
    "Polygraphy through logging": (
        ["ERROR:Polygraphy:[E] (09:00:00) [util.py:7] Could not find any implementation for node a."],
        "cause: Could not find any implementation for node a.",
    ),
    "Polygraphy's printed colours": (
        [
            r"['\x1b[38;5;9m'][E] In node 3 (importPad): No",
            r"['\x1b[38;5;9m'][E] While parsing node number 3 [Pad]:",
        ],
        "refused a node of the type Pad",
    ),
    "no build": (
        ["[TRT] [I] Loaded engine size: 2 MiB", "Segmentation fault"],
        "The program that ran the engine",
    ),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_gives_its_cause(tmp_path, name):
    lines, words = FAILURES[name]
    assert words in load(tmp_path, "\n".join(lines) + "\n").notices[0]


def test_a_cuda_failure_explains_itself(tmp_path):
    text = "&&&& RUNNING TensorRT.trtexec # trtexec\n[I] Starting\nCuda failure: out of memory\n"
    assert load(tmp_path, text).notices[0].endswith("It ended with: Cuda failure: out of memory.")


@pytest.mark.parametrize(
    "tag",
    [
        "[TensorRT] INFO: ",
        "INFO: [TRT]: ",
        "INFO:torch_tensorrt [TensorRT Conversion Context]:",
        "INFO: [Torch-TensorRT TorchScript Conversion Context] - ",
    ],
)
def test_figures_and_lists_after_each_loggers_tag(tmp_path, tag):
    lines = [
        "--------------- Layers running on DLA: ",
        "[DlaLayer] {a,b}, ",
        "--------------- Layers running on GPU: ",
        "PWN(c, PWN(d, e)), f, ",
        "Total Weights Memory: 9000",
    ]
    data = load(tmp_path, "".join(f"{tag}{line}\n" for line in lines))._data
    assert [layer.name for layer in data.layers] == ["{a,b}", "PWN(c, PWN(d, e))", "f"]
    assert data.memory.weights_bytes == 9000


def test_warnings_about_the_dla_with_no_flags(tmp_path):
    study = load(tmp_path, "[TRT] [W] Validation failed for DLA layer: a. Switching to GPU fallback.\n")
    assert study.findings.kind.tolist() == ["gpu_fallback"]
    study = load(
        tmp_path, "[W] [TRT] setDefaultDeviceType was called but no layer in the network can run on DLA.\n"
    )
    assert "ran nothing" in study.notices[0]


@pytest.mark.parametrize(
    ("names", "is_told"), [(("{a}", "y from nvm"), True), (("y from nvm", "{a}"), False)]
)
def test_a_layer_that_waits_for_the_dla(tmp_path, names, is_told):
    assert ("waits for it" in "".join(load(tmp_path, written.profile(names=names)).notices)) == is_told


@pytest.mark.parametrize(
    ("size", "printed", "is_told"), [("1024MiB", "0.000976562", True), ("1024M", "1024", False)]
)
def test_a_workspace_that_was_read_as_bytes(tmp_path, size, printed, is_told):
    text = written.logged([f"Memory Pools: workspace: {printed} MiB"], f"--memPoolSize=workspace:{size}")
    assert ("as 1024 bytes" in "".join(load(tmp_path, text).notices)) == is_told


def test_shape_flags_that_miss_the_input(tmp_path):
    line = "Dynamic dimensions required for input: x, but no shapes were provided. "
    line += "Automatically overriding shape to: 1"
    assert 'name "input" but not "x"' in "".join(
        load(tmp_path, written.logged([line], "--shapes=input:4")).notices
    )


@pytest.mark.parametrize(
    "line", ["Average over 10 runs is 5.5 ms", "Average on 10 runs - GPU latency: 5.5 ms"]
)
def test_averages_with_no_summary_are_told(tmp_path, line):
    assert "no performance summary" in load(tmp_path, written.logged([line], "--onnx=a.onnx")).notices[0]


def test_ultralytics_states_the_version(tmp_path):
    study = load(tmp_path, "TensorRT: starting export with TensorRT 10.3.0...\n[TRT] [W] Mind the gap.\n")
    assert study._data.environment.version == "10.3.0"
