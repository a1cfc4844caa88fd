"""Checks a folder against the `expect` of its manifest, through the command line as a script would."""

import json

import pytest

import trtlab
from trtlab.cli import main


def check(folder, manifest, capsys, tmp_path):
    files = [str(folder / item["file"]) for item in manifest["files"]]
    assert main(["summary", *files, "--json"]) == 0
    printed = capsys.readouterr()
    summary = json.loads(printed.out)
    assert main(["summary", str(folder), "--json"]) == 0
    from_folder = json.loads(capsys.readouterr().out)
    assert main(["layers", str(folder), "--format", "json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    by_layer = {
        **{
            key: {row["name"]: row[key] for row in rows}
            for key in ("average_ms", "input_type", "output_type")
        },
        "onnx_layers": {row["name"]: row["onnx_nodes"] for row in rows},
        "onnx_layer_counts": {row["name"]: len(row["onnx_nodes"]) for row in rows},
    }
    for key, expected in manifest["expect"].items():
        if key in ("notice_mentions", "error_mentions"):
            assert all(word in "".join(summary["notices"]) for word in expected)
            assert all(word in printed.err for word in expected)
        elif key == "finding_kinds":
            assert set(expected) <= set(trtlab.load(folder).findings.kind)
        elif key == "edges":
            pairs = [
                [a["name"], b["name"]] for a in rows for b in rows if set(a["outputs"]) & set(b["inputs"])
            ]
            assert sorted(pairs) == sorted(expected)
        elif key in by_layer:
            assert by_layer[key] == expected
        else:
            wanted = pytest.approx(expected, abs=1.1e-6) if isinstance(expected, float) else expected
            assert (key, summary.get(key), from_folder.get(key)) == (key, wanted, wanted)
    if manifest.get("tensorrt"):
        assert summary.get("version", manifest["tensorrt"]) == manifest["tensorrt"]
    assert len(rows) == summary.get("layer_count", summary.get("profile_rows", 0))
    assert main(["summary", str(folder)]) == main(["layers", str(folder)]) == 0
    assert main(["report", str(folder), "-o", str(tmp_path / "report.html")]) == 0
    assert "</html>" in (tmp_path / "report.html").read_text(encoding="utf-8")
