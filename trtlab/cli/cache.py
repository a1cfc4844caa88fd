"""`trtlab cache`."""

from __future__ import annotations

import argparse
from datetime import datetime
from typing import Any

from trtlab.cli.command import add_command
from trtlab.core.errors import printable


def add_commands(commands: Any) -> None:
    text = "list or clear the engines and compiled kernels that are cached on disk"
    parser = add_command(commands, "cache", _cache, text)
    parser.add_argument("action", nargs="?", choices=("list", "clear"), default="list")


def _cache(arguments: argparse.Namespace) -> None:
    from trtlab.capture.shared.cache import EngineCache
    from trtlab.core.dtypes import format_bytes

    cache = EngineCache()
    entries = cache.clear() if arguments.action == "clear" else cache.entries()
    size = format_bytes(sum(entry.size_bytes for entry in entries))
    total = f"{len(entries)} {'entry' if len(entries) == 1 else 'entries'}, {size}"
    if arguments.action == "clear":
        print(f"Removed {total}, from {cache.folder}")
        return
    for entry in entries:
        used, record = datetime.fromtimestamp(entry.last_used).strftime("%Y-%m-%d %H:%M"), entry.record
        kind = record.build.settings.precision if record and record.build else "kernels"
        what = f"{record.model}  {kind}  {record.source}" if record else "damaged"
        print(printable(f"{entry.path.stem[:8]}  {used}  {format_bytes(entry.size_bytes):>9}  {what}"))
    print(f"{total} of at most {format_bytes(cache.limit_bytes)}, in {cache.folder}")
