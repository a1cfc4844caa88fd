"""Files as people really save them, and damaged ones."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import trtlab
from tests.formats import written
from tests.recorded import DATA
from trtlab.analysis.export_frames import timed_layers_frame
from trtlab.analysis.exports import key_figures

FILES = written.EVERY_KIND | {
    "paddle": (DATA / "cases" / "paddle-engine-info" / "run.log").read_text("utf-8")
}
NOISE = "[03/04/2025-09:00:00] [W] [TRT] A warning {with braces}\n"
CHATTER = "[03/04/2025-09:00:00] [I] [TRT] A remark {with braces}\n"


def each_line(form):
    def change(text):
        lines = text.removesuffix("\n").split("\n")
        return "".join(form.format(line, number % 60) + "\n" for number, line in enumerate(lines))

    return change


WAYS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no bom": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "colours": each_line("\x1b[1;32m{0}\x1b[0m\x1b[K"),
    "trailing spaces": each_line("{0}   "),
    "ci": each_line("2025-03-04T09:00:{1:02}.1234567Z {0}"),
    "kubernetes": each_line("2025-03-04T09:00:{1:02}.123456789+01:00 stdout F {0}"),
    "compose": each_line("\x1b[36mbench-1  |\x1b[0m 2025-03-04T09:00:{1:02}Z {0}"),
    "ts": each_line("Mar 04 09:00:{1:02} {0}"),
    "journal": each_line("Mar  4 09:00:{1:02} jetson run.sh[812]: {0}"),
    "logging": each_line("2025-03-04 09:00:{1:02},123 - bench - INFO - {0}"),
    "docker build": each_line("#12 {1}.345 {0}"),
    "docker json": lambda text: "".join(json.dumps({"log": f"{line}\n"}) + "\n" for line in text.split("\n")),
    "pasted": lambda text: f"$ cat file\n{CHATTER}```\n{text}\n```\n{CHATTER}$ ",
}


def load(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return trtlab.load(path)


@pytest.mark.parametrize("way", WAYS)
def test_every_kind_reads_as_the_clean_file_does(tmp_path, way):
    for kind, text in FILES.items():
        assert load(tmp_path / kind, WAYS[way](text))._data == load(tmp_path / kind, text)._data


@pytest.mark.parametrize("kind", ["layers", "profile", "times", "run", "build", "verbose"])
def test_a_prefix_of_an_unknown_form_is_learnt(tmp_path, kind):
    changed = each_line("<job 7 @ {1}s> :: {0}")(FILES[kind])
    assert load(tmp_path / "file", changed)._data == load(tmp_path / "file", FILES[kind])._data


def test_warnings_pasted_around_a_file_are_all_that_they_add(tmp_path):
    for kind, text in FILES.items():
        pasted = load(tmp_path / kind, WAYS["pasted"](text).replace(CHATTER, NOISE))._data
        clean = load(tmp_path / kind, text)._data
        added = [
            (message.text, message.count) for message in pasted.messages if message not in clean.messages
        ]
        assert added == [("A warning {with braces}", 2)]
        assert replace(pasted, messages=clean.messages) == clean


def test_a_name_in_a_windows_encoding(tmp_path):
    assert load(tmp_path / "x", written.profile(names=["größe"]).encode("cp1252")).timings.name[0] == "größe"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", ["größe", "卷积_слой_🙂", "Ã©", "ÀÉÎÕÜ±§¶" * 40, "coding: cp1252 é"])
def test_a_name_in_unicode_is_never_taken_for_a_code_page(tmp_path, encoding, name):
    text = WAYS["colours"](written.profile(names=[name]))
    assert load(tmp_path / "x", text.encode(encoding)).timings.name[0] == name


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_a_name_deep_in_a_file_that_is_otherwise_ascii(tmp_path, encoding):
    text = NOISE * 500 + written.profile(names=["größe"]) + NOISE * 777
    assert load(tmp_path / "x", text.encode(encoding)).timings.name[0] == "größe"


@pytest.mark.parametrize(
    ("encoding", "stray"), [("utf-8", b"\x81"), ("utf-8", b"\xe5\x8d"), ("utf-16", b"x")]
)
def test_a_log_that_ends_in_a_stray_byte_or_half_a_character(tmp_path, encoding, stray):
    content = FILES["run"].replace("\n", "\r\n").encode(encoding)
    assert load(tmp_path / "x", content + stray)._data == load(tmp_path / "x", content)._data


@pytest.mark.parametrize("kind", ["layers", "profile", "times", "metadata", "paddle"])
def test_cut_json_is_refused_wherever_it_is_cut(tmp_path, kind):
    text = FILES[kind]
    for end in range(150, len(text) - 150 if kind == "paddle" else len(text) - 2, 7):
        with pytest.raises(trtlab.InputError, match=r'cut\.json" is .*cut off'):
            load(tmp_path / "cut.json", text[:end])


@pytest.mark.parametrize("kind", ["run", "build"])
def test_a_cut_log_says_so_and_gives_no_wrong_figure(tmp_path, kind):
    text = FILES[kind]
    whole = key_figures(load(tmp_path / "cut.log", text)._data)
    for end in range(20, text.index("&&&& PASSED"), 11):
        figures = key_figures(load(tmp_path / "cut.log", text[:end])._data)
        assert 'cut.log" is cut off' in "".join(figures["notices"])
        for key in ("median_ms", "throughput_qps", "sum_average_ms", "weights_bytes", "layer_count"):
            assert figures.get(key, whole.get(key)) == whole.get(key)
        assert figures.get("activation_bytes") in (None, 4096, 2048)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: gzip.compress(written.layers().encode())[:-20], "cut off gzip"),
        (lambda: gzip.compress(b" " * (70 << 20)), "unzips to more than the limit"),
        (lambda: "[" * 100_000, "nests deeper than the limit"),
        (lambda: '{"Layers": [{"Name": "a", "x": ' + "[" * 70 + "]" * 70 + "}]}", "nests deeper"),
        (lambda: '{"Layers": [{"Name": "\x1e", "x": ' + "[" * 70 + "]" * 70 + "}]}", "nests deeper"),
        (lambda: '{"Layers": 5}', '"Layers" is not a list'),
        (lambda: '{"Layers": ["a", 5]}', 'layer 2 has no "Name"'),
        (lambda: '[{"computeMs": "soon"}]', '"computeMs" in row 1'),
        (lambda: '{"weights": []}', "nothing that trtlab reads"),
        (lambda: "<!DOCTYPE html>", "web page"),
        (lambda: bytes(range(256)), "binary file"),
        (lambda: b"", "empty"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, content, cause):
    with pytest.raises(trtlab.InputError, match=f'bad.json".*{cause}'):
        load(tmp_path / "bad.json", content())


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / "big.log").open("wb") as file:
        file.write(b"a line\n" * 1000)
        file.truncate(2**30 + 1)
    with pytest.raises(trtlab.InputError, match="larger than the limit of 1 GiB"):
        trtlab.load(tmp_path / "big.log")


def test_brackets_in_names_are_not_nesting(tmp_path):
    name = '\\"' + "[" * 100 + "\\"
    assert load(tmp_path / "x", written.layers(names=[name, name + "2"])).layers.name[0] == name


def use(folder, content):
    """Either a clear refusal, or a study of which everything works and which saves exactly."""
    try:
        study = load(folder / "file", content)
    except trtlab.InputError as error:
        assert 'file"' in str(error)
        return
    json.dumps(key_figures(study._data), allow_nan=False)
    assert len(timed_layers_frame(study._data)) >= len(study.layers)
    assert not (study.tensors.size_bytes < 0).any()
    assert str(study)
    study.save(folder / "saved")
    assert trtlab.load(folder / "saved") == study


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from([-1, 10**30, "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["Name", "Count", "Type"]), inner)
    ),
    max_leaves=4,
)
DOCUMENTS = [FILES[kind] for kind in ("layers", "profile", "times", "metadata")]
DOCUMENTS.append(
    json.dumps(
        json.loads((DATA / "recorded" / "rtx1.6-encoder" / "layers.json").read_bytes()) | {"Layers": ["a"]}
    )
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value[:3])):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.slow
@settings(max_examples=150)
@given(st.sampled_from(DOCUMENTS), st.integers(0, 999), VALUES)
def test_any_value_in_any_field(tmp_path_factory, text, place, value):
    document = json.loads(text)
    every = list(places(document))
    parent, key = every[place % len(every)]
    parent[key] = value
    use(tmp_path_factory.mktemp("field"), json.dumps(document))


@pytest.mark.slow
@settings(max_examples=150)
@given(st.sampled_from(list(FILES.values())), st.integers(0, 9999), st.integers(0, 40), st.binary(max_size=6))
def test_any_bytes_in_any_place(tmp_path_factory, text, place, length, inserted):
    content = text.encode()
    start = place % len(content)
    use(tmp_path_factory.mktemp("bytes"), content[:start] + inserted + content[start + length :])
