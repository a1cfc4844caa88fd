"""Small files in the layouts that trtexec writes, with made-up figures."""

import json

NAMES = ("conv + relu", "pool", "head")


def layers(batch=-1, names=NAMES, tactic="0x01"):
    def tensor(name):
        return [{"Name": name, "Dimensions": [batch, 8], "Format/Datatype": "Row major linear FP16"}]

    tensors = ["x", *(f"t{index}" for index in range(len(names) - 1)), "y"]
    entries = [
        {
            "Name": name,
            "LayerType": "CaskConvolution",
            "Inputs": tensor(tensors[index]),
            "Outputs": tensor(tensors[index + 1]),
            "Kernel": [3, 3],
            "TacticValue": tactic,
        }
        for index, name in enumerate(names)
    ]
    return (
        '{"Layers": ['
        + ",".join(json.dumps(e, indent=2) for e in entries)
        + '],\n"Bindings": ["x"\n,"y"\n]}\n'
    )


def profile(scale=1.0, names=NAMES, count=100):
    rows = [
        f', {{ "name" : "{name}", "timeMs" : {ms * count:g}, "averageMs" : {ms:g}, '
        f'"medianMs" : {ms * 0.9:g}, '
        '"percentage" : 33 }\n'
        for name, ms in zip(names, (0.1 * scale * (index + 1) for index in range(len(names))), strict=True)
    ]
    return f'[\n  {{ "count" : {count} }}\n{"".join(rows)}]\n'


def times(compute=1.0, first=200.0, rows=20):
    """A query starts every 10 ms. Those before 200 ms take three times as long."""
    lines = []
    for start in (first + 10 * row for row in range(rows)):
        ms = compute * (3 if start < 200 else 1)
        row = {
            "startEnqMs": start,
            "endEnqMs": start + 0.05,
            "startH2dMs": start,
            "endH2dMs": start + 0.25,
            "startComputeMs": start + 0.25,
            "endComputeMs": start + 0.25 + ms,
            "startD2hMs": start + 0.25 + ms,
            "endD2hMs": start + 0.5 + ms,
            "h2dMs": 0.25,
            "computeMs": ms,
            "d2hMs": 0.25,
            "latencyMs": ms + 0.5,
        }
        lines.append("{ " + ", ".join(f'"{key}" : {value:g}' for key, value in row.items()) + " }\n")
    return "[\n  " + ", ".join(lines) + "]\n"


def logged(lines, flags, status="PASSED"):
    banner = f"TensorRT.trtexec [TensorRT v100300] # trtexec {flags}"
    body = "".join(
        f"{line[1:]}\n" if line.startswith("|") else f"[03/04/2025-09:00:00] [I] {line}\n" for line in lines
    )
    return f"&&&& RUNNING {banner}\n{body}&&&& {status} {banner}\n"


def metric(name, ms):
    figures = {"min": 0.9, "max": 2, "mean": 1.1, "median": 1, "percentile(90%)": 1.2, "percentile(99%)": 1.5}
    return f"{name}: " + ", ".join(f"{word} = {ms * factor:g} ms" for word, factor in figures.items())


def run_log(batch=4, compute=1.0, engine="/models/net.plan", flags="", options=(), more=()):
    lines = [
        "=== Build Options ===",
        "Precision: FP32",
        f"Load engine: {engine}",
        f"Input build shape (profile 0): x={batch}x8+{batch}x8+{batch}x8",
        "=== Inference Options ===",
        f"Input inference shape : x={batch}x8",
        "Duration: 3s (+ 200ms warm up)",
        "Data transfers: Enabled",
        "CUDA Graph: Enabled",
        *options,
        "",
        "=== Device Information ===",
        "Selected Device: Orin",
        "Selected Device UUID: GPU-1234",
        "Compute Capability: 8.7",
        "Device Global Memory: 7620 MiB",
        "",
        "TensorRT version: 10.3.0",
        f"Input binding for x with dimensions {batch}x8 is created.",
        f"Output binding for y with dimensions {batch}x8 is created.",
        "Warmup completed 20 queries over 200 ms",
        "Timing trace has 20 queries over 0.2 s",
        "=== Performance summary ===",
        "Throughput: 100 qps",
        metric("Latency", compute + 0.5),
        metric("End-to-End Host Latency", 77),
        metric("Enqueue Time", 0.0512),
        metric("H2D Latency", 0.25),
        metric("GPU Compute Time", compute),
        metric("D2H Latency", 0.25),
        "",
        *more,
    ]
    return logged(lines, f"--loadEngine={engine} --shapes=x:{batch}x8 {flags}")


