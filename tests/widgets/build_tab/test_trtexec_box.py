import pytest

from tests.widgets.panels import QUICK, find, find_all, text


def paste(lab, command):
    find(lab, "command").value = command
    find(lab, "fill-from-command").click()
    return text(lab, "command-note")


def sizes(lab):
    return [widget.value for widget in find_all(lab, "size") if hasattr(widget, "disabled")]


def test_a_command_opens_its_model_and_replaces_the_form(lab, encoder_path):
    note = paste(
        lab,
        f"trtexec --onnx={encoder_path} --fp16 --int8 --memPoolSize=workspace:512 --saveEngine=e \\\r\n"
        " --minShapes=ids:1x4 --optShapes=ids:2x8 --maxShapes=ids:4x16 --shapes=ids:2x4 --warmUp=0 > log",
    )
    assert sizes(lab) == ["1", "2", "4", "4", "8", "16"]
    options = lab._build_tab.settings.options()
    assert set(options) == {"precision", "builder_flags", "workspace", "shapes"}
    assert "--warmUp" in note
    assert "no place for save_engine" in note

    paste(lab, "--noTF32")
    assert lab._build_tab.settings.options() == {"tf32": False}
    assert sizes(lab) == ["1", "8", "32", "16", "128", "256"]


def test_a_mistake_leaves_the_form_as_it_was_and_is_shown_as_text(lab, encoder_path):
    lab.open(encoder_path)
    assert "--streams=2" in paste(lab, "trtexec --fp16 --streams=2")
    assert 'unknown input "<b>"' in paste(lab, "trtexec --fp16 '--optShapes=<b>:1'")
    assert "<b>" not in find(lab, "command-note").value
    assert 'open "other.onnx" above' in paste(lab, "trtexec --fp16 --onnx=/elsewhere/other.onnx")
    assert lab._build_tab.settings.options() == {}
    find(lab, "build").click()
    assert "pasted command is not in the form" in text(lab, "blocker")
    find(lab, "command").value = ""
    assert text(lab, "blocker") == ""


@pytest.mark.slow
def test_a_log_line_from_another_machine_builds_the_open_model_of_that_name(lab, encoder_path):
    lab.open(encoder_path)
    paste(lab, r"&&&& RUNNING TensorRT.trtexec # trtexec.exe --onnx=D:\m\encoder.onnx --shapes=ids:2x8")
    study = lab.build(**QUICK)
    assert study.profiles["max"].tolist() == ["2x8", "2x8"]
    assert len(study.latency) == 1
