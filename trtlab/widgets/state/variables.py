"""What the notebook's variables call a value, so that the Python which a lab shows is about the right one."""

from __future__ import annotations

import sys


def notebook_name(value_id: int) -> str | None:
    """A variable that now holds the object with this `id`, or else a cell's output such as `Out[3]`.

    It takes an id since a lab must not keep a model in memory, and ONNX's allow no weak reference.
    """
    variables = vars(sys.modules["__main__"]).copy()
    for name, variable in variables.items():
        if id(variable) == value_id and not name.startswith("_"):
            return name
    outputs = variables.get("Out")
    if isinstance(outputs, dict):
        for number, output in outputs.copy().items():
            if id(output) == value_id:
                return f"Out[{number!r}]"
    return None