def build_log(precision="FP32+FP16", more=()):
    lines = [
        "=== Model Options ===",
        "Model: /home/ada/net.onnx",
        "=== Build Options ===",
        f"Precision: {precision}",
        "Save engine: out/net.plan",
        "Skip inference: Enabled",
        "Input build shape (profile 0): x=1x8+4x8+16x8",
        "Input build shape (profile 1): x=32x8+32x8+64x8",
        "",
        "TensorRT version: 10.3.0",
        "[TRT] Total Activation Memory: 10399819264",
        "[TRT] Max Scratch Memory: 64 bytes",
        "[TRT] Total Activation Memory: 4096 bytes",
        "[TRT] Max Scratch Memory: 32 bytes",
        "[TRT] Total Activation Memory: 2048 bytes",
        "[TRT] Total Weights Memory: 9000 bytes",
        "[TRT] Engine generation completed in 2.4 seconds.",
        "Engine built in 2.5 sec.",
        *more,
    ]
    return logged(lines, "--onnx=/home/ada/net.onnx --saveEngine=out/net.plan --skipInference")


TABLE = [
    "=== Profile (100 iterations ) ===",
    "   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer",
    "      10.00       0.1000       0.0900      25.0   conv + relu",
    "      30.00       0.3000       0.2700      75.0   head",
    "      40.00       0.4000       0.3600     100.0   Total",
    "",
]
ONE_LINE = [
    "Layers:",
    "|Name: a, b [x], LayerType: CaskConvolution, Inputs: [ { Name: x, Location: Device, Dimensions: [-1,8], "
    "Format/Datatype: Row major linear FP32 }], Outputs: [ { Name: {t, 1}, Dimensions: [-1,8], "
    "Format/Datatype: Half }, { Name: y, Dimensions: [], Format/Datatype: Int32 }], Kernel: [5,5], Weights: "
    '{"Type": "Half", "Count": 800}, TacticName: , TacticValue: 0x05, StreamId: 1, '
    "Metadata: [ONNX Layer: a]\x1e[ONNX Layer: b, Note: c]",
    "|Name: call_myl1_0, LayerType: shape_call, Inputs: [], Outputs: [], TacticName: , Metadata:",
    "|",
    "|Bindings:",
    "|x",
    "|y",
]
BUILDER = [
    "[TRT] Engine Layer Information:",
    "|Layer(CaskConvolution): conv + relu, Tactic: 0x0a, x[Float(-2,8)] -> t0[Half(-2,8)]",
    "|Layer(TiledPooling): pool, Tactic: 0x00, t0 (Half[-1,8:4]), "
    "(Unnamed Layer* 2) [C]_out (Int32[]) -> y (Int8[-1,8])",
    "|Layer(TrainStation): head, Tactic: 0x00,  -> ",
]
METADATA = json.dumps(
    {
        "performance_summary": {
            "Throughput": 100.0,
            "Latency": [1, 3, 1.6, 1.5, 2],
            "GPU Compute Time": [0.9, 2, 1.1, "1.0 ms", 1.5],
            "H2D Latency": [0, 0, 0, 0, 0],
        },
        "inference_options": {
            "Input inference shape": "x=4x8",
            "Duration": "3s (+ 250ms warm up)",
            "CUDA Graph": "Disabled",
            "Data transfers": "Disabled",
        },
        "device_information": {"Selected Device": "Orin", "Compute Capability": 8.7},
    }
)
EVERY_KIND = {
    "layers": layers(),
    "profile": profile(),
    "times": times(),
    "run": run_log(more=TABLE),
    "build": build_log(more=ONE_LINE),
    "verbose": build_log(more=BUILDER),
    "metadata": METADATA,
}


def folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root
