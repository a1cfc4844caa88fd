import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtlab import InputError
from trtlab.formats.trtexec.command.pasted import find_command

FLAGS = "--onnx=m.onnx --fp16 --shapes=x:1x8,y:1x8"


@pytest.mark.parametrize(
    "text",
    [
        FLAGS,
        f"trtexec {FLAGS}",
        f"\ufeff  /usr/src/tensorrt/bin/trtexec {FLAGS}\r\n",
        f"$ sudo CUDA_VISIBLE_DEVICES=0 LD_LIBRARY_PATH=$TRT/lib ./trtexec {FLAGS}",
        f"(venv) me@box:~/trtexec$ time $TRT/bin/trtexec {FLAGS}",
        f"root@4f2c:/workspace# trtexec {FLAGS}",
        f"# trtexec {FLAGS}",
        f"!trtexec {FLAGS}",
        f"$TRTEXEC {FLAGS}",
        f"C:\\Users\\me>trtexec.exe {FLAGS}",
        f'PS C:\\> & "C:\\Program Files\\TensorRT\\bin\\trtexec.exe" --% {FLAGS} *> log.txt',
        f"docker run --rm --gpus all -v $PWD:/w tensorrt:24.01 trtexec {FLAGS}",
        f'bash -c "trtexec {FLAGS}"',
        f"cd models && trtexec {FLAGS} && echo done",
        f"trtexec {FLAGS} > build.log 2>&1 &",
        f"trtexec {FLAGS} 2>&1 | tee $LOG",
        f"trtexec {FLAGS}>'a log'; ls --all",
        f"trtexec {FLAGS} &>> log </dev/null",
        f"trtexec {FLAGS}  # it's --best",
        f"#!/bin/sh\n# trtexec --onnx=old.onnx\ntrtexec {FLAGS}\necho --done\n",
        f"```bash\ntrtexec {FLAGS}\n```",
        f"I ran `trtexec {FLAGS}` and it's slow.",
        f"trtexec {FLAGS}\ntrtexec {FLAGS}",
        "trtexec \\\n  --onnx=m.onnx \\ \r\n  --fp16\\\n  --shapes=x:1x8,\\\ny:1x8",
        "trtexec --onnx=m.onnx \\\n\n--fp16 \\\n\n--shapes=x:1x8,\\\n    y:1x8",
        "trtexec --onnx=m.onnx \\\n  # --int8 \\\n  --fp16 `# faster` \\\n  --shapes=x:1x8, y:1x8",
        "$ trtexec --onnx=m.onnx \\\n> --fp16 \\\n> --shapes=x:1x8,y:1x8",
        "trtexec --onnx=m.onnx \\ --fp16 \\ --shapes=x:1x8,y:1x8 \\",
        "trtexec.exe ^\r\n --onnx=m.onnx ^\r\nMore? --fp16 ^\r\n --shapes=x:1x8,y:1x8",
        ".\\trtexec.exe `\n  --onnx=m.onnx `\n  --fp16 `\n  '--shapes=x:1x8,y:1x8'",
        "trtexec\n  --onnx=m.onnx\n  --fp16\n  --shapes=x:1x8,y:1x8\nThat was all.",
        "trtexec\xa0–onnx=“m.onnx” —fp16 ‐‐shapes=‘x:1x8,y:1x8’\u200b",
        f"&&&& RUNNING TensorRT.trtexec [TensorRT v101601] [b11] # /opt/Tensor RT/trtexec {FLAGS}   ",
        f"#9 0.41 \x1b[32m&&&& PASSED TensorRT.trtexec # trtexec {FLAGS}\x1b[0m",
        f"$ trtexec --onnx=$M\n&&&& RUNNING TensorRT.trtexec # trtexec {FLAGS}\n[I] Use --best for more",
    ],
)
def test_the_command_is_found_as_people_paste_it(text):
    assert find_command(text) == ("trtexec", tuple(FLAGS.split()))


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (r"trtexec --onnx=C:\new\_models\m.onnx", r"--onnx=C:\new\_models\m.onnx"),
        (r"trtexec --onnx=models\m.onnx", r"--onnx=models\m.onnx"),
        (r'trtexec.exe --onnx="D:\My Models (2)\m.onnx"', r"--onnx=D:\My Models (2)\m.onnx"),
        (r"trtexec.exe --onnx=\\host\share\m.onnx", r"--onnx=\\host\share\m.onnx"),
        (r"trtexec --onnx=\\host\share\m.onnx", r"--onnx=\\host\share\m.onnx"),
        (r"trtexec --onnx=C:\O'Brien\m.onnx", r"--onnx=C:\O'Brien\m.onnx"),
        (r"trtexec --onnx=my\ model\(1\).onnx", "--onnx=my model(1).onnx"),
        ("trtexec --onnx=model(1)#2.onnx", "--onnx=model(1)#2.onnx"),
        (r"trtexec --shapes=\'x:0\':1x8", "--shapes='x:0':1x8"),
        ("trtexec --shapes=\"'x:0':1x8\"", "--shapes='x:0':1x8"),
        ("trtexec '--onnx=$(touch x).onnx'", "--onnx=$(touch x).onnx"),
        ("trtexec --tacticSources=–CUDNN,−CUBLAS", "--tacticSources=-CUDNN,-CUBLAS"),
        ("trtexec --weightStreamingBudget=50%", "--weightStreamingBudget=50%"),
        (r"&&&& RUNNING TensorRT.trtexec # trtexec.exe --onnx=C:\a b\$m.onnx", r"--onnx=C:\a b\$m.onnx"),
    ],
)
def test_a_value_arrives_as_the_program_would_get_it(text, word):
    assert find_command(text).words == (word,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('trtexec --onnx=$MODEL --saveEngine="${OUT}/e"', r'filled in: "\$MODEL", "\$\{OUT\}"'),
        ("trtexec.exe --onnx=%MODEL%", '"%MODEL%"'),
        ("trtexec.exe --onnx=$env:MODEL", r'"\$env:MODEL"'),
        ("trtexec --onnx=$(touch ran)", r"\$\(touch ran\)"),
        ("trtexec --onnx=`touch ran`", "`touch ran`"),
        ("!trtexec --onnx={path}", "{path}"),
        ("trtexec --onnx=<your model> --fp16", "<your model>"),
        ('trtexec --onnx="m.onnx --fp16', "never closed"),
        ("trtexec --onnx=a.onnx\ntrtexec --onnx=b.onnx", "2 different trtexec commands"),
        ("", "no trtexec command"),
        ("polygraphy run m.onnx --trt", "no trtexec command"),
        (["trtexec", "--fp16"], "one string"),
        pytest.param("trtexec --fp16 " * 100_000, "Paste the command alone", id="huge"),
    ],
)
def test_text_that_is_not_one_whole_command_is_explained(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        find_command(text)
    assert not list(tmp_path.iterdir())


def test_the_program_of_tensorrt_rtx_is_told_apart():
    assert find_command("./tensorrt_rtx.exe --onnx=m.onnx").program == "tensorrt_rtx"


@given(st.lists(st.text("ab1 '\"$\\#;|&<>*(){}%`^=:/", min_size=1, max_size=12), min_size=1, max_size=4))
def test_words_that_are_quoted_for_a_shell_come_back(values):
    words = tuple(f"--flag={value}" for value in values)
    assert find_command(f"trtexec {shlex.join(words)}").words == words


@pytest.mark.parametrize(
    "text",
    [
        "trtexec --onnx=m.onnx --shapes=x:1x3x2\n24x224 --fp16",
        "trtexec --onnx=m.onnx --shapes=x:1x3x224x2\n24",
        "trtexec --onnx=m.onnx --shapes=x:1x1\n28,y:1x128",
        "trtexec --onnx=m.onnx --saveEngine=/mod\nels/m.plan --int8 --fp16\n",
    ],
)
def test_a_command_that_is_broken_within_a_word_is_not_cut_short(text):
    with pytest.raises(InputError, match="seems to go on in the line"):
        find_command(text)


@pytest.mark.parametrize("line", ["python run.py --fp16", "./infer --verbose", "2 warnings", "#ls --fp16"])
def test_another_command_may_follow(line):
    assert find_command(f"trtexec {FLAGS}\n{line}").words == tuple(FLAGS.split())
