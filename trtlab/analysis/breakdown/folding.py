"""Folding repeated blocks, so that `layer.0/attention` to `layer.11/attention` become `layer.*/attention`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

#: A module's name that ends in a number, such as "layer.3", "layer3" or "3".
_NUMBERED = re.compile(r"(?P<stem>.*?)(?P<number>\d{1,9})")
#: A block is compared with this many unlike siblings at most, which keeps the time linear.
_MAX_GROUPS = 16
#: No real model nests deeper. The rest of a longer path counts as one name.
_MAX_DEPTH = 32


@dataclass
class _Module:
    path: str
    children: dict[str, _Module] = field(default_factory=dict)
    ops: set[str] = field(default_factory=set)


def levels(path: str) -> list[str]:
    """The names in a module's path, outermost first. The model itself has none."""
    return [name for name in path.split("/", _MAX_DEPTH - 1) if name]


def is_list_entry(name: str) -> bool:
    """Whether a module is known only by its index in a list, as "layer.1" and "3" are."""
    return name.rpartition(".")[2].isdigit()


def fold_paths(ops_in_modules: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The folded path of each module and of all its ancestors, given pairs of a module and an op in it.

    Numbered siblings fold if they are built alike. A folded path has as many levels as the path.
    """
    root = _Module("")
    for path, op in ops_in_modules:
        module = root
        for name in levels(path):
            if name not in module.children:
                module.children[name] = _Module(_joined(module.path, name))
            module = module.children[name]
        module.ops.add(op)

    folded = {"": ""}
    pending = [("", [root])]
    while pending:
        parent_path, parents = pending.pop()
        siblings: dict[str, list[_Module]] = defaultdict(list)
        for parent in parents:
            for name, child in parent.children.items():
                siblings[name].append(child)
        for label, names in _labelled_groups(siblings).items():
            path = _joined(parent_path, label)
            members = [module for name in names for module in siblings[name]]
            for module in members:
                folded[module.path] = path
            pending.append((path, members))
    return folded


def _joined(parent: str, name: str) -> str:
    if not parent:
        return name
    return f"{parent}/{name}"


def _labelled_groups(siblings: dict[str, list[_Module]]) -> dict[str, list[str]]:
    """The siblings' names in groups, by the name that each group is shown under."""
    groups = {}
    numbered: dict[str, dict[str, int]] = defaultdict(dict)
    for name, modules in siblings.items():
        match = _NUMBERED.fullmatch(name)
        if match and _may_be_block(name, modules):
            numbered[match["stem"]][name] = int(match["number"])
        else:
            groups[name] = [name]

    for stem, numbers in numbered.items():
        for names in _alike(sorted(numbers, key=numbers.__getitem__), siblings):
            if len(names) == 1:
                label = names[0]
            elif len(names) == len(numbers):
                label = f"{stem}*"
            else:
                label = stem + _number_list([numbers[name] for name in names])
            groups.setdefault(label, []).extend(names)
    return groups


def _may_be_block(name: str, modules: Sequence[_Module]) -> bool:
    """A list's entry may be. "conv2" is not, and nor is a stage such as "layer2" that only holds blocks."""
    if is_list_entry(name):
        return True
    return any(not is_list_entry(child) for module in modules for child in module.children)


def _alike(names: Sequence[str], siblings: dict[str, list[_Module]]) -> list[list[str]]:
    """Group modules that share at least half of their children's names, or if they have none, their ops."""
    groups: list[tuple[set[str], list[str]]] = []
    for name in names:
        children = {child for module in siblings[name] for child in module.children}
        contents = children or {f"/{op}" for module in siblings[name] for op in module.ops}
        for first_contents, members in groups[:_MAX_GROUPS]:
            if 2 * len(contents & first_contents) >= len(contents | first_contents):
                members.append(name)
                break
        else:
            groups.append((contents, [name]))
    return [members for _, members in groups]


def _number_list(numbers: Sequence[int]) -> str:
    """Sorted numbers in short, such as "{1-11}", "{0,3,6}" or "{0,2,…,22}"."""
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"{{{numbers[0]}-{numbers[-1]}}}"
    texts = [str(number) for number in numbers]
    if len(texts) > 5:
        texts = [*texts[:2], "…", texts[-1]]
    return "{" + ",".join(texts) + "}"
