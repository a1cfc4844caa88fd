from trtlab.core.dims.shapes import TensorSpec
from trtlab.widgets.build_tab.profile_editor import ProfileEditor


def test_a_linked_dim_is_explained_and_has_no_row():
    editor = ProfileEditor(lambda: None, lambda: None)
    editor.set_inputs(
        (TensorSpec("x", "FP32", ("batch", "tokens")), TensorSpec("y", "FP32", ("tokens + 1",)))
    )
    cards, note, *_ = editor.widget.children
    _, *rows = cards.children[0].children
    assert len(rows) == 2
    assert "y[0] is tokens + 1" in note.value
    assert editor.profiles()[0].max == {"x": (32, 256), "y": (257,)}
