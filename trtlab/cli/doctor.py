"""`trtlab doctor`."""

from __future__ import annotations

import argparse
from typing import Any


def add_commands(commands: Any) -> None:
    text = "say which GPUs and runtimes were found, and how to mend what was not"
    commands.add_parser("doctor", help=text, description=text).set_defaults(run=_doctor)


def _doctor(_: argparse.Namespace) -> None:
    from trtlab.capture.checkup import check_machine

    for finding in check_machine():
        print(f"[{finding.status:^7}] {finding.subject}: {finding.text}", flush=True)
