"""The account of memory as tables, for the report's readers who have no JavaScript."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from trtlab.views.memory_account import Account
from trtlab.views.names import clip
from trtlab.views.numbers import MISSING, size
from trtlab.views.tables import Column, Table, figures, table

_CONTEXTS = (2, 4, 8)


def static_account(account: Account) -> dict[str, Any]:
    cards, contexts, live = list(account["changes"]), account["contexts"], account["live"]
    if contexts is not None:
        first, further, text = contexts["first"], contexts["further"], contexts["text"]
        if further is not None:
            text += f" So {', '.join(f'{n} take {size(first + (n - 1) * further)}' for n in _CONTEXTS)}."
        cards.insert(0, {"title": "Deployed with 1 context", "value": size(first), "text": text})
    return {
        "cards": cards,
        "ledger": _rows("part", account["ledger"], account["ledger_note"]),
        "activations": _rows("activations", account["activations"]),
        "live": live,
        "tensors": _tensors(live) if live["curve"] else None,
    }


def _rows(heading: str, rows: Sequence[Mapping[str, Any]], note: str = "") -> Table:
    labels, origins = ([row[key] for row in rows] for key in ("label", "origin"))
    sizes = figures(rows, size, {"bytes": "size"})
    return table([Column(heading, labels), *sizes, Column("origin", origins)], note)


def _tensors(live: Mapping[str, Any]) -> Table:
    rows, orders = live["tensors"], {"made_by": "made by", "last_read_by": "last read by"}
    columns = [
        Column("tensor", [clip(row["name"], 400) for row in rows]),
        Column("role", [row["role"] for row in rows]),
        *figures(rows, size, {"size_bytes": "size"}),
        *figures(rows, lambda order: MISSING if order is None else f"#{order}", orders),
    ]
    note = f"The largest {len(rows):,} of {live['alive']:,}. study.lifetimes() has all."
    return table(columns, note if len(rows) < live["alive"] else "")
