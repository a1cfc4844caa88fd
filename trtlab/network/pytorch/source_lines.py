"""Finding the user's own line among the frames of a stack, in a file or in a notebook's cell."""

from __future__ import annotations

import ast
import linecache
import re
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from trtlab.network.work.origins import PYTHON_FRAME, is_in_pytorch

#: The names under which Jupyter, Colab and IPython compile a cell.
_CELL = re.compile(r"ipykernel_\d+[/\\]\d+\.py$|ipython-input-")
_MAGIC = re.compile(r"^(\s*)(%%?|!)[a-z].*")
_EXPORTER = re.compile(r"-packages[/\\](onnx\w*|sympy)[/\\]|^<(eval_with_key|frozen )")
_TRTLAB_FOLDER = str(Path(__file__).parents[1])
_PYTHON_FOLDER = sysconfig.get_path("stdlib")


class Line(NamedTuple):
    path: str
    number: int

    @property
    def label(self) -> str:
        """Such as `model.py:212`. A cell's number changes with each run, so it is `cell Block:12`."""
        if not _CELL.search(self.path):
            file_name = re.split(r"[/\\]", self.path)[-1]
            return f"{file_name}:{self.number}"
        cell = f"cell {_name_around(linecache.getlines(self.path), self.number)}"
        return f"{cell.strip()}:{self.number}"

    @property
    def with_code(self) -> str:
        """The label, and the code if it can be read."""
        code = linecache.getline(self.path, self.number).strip()
        if not code:
            return self.label
        return f"{self.label}, `{code[:120]}`"


def lines_in(trace: str) -> list[Line]:
    """The frames in the text of a traceback, outermost first."""
    return [Line(path, int(number)) for path, number in PYTHON_FRAME.findall(trace)]


def own_line(lines: Iterable[Line]) -> Line | None:
    """The innermost line that `forward` reached and that is not PyTorch's, Python's or trtlab's."""
    found = None
    for line in lines:
        if line.path.startswith(_TRTLAB_FOLDER):
            found = None  # The lines before it called trtlab, and are no part of the model.
        elif not _is_machinery(line.path):
            found = line
    return found


def _name_around(lines: list[str], number: int) -> str:
    """The name of the class, or else of the function, that holds a line. It is empty if none is found."""
    try:
        tree = ast.parse("".join(_MAGIC.sub(r"\1pass", text) for text in lines))
    except SyntaxError:
        return ""
    for kind in (ast.ClassDef, ast.FunctionDef):
        for node in ast.walk(tree):
            if isinstance(node, kind) and node.lineno <= number <= (node.end_lineno or 0):
                return node.name
    return ""


def _is_machinery(path: str) -> bool:
    is_python = path.startswith(_PYTHON_FOLDER) and "-packages" not in path
    return is_python or is_in_pytorch(path) or bool(_EXPORTER.search(path))
