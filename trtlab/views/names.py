"""Short, safe and still useful forms of names, which come from files that anyone may have written."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from trtlab.core.suffixes import without_suffixes

#: A layer's order in its profile, its name and its ONNX nodes.
Named = tuple[int | None, str, Sequence[str]]

_REFORMAT = re.compile(r"^Reformatting CopyNode for (In|Out)put Tensor (\d+) to ")
_KERNEL = re.compile(r"__myl_|__mye|_gemm_|_mha")
#: The operators that tell most about a fused kernel, best first.
_TELLING = ("Conv", "Attention", "Softmax", "MatMul", "Gemm", "Norm", "Pool", "Gather")


def printable(text: str) -> str:
    """Spell out control and direction characters, which could move a terminal's cursor or reorder a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else spelled(c) for c in text)


def spelled(character: str) -> str:
    return character.encode("unicode_escape").decode()


def clip(text: str, width: int) -> str:
    """Cut the middle out of a long text."""
    if len(text) <= width:
        return text
    tail = max(width - 1, 0) // 2
    return text[: max(width - 1 - tail, 0)] + "…" + text[len(text) - tail :]


def clip_apart(texts: Sequence[str], width: int) -> list[str]:
    """Clip texts so that those that differ still do, where the width allows."""
    return _told_apart(texts, [clip(text, width) for text in texts], width)


def layer_labels(layers: Sequence[Named], width: int, clean: Callable[[str], str] = printable) -> list[str]:
    """Labels of up to `width` characters. Each starts with `#` and the layer's order, if that is known."""
    marks = ["" if order is None else f"#{order} " for order, _, _ in layers]
    room = width - max(map(len, marks), default=0)
    names = [clean(without_suffixes(name) or name) for _, name, _ in layers]
    labels, sources = [], []
    for name, (_, _, nodes) in zip(names, layers, strict=True):
        is_kernel = bool(nodes and _KERNEL.match(name))
        label = _kernel(name, [clean(node) for node in nodes], room) if is_kernel else _fused(name, room)
        labels.append(label)
        sources.append(label if is_kernel else name)
    return [mark + label for mark, label in zip(marks, _told_apart(sources, labels, room), strict=True)]


def _kernel(name: str, nodes: Sequence[str], width: int) -> str:
    """A generated kernel's name tells what it does and not where, so its main ONNX node leads."""
    telling = (node for word in _TELLING for node in nodes if word in node.rpartition("/")[2])
    more = f" +{len(nodes) - 1}" if len(nodes) > 1 else ""
    kernel, most = name.removeprefix("__myl").lstrip("_"), max(width // 5, 6)
    tail = f"{more} ({kernel if len(kernel) <= most else kernel[: most - 1] + '…'})"
    return _path(next(telling, nodes[0]), width - len(tail)) + tail


def _fused(name: str, width: int) -> str:
    name = _REFORMAT.sub(lambda found: f"Reformat {found[1].lower()} {found[2]} of ", name)
    if len(name) <= width:
        return name.removeprefix("/") or name
    first, *rest = re.split(r" \+ |\+(?=/)| \|\| ", name)
    more = f" +{len(rest)}" if rest else ""
    return _path(first, width - len(more)) + more


def _path(path: str, width: int) -> str:
    """Drop a path's folders from the front, last of all those with a number, which tell blocks apart."""
    parts = path.removeprefix("/").split("/")
    inner = range(0 if path.startswith("/") else 1, len(parts) - 1)
    text = "/".join(parts)
    for index in sorted(inner, key=lambda index: any(map(str.isdigit, parts[index]))):
        if len(text) <= width:
            break
        parts[index] = "…"
        text = re.sub(r"…(/…)+", "…", "/".join(parts))
    return clip(text, width)


def _told_apart(texts: Sequence[str], labels: Sequence[str], width: int) -> list[str]:
    """Where different texts got one label, show the part in which each differs from the nearest other."""
    groups: dict[str, set[str]] = defaultdict(set)
    for text, label in zip(texts, labels, strict=True):
        groups[label].add(text)
    better = {}
    for group in groups.values():
        ordered = sorted(group)
        for index, text in enumerate(ordered if len(ordered) > 1 else ()):
            others = ordered[max(index - 1, 0) : index] + ordered[index + 1 : index + 2]
            head = width // 3
            start = max(_shared(text, other) for other in others) - head
            shown = text if start <= head else f"{text[:head]}…{text[start:]}"
            better[text] = shown if len(shown) <= width else shown[: width - 1] + "…"
    return [better.get(text, label) for text, label in zip(texts, labels, strict=True)]


def _shared(one: str, other: str) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
