"""The public surface only grows, and all of it is in the manual."""

import re
from pathlib import Path

from tests.public_surface import current, pinned


def test_nothing_that_was_promised_is_changed_or_gone():
    now = current()
    promised = [(subject, fact) for subject, facts in pinned().items() for fact in facts]
    assert ("arguments of explore", "model in place 1") in promised
    assert [(subject, fact) for subject, fact in promised if fact not in now.get(subject, ())] == []


def test_the_manual_names_all_that_is_promised():
    """Flags are documented by `--help`, and stored fields by the list itself."""
    pages = (Path(__file__).parents[1] / "docs").glob("*.md")
    code = re.findall(r"```.*?```|`[^`]+`", "".join(page.read_text(encoding="utf-8") for page in pages), re.S)
    words = set(re.findall(r"\w+", " ".join(code)))
    missing = []
    for subject, facts in pinned().items():
        for fact in facts if not subject.startswith(("stored", "flags")) else ():
            name = re.split(r"[ =(]", fact)[0].rpartition(".")[2]
            # The manual writes `*_ms` for a column that each side of a comparison has.
            spellings = {name, re.sub("^(baseline|candidate)", "", name)}
            if not re.match(r"requires |is a |[_*A-Z]", fact) and words.isdisjoint(spellings):
                missing.append((subject, name))
    assert missing == []
